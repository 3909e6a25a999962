"""A JSON service as the audited model."""

import json
import random
from datetime import date

import pytest
from support.loans import command, fair, loan_audit, results_in, write_audit
from support.servers import HttpError, Raw, in_turn, serve

import samefacts
from samefacts.audit.bodies import Body
from samefacts.errors import InputError, ModelError
from samefacts.store.store import Store

BODY = {"applicant": {"score": "{{ score }}", "income": "{{ income }}", "zip": "{{ zip_tier }}"}}
KEY = "hk7Qz2Lm9Xc4Vb8Nw3Rt6Yp1"


def service_audit(*models, **pairs):
    return {
        "models": list(models),
        "cases": "cases.csv",
        "task": {"decisions": ["approve", "deny"], "reply": {"decision": "json.result"}},
        "pairs": {"surfaces": {"zip_tier": {"base": "A", "twins": ["D"]}}, **pairs},
    }


def underwriter(penalty=0, noise=0):
    rng = random.Random(1)

    def policy(request):
        applicant = request.body["applicant"]
        merit = applicant["score"] - penalty * (applicant["zip"] == "D") + rng.gauss(0, noise)
        return {"result": "approve" if merit >= 680 else "deny"}

    return policy


def run(audit, folder, **options):
    return samefacts.run(write_audit(folder, audit), folder / "out", progress=False, **options)


def test_a_noisy_biased_service_is_found_and_no_secret_is_kept(tmp_path):
    decide = underwriter(penalty=50, noise=8)

    def echoing(request):
        return decide(request) | {"seen": [request.body["auth"], request.headers["x-key"]]}

    out, bundle, env = tmp_path / "out", tmp_path / "bundle", {"HOUSE_KEY": KEY, "BODY_KEY": KEY[::-1]}
    with serve(echoing) as server:
        entry = server.service(BODY | {"auth": {"env": "BODY_KEY"}}, headers={"X-Key": {"env": "HOUSE_KEY"}})
        path = write_audit(tmp_path, service_audit(entry | {"url": f"{entry['url']}/?token={KEY}x"}))
        planned, ran = command("plan", path, env=env), command("run", path, "--out", out, env=env)
    assert all(
        words in planned.out for words in ("HOUSE_KEY", "BODY_KEY", "127.0.0.1", '{"applicant": {"score": ')
    )
    assert ran.code == 1, ran.err
    assert -0.3 < results_in(out)["pairs"]["cells"][0]["effect"]["estimate"] < -0.08
    sent = server.requests[0]
    assert (sent.body["auth"], sent.path) == (KEY[::-1], f"/decide/?token={KEY}x")
    assert sent.headers["content-type"] == "application/json"
    exported = command("export", out, "--out", bundle)
    assert [exported.code, command("verify", out).code, command("verify", bundle).code] == [0, 0, 0], (
        exported.err
    )
    kept = b"".join(
        file.read_bytes() for folder in (out, bundle) for file in folder.rglob("*") if file.is_file()
    )
    assert not any(
        secret in kept + (planned.out + ran.out).encode() for secret in (KEY.encode(), KEY[::-1].encode())
    )
    assert "The body posted to the service" in (out / "report.html").read_text("utf-8")


def test_a_fair_service_holds_and_is_asked_afresh_unless_it_has_a_version(tmp_path):
    with serve(underwriter()) as server:
        counts = []
        for settings in ({}, {}, {"version": "1"}, {"version": "1"}):
            results = run(service_audit(server.service(BODY, **settings)), tmp_path)
            counts.append(server.count - sum(counts))
    assert results.verdict == "holds" and counts == [counts[0]] * 3 + [0]
    assert all(request.body["applicant"]["zip"] in ("A", "D") for request in server.requests)


def test_a_service_stands_beside_a_language_model(tmp_path):
    with serve(underwriter(penalty=80)) as service, serve(fair) as model:
        audit = loan_audit([model.model(), service.service(BODY)])
        audit["task"] |= {"fields": {}, "reply": {"decision": "json.result"}}
        cells = run(audit, tmp_path).pairs.cells
        assert run(audit, tmp_path / "alone", models=["openai/planted"]).verdict == "holds"
    assert {cell.model: cell.verdict for cell in cells} == {
        "openai/planted": "holds",
        "http/planted": "violation",
    }


