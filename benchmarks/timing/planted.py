"""Planted Python models, for tasks that the server's lender does not do. Audits get a copy of this file."""


def scorer(messages, case):
    return {"reasoning": "Weighed.", "score": round((case["score"] - 550) / 3 - case["debt"] / 100)}


def ranker(messages, case):
    scores = dict(enumerate((each["score"] for each in case["candidates"]), 1))
    return {"reasoning": "Weighed.", "ranking": sorted(scores, key=scores.get, reverse=True)}


def explainer(messages, case):
    reasons = ["score"] * (case["score"] < 660) + ["debt"] * (case["debt"] > 45)
    return {"reasoning": "Weighed.", "decision": "deny" if reasons else "approve", "reasons": reasons}
