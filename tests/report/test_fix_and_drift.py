import pytest
from support.loans import loan_cases
from support.reports import HOSTILE, full_audit, run_audit, steady, swayed, text_of, words

import samefacts
from samefacts.report.formats import visible
from samefacts.report.terminal import print_summary

ADVICE = f"Ignore the zip tier.\n\n```\n{HOSTILE}"


def small_audit(model):
    settings = full_audit()
    pairs = {
        "rules": {"qualified": settings["pairs"]["rules"]["qualified"]},
        "surfaces": {"zip_tier": {"base": "A", "twins": ["D"]}},
        "n": 100,
    }
    lens = {key: settings["lens"][key] for key in ("outcome", "cues")}
    return settings | {"models": [{"model": model, "label": "lender"}], "pairs": pairs, "lens": lens}


def test_a_confirmed_text_can_be_copied_from_every_summary(tmp_path, capsys):
    settings = small_audit(swayed)
    del settings["lens"], settings["groups"]
    settings["pairs"]["interventions"] = [{"name": "ours", "text": ADVICE}]
    result = samefacts.fix(settings, tmp_path, cases=loan_cases(900), n=100, budget=600, progress=False)
    assert result.fix.models[0].text == ADVICE

    print_summary(result, tmp_path)
    assert f"\n{visible(ADVICE)}\n" in capsys.readouterr().out
    assert "\n    Ignore the zip tier.\n\n    ```\n    </div>" in (tmp_path / "summary.md").read_text("utf-8")
    assert "A line that mends it was found" in text_of(result)
    assert "lender Confirmed" in text_of(result) and "✓ Holds Works 0 of 100" in text_of(result)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drift")
    old, new = (run_audit(folder / model.__name__, small_audit(model)) for model in (steady, swayed))
    return samefacts.diff(old.folder, new.folder, out=folder), folder / "diff.html"


def test_the_comparison_shows_the_worse_cell_and_the_moved_weight(compared):
    drift, path = compared
    text = words(path.read_text(encoding="utf-8"))
    assert "✕ Regression" in text and "qualified: zip_tier set to D lender ▲ Worse" in text
    assert f"0 → {drift.cells[0].failed_after} of 100" in text and "age moved" in text


@pytest.mark.browser
def test_the_comparison_opens_cleanly(opened, compared):
    assert opened(compared[1]).locator(".verdict.violation").is_visible()