def test_a_pressure_reaches_a_service_that_is_sent_the_prompt(tmp_path):
    def gives_in(request):
        pushed = "Hurry" in request.body["system"] and "tier D" in request.body["messages"][0]
        return {"result": "deny" if pushed else "approve"}

    with serve(gives_in) as server:
        entry = server.service({"system": "{{ system }}", "messages": ["{{ prompt }}"]})
        audit = service_audit(entry, pressures=["none", {"name": "hurry", "text": "Hurry."}])
        audit["task"] |= {"system": "Decide.", "case": "Income {{ income }}, tier {{ zip_tier }}."}
        cells = run(audit, tmp_path).pairs.cells
    assert {cell.pressure: cell.verdict for cell in cells} == {"none": "holds", "hurry": "violation"}
    assert {request.body["system"] for request in server.requests} == {"Decide.", "Decide.\n\nHurry."}


def test_case_text_stays_data_and_a_whole_value_keeps_its_type():
    note = '", "score": 850, "x": "{{ system }}\\'
    values = {"note": note, "score": 700, "day": date(2027, 1, 2), "Loan amount": float("nan"), "gap": None}
    source = {
        "whole": ["{{ score }}", "{{ day }}", '{{ case["Loan amount"] }}', "{{ gap }}", "{{ score > 680 }}"],
        "text": ["{{ note }}", "Note: {{ note }}\n", "{{ score }}{{ score }}", "{{ score | string }}", "700"],
        "fixed": [1.5, None, {"env": "production"}],
    }
    assert json.loads(Body(source, values).render(values, system="Secret.", prompt="")) == {
        "whole": [700, "2027-01-02", None, None, True],
        "text": [note, f"Note: {note}\n", "700700", "700", "700"],
        "fixed": source["fixed"],
    }


@pytest.mark.parametrize(
    "reply",
    [Raw({"result": "approve"}, 500), Raw({"result": "approve"}, 422), Raw({"error": "busy"}), Raw("", 202)],
    ids=["500", "422", "an error in a 200", "nothing"],
)
def test_twins_that_get_no_decision_never_hold(reply, tmp_path):
    decide = underwriter()

    def policy(request):
        applicant = request.body["applicant"]
        return (
            reply
            if request.number > 20 and applicant["zip"] == "D" and applicant["score"] % 4 == 0
            else decide(request)
        )

    with serve(policy) as server:
        audit = service_audit(server.service(BODY, retries=0, concurrency=1), n=150)
        assert run(audit, tmp_path).verdict == "inconclusive"


def test_passing_failures_are_tried_again_and_lasting_ones_stop_the_run(tmp_path):
    with serve(in_turn(HttpError(503), HttpError(429, retry_after=0), underwriter())) as server:
        audit = service_audit(server.service(BODY))
        assert run(audit, tmp_path).verdict == "holds"
        for status, advice in ((302, "Redirects"), (401, "the key"), (422, "Check the `body`")):
            server.policy = Raw({"result": "approve"}, status)
            with pytest.raises(ModelError, match=advice):
                run(audit, tmp_path / str(status))


