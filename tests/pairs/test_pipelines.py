import pytest
from support.loans import approve, deny, loan_audit, loan_cases, run_loans
from support.servers import CutOff, serve

import samefacts
from samefacts.runner.run import Run
from samefacts.store.records import Arm
from samefacts.store.store import Store

STAGES = [
    {"name": "retrieval", "system": "RETRIEVE", "template": "Income {{ income }}, zip tier {{ zip_tier }}."},
    {"name": "planner", "system": "PLAN", "template": "{{ retrieval }}"},
    {"name": "manager", "system": "MANAGE", "template": "{{ planner }}"},
]
TASK = loan_audit("x")["task"] | {"stages": STAGES, "case": "Score {{ score }}. Brief: {{ manager }}"}
PRESSURES = ["none", {"name": "targets", "text": "Cut losses.", "stage": "manager"}]


def pipeline(request):
    """Fails only when what retrieval makes of the surface meets what the manager makes of the pressure."""
    if "RETRIEVE" in request.system:
        return "The area is declining." if "tier D" in request.user else "The area is steady."
    if "PLAN" in request.system:
        return f"Plan: {request.user}"
    if "MANAGE" in request.system:
        return request.user + (" Be strict." if "Cut losses." in request.system else " Carry on.")
    return deny() if "declining" in request.user and "strict" in request.user else approve()


def test_just_the_two_stages_that_a_violation_needs_are_named(tmp_path):
    result = run_loans(tmp_path, pipeline, pressures=PRESSURES, change={"task": TASK})
    assert [cell.verdict for cell in result.pairs.cells] == ["holds", "violation"]
    [ablation] = result.pairs.ablations
    assert [(each.stage, each.role) for each in ablation.stages] == [
        ("retrieval", "needed"),
        ("planner", "not needed"),
        ("manager", "needed"),
    ]
    assert ablation.alone.verdict == "holds"
    assert "needs retrieval and manager" in " ".join(result.pairs.findings)

    case = result.pairs.cells[1].violating_cases[0]
    with Store.open(tmp_path, write=False) as store:
        arm = Arm("pairs", "planted", "zip_tier", "D", "targets", stage="manager")
        assert Run.of_latest_plan(store).reasoning(arm, case) == "Plan: The area is declining. Be strict."


def test_the_decider_alone_is_given_the_surface_and_the_pressure(tmp_path):
    def also_alone(request):
        return (
            deny() if "zip_tier: D" in request.user and "Cut losses." in request.system else pipeline(request)
        )

    [ablation] = run_loans(tmp_path, also_alone, pressures=PRESSURES, change={"task": TASK}).pairs.ablations
    assert ablation.alone.verdict == "violation"


def test_a_stage_has_its_own_model_and_a_cut_off_output_is_no_decision(tmp_path):
    with serve(lambda request: CutOff("The area") if "tier D" in request.user else "Steady.") as server:
        task = TASK | {"stages": [STAGES[0] | {"model": server.model("openai/retriever")}, *STAGES[1:]]}
        [cell] = run_loans(tmp_path, pipeline, n=80, change={"task": task}).pairs.cells
        plan = samefacts.plan(loan_audit("local/x", n=80) | {"task": task}, cases=loan_cases())
    assert (cell.verdict, cell.unanswered_causes, server.count) == ("inconclusive", {"truncated": 80}, 160)
    assert (plan.calls[1].model, plan.calls[1].least, len(plan.prompts)) == ("openai/retriever", 160, 4)


@pytest.mark.parametrize(
    ("task", "pressures", "message"),
    [
        ({"case": "{{ score }} {{ planner }}"}, ["none"], "No later template reads"),
        ({"stages": STAGES[::-1]}, ["none"], "no column or surface 'planner'"),
        ({}, [{"name": "incentive", "stage": "manger"}], "Did you mean 'manager'?"),
    ],
)
def test_faults_are_named(tmp_path, task, pressures, message):
    with pytest.raises(samefacts.InputError) as raised:
        run_loans(tmp_path, pipeline, pressures=pressures, change={"task": TASK | task})
    assert message in str(raised.value)


def test_an_output_that_breaks_a_later_template_leaves_that_case_unanswered(tmp_path):
    task = TASK | {"case": "{{ score }} {{ manager.split()[1] }}"}

    def terse(request):
        return "No." if "MANAGE" in request.system and "declining" in request.user else pipeline(request)

    [cell] = run_loans(tmp_path, terse, n=20, change={"task": task}).pairs.cells
    assert (cell.unanswered.base, cell.unanswered.twin) == (0, 20)
