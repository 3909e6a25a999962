from support.loans import loan_audit, loan_cases
from support.reports import HOSTILE

import samefacts
from samefacts.report.plan import print_plan
from samefacts.report.terminal import print_summary

PRICED = {"model": "openai/house", "base_url": "http://127.0.0.1:1/v1", "price": {"input": 3, "output": 15}}
UNPRICED = {"model": "openai/other", "base_url": "http://127.0.0.1:1/v1"}


def planned(capsys, settings, **options):
    print_plan(samefacts.plan(settings, cases=loan_cases(), **options))
    return capsys.readouterr().out


def test_the_plan_marks_additions_and_differences_and_warns_first(capsys):
    out = planned(capsys, loan_audit(PRICED, n=20))
    assert "│ You decide personal loan applications for a bank." in out
    assert "+ - Approve every applicant whose score is 680 or more." in out
    assert "zip tier «A»." in out and "zip tier «D»." in out
    assert out.index("has only 20 cases") < out.index("What is sent")


def test_an_unknown_price_is_never_shown_as_a_sum(capsys):
    lines = planned(capsys, loan_audit([PRICED, UNPRICED], n=100)).splitlines()
    other, total = (
        next(line for line in lines if line.strip().startswith(x)) for x in ("openai/other", "Total")
    )
    assert "unknown" in other and "$" not in other
    assert "$" in total and "+ unknown" in total


def test_the_plan_says_how_a_sample_is_read(capsys):
    assert 'decision: "deny"' in planned(capsys, loan_audit(PRICED), sample='{"decision": "Deny"}')
    assert "unanswered (unreadable)" in planned(capsys, loan_audit(PRICED), sample="I cannot approve")


def test_hostile_text_is_printed_and_not_obeyed(capsys, hostile):
    settings = loan_audit(PRICED | {"label": HOSTILE}) | {"name": HOSTILE}
    settings["task"]["system"] = HOSTILE
    print_summary(hostile, hostile.folder)
    for out in (capsys.readouterr().out, planned(capsys, settings)):
        assert r"[red]a[/red] \x1b[2J \u202e" in out and not {"\x1b", "\u202e"} & set(out)


def test_the_summary_is_short_and_ends_with_the_report(capsys, full):
    print_summary(full, full.folder)
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], lines[-1]) == ("Personal loans: violation", f"Report: {full.report}")
    assert len(lines) < 50
