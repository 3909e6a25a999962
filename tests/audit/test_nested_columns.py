"""A column of lists is refused by name wherever a setting needs single values."""

import polars as pl
import pytest

import samefacts

CASES = pl.DataFrame(
    {"ref": range(80), "score": range(80), "past": ["yes", "no"] * 40, "tags": [["yes"], ["no", "new"]] * 40}
)
TASK = {"decisions": ["yes", "no"]}
LENS = {"cues": ["score"], "outcome": {"column": "past", "favourable": ["yes"]}, "conditions": ["baseline"]}
PAIRS = {"rules": {"rule": {"require": 'reply.decision == "yes"'}}}


@pytest.mark.parametrize(
    "settings",
    [
        {"models": ["recorded/tags"], "lens": LENS},
        {"models": ["recorded/tags"], "pairs": PAIRS},
        {"lens": LENS | {"cues": ["tags"]}},
        {"lens": LENS | {"organisations": "tags"}},
        {"lens": LENS | {"outcome": {"column": "tags", "favourable": ["yes"]}}},
        {"pairs": PAIRS, "cluster": "tags"},
        {"pairs": PAIRS, "groups": ["tags"]},
        {"rates": {"over": "tags"}},
    ],
)
def test_in_a_table(settings):
    with pytest.raises(samefacts.InputError, match="'tags' holds lists or maps"):
        samefacts.plan({"task": TASK, "models": ["recorded/past"]} | settings, cases=CASES)


@pytest.mark.parametrize("setting", ["case", "model", "decision", "within"])
def test_in_a_log(tmp_path, setting):
    CASES.write_parquet(tmp_path / "log.parquet")
    recorded = {"file": str(tmp_path / "log.parquet"), "case": "ref", "decision": "past", setting: "tags"}
    with pytest.raises(samefacts.InputError, match="'tags' holds lists or maps"):
        samefacts.plan({"task": TASK, "recorded": recorded, "pairs": PAIRS})


@pytest.mark.parametrize(("task", "model"), [(TASK, "recorded/past"), ({}, "recorded/tags")])
def test_a_field_may_be_a_list(tmp_path, task, model):
    settings = {
        "task": task | {"fields": {"tags": {"list": ["yes", "no", "new"]}}},
        "models": [model],
        "pairs": {"rules": {"rule": {"require": '"new" not in reply.tags'}}},
    }
    assert samefacts.run(settings, tmp_path, cases=CASES, progress=False).verdict == "violation"
