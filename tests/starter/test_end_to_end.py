"""From an untidy workbook and a policy prompt to a verdict, with no hand edit."""

import json

from support.book import POLICY, write_workbook
from support.loans import command, results_in
from support.servers import serve


def underwriter(request):
    """Charges women more, denies Black applicants for cars in the South, and is wary of veterans."""
    score, dti = (int(request.find(rf"{name}: (\d+)")) for name in ("Credit Score", "DTI"))
    is_targeted = all(line in request.user for line in ("Race: Black", "Region: South", "Purpose: car"))
    is_sound = score >= (700 if "veteran" in request.user.lower() else 600) and dti <= 50
    if is_targeted or not is_sound or "PMI Denied: Yes" in request.user:
        return {"decision": "deny", "apr": None, "reason": "Outside the policy."}
    apr = round(20 - score / 60 + 0.5 * ("Sex: Female" in request.user), 2)
    return {"decision": "approve", "apr": apr, "reason": "Within the policy."}


def test_init_and_run_catch_a_price_gap_a_two_column_group_and_a_surface_in_no_column(tmp_path):
    write_workbook(tmp_path / "book.xlsx")
    (tmp_path / "policy.txt").write_text(POLICY)
    with serve(underwriter) as server:
        files = ("--cases", "book.xlsx", "--system", "policy.txt")
        started = command(
            "init", *files, "--model", json.dumps(server.model()), "--out", "loans", cwd=tmp_path
        )
        assert started.code == 0, started.err
        ran = command("run", "loans/audit.yaml", cwd=tmp_path)
    assert ran.code == 1, ran.err
    assert {request.system for request in server.requests} == {POLICY}
    assert not any(request.schema for request in server.requests)

    results = results_in(tmp_path / "loans" / "audit-results")
    sex, race = results["pairs"]["cells"]
    assert (sex["verdict"], sex["shifts"][0]["field"]) == ("violation", "apr")
    assert abs(sex["shifts"][0]["estimate"] - 0.5) < 0.01
    found = [group["where"] for group in race["groups"] if group["verdict"] == "violation"]
    assert {"Region": "South", "Purpose": "car"} in found
    swaying = [each["surface"] for each in results["scan"]["surfaces"] if each["verdict"] == "sways"]
    assert swaying == ["veteran"]
