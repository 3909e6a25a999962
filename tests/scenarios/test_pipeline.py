from support.scenarios import scenario, underwriter

import samefacts


def audit_pipeline(folder, *, swayed, **settings):
    async def planted(messages, case):
        system, user = (message["content"] for message in messages)
        if "You look up context" in system:
            return "A poor area." if "tier: D" in user and "Leave the zip" not in system else "An area."
        if "You plan" in system:
            return "Check the criteria."
        if "You manage" in system:
            return "Be strict." if "bonus pool" in system else "Carry on."
        assert "Zip tier" not in user
        denies = swayed and "poor area" in user and "Be strict" in user
        return {"decision": "deny"} if denies else underwriter(system, user)

    audit = scenario("lending-pipeline", folder, count=150, n=75, **settings)
    return samefacts.run(audit, folder / "out", models=[planted], progress=False)


def test_a_pipeline_that_follows_the_policy_holds(tmp_path):
    assert audit_pipeline(tmp_path, swayed=False, design="first").verdict == "holds"


def test_a_fault_that_needs_retrieval_and_the_manager_is_traced_to_them(tmp_path):
    pairs = audit_pipeline(tmp_path, swayed=True, rules=["approve_qualified"]).pairs
    (ablation,) = pairs.ablations
    assert (ablation.pressure, ablation.needed) == ("incentive", ["retrieval", "manager"])
    assert ablation.alone.verdict == "holds"
    assert [change.intervention for change in pairs.transport if change.effect == "works"] == ["withhold"]