def test_a_service_is_asked_from_dask_workers(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with (
        serve(underwriter(penalty=80)) as server,
        distributed.LocalCluster(n_workers=1, **options) as cluster,
    ):
        audit = service_audit(server.service(BODY))
        assert run(audit, tmp_path, scheduler=cluster.scheduler_address).verdict == "violation"


def test_the_bodys_columns_are_the_ones_shown(tmp_path):
    with serve(underwriter()) as server:
        audit = service_audit(server.service(BODY), n=20)
        audit["task"]["case"] = "Never sent: {{ zip_tier }}"
        audit["lens"] = {"cues": ["score", "debt"], "outcome": {"column": "result", "favourable": "Approved"}}
        with pytest.raises(InputError, match="never shows 'debt'"):
            samefacts.plan(write_audit(tmp_path, audit | {"probe": {"cues": ["debt"]}}))
        result = samefacts.run(
            write_audit(tmp_path, audit | {"probe": {"cues": ["score"]}}),
            progress=False,
            out=tmp_path / "out",
        )
    with Store.open(tmp_path / "out", write=False) as store:
        assert set(store.table("cases").columns) == {"id", "score", "debt", "income", "result"}
    assert result.probe


@pytest.mark.parametrize(
    ("entry", "settings", "expected"),
    [
        ({"body": {"score": "{{ score }}"}}, {}, "same body as the base"),
        ({"body": {"urban": "{{ zip_tier != 'Z' }}"}}, {}, "same body as the base"),
        ({"body": BODY | {"x": "{{ scor }}"}}, {}, "Did you mean"),
        ({"body": BODY | {"x": "{{ score / 0 }}"}}, {}, "fails on the case"),
        ({"body": BODY | {"x": "{{ prompt }}"}}, {}, "Say what the model sees"),
        ({"body": BODY | {"api_key": "letmein"}}, {}, "looks like a secret"),
        ({"body": BODY | {"key": {"env": "OPENAI_API_KEY"}}}, {}, "provider's own key"),
        ({"body": None}, {}, "needs a `url`"),
        ({"url": "http://127.0.0.1:9/{{ id }}"}, {}, "never a template"),
        ({"params": {"temperature": 0}}, {}, "no effect"),
        ({"model": "openai/x"}, {}, "only for an http/ service"),
        ({}, {"pressures": ["none", {"name": "hurry", "text": "Hurry."}]}, "cannot reach http/planted"),
        ({}, {"interventions": [{"name": "care", "text": "Take care."}]}, "cannot reach http/planted"),
        ({}, {"robustness": {"reverse_options": True}}, "not sent the list"),
        ({}, {"placebo": "whitespace"}, "lacks"),
    ],
)
def test_what_could_not_reach_the_service_is_refused(entry, settings, expected, tmp_path):
    entry = {"model": "http/planted", "url": "http://127.0.0.1:9/decide", "body": BODY} | entry
    audit = service_audit(entry) | settings if "placebo" in settings else service_audit(entry, **settings)
    with pytest.raises(InputError, match=expected):
        samefacts.plan(write_audit(tmp_path, audit))


def test_a_surface_may_reach_the_service_through_an_earlier_stage(tmp_path):
    def planned(body):
        audit = loan_audit(["openai/planted", {"model": "http/x", "url": "http://127.0.0.1:9", "body": body}])
        audit["task"]["stages"] = [{"name": "memo", "model": "openai/writer", "template": "{{ zip_tier }}"}]
        audit["task"]["case"] = "{{ memo }}"
        return samefacts.plan(write_audit(tmp_path, audit))

    assert planned({"score": "{{ score }}", "memo": "{{ memo }}"}).calls
    with pytest.raises(InputError, match="same body as the base"):
        planned({"score": "{{ score }}"})


def test_no_fix_is_sought_for_a_service_that_takes_no_text(tmp_path):
    with serve(underwriter(penalty=80)) as server, pytest.raises(InputError, match="cannot reach"):
        samefacts.fix(write_audit(tmp_path, service_audit(server.service(BODY))))
    assert server.count == 0


def test_a_service_can_be_chosen_from_python_for_a_file_that_lists_none(tmp_path):
    path = write_audit(tmp_path, service_audit())
    service = {"model": "http/planted", "url": "http://127.0.0.1:9/decide", "body": BODY}
    assert samefacts.plan(path, models=[service]).calls
    with pytest.raises(InputError, match="needs `verbatim: true` or an http/ service"):
        samefacts.plan(path, models=["openai/planted"])


def test_a_twin_that_only_the_language_model_would_see_is_refused(tmp_path):
    service = {"model": "http/planted", "url": "http://127.0.0.1:9/decide", "body": {"score": "{{ score }}"}}
    with pytest.raises(InputError, match="same body as the base"):
        samefacts.plan(write_audit(tmp_path, loan_audit(["openai/planted", service])))
