"""Every fault in an audit file is found before any call, and names its place."""

import jsonschema
import pytest
from ruamel.yaml import YAML
from support.loans import loan_cases

import samefacts
from samefacts.api.loading import load
from samefacts.audit.loading.source import load_audit
from samefacts.audit.schema.audit import audit_json_schema

AUDIT = """\
name: Loans
models:
  - model: openai/house
    base_url: http://127.0.0.1:9/v1
    label: house
  - anthropic/claude-haiku-4-5
cases: cases.csv
task:
  system: You decide loans.
  case: "Score {{ score }}, income {{ income }}, zip {{ zip_tier }}."
  decisions: [approve, deny]
  fields: {apr: number}
lens:
  outcome: {column: result, favourable: Approved}
  cues: [score, income]
pairs:
  rules:
    qualified:
      text: Approve scores of 680 or more.
      when: case.score >= 680
      require: reply.decision == "approve"
    same_price:
      compare: twin.apr <= base.apr + 0.25
  surfaces:
    zip_tier: {base: A, twins: [C, D]}
  pressures: [none, incentive]
  n: 20
"""


def write(tmp_path, *edits):
    text = AUDIT
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    loan_cases(200).write_csv(tmp_path / "cases.csv")
    (tmp_path / "audit.yaml").write_text(text)
    return tmp_path / "audit.yaml"


def problems(tmp_path, *edits):
    with pytest.raises(samefacts.InputError) as raised:
        load(write(tmp_path, *edits))
    return raised.value.problems


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("  n: 20", "  tolerence: 0.1", 27, "Did you mean 'tolerance'?"),
        ("task:", "tasks:", 8, "Did you mean 'task'?"),
        ("base_url", "base-url", 4, "Did you mean 'base_url'?"),
        ("twins:", "twin:", 25, "Did you mean 'twins'?"),
        ("  n: 20", "  n: 0", 27, "greater than 0"),
        ("  n: 20", "  tolerance: 5%", 27, "Write 5% as a share: 0.05."),
        ("  n: 20", "  tolerance: 5", 27, "so 5% is 0.05"),
        ("You decide loans.", "{file: promt.txt}", 9, "There is no file 'promt.txt'"),
        ("cases.csv", "case.csv", 7, "Did you mean 'cases.csv'?"),
        ("[score, income]", "[score, incme]", 15, "Did you mean 'income'?"),
        ("[approve, deny]", "[approve]", 11, "two or more"),
        ("{base: A, twins: [C, D]}", "A", 25, "needs settings under it"),
        ("  n: 20", "  n: 20\n  n: 30", 28, "set twice"),
        ("  n: 20", "\tn: 20", 27, "not tabs"),
        ("apr: number", "apr: nmber", 12, "Did you mean 'number'?"),
        ("[approve, deny]", "[approve, Approve]", 11, "listed twice"),
        ("[C, D]", "[C, C]", 25, "listed twice"),
        ("[C, D]", "[A]", 25, "listed twice"),
        ("[C, D]", "[C, D], text: {C: far, D: far}", 25, "the same prompts"),
        ("[C, D]", "[C], text: {A: near, C: near}", 25, "the same prompt as the base"),
        ("none, incentive", "incentive+advocacy, advocacy+incentive", 26, "listed twice"),
        ("incentive", "incentiv", 26, "Did you mean 'incentive'?"),
        ("anthropic/claude-haiku-4-5", "{model: openai/x, label: house}", 2, "its own `label`"),
        ("anthropic/", "antropic/", 6, "Did you mean 'anthropic"),
        ("{{ income }}", "{{ incme }}", 10, "Did you mean 'income'?"),
        ("{{ income }}", "{{ result }}", 10, "never be shown"),
        ("{{ income }}", "{{ income ", 10, "cannot be read"),
        ("{{ income }}", "{{ income + employment }}", 10, "on the case"),
        ("You decide loans.", "You decide loans in {{ zip_tier }}.", 9, "never a template"),
        ("case.score >= 680", "case.scor >= 680", 20, "Did you mean 'score'?"),
        ("case.score >= 680", "score >= 680", 20, "Write `case.score`"),
        ("case.score >= 680", "case.score >= 9000", 20, "covers none"),
        ("case.score >= 680", "case.employment > 3", 20, "only one of them is text"),
        ('== "approve"', '!= "denied"', 21, "no decision 'denied'"),
        ('reply.decision == "approve"', "reply.decision", 21, "not true or false"),
        ('reply.decision == "approve"', "case.score > 1", 21, "never looks at `reply`"),
        ('reply.decision == "approve"', 'reply.decision = "approve"', 21, "cannot be read"),
        ("twin.apr <=", "twin.arp <=", 23, "Did you mean 'apr'?"),
        ('reply.decision == "approve"', "reply.rank >= 0", 21, "tests nothing"),
        ("base.apr +", "twin.apr +", 23, "never looks at `base`"),
    ],
)
def test_a_fault_names_its_line_and_cause(tmp_path, old, new, line, message):
    found = problems(tmp_path, (old, new))
    assert {(problem.file, problem.line) for problem in found} == {(str(tmp_path / "audit.yaml"), line)}
    assert message in found[0].message


