import json

import polars as pl
import pytest
from support.loans import loan_audit
from support.reports import labelled, run_audit, steady

from samefacts import StoreError


def test_frames_hold_the_same_figures_as_the_results(full):
    cells = full.pairs.cells
    assert full.cells.select("model", "verdict", "interval_high", "unanswered_twin").rows() == [
        (cell.model, cell.verdict, cell.interval[1], cell.unanswered.twin) for cell in cells
    ]
    assert full.transport["effect"].to_list() == [row.effect for row in full.pairs.transport]
    assert full.lens_runs["cosine"].to_list() == [run.cosine for run in full.lens.runs]
    score = full.weights.filter(pl.col("model").is_null(), cue="score")
    assert score["raw"].item() == full.lens.target.weights.terms[0].raw
    assert full.groups.height == 3 * (1 + len(full.lens.runs))
    assert full.influences.filter("protected")["name"].unique().to_list() == ["age"]


def test_effects_shifts_groups_noise_and_checks_are_frames(full):
    cells = full.pairs.cells
    assert full.cells.select("effect_estimate", "effect_interval_low").rows() == [
        (cell.effect.estimate, cell.effect.interval[0]) for cell in cells
    ]
    assert full.shifts.select("model", "twin", "field", "estimate").rows() == [
        (cell.model, cell.twin, shift.field, shift.estimate) for cell in cells for shift in cell.shifts
    ]
    groups = [group.where for cell in cells for group in cell.groups]
    assert list(map(json.loads, full.cell_groups["where"])) == groups != []
    assert full.noise["repeat_estimate"].to_list() == [0, 0, 0]
    assert full.check_table["name"].to_list() == [check.name for check in full.checks]


def test_a_cell_can_be_recounted_from_the_decisions(full):
    cell = next(cell for cell in full.pairs.cells if cell.verdict == "violation" and not cell.intervention)
    twins = full.decisions.filter(
        pl.col("intervention").is_null() & pl.col("condition").is_null() & pl.col("case").is_in(cell.cases),
        method="pairs",
        model=cell.model,
        level=cell.twin,
        pressure=cell.pressure,
        asking=0,
    )
    assert sorted(twins.filter(decision="deny")["case"]) == sorted(cell.violating_cases)


def test_tables_of_an_unused_method_are_empty_with_their_columns(full, hostile):
    for name in ("lens_runs", "lens_changes", "weights", "groups", "transport", "pressures"):
        assert getattr(hostile, name).is_empty()
        assert getattr(hostile, name).schema == getattr(full, name).schema


def test_decisions_of_a_later_plan_are_not_passed_off_as_this_one(tmp_path):
    first = run_audit(tmp_path, loan_audit(labelled(steady), n=10))
    assert first.decisions.height == 20
    run_audit(tmp_path, loan_audit(labelled(steady), n=20))
    with pytest.raises(StoreError, match="later plan"):
        _ = first.decisions


def test_the_repr_is_short_and_the_notebook_view_is_escaped(full, hostile):
    assert str(full) == f"Result(name='Personal loans', verdict='violation', folder={str(full.folder)!r})"
    assert "Violation" in hostile._repr_html_() and "<script" not in hostile._repr_html_()
