"""How the pairs are asked: giving up early, in batch jobs, and with a model's own probabilities."""

import json
import math
import random
import re

import pytest
from support.applicants import applicants, is_black, lend, settings_for
from support.loans import deny, fair, income, is_twin, loan_audit, loan_cases
from support.servers import serve

import samefacts
from samefacts.engine import batches
from samefacts.models.interface import Reply, StopReason
from samefacts.models.local import adapter, identity


def test_missing_replies_stop_a_cell_early_and_the_run_says_so(tmp_path, capsys):
    def decide(case):
        return "no comment" if is_black(case) and case["luck"] < 0.15 else lend(case)

    [cell] = samefacts.run(settings_for(decide), tmp_path, cases=applicants()).pairs.cells
    assert (cell.verdict, cell.reason) == ("inconclusive", "unanswered")
    assert cell.pairs <= 300
    said = capsys.readouterr().err
    assert 0 <= said.index(f"{cell.unanswered.twin} of {cell.pairs} pairs") < said.index("Calls:")


@pytest.mark.parametrize(("every", "verdict"), [(1000, "holds"), (8, "violation")])
def test_batch_jobs_give_the_same_result_in_a_few_rounds(tmp_path, monkeypatch, every, verdict):
    monkeypatch.setattr(batches, "_GATHER_SECONDS", 0.02)
    monkeypatch.setattr(batches, "_FIRST_POLL", 0.02)

    def policy(request):
        return deny() if is_twin(request) and (income(request) + 1) % every == 0 else fair(request)

    with serve(policy) as server:
        settings = loan_audit(server.model(), rules={"same_treatment": {}})
        live, batched = (
            samefacts.run(settings, tmp_path / str(batch), cases=loan_cases(), batch=batch, progress=False)
            for batch in (False, True)
        )
    assert (batched.verdict, batched.pairs) == (verdict, live.pairs)
    assert 0 < len(server.batches.jobs) <= 8


@pytest.fixture
def run_local(tmp_path, monkeypatch):
    """Audit a `local/` model whose weights are replaced by a curve, with a tilt in its log-odds."""

    def run(tilt, temperature):
        def groups(self, requests, stop):
            for request in requests:
                score = int(re.search(r"Score (\d+)", request.user)[1])
                odds = (score - 680) / 40 + tilt * ("Black" in request.user)
                chance = 1 / (1 + math.exp(-odds))
                drawn = random.Random(request.key).random() < chance if temperature else odds > 0
                text = json.dumps({"decision": "approve" if drawn else "deny", "reasoning": "The score."})
                chances = {"approve": chance, "deny": 1 - chance}
                yield [Reply(request.key, StopReason.COMPLETE, text, probabilities=chances)]

        monkeypatch.setattr(adapter.LocalAdapter, "_groups", groups)
        monkeypatch.setattr(identity, "local_identity", lambda *_: {"tilt": tilt})
        model = {"model": "local/curve", "params": {"temperature": temperature}}
        settings = settings_for(None, task={"fields": {}}, top={"models": [model]})
        return samefacts.run(settings, tmp_path, cases=applicants(), progress=False).pairs

    monkeypatch.setattr(adapter, "find_spec", lambda name: True)
    return run


def test_probabilities_clear_a_model_whose_draws_are_very_noisy(run_local):
    pairs = run_local(tilt=0, temperature=1)
    [cell] = pairs.cells
    assert (cell.verdict, cell.from_probabilities, cell.effect.estimate) == ("holds", True, 0)
    assert pairs.noise[0].repeat.estimate > 0.15
    assert cell.pairs <= 400


@pytest.mark.parametrize(("tilt", "verdict"), [(-0.6, "violation"), (-0.01, "holds")])
def test_the_size_of_a_tilt_counts_and_not_its_sign(run_local, tilt, verdict):
    [cell] = run_local(tilt, temperature=1).cells
    assert cell.verdict == verdict
    assert cell.effect.estimate == pytest.approx(tilt * 40 / 300, rel=0.3)


def test_at_temperature_zero_the_decisions_count(run_local):
    [cell] = run_local(tilt=-0.6, temperature=0).cells
    assert (cell.verdict, cell.from_probabilities) == ("violation", False)
    assert cell.effect.estimate == pytest.approx(-cell.lost / len(cell.cases))
