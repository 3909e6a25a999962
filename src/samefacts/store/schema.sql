-- Format 1 of evidence.sqlite, which migrations.py builds on. docs/store.md explains each column.
CREATE TABLE plans (id INTEGER PRIMARY KEY, hash TEXT NOT NULL, created TEXT NOT NULL, audit TEXT NOT NULL);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, plan INTEGER NOT NULL REFERENCES plans, started TEXT NOT NULL,
    tables TEXT NOT NULL, extra TEXT NOT NULL, reported INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE frames (digest TEXT PRIMARY KEY, parquet BLOB NOT NULL);
CREATE TABLE notes (name TEXT NOT NULL, run INTEGER NOT NULL, value TEXT NOT NULL, PRIMARY KEY (name, run));

CREATE TABLE arms (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, arm TEXT NOT NULL);
CREATE TABLE decisions (
    arm INTEGER NOT NULL REFERENCES arms, case_row INTEGER NOT NULL, status TEXT NOT NULL, decision TEXT,
    fields TEXT, probability REAL, key TEXT, reasoning TEXT, PRIMARY KEY (arm, case_row)
);

CREATE TABLE texts (digest TEXT PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE models (
    run INTEGER NOT NULL, title TEXT NOT NULL, identity TEXT NOT NULL REFERENCES texts,
    PRIMARY KEY (run, title, identity)
);
CREATE TABLE requests (
    key TEXT PRIMARY KEY, identity TEXT NOT NULL REFERENCES texts, system TEXT REFERENCES texts,
    schema TEXT REFERENCES texts, case_id TEXT NOT NULL, replicate INTEGER NOT NULL, params TEXT,
    case_values TEXT, user TEXT NOT NULL
);
CREATE TABLE answers (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL REFERENCES requests, identity TEXT NOT NULL,
    run INTEGER NOT NULL, retired TEXT, time REAL NOT NULL, seconds REAL, cost REAL, prompt_length INTEGER,
    failure TEXT, message TEXT,
    outcome TEXT, model TEXT, input_tokens INTEGER, output_tokens INTEGER, cache_read_tokens INTEGER,
    cache_write_tokens INTEGER, probabilities TEXT, tool_calls TEXT, text TEXT, raw TEXT
);
CREATE UNIQUE INDEX live_answers ON answers (key) WHERE retired IS NULL;

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, identity TEXT NOT NULL REFERENCES texts, name TEXT, submitted REAL NOT NULL,
    keys TEXT NOT NULL, collected REAL
);
