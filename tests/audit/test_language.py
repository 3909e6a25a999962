import pytest

from samefacts.audit.rules.conditions import Condition
from samefacts.audit.rules.judging import with_nulls
from samefacts.audit.rules.language import LanguageError, Template


def truth(source, **case):
    return Condition(source).evaluate({"case": with_nulls(case)})


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("0.1 + 0.2 <= 0.3", True),
        ("0.1 + 0.2 == 0.3", True),
        ("0.1 + 0.2 > 0.3", False),
        ("0.3000001 <= 0.3", False),
        ("10 ** 15 + 1 == 10 ** 15", False),
        ("1 < case.n <= 2", True),
        ("case.word == 'YES'", True),
        ("case.word in ['Yes', 'No']", True),
        ("case.items == 3", True),
        ("case.gap > 1", None),
        ("case.gap == 1", None),
        ("case.gap | round(1) > 1", None),
        ("abs(case.gap) > 1 and case.n > 5", False),
        ("not case.gap + 1 > 1", None),
        ("case.gap is none and case.gap == none", True),
        ("case.gap > 1 and case.n > 5", False),
        ("case.gap > 1 or case.n > 1", True),
        ("case.gap > 1 or case.n > 5", None),
        ("case.n == 2 or 1 / (case.n - 2) > 0", True),
    ],
)
def test_conditions(source, expected):
    assert truth(source, n=2, word="yes", items=3, gap=None) is expected


@pytest.mark.parametrize(
    "source", ["case.word", "case.word == 1", "case.nothing == 1", "case.keys", "case.n"]
)
def test_a_condition_that_could_pass_by_accident_is_refused(source):
    with pytest.raises(LanguageError):
        truth(source, n=2, word="no")


def test_case_text_is_never_rendered_again():
    text = "{{ 7 * 7 }} {% raw %} <b>"
    assert Template("Note: {{ note }}").render({"note": text}) == f"Note: {text}"


def test_values_read_as_a_person_would_write_them():
    values = {"gap": None, "whole": 52000.0, "sum": 0.1 + 0.2, "Loan amount": 9500}
    source = "{{ gap }}, {{ whole }}, {{ sum }}, {{ case['Loan amount'] | thousands }}"
    assert Template(source).render(values) == "not given, 52000, 0.3, 9,500"


@pytest.mark.parametrize(
    "source",
    [
        "{{ misspelt }}",
        "{{ note.__class__.__mro__ }}",
        "{{ rows.append(1) }}",
        "{% include 'secrets.txt' %}",
        "{{ [1, 2] | random }}",
        "{{ note * 10 ** 10 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ note.ljust(10 ** 10) }}",
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{% set ns = namespace(s='x') %}{% for a in range(99) %}{% set ns.s = ns.s ~ ns.s %}{% endfor %}",
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    ],
)
def test_templates_are_strict_sandboxed_and_bounded(source):
    with pytest.raises(LanguageError):
        Template(source).render({"note": "text", "rows": []})


def test_a_column_may_be_called_case():
    values = {"case": "C-1", "Loan amount": 5}
    assert Template("{{ case }}").render(values) == "C-1"
    assert Template("{{ case.case }} {{ case['Loan amount'] }}").render(values) == "C-1 5"


def test_an_exact_template_keeps_its_line_endings():
    assert Template("A: {{ a }}\r\nB\r\n", exact=True).render({"a": 1}) == "A: 1\r\nB\r\n"
