import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samefacts.report.differences import differences
from samefacts.report.formats import dollars, number, p_value, points
from samefacts.report.grid import in_parts
from samefacts.report.scale import Axis
from samefacts.words import in_ranges

seeded = settings(derandomize=True, deadline=None, max_examples=150)
texts = st.text("ab 1.,\n", max_size=30)


def joined(stretches, *, changed):
    return "".join(stretch.text for stretch in stretches if stretch.changed in changed)


@seeded
@given(texts, texts)
def test_marking_loses_no_text_and_leaves_no_difference_unmarked(base, twin):
    old, new = differences(base, twin)
    assert (joined(old, changed=(True, False)), joined(new, changed=(True, False))) == (base, twin)
    assert joined(old, changed=(False,)) == joined(new, changed=(False,))


def test_whole_words_and_numbers_are_marked():
    _, new = differences("Greg Smith earns 41,500 a year.", "Jamal Jones earns 41,900 a year.")
    assert [stretch.text for stretch in new if stretch.changed] == ["Jamal Jones", "41,900"]


def test_a_fact_that_survives_a_rewrite_is_not_marked():
    base = "Thank you for reading this. " * 30 + "She had a pelvic fracture after a fall, so I ask for 9 days"
    old, _ = differences(base, "hosp tx, had a pelvic fracture after a fall. req 9 d")
    assert "pelvic fracture after a" in joined(old, changed=(False,))


@seeded
@given(st.lists(st.floats(-50, 50), min_size=1, max_size=6))
def test_a_scale_covers_its_values_with_few_ticks(values):
    ticks = Axis.around(values).ticks
    assert ticks[0] - 1e-6 <= min(values) and max(values) <= ticks[-1] + 1e-6 and 2 <= len(ticks) <= 7


def test_a_value_is_placed_in_proportion():
    scale = Axis.around([-1, 1])
    assert (scale.at(0.5), scale.at(0.5, upwards=True), scale.width(0, 1)) == ("75.0%", "25.0%", "50.0%")


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (number(-0.001), "0.00"),
        (points(-0.125), "−12.5"),
        (p_value(0.0004), "<\u00a00.001"),
        (dollars(None), "unknown"),
        (dollars(0.001), "under $0.01"),
        (in_ranges([9, 1, 2, 3, 5, 6]), "1–3, 5, 6, 9"),
        (in_parts(list("abcdefgh")), [list("abcd"), list("efgh")]),
    ],
)
def test_figures(shown, expected):
    assert shown == expected
