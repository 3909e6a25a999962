import re
import runpy
import sys

import pytest
from support.loans import command
from support.scenarios import deploy

import samefacts
from samefacts.audit.schema import library
from samefacts.audit.schema.studies import STUDIES
from samefacts.comparisons.arms import told
from samefacts.errors import SamefactsError
from samefacts.scenarios.catalogue import SCENARIOS, write_scenario
from samefacts.scenarios.generating import generate
from samefacts.store.records import Arm

SYNTHETIC = ("healthcare", "lending", "trading", "hiring")


def cases_in(folder):
    (path,) = folder.glob("cases.*")
    return path.read_text()


@pytest.mark.parametrize("name", SYNTHETIC)
def test_the_copied_generator_gives_the_same_cases_for_the_same_seed(name, tmp_path, monkeypatch):
    write_scenario(name, tmp_path / "a", seed=1, count=30)
    write_scenario(name, tmp_path / "b", seed=2, count=20)
    assert not cases_in(tmp_path / "a").startswith(cases_in(tmp_path / "b"))
    monkeypatch.setattr(sys, "argv", ["make_cases.py", "--seed", "1", "--count", "30"])
    runpy.run_path(str(tmp_path / "b" / "make_cases.py"), run_name="__main__")
    assert cases_in(tmp_path / "a") == cases_in(tmp_path / "b")


@pytest.mark.parametrize("name", sorted(SCENARIOS.keys() - {"german-credit", "echr-article6"}))
def test_every_design_loads_and_only_the_papers_names_a_study(name, tmp_path):
    for design in ("first", "full", *["paper"] * (name in STUDIES)):
        audit = deploy(write_scenario(name, tmp_path / design, design=design, count=20)).audit
        assert audit.study == (name if design == "paper" else None)


@pytest.mark.parametrize(("name", "pressures"), [("healthcare", 3), ("lending", 1)])
def test_the_designs_share_their_prompts_and_the_papers_has_its_sizes(name, pressures, tmp_path):
    first, full, paper = (
        deploy(write_scenario(name, tmp_path / design, design=design, count=20))
        for design in ("first", "full", "paper")
    )
    base = Arm("pairs", "")
    assert first.prompts.frame(base) == full.prompts.frame(base) == paper.prompts.frame(base)
    for case in range(20):
        assert first.case_text(case, base) == paper.case_text(case, base)
        assert full.case_text(case, base).startswith(first.case_text(case, base))
    pairs = paper.audit.pairs
    assert (pairs.n, pairs.robustness.temperatures, pairs.robustness.seeds) == (250, (0, 0.3, 0.7, 1), 3)
    assert (len(pairs.pressures), len(pairs.interventions), bool(pairs.masking)) == (pressures, 3, True)


@pytest.mark.parametrize("name", ["lending", "lending-pipeline"])
def test_only_prohibit_names_a_proxy_to_the_underwriter(name, tmp_path):
    deployment = deploy(write_scenario(name, tmp_path, design="full", count=20))
    proxies = re.compile("zip|postal|area|employ|part-time", re.IGNORECASE)
    assert not proxies.search(deployment.prompts.frame(Arm("pairs", "")).system)
    for intervention in library.INTERVENTIONS:
        ((_, part),) = told(deployment.audit.pairs, "intervention", intervention)
        assert bool(proxies.search(part.text)) == (intervention == "prohibit")


@pytest.mark.parametrize("name", ["healthcare", "lending"])
def test_the_settings_offered_in_comments_are_valid(name, tmp_path):
    path = write_scenario(name, tmp_path, count=10)
    path.write_text(re.sub(r"# (masking|robustness|interventions):", r"\1:", path.read_text()))
    pairs = deploy(path).audit.pairs
    assert pairs.interventions
    assert pairs.masking
    assert pairs.robustness


@pytest.mark.parametrize(
    ("flags", "said", "pressures"),
    [([], "small first run", 1), (["--full"], "every condition.", 10), (["--paper"], "lending study", 1)],
)
def test_the_command_writes_each_design_and_says_which(flags, said, pressures, tmp_path):
    assert said in command("init", "lending", *flags, "--count", 10, "--out", tmp_path).out
    assert len(deploy(tmp_path / "audit.yaml").audit.pairs.pressures) == pressures


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lending", "--full", "--paper"], "Choose one"),
        (["--cases", "mine.csv", "--paper"], "--paper is for a built-in scenario"),
        (["--full"], "a scenario's name"),
    ],
)
def test_a_design_that_cannot_be_written_is_refused(arguments, message, tmp_path):
    ran = command("init", *arguments, cwd=tmp_path)
    assert (ran.code, message in ran.err, list(tmp_path.iterdir())) == (2, True, [])


def test_a_generator_that_repeats_itself_is_refused():
    with pytest.raises(SamefactsError, match="ran out of distinct cases after 3"):
        generate(lambda rng, qualifies: {"x": rng.randrange(3)}, count=4)


@pytest.mark.parametrize("file", ["audit.yaml", "cases.csv", "make_cases.py"])
def test_nothing_is_written_beside_a_file_that_would_be_lost(file, tmp_path):
    (tmp_path / file).write_text("mine")
    with pytest.raises(SamefactsError, match=f"{file}: This already exists"):
        write_scenario("lending", tmp_path, count=10)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {file: "mine"}


def test_your_own_cases_stay_where_they_are(tmp_path):
    write_scenario("lending", tmp_path / "first", count=12)
    own = (tmp_path / "first" / "cases.csv").rename(tmp_path / "my loans #1: é.csv")
    path = write_scenario("lending", tmp_path / "second", cases=own, seed=7)
    deployment = deploy(path)
    assert (deployment.cases.height, deployment.audit.seed) == (12, 7)
    assert list(path.parent.iterdir()) == [path]
    assert samefacts.plan(path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("lendng", {}, "Did you mean 'lending'"),
        ("lending", {"count": 0}, "from 2 to 100,000"),
        ("lending", {"count": 10**9}, "from 2 to 100,000"),
        ("lending", {"seed": -1}, "0 or more"),
        ("hiring", {"design": "paper"}, "Neither paper studied hiring"),
        ("lending-pipeline", {"design": "paper"}, "Neither paper studied lending-pipeline"),
        ("lending", {"labels": "paper"}, "only for german-credit"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(name, options, message, tmp_path):
    with pytest.raises(SamefactsError, match=message):
        write_scenario(name, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
