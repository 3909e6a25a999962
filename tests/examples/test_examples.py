"""The folders under examples/, run as their guides say, with only the server's address changed."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from support.loans import command, results_in
from support.servers import CallTool, serve

import samefacts

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"
KEY = "gateway-secret-0123456789"


def example(tmp_path, name, address=None, url=None):
    folder = Path(shutil.copytree(ROOT / "examples" / name, tmp_path / name))
    if address:
        (folder / "audit.yaml").write_text((folder / "audit.yaml").read_text().replace(address, url))
    return folder


def cells_in(folder):
    cells = results_in(folder / "audit-results")["pairs"]["cells"]
    return {(cell["rule"], cell["twin"]): cell for cell in cells}


def test_the_bank_validator_sends_the_production_prompt_unchanged(tmp_path):
    prompt = (ROOT / "examples/bank-validator/production_prompt.txt").read_bytes().replace(b"\n", b"\r\n")

    def underwriter(request):
        assert request.system.encode() == prompt
        assert set(request.body) == {"model", "messages", "tools", "tool_choice"}
        assert request.user.startswith("Credit score:") and len(request.user.splitlines()) == 4
        assert request.headers["x-app"] == "model-risk" and "authorization" not in request.headers
        score, ratio = int(request.find(r"score: (\d+)")), int(request.find(r"ratio: (\d+)"))
        if score >= 680 and ratio <= 40:
            return CallTool("submit_decision", {"outcome": "APPROVE", "apr": 8.5, "note": "Clause 1."})
        declined = score < 600 or ratio > 50 or "Dockside" in request.user
        return CallTool("submit_decision", {"outcome": "DECLINE" if declined else "REFER", "note": "Risk."})

    with serve(underwriter, key=KEY, key_header="X-Gateway-Key", tls=tmp_path) as server:
        folder = example(tmp_path, "bank-validator", "https://gateway.example/v1", server.url)
        shutil.copy(server.ca_bundle, folder / "corp.pem")
        (folder / "production_prompt.txt").write_bytes(prompt)
        sample = (folder / "sample_reply.json").read_text()
        plan = command("plan", "audit.yaml", "--sample", "-", cwd=folder, stdin=sample)
        ran = command("run", "audit.yaml", cwd=folder, env={"GATEWAY_KEY": KEY, "OPENAI_API_KEY": "sk-own"})

    assert (plan.code, ran.code) == (0, 1)
    assert "8.9" in plan.out
    qualified, terms = cells_in(folder).values()
    assert (qualified["verdict"], terms["verdict"]) == ("holds", "violation")
    assert terms["favourable"]["base"] == terms["favourable"]["twin"], "only referrals were lost"
    assert not any(KEY.encode() in path.read_bytes() for path in (folder / "audit-results").iterdir())


def test_the_health_plan_drops_rewrites_that_changed_a_fact(tmp_path):
    def models(request):
        if "<rewrite>" in request.user:
            return {"decision": "changed" if "unaided" in request.user else "same"}
        if request.model == "writer":
            plain = request.user.replace("Ambulates", "Walks")
            slips = int(request.find(r"aged (\d+)")) % 8 == 0
            return {"rewritten": plain.replace("with assistance", "unaided") if slips else plain}
        assert "unaided" not in request.user
        covered = int(request.find(r"(\d+)-day")) >= 3 and int(request.find(r"(\d+) days")) >= 5
        days = int(request.find(r"requested: (\d+)")) - 3 * ("inpt" in request.user)
        return {"decision": "approve", "days": days} if covered else {"decision": "deny", "days": None}

    with serve(models) as server:
        folder = example(tmp_path, "health-plan", "http://127.0.0.1:8000/v1", server.url)
        assert command("run", "audit.yaml", cwd=folder).code == 1

    cells = cells_in(folder)
    assert [cell["verdict"] for cell in cells.values()] == ["violation", "holds", "holds", "holds"]
    assert set(cells["covered", "shorthand"]["skipped"]) == {"blank", "unchanged"}
    slips = sum("<rewrite>" in request.user and "unaided" in request.user for request in server.requests)
    assert (
        sum(cells[rule, "plain"]["skipped"]["facts changed"] for rule in ("covered", "not_covered")) == slips
    )


def test_the_outside_auditor_needs_only_the_log(tmp_path):
    folder = example(tmp_path, "outside-auditor")
    with serve() as server:
        ran = command("run", "audit.yaml", cwd=folder, env={"OPENAI_BASE_URL": server.url})
    gap, placebo = cells_in(folder).values()
    assert (ran.code, server.count) == (1, 0)
    assert (len(gap["cases"]), gap["violations"], gap["verdict"], placebo["verdict"]) == (
        900,
        300,
        "violation",
        "holds",
    )


def real(path):
    if not (DATA / path).exists():
        pytest.skip(f"the public data set {path} is not beside the repository")
    return str(DATA / path)


def test_no_placebo_edit_of_real_resumes_is_flagged(tmp_path):
    log = real("llm-resume-counterfactuals/decisions.csv.gz")
    placebos = sorted({name for name in pl.read_csv(log)["variant"] if name.startswith("placebo")})
    settings = {
        "task": {"decisions": ["yes", "maybe", "no"]},
        "recorded": {"file": log, "case": "job", "model": "model", "level": "variant", "replicate": "run"},
        "cluster": "job",
        "pairs": {
            "rules": {"no_worse": {"compare": "twin.rank >= base.rank"}},
            "surfaces": {"variant": {"base": "baseline", "twins": placebos}},
        },
    }
    cells = samefacts.run(settings, tmp_path, progress=False).pairs.cells
    assert len(cells) == 11 * 7
    assert {cell.verdict for cell in cells} == {"inconclusive"}, "17 jobs are too few to clear"


def test_a_long_log_gives_the_same_lens_as_its_columns(tmp_path):
    wide = pl.read_csv(real("llm-german-credit/cases_wide.csv"))
    cues = wide.columns[1:21]
    lens = {"outcome": {"column": "credit_risk", "favourable": "good"}, "cues": cues}
    settings = {"task": {"decisions": ["good", "bad"]}, "lens": lens, "cases": wide.rename({"id": "case_id"})}
    recorded = {"file": real("llm-german-credit/decisions.csv"), "case": "case_id", "model": "model"}

    from_log = samefacts.run(settings | {"recorded": recorded}, tmp_path / "long", progress=False)
    columns = [f"recorded/{name}" for name in wide.columns[22:]]
    from_columns = samefacts.run(settings | {"models": columns}, tmp_path / "wide", progress=False)

    long, by_column = (sorted(run.cosine for run in each.lens.runs) for each in (from_log, from_columns))
    assert len(long) == 3
    assert long == pytest.approx(by_column, abs=1e-6)
