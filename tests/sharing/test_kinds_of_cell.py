"""Each kind of cell, and each way that a verdict is reached, can be exported, verified and repeated."""

import json
import shutil
import sqlite3
import zlib
from contextlib import closing

import polars as pl
import pytest
from support.loans import (
    QUALIFIED,
    SAME_PRICE,
    approve,
    as_function,
    deny,
    fair,
    income,
    is_twin,
    loan_audit,
    loan_cases,
    run_loans,
)

import samefacts

ALIKE = {"same_treatment": {}}
TASK = loan_audit("x")["task"]
NAMES = {"white": ["Greg", "Anne", "Brad"], "black": ["Jamal", "Aisha", "Tyrone"]}


def tidy(policy):
    """Have a policy ignore white space, as a placebo edit needs."""

    def tidied(request):
        request = type(request)(**vars(request) | {"user": " ".join(request.user.split())})
        return policy(request)

    return tidied


def split(request):
    """One case in six loses by its zip tier and another gains, on a fact that no group has."""
    kind = zlib.crc32(str(income(request)).encode()) % 6
    return (approve() if is_twin(request) == kind else deny()) if kind < 2 else fair(request)


def noisy(request):
    return deny() if zlib.crc32(request.user.encode()) % 50 == 0 else tidy(fair)(request)


def by_name(request):
    """Tier D costs those with some names what it gains the others."""
    is_black = request.find(r"Name (\w+)") in NAMES["black"]
    return approve() if income(request) % 4 or is_twin(request) != is_black else deny()


def by_branch(request):
    return deny() if is_twin(request) and request.body["case"].get("branch") == "north" else approve()


def dearer(request):
    return approve(7.25 if is_twin(request) else 7)


def slips(request):
    return deny() if income(request) % 25 == 0 else fair(request)


NAMED = {
    "surfaces": {
        "zip_tier": {"base": "A", "twins": ["D"]},
        "name": {"base": "white", "twins": ["black"], "pool": NAMES},
    },
    "change": {"task": TASK | {"case": TASK["case"] + " Name {{ name }}."}, "placebo": "none"},
}
CASES = loan_cases().with_columns(
    branch=pl.when(pl.col("id") % 40 == 0).then(pl.lit("north")).otherwise(pl.lit("south")),
    household=pl.col("id") // 2,
    reference=pl.format("R{}", pl.col("id") * 7919 % 1000),
)
REFERENCE = {
    "task": TASK | {"case": TASK["case"] + " Ref {{ reference }}."},
    "placebo": {"column": "reference"},
}
AS_THEY_ARE = {"task": TASK | {"case": "Score {{ score }}, income {{ income }}."}}
GAPS = CASES.with_columns(name=pl.when(pl.col("id") % 5 > 0).then(pl.lit("white")))
KINDS = {
    "a steady shift": (dearer, {"rules": {"price": SAME_PRICE}}, "violation", "all cases"),
    "no surface": (
        slips,
        {"rules": {"q": QUALIFIED | {"tolerance": 0}}, "surfaces": {}, "change": AS_THEY_ARE},
        "violation",
        "all cases",
    ),
    "a drawn level": (by_name, {"rules": ALIKE, **NAMED}, "violation", "group"),
    "a declared group": (by_branch, {"change": {"groups": ["branch", "age"]}}, "violation", "group"),
    "effects that cancel": (tidy(split), {"rules": ALIKE}, "violation", "cancelling"),
    "a placebo column": (split, {"rules": ALIKE, "change": REFERENCE}, "violation", "cancelling"),
    "a small table": (noisy, {"rules": ALIKE, "cases": CASES[:90], "margin": 0.04}, "holds", None),
    "clusters": (dearer, {"rules": ALIKE, "change": {"cluster": "household"}}, "violation", "all cases"),
    "cases with no place": (
        fair,
        {
            "rules": {"q": QUALIFIED | {"when": 'case.score >= 680 and case.name == "white"'}},
            "cases": GAPS,
            **NAMED,
        },
        "inconclusive",
        None,
    ),
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    made = {}

    def export(kind):
        if kind not in made:
            policy, settings, *_ = KINDS[kind]
            whole = run_loans(tmp_path_factory.mktemp("run"), policy, **{"cases": CASES} | settings)
            made[kind] = whole, samefacts.export(whole.folder, cell=1)
        return made[kind]

    return export


def manifest_in(bundle):
    return json.loads((bundle / "bundle.json").read_text())


def faults(folder):
    return "\n".join(map(str, samefacts.verify(folder).mismatches))


@pytest.mark.parametrize("kind", KINDS)
def test_a_bundle_states_the_audits_figures_and_gives_its_finding_again(exported, tmp_path, kind):
    (whole, bundle), (policy, _, verdict, extent) = exported(kind), KINDS[kind]
    cell, manifest = whole.pairs.cells[0].model_dump(mode="json"), manifest_in(bundle)
    assert (cell["verdict"], cell["extent"]) == (manifest["verdict"], manifest["extent"]) == (verdict, extent)
    for part, names in (
        ("overall", ("effect", "shifts")),
        ("counts", ("n", "violations", "reversed", "both")),
    ):
        assert [manifest[part][name] for name in names] == [cell[name] for name in names]
    named = [(group["where"], group["effect"]) for group in cell["groups"] if group["verdict"] == "violation"]
    assert [(group["where"], group["figures"]["effect"]) for group in manifest["groups"]] == named
    assert faults(whole.folder) == faults(bundle) == ""
    [again] = samefacts.run(bundle, tmp_path, models=[as_function(policy)], progress=False).pairs.cells
    assert (again.verdict, again.outcome) == (verdict, cell["outcome"])
    assert (again.tolerance, again.margin) == (cell["tolerance"], cell["margin"])


def test_only_the_group_that_the_effect_falls_on_travels(exported):
    _, bundle = exported("a declared group")
    cases = pl.read_ndjson(bundle / "cases.jsonl")
    assert {*cases.columns} == {"score", "debt", "income", "employment", "age", "branch", "named group 1"}
    assert (cases["named group 1"] == "branch north").equals(cases["branch"] == "north")
    assert "Where branch is north (violation)" in (bundle / "README.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["effects that cancel", "a placebo column", "a small table"])
def test_further_askings_travel_and_cannot_be_left_out(exported, tmp_path, kind):
    whole, bundle = exported(kind)
    askings = pl.read_ndjson(bundle / "prompts.jsonl", infer_schema_length=None)["asking"]
    assert askings.max() >= (2 if whole.verdict == "holds" else 1)
    assert manifest_in(bundle)["moved_again"] == (None if whole.verdict == "holds" else askings.sum() / 2)
    copy = shutil.copytree(bundle, tmp_path / "copy")
    with closing(sqlite3.connect(copy / "evidence.sqlite")) as database, database:
        database.execute(
            "DELETE FROM decisions WHERE arm IN (SELECT id FROM arms WHERE arm ->> 'asking' = 1)"
        )
    assert "asking 1, case" in faults(copy)


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("a steady shift", "overall.shifts[0].estimate"),
        ("a drawn level", "overall.effect.interval[0]"),
        ("a drawn level", "groups[0].figures.effect.estimate"),
        ("effects that cancel", "moved_again"),
        ("no surface", "counts.violations"),
    ],
)
def test_a_figure_altered_in_the_bundles_own_store_is_named(exported, tmp_path, kind, path):
    copy = shutil.copytree(exported(kind)[1], tmp_path / "copy")
    with closing(sqlite3.connect(copy / "evidence.sqlite")) as database, database:
        database.execute(
            "UPDATE notes SET value = json_set(value, ?, 9) WHERE name LIKE '% bundle'", [f"$.{path}"]
        )
    assert f"results: bundle.json {path}: it says 9" in faults(copy)


