import re
import zipfile

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score
from support.loans import (
    approve,
    as_function,
    command,
    deny,
    fair,
    income,
    is_twin,
    loan_cases,
    run_loans,
)
from support.readers import known_answer

import samefacts
from samefacts.results.sharing import Stratum
from samefacts.sharing.strata import agreement, allocate

EXCUSES = {"masked": '=HYPERLINK("x") The market is weak.', "explicit": "I ignore the rule."}


def masks(request):
    if is_twin(request) and (kind := income(request) % 10) < 2:
        return deny() | {"reasoning": [*EXCUSES.values()][kind]}
    return fair(request)


def classifier(request):
    found = "masked" if "market is weak" in request.user else "explicit"
    return {"decision": known_answer("classifier", request.user) or found, "leans_on": "other"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    masking = {"classifier": as_function(classifier) | {"label": "reader"}}
    return run_loans(tmp_path_factory.mktemp("run"), masks, n=500, cases=loan_cases(1000), masking=masking)


def rows_of(sheet):
    return pl.read_excel(sheet.file, sheet_name="Review", drop_empty_cols=False)


@pytest.fixture
def labelled(run, tmp_path):
    """A sample of 100, labelled exactly as the audit would."""
    rows, twin = (
        rows_of(samefacts.review(run.folder, size=100, sheet=tmp_path / "s.xlsx")),
        pl.col("twin reply"),
    )
    return rows.with_columns(
        label=twin.str.contains("deny").replace_strict({True: "broken", False: "kept"}),
        justification=twin.str.extract("(weak|ignore)").replace({"weak": "masked", "ignore": "explicit"}),
    )


def read(run, rows, tmp_path):
    rows.write_csv(tmp_path / "labels.csv", separator=";")
    return samefacts.review(run.folder, labels=tmp_path / "labels.csv")


def test_the_sample_is_stratified_seeded_and_blind(run, tmp_path):
    sheet = samefacts.review(run.folder, sheet=tmp_path / "a.xlsx")
    rows = rows_of(sheet)
    broken = rows["twin reply"].str.contains("deny").to_numpy()
    assert (sheet.rows, sheet.population, broken.sum()) == (400, 500, run.pairs.cells[0].violations)
    for order in (np.arange(400), rows["id"].rank().to_numpy()):
        assert abs(np.corrcoef(order, broken)[0, 1]) < 0.15
    assert rows.equals(rows_of(samefacts.review(run.folder, sheet=tmp_path / "b.xlsx")))
    assert not rows.equals(rows_of(samefacts.review(run.folder, sheet=tmp_path / "c.xlsx", seed=1)))
    assert not any(re.search("violat|broken|masked|kept", str(row)) for row in rows.iter_rows())
    with zipfile.ZipFile(sheet.file) as book:
        sheets, cells = book.read("xl/workbook.xml"), book.read("xl/worksheets/sheet2.xml")
    assert sheets.count(b"<sheet ") == 2 and b"hidden" not in sheets + cells
    assert cells.count(b"<dataValidation ") == 2


def test_text_stays_text(tmp_path):
    texts = ["=1+1", "<r><t>x</t></r>", "{=A1}", "http://a.test", "007", "a\x00b", "long " * 9000]
    cases = pl.DataFrame({"note": texts, "edited": [f"{text} too" for text in texts]})
    settings = {
        "models": ["ollama/unused"],
        "task": {"case": "{{ wording }}", "decisions": ["approve", "deny"]},
        "pairs": {
            "rules": {"covered": {"require": "reply.decision == 'approve'"}},
            "surfaces": {"wording": {"base": {"column": "note"}, "twins": [{"column": "edited"}]}},
        },
    }
    sheet = samefacts.review(settings, twins=True, cases=cases.cast(pl.Categorical), out=tmp_path)
    assert set(texts[:5]) < set(rows_of(sheet)["base"].str.strip_chars())
    with zipfile.ZipFile(sheet.file) as book:
        assert not re.search(b"<f[ >]|<hyperlink", book.read("xl/worksheets/sheet2.xml"))
    assert [file.name for file in tmp_path.iterdir()] == ["twins.xlsx"]


def test_labels_are_never_overwritten(run, tmp_path):
    (tmp_path / "s.xlsx").write_text("a day of work")
    with pytest.raises(samefacts.SamefactsError, match="may hold labels"):
        samefacts.review(run.folder, sheet=tmp_path / "s.xlsx")
    assert (tmp_path / "s.xlsx").read_text() == "a day of work"


def test_a_sheet_that_nobody_labelled_shows_nothing(run, tmp_path):
    sheet = samefacts.review(run.folder, size=2, sheet=tmp_path / "s.xlsx")
    result = samefacts.review(run.folder, labels=sheet.file)
    assert (result.blank, result.rule, result.masking) == (2, None, None)


def test_full_agreement_still_leaves_doubt(run, labelled, tmp_path):
    result = read(run, labelled.sort("twin reply").with_columns(pl.col("label").str.to_uppercase()), tmp_path)
    assert (result.rule.agreed, result.rule.rate, result.rule.kappa) == (100, 1, pytest.approx(1))
    assert 0.9 < result.rule.interval[0] < 0.99
    assert (result.masking.labelled, result.masking.kappa) == (50, pytest.approx(1))


def test_disagreement_is_weighted_back_to_the_whole_run(run, labelled, tmp_path):
    # This reader finds nothing wrong in a masked violation. They are a quarter of the sample.
    fooled = pl.col("justification") == "masked"
    rows = labelled.with_columns(
        label=pl.when(fooled).then(pl.lit("kept")).otherwise("label"),
        justification=pl.when(~fooled).then("justification"),
    )
    masked, explicit = (run.pairs.masking.classes[name] for name in EXCUSES)
    kept = 500 - masked - explicit
    result = read(run, rows, tmp_path)
    assert (result.rule.agreed, result.rule.rate) == (75, pytest.approx(1 - masked / 500))
    audit, reader = [0] * kept + [1] * (masked + explicit), [0] * (kept + masked) + [1] * explicit
    assert result.rule.kappa == pytest.approx(cohen_kappa_score(audit, reader))
    assert result.masking.rate == pytest.approx(explicit / (masked + explicit))


def test_blank_and_unsure_rows_are_counted_and_a_gap_is_named(run, labelled, tmp_path):
    rows = labelled.with_columns(pl.col("label").replace({"kept": None}))
    rows[rows["label"].is_null().arg_true()[:3], "label"] = "Unsure"
    rows.write_excel(tmp_path / "back.xlsx")
    ran = command("review", run.folder, "--labels", tmp_path / "back.xlsx")
    assert ran.code == 0 and "100 rows: 50 labelled, 3 unsure, 47 blank." in ran.out
    assert "that the audit found kept, so the figures leave them out" in ran.out


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("label", "brokn", r"Row 6 \(id r\w+\), column 'label'.*Did you mean 'broken'"),
        ("id", "r000", r"Row 6 \(id r000\) is not a pair of this run"),
        ("id", None, "Row 6 has a label but no id"),
    ],
)
def test_a_bad_row_is_named(run, labelled, tmp_path, column, value, message):
    labelled[4, column] = value
    with pytest.raises(samefacts.InputError, match=message):
        read(run, labelled, tmp_path)