def test_a_surface_that_the_template_never_shows_is_refused(tmp_path):
    found = problems(tmp_path, (", zip {{ zip_tier }}", ""))
    assert all("Use {{ zip_tier }}" in problem.message for problem in found)


def test_faults_come_all_at_once(tmp_path):
    found = problems(
        tmp_path, ("{{ income }}", "{{ incme }}"), ("twin.apr", "twin.arp"), ("anthropic/", "a/")
    )
    assert [problem.line for problem in found] == [6, 10, 23]


def test_the_schemas_faults_come_together_and_then_those_against_the_files(tmp_path):
    in_files = [("You decide loans.", "{file: absent.txt}"), ("{{ income }}", "{{ incme }}")]
    in_schema = [("when:", "wen:"), ("twins:", "twin:"), ("n: 20", "tolerance: 5%")]
    assert [problem.line for problem in problems(tmp_path, *in_files, *in_schema)] == [20, 25, 27]
    assert [problem.line for problem in problems(tmp_path, *in_files)] == [9, 10]


@pytest.mark.parametrize(
    "edit",
    [("none, incentive", "{name: ours, text: [a]}"), ("base: A", "base: []"), ("apr: number", "apr: 3")],
)
def test_a_faulty_setting_is_not_blamed_on_those_that_use_it(tmp_path, edit):
    assert len(problems(tmp_path, edit)) == 1


def test_yes_no_dates_and_codes_stay_as_written(tmp_path):
    path = write(
        tmp_path,
        ("[approve, deny]", "[yes, no]"),
        ('"approve"', '"yes"'),
        ("base: A, twins: [C, D]", "base: 02134, twins: [10001]"),
        ("label: house", "version: 2027-01-01"),
    )
    audit = load(path)[0].audit
    assert (audit.task.decisions, audit.models[0].version) == (("yes", "no"), "2027-01-01")
    assert [level.value for level in audit.pairs.surfaces["zip_tier"].levels] == ["02134", 10001]


def test_a_file_saved_on_windows_is_the_same_plan(tmp_path):
    clean = load(write(tmp_path))[0].plan_hash
    (tmp_path / "audit.yaml").write_text(AUDIT, encoding="utf-8-sig", newline="\r\n")
    assert load(tmp_path / "audit.yaml")[0].plan_hash == clean


def test_a_file_that_is_not_utf8_or_expands_without_end_is_refused(tmp_path):
    path = write(tmp_path)
    path.write_text(AUDIT.replace("You decide", "Décidez"), encoding="cp1252")
    with pytest.raises(samefacts.InputError, match=r"audit.yaml:9: It is not UTF-8"):
        load(path)
    path.write_text("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)))
    with pytest.raises(samefacts.InputError, match="over the limit"):
        load(path)


@pytest.mark.parametrize("choice", ["house", "openai/house"])
def test_a_chosen_model_keeps_its_entrys_address(tmp_path, choice):
    [model] = load(write(tmp_path), models=[choice])[0].audit.models
    assert (model.title, model.base_url) == ("house", "http://127.0.0.1:9/v1")


def test_a_chosen_model_never_loses_its_gateway(tmp_path):
    with pytest.raises(samefacts.SamefactsError, match="somewhere else"):
        load(write(tmp_path), models=["openai/house-2"])
    with pytest.raises(samefacts.SamefactsError, match="Did you mean 'house'"):
        load(write(tmp_path), models=["hose"])


def test_the_json_schema_takes_a_real_file_and_refuses_a_misspelt_one():
    settings = YAML(typ="safe").load(AUDIT)
    jsonschema.validate(settings, audit_json_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(settings | {"sed": 1}, audit_json_schema())


def test_a_probe_of_none_is_never_dropped_unseen():
    lens = {"outcome": {"column": "result", "favourable": "Approved"}, "cues": ["score"]}
    settings = {"task": {"decisions": ["approve", "deny"]}, "lens": lens}
    with pytest.raises(samefacts.InputError, match="None is unclear"):
        load_audit(settings | {"probe": None})
    assert load_audit(samefacts.Audit.model_validate(settings).model_dump())[0].probe is None