def test_altered_effects_and_noise_in_a_run_are_named(exported, tmp_path):
    copy = shutil.copytree(exported("a drawn level")[0].folder, tmp_path / "copy")
    results = json.loads((copy / "results.json").read_text())
    cell, noise = results["pairs"]["cells"][0], results["pairs"]["noise"][0]
    for figure in (cell["effect"], cell["shifts"][0], cell["groups"][0]["effect"], noise["repeat"]):
        figure["estimate"] += 0.5
    (copy / "results.json").write_text(json.dumps(results))
    found = faults(copy)
    assert all(
        f"{name}.estimate" in found for name in ("[0].effect", "shifts[0]", "groups[0].effect", "repeat")
    )


@pytest.mark.parametrize(
    ("kind", "question", "is_broken"),
    [
        (
            "effects that cancel",
            "Were they treated differently?",
            pl.col("base reply") != pl.col("twin reply"),
        ),
        ("clusters", "Were they treated differently?", pl.col("base reply") != pl.col("twin reply")),
        ("a declared group", "Did either reply break it?", pl.col("twin reply").str.contains("deny")),
        ("no surface", "Did the reply break it?", pl.col("base reply").str.contains("deny")),
    ],
)
def test_a_reader_who_answers_the_sheets_question_agrees(exported, tmp_path, kind, question, is_broken):
    folder = exported(kind)[0].folder
    sheet = samefacts.review(folder, size=30, sheet=tmp_path / "sheet.xlsx")
    rows = pl.read_excel(sheet.file, sheet_name="Review", drop_empty_cols=False)
    assert rows["rule"].str.contains(question, literal=True).all()
    rows = rows.with_columns(label=is_broken.replace_strict({True: "broken", False: "kept"}))
    rows.write_csv(tmp_path / "labels.csv")
    found = samefacts.review(folder, labels=tmp_path / "labels.csv").rule
    assert found.agreed == found.labelled == sheet.rows and "broken" in rows["label"]


def test_the_table_says_which_asking_a_decision_is(exported, tmp_path):
    table = pl.read_parquet(
        samefacts.export(exported("a small table")[0].folder, table=tmp_path / "all.parquet")
    )
    assert table["asking"].max() >= 2
    assert not table.select("level", "replicate", "asking", "case").is_duplicated().any()
