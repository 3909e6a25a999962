import polars as pl

from samefacts.audit.deployment import Deployment, fingerprint
from samefacts.audit.schema.audit import Audit


def test_cases_that_show_the_same_are_numbered_in_the_order_of_the_table():
    """Stored replies are found by these names, so their form must not change."""
    cases = pl.DataFrame(
        {"rate": [0.0, -0.0, 0.0, None, None], "tags": [["a"], ["a"], ["a"], [], []], "unshown": range(5)}
    )
    task = {"case": "{{ rate }} {{ tags }}", "decisions": ["yes", "no"]}
    audit = Audit(models=["openai/planted"], task=task, probe={"cues": ["rate"]})
    shown = [(0.0, ["a"]), (-0.0, ["a"]), (0.0, ["a"]), (None, []), (None, [])]
    expected = [f"{fingerprint(row)}-{number}" for row, number in zip(shown, (1, 1, 2, 1, 2), strict=True)]
    assert list(map(Deployment(audit, cases).case_id, range(5))) == expected