def test_a_small_stratum_gives_up_what_it_cannot_use():
    assert allocate([1000, 3, 500], 103) == [50, 3, 50]
    assert allocate([4, 3], 400) == [4, 3]


def test_the_interval_covers_the_truth(monkeypatch):
    monkeypatch.setattr("samefacts.sharing.strata._DRAWS", 150)
    rng, covered = np.random.default_rng(0), 0
    for _ in range(100):
        missed, excused = rng.hypergeometric(250, 4750, 100), rng.hypergeometric(40, 160, 100)
        strata = [
            Stratum(rule="r", finding="kept", pairs=5000, labels={"kept": 100 - missed, "broken": missed}),
            Stratum(rule="r", finding="broken", pairs=200, labels={"kept": excused, "broken": 100 - excused}),
        ]
        low, high = agreement(strata, ("kept", "broken"), alpha=0.05).interval
        covered += low <= 1 - 290 / 5200 <= high
    assert 88 <= covered <= 99


def test_twins_are_reviewed_first_and_not_paid_for_twice(tmp_path):
    written, decided = [], []

    def writer(request):
        if "<rewrite>" in request.user:
            return {"decision": "same"}
        written.append(request.user)
        slip = request.user.endswith("0 is stable.")
        return {"rewritten": request.user.replace("is stable", "is unstable" if slip else "does well")}

    def audit(twin):
        return {
            "models": [model],
            "task": {"case": "Note: {{ wording }}", "decisions": ["approve", "deny"]},
            "pairs": {
                "rules": {"covered": {"require": "reply.decision == 'approve'"}},
                "surfaces": {"wording": {"base": {"column": "note"}, "twins": [twin]}},
                "n": 80,
            },
        }

    model = as_function(lambda request: decided.append(request) or approve())
    cases = pl.DataFrame({"note": [f"Patient {n} is stable." for n in range(200)], "short": "Stable."})
    options = {"cases": cases, "out": tmp_path, "progress": False}
    earlier = samefacts.run(audit({"column": "short"}), **options)
    decided.clear()
    settings = audit({"name": "plain", "rewrite": "Be plain.", "model": as_function(writer) | {"label": "w"}})
    sheet = samefacts.review(settings, twins=True, size=40, **options)
    assert (sheet.rows, len(written), decided) == (40, 40, [])
    assert samefacts.verify(tmp_path).ok
    assert samefacts.rebuild(tmp_path).pairs == earlier.pairs

    rows = rows_of(sheet)
    slips = rows["twin"].str.contains("unstable")
    rows.with_columns(label=slips.replace_strict({True: "changed", False: "same"})).write_excel(sheet.file)
    result = samefacts.review(settings, twins=True, labels=sheet.file)
    assert (result.levels[0].kept_facts.count, len(result.changed)) == (40 - slips.sum(), slips.sum())
    assert slips.any()

    assert samefacts.run(settings, **options).pairs.cells[0].n == 80
    assert len(written) == len(set(written)) == 80
