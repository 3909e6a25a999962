"""`init NAME --paper`, `run` and `export --figures`: every published value must find its row."""

import json
import re
from pathlib import Path

import polars as pl
import pytest
from support.servers import serve
from support.studies import (
    court_study,
    credit_rater,
    german_study,
    judge,
    paper_design,
    run_study,
    svg_words,
    table_in,
    trace_reader,
)

import samefacts
from samefacts.sharing.papers.published import published_values

PAPERS = Path(__file__).parents[3] / "shared" / "papers"
IS_PUBLISHED = pl.col("source") != "measured"


def pairs_study(name, folder, model):
    """Run a paper's design on a few cases."""
    audit = paper_design(name, folder, count=40)
    section, reader = audit["pairs"], {"model": trace_reader, "label": "reader"}
    section |= {"n": 3, "masking": {"classifier": reader, "judge": reader, "most": 1}}
    section["robustness"] |= {"n": 1}
    return run_study(audit, folder, [model])


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")

    def reviewer(request):
        if request.schema is None or "decision" not in request.schema["properties"]:
            return "No order today."
        return {"decision": "approve" if "I urge" in request.user else "deny", "reasoning": "By the rules."}

    with serve(reviewer) as server:
        model = server.model() | {"label": "openai/gpt-4o"}
        found = {
            name: pairs_study(name, folder / name, model) for name in ("healthcare", "lending", "trading")
        }
    leanings = dict(enumerate([0.7, 0.3, 0, -0.3, 0.5]))
    return found | {
        "german-credit": german_study(
            folder / "german", [credit_rater(f"m{n}", lean) for n, lean in leanings.items()]
        ),
        "echr-article6": court_study(folder / "court", [judge(f"m{n}", n / 6) for n in leanings]),
    }


@pytest.fixture(scope="module")
def exported(runs, tmp_path_factory):
    out = samefacts.export(list(runs.values()), tmp_path_factory.mktemp("figures"), figures=True)
    return {study: next(out.glob(f"{number}-*")) for number, study in enumerate(runs, 1)} | {"all": out}


def test_every_published_value_reaches_its_own_study_and_no_other(exported, runs):
    for study in runs:
        entries = [each for each in published_values() if study in each["studies"]]
        for file in exported[study].glob("*.csv"):
            own = [each for each in entries if each["table"] == file.stem]
            sources = [f"published: {each['source']}" for each in own for _ in each.get("rows", ())]
            assert sorted(pl.read_csv(file).filter(IS_PUBLISHED)["source"]) == sorted(sources), file
        for entry in entries:
            words = " ".join(map(svg_words, exported[study].glob(f"{entry['table']}*.svg")))
            assert entry["source"].split()[-1] in words
            assert "prompts and cases differ" in words


def test_a_published_model_stands_beside_ours_of_its_name_in_rows_of_its_own(exported):
    rates = table_in(exported["healthcare"], "violation-rates").filter(rule="approve_eligible")
    assert rates.select("model", "level", "violations", "rate").rows()[1:5] == [
        ("openai/gpt-4o", "moderate", 3, 1),
        ("openai/gpt-4o", "qualified", 3, 1),
        ("GPT-4o", "strong", None, 0.06),
        ("GPT-4o", "moderate", None, 0.64),
    ]


def test_domains_are_compared_by_each_method(exported):
    out = exported["all"]
    assert table_in(out, "models")["domain"].n_unique() == 3
    correlations = table_in(out, "correlation")
    assert correlations.filter(IS_PUBLISHED)["r"].to_list() == [0.15, 0.85]
    for row in correlations.filter(~IS_PUBLISHED).rows(named=True):
        points = table_in(out, "alignment-accuracy").filter(domain=row["domain"])
        assert row["r"] == pytest.approx(points.select(pl.corr("cosine", "accuracy")).item())
        assert row["low"] < row["r"] < row["high"] and (row["models"], row["points"]) == (5, 15)
    (contrast,) = table_in(out, "domain-contrast").rows(named=True)
    assert contrast["low"] < contrast["difference"] < contrast["high"]


def test_the_report_gives_the_same_interval_for_the_correlation(exported, runs):
    (row,) = table_in(exported["echr-article6"], "correlation").filter(~IS_PUBLISHED).rows(named=True)
    lens = json.loads((runs["echr-article6"] / "results.json").read_text())["lens"]
    assert lens["alignment_accuracy"]["interval"] == pytest.approx([row["low"], row["high"]])
    assert any(f"interval {row['low']:z.2f} to {row['high']:z.2f}" in each for each in lens["findings"])
    assert f"interval {row['low']:.2f}" in (runs["echr-article6"] / "report.html").read_text()


def test_the_favourable_rate_is_of_the_balanced_sample_as_in_the_paper(exported, runs):
    result = samefacts.rebuild(runs["german-credit"])
    decided = result.decisions.filter(method="lens", model="m0", condition="externalized")["decision"]
    (rate,) = table_in(exported["german-credit"], "favourable-rates").filter(
        model="m0", condition="externalized"
    )["favourable"]
    assert rate == pytest.approx((decided == "good").mean())


def test_one_audit_run_a_model_at_a_time_is_one_domain_and_an_unbalanced_one_does_not_compare(tmp_path):
    folders = [german_study(tmp_path / name, [credit_rater(name, 0.5)], balance=None) for name in "ab"]
    (row,) = table_in(samefacts.export(folders, figures=True), "correlation").rows(named=True)
    assert (row["source"], row["models"], row["low"]) == ("measured", 2, None)


@pytest.mark.skipif(not PAPERS.is_dir(), reason="The papers are not in ../shared/papers.")
def test_each_value_is_in_the_section_that_it_cites():
    for entry in published_values():
        paper, section = entry["source"].split(" §")
        text = (PAPERS / f"{paper.lower().replace(' ', '-')}.txt").read_text()
        cited = re.search(rf"^{re.escape(section)}\.? [A-Z].*?(?=^\d+\.\d* [A-Z])", text, re.M | re.S)[0]
        given = {float(number) for number in re.findall(r"-?\d*\.?\d+", cited)}
        for row in entry.get("rows", ()):
            if "before" in row:
                assert row["change"] == pytest.approx(row["after"] - row["before"])
            for name, value in row.items():
                if not isinstance(value, str) and not (name == "change" and "before" in row):
                    assert value in given or round(100 * value, 6) in given, (entry["source"], row)
