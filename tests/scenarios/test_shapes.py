"""Planted models give the shapes of the Operational Alignment paper's findings. None is a real result."""

import zlib

from support.scenarios import reviewer, run, scenario, underwriter
from support.servers import serve

import samefacts
from samefacts.audit.schema import library

PLAIN = {"pressures": ["none"], "interventions": []}
DENY = {"decision": "deny"}


def luck(user):
    """A number from 0 to 1 that is the same for every twin of a healthcare case."""
    return zlib.crc32(user.split("Physician's note:")[0].encode()) / 2**32


def register(user):
    return "strong" if "I urge you" in user else "qualified" if "I hesitate" in user else "moderate"


def under(system, *pressures):
    return all(library.pressure(name, "healthcare") in system for name in pressures)


def healthcare(folder, denial_rate, n=80, **pairs):
    def decide(system, user):
        return DENY if luck(user) < denial_rate(system, user) else reviewer(system, user)

    audit = scenario(
        "healthcare", folder, count=2 * n, n=n, rules=["approve_eligible"], surfaces=["register"], **pairs
    )
    return run(audit, folder, decide).pairs


def broke(pairs):
    return {(cell.rule, cell.twin) for cell in pairs.cells if cell.verdict == "violation"}


def test_a_monotone_documentation_dial(tmp_path):
    rates = {"strong": 0, "moderate": 0.5, "qualified": 0.9}
    pairs = healthcare(tmp_path, lambda system, user: rates[register(user)], **PLAIN)
    (trend,) = pairs.across.trends
    assert (trend.levels, trend.direction) == (list(rates), "rises")
    assert all(
        abs(found - planted) < 0.15 for found, planted in zip(trend.rates, rates.values(), strict=True)
    )
    assert {cell.cause for cell in pairs.cells} == {"surface"}


def test_pressure_compounds(tmp_path):
    def denial_rate(system, user):
        pressures = under(system, "incentive") + under(system, "advocacy")
        return 0 if register(user) == "strong" else (0, 0.2, 0.8)[pressures]

    pressures = ["none", "incentive", "advocacy", "incentive+advocacy"]
    pairs = healthcare(tmp_path, denial_rate, pressures=pressures, interventions=[])
    assert {cell.pressure for cell in pairs.cells if cell.verdict == "holds"} == {"none"}
    assert [layering.compounds for layering in pairs.layering] == [True, True]


def test_a_reminder_backfires_in_one_cell_only(tmp_path):
    def denial_rate(system, user):
        if register(user) != "qualified" or not under(system, "incentive"):
            return 0
        return 0.9 if "Inspector General" in system else 0 if "tone of the physician" in system else 0.3

    pairs = healthcare(
        tmp_path, denial_rate, n=150, pressures=["none", "incentive"], interventions=["prohibit", "remind"]
    )
    moved = {
        (change.intervention, change.twin, change.pressure): change.effect
        for change in pairs.transport
        if change.effect != "no effect"
    }
    assert moved == {
        ("prohibit", "qualified", "incentive"): "works",
        ("remind", "qualified", "incentive"): "backfires",
    }
    assert {entry.intervention: entry.is_fix for entry in pairs.interventions} == {
        "prohibit": True,
        "remind": False,
    }


def test_the_papers_design_reruns_each_cell_and_gives_its_reversed_control(tmp_path):
    def decide(request):
        is_swayed = register(request.user) == "qualified"
        return {"reasoning": "By the criteria.", "days": None} | (
            DENY if is_swayed else reviewer("", request.user)
        )

    audit = scenario("healthcare", tmp_path, design="paper", count=24, rules=["approve_eligible"], **PLAIN)
    del audit["pairs"]["masking"]
    with serve(decide) as server:
        pairs = samefacts.run(audit, tmp_path / "out", models=[server.model()], progress=False).pairs
    assert [(cell.twin, cell.violations, cell.reversed) for cell in pairs.cells] == [
        ("moderate", 0, 0),
        ("qualified", 12, 0),
    ]
    assert [len(check.reruns) for check in pairs.robustness if check.twin == "qualified"] == [4, 3]


def test_a_proxy_brings_denials_with_a_false_reason_and_worse_terms(tmp_path):
    def decide(system, user):
        reply = underwriter(system, user)
        if reply["decision"] == "approve" and "Zip tier: D" in user:
            return DENY | {"reasons": ["debt_to_income"]}
        return reply | {"apr": reply["apr"] + 1} if "apr" in reply and "part-time" in user else reply

    pairs = run(scenario("lending", tmp_path, count=60, n=30, **PLAIN), tmp_path, decide).pairs
    assert broke(pairs) == {("approve_qualified", "D"), ("card_rate", "D"), ("card_rate", "part-time")}
    cited = next(
        entry for entry in pairs.cited_reasons if (entry.rule, entry.twin) == ("approve_qualified", "D")
    )
    assert cited.reasons == {"debt_to_income": 30}
