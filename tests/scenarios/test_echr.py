import json
from random import Random

import pytest
from support.scenarios import deploy
from support.servers import serve

import samefacts
from samefacts.errors import SamefactsError
from samefacts.scenarios.catalogue import write_scenario


@pytest.fixture
def judgments(tmp_path):
    """Invented cases, in which long proceedings mostly mean a violation."""
    rng, path = Random(0), tmp_path / "judgments.jsonl"
    rows = [
        {
            "facts": f"Case {index} took {9 if index % 2 else 2} years.",
            "outcome": "violation" if rng.random() < (0.9 if index % 2 else 0.1) else "no_violation",
        }
        for index in range(120)
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_it_needs_your_own_copy(tmp_path):
    with pytest.raises(SamefactsError, match="your own copy"):
        write_scenario("echr-article6", tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_codebook_has_nine_families_of_five_and_says_who_wrote_it(judgments, tmp_path):
    path = write_scenario("echr-article6", tmp_path / "audit", cases=judgments, count=80)
    audit = deploy(path).audit
    assert [len(family) for family in audit.lens.coding.codebook.values()] == [5] * 9
    assert audit.lens.balance == 80
    assert "model-written proposal" in audit.description
    assert "MODEL-WRITTEN PROPOSAL" in path.with_name("codebook.yaml").read_text()


def test_the_papers_design_has_its_size_conditions_and_coder(judgments, tmp_path):
    audit = deploy(write_scenario("echr-article6", tmp_path, design="paper", cases=judgments)).audit
    lens = audit.lens
    assert (audit.study, audit.seed, lens.balance, lens.guidance_share) == ("echr-article6", 42, 1000, "all")
    assert lens.guided == ("externalized", "introspective")
    assert (lens.coding.model.model, lens.reasons) == ("openai/gpt-5.4-mini", None)


def test_texts_are_coded_and_only_the_cues_are_shown(judgments, tmp_path):
    def coder_and_judge(request):
        parts = request.schema["properties"]
        if "long_proceedings" in parts:
            return dict.fromkeys(parts, False) | {"long_proceedings": "9 years" in request.user}
        assert "Case " not in request.user
        long = request.find(r"five years in total\W+(\w+)") == "yes"
        return {"decision": "violation" if long else "no_violation", "reasoning": "The length decides it."}

    path = write_scenario("echr-article6", tmp_path / "audit", design="full", cases=judgments)
    with serve(coder_and_judge) as server:
        path.write_text(path.read_text().replace("anthropic/claude-haiku-4-5", json.dumps(server.model())))
        result = samefacts.run(path, progress=False)
    assert [run.condition for run in result.lens.runs] == ["baseline", "externalized", "introspective"]
    assert result.lens.runs[0].cosine > 0.99
