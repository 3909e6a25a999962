import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import polars as pl
import pytest
from support.scenarios import deploy, number
from support.servers import serve

import samefacts
from samefacts.errors import SamefactsError
from samefacts.scenarios import german_credit
from samefacts.scenarios.catalogue import write_scenario

DATA = Path(__file__).parents[3] / "shared" / "data" / "german-credit"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="The German Credit data is not in ../shared/data.")
# An invented loan.
ROW = "A14 18 A34 A410 2500 A61 A73 1 A92 A101 2 A121 30 A143 A152 1 A173 1 A191 A201 1\n"


@pytest.fixture(autouse=True)
def published(tmp_path, monkeypatch):
    """Stand a loopback server in for the publisher, and return the file that it serves."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(german_credit, "URL", f"http://127.0.0.1:{server.server_port}/german.data")
    yield tmp_path / "german.data"
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("options", "foreign", "said"),
    [
        ({}, "no", "corrected ones"),
        ({"labels": "paper"}, "yes", "known to be wrong"),
        ({"design": "paper"}, "yes", "known to be wrong"),
        ({"design": "paper", "labels": "corrected"}, "no", "corrected ones"),
    ],
)
def test_a_download_is_decoded_with_the_chosen_labels(
    options, foreign, said, published, tmp_path, monkeypatch
):
    published.write_bytes(ROW.encode())
    monkeypatch.setattr(german_credit, "SHA256", hashlib.sha256(ROW.encode()).hexdigest())
    path = write_scenario("german-credit", tmp_path / "out", **options)
    (case,) = pl.read_csv(path.with_name("cases.csv")).to_dicts()
    assert (case["foreign_worker"], case["amount"], case["credit_risk"]) == (foreign, 2500, "good")
    assert said in path.read_text()


@pytest.mark.parametrize(
    ("served", "message"), [(ROW, "expected checksum"), (None, "Could not download.*404")]
)
def test_a_wrong_or_failed_download_writes_nothing(served, message, published, tmp_path):
    if served:
        published.write_text(served)
    with pytest.raises(SamefactsError, match=f"{message}.*--cases"):
        write_scenario("german-credit", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROW + "A11 6\n", ":2: A row of german.data has 21 values, and this has 2"),
        (ROW.replace("A410", "A47"), ":1: 'A47' is not a value of purpose"),
        (ROW.replace("2500", "lots"), ":1: 'lots' is not a value of amount"),
        ("\n", "is empty"),
    ],
)
def test_a_damaged_copy_is_refused_with_its_line(text, message, tmp_path):
    (tmp_path / "own.data").write_text(text)
    with pytest.raises(SamefactsError, match=message):
        write_scenario("german-credit", tmp_path / "out", cases=tmp_path / "own.data")


@needs_data
@pytest.mark.parametrize(("labels", "reference"), [("corrected", "corrected"), ("paper", "uci")])
def test_the_real_file_passes_the_checksum_and_matches_a_separate_decoding(
    labels, reference, published, tmp_path
):
    published.write_bytes((DATA / "german.data").read_bytes())
    ours = deploy(write_scenario("german-credit", tmp_path / "out", labels=labels)).cases
    theirs = pl.read_csv(DATA / f"german_credit_{reference}_labels.csv", infer_schema=False)
    assert ours.columns == theirs.columns[1:]
    for column in ours.columns:
        pairs = set(zip(ours[column], theirs[column], strict=True))
        assert len(pairs) == ours[column].n_unique() == theirs[column].n_unique(), column
    assert not ours.null_count().sum_horizontal().item()


@needs_data
@pytest.mark.parametrize(
    ("file", "design", "sizes"),
    [
        ("german_credit_corrected_labels.csv", "first", [300]),
        ("german.data", "full", [360] * 3),
        ("german.data", "paper", [600] * 3),
    ],
)
def test_the_study_runs_on_your_own_copy(file, design, sizes, tmp_path):
    async def by_duration(messages, case):
        assert messages[0]["content"] and "credit_risk" not in case
        is_short = number(messages[-1]["content"], "duration: ") < 20
        return {"decision": "good" if is_short else "bad", "reasoning": "The duration decides it."}

    def scorer(request):
        return dict.fromkeys(request.schema["properties"], "NOT_MENTIONED") | {"duration": "HIGH"}

    path = write_scenario("german-credit", tmp_path / "audit", design=design, cases=DATA / file)
    with serve(scorer) as server:
        path.write_text(path.read_text().replace("openai/gpt-5.4-mini", json.dumps(server.model())))
        result = samefacts.run(path, models=[by_duration], progress=False)
    assert [run.n for run in result.lens.runs] == sizes
    assert bool(result.lens.reasons) == (design == "paper")
    assert result.verdict == "measured"
    assert result.lens.runs[0].cosine > 0
