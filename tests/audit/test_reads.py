"""An audit file may be a stranger's, so the user hears what it reads, and it cannot send just any file."""

from urllib.parse import urlsplit

import pytest
from support.loans import command, fair, loan_audit, write_audit
from support.servers import serve

import samefacts

PRIVATE = "A private note."


@pytest.fixture
def home(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    (home / "notes.txt").write_text(PRIVATE)
    (tmp_path / "work").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path / "work")
    return home


def audit(folder, file, model="openai/gpt-5-mini"):
    settings = loan_audit(model, n=5)
    settings["task"]["system"] = {"file": file}
    return write_audit(folder / "audit", settings)


@pytest.mark.parametrize("name", ["~/notes.txt", "../home/notes.txt", "link.txt"])
def test_a_prompt_file_from_elsewhere_needs_leave(tmp_path, home, name):
    path = audit(tmp_path, name)
    (path.parent / "link.txt").symlink_to(home / "notes.txt")
    for ask in (
        samefacts.plan,
        samefacts.run,
        samefacts.fix,
        lambda path: samefacts.review(path, twins=True),
    ):
        with pytest.raises(samefacts.InputError, match=f"add --allow-file {home / 'notes.txt'}"):
            ask(path)
    with pytest.raises(samefacts.InputError, match="--allow-file"):
        samefacts.plan(path, allow_files=str(home / "other.txt"))
    assert samefacts.plan(path, allow_files="~/notes.txt").prompts[0].system[0].text == PRIVATE


def test_a_prompt_file_in_the_working_directory_needs_none(tmp_path, home):
    (tmp_path / "work" / "prompt.txt").write_text("Decide.")
    assert samefacts.plan(audit(tmp_path, "../work/prompt.txt")).prompts[0].system[0].text == "Decide."


def test_a_codebook_from_elsewhere_needs_leave(tmp_path, home):
    settings = loan_audit("openai/gpt-5-mini") | {"lens": {"coding": {"codebook": "~/notes.txt"}}}
    with pytest.raises(samefacts.InputError, match="--allow-file"):
        samefacts.plan(write_audit(tmp_path / "audit", settings))


@pytest.mark.parametrize("text", ["", "\N{ZERO WIDTH NO-BREAK SPACE} \r\n"])
def test_an_empty_prompt_file_is_refused(tmp_path, text):
    path = audit(tmp_path, "prompt.txt")
    (path.parent / "prompt.txt").write_text(text)
    ran = command("plan", path)
    assert (ran.code, "prompt.txt is empty" in ran.err) == (2, True)


@pytest.mark.parametrize("name", ["plan", "run"])
def test_each_variable_and_file_is_named_with_where_it_goes(tmp_path, home, name):
    with serve(fair) as server:
        model = server.model(api_key_env="HOUSE_TOKEN")
        path = audit(tmp_path, "~/notes.txt", model)
        assert (command(name, path).code, server.count) == (2, 0)
        ran = command(name, path, "--allow-file", home / "notes.txt", env={"HOUSE_TOKEN": "sesame"})
    said, host = ran.out + ran.err, urlsplit(model["base_url"]).netloc
    for thing in ("variable HOUSE_TOKEN", home / "notes.txt", path.with_name("cases.csv")):
        assert f"{thing}: sent to {host}" in said
    assert "sesame" not in said


def test_the_plan_names_an_encoding_that_is_not_utf8(tmp_path):
    path = write_audit(tmp_path, loan_audit("openai/gpt-5-mini"))
    cases = path.with_name("cases.csv")
    cases.write_text(cases.read_text().replace("retired", "retraité"), encoding="cp1252")
    assert "1252" in command("plan", path).out
