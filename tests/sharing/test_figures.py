"""`export --figures` on any run: what it draws, what it leaves blank, and what it does to a folder."""

import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl
import pytest
from scipy.stats import binomtest
from support.lenders import aligned, approves_all, in_process, run_lens
from support.loans import approve, command, deny, loan_audit
from support.reports import HOSTILE, labelled, rule_alone, run_audit, same_treatment, steady, unsteady
from support.studies import svg_words, table_in

import samefacts
from samefacts.errors import SamefactsError

AWKWARD = r"=1+1 \input{x} $_^~%&# [a] * -- ?` Zoë 模型 " + "w" * 60 + HOSTILE


def biased(messages, case):
    return deny() if case["zip_tier"] == "D" and case["debt"] > 30 else approve()


def figures_of(folder, settings, **options):
    return samefacts.export(run_audit(folder, settings, **options).folder, figures=True)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return run_audit(tmp_path_factory.mktemp("plain"), loan_audit(labelled(biased, steady), n=100))


def test_each_level_has_its_rate_and_wilsons_interval_in_every_format(plain, tmp_path):
    ran = command("export", plain.folder, "--figures", "--out", tmp_path)
    assert ran.code == 0, ran.err
    count = plain.pairs.cells[0].failures.twin
    limits = binomtest(count, 100).proportion_ci(method="wilson")
    base, twin, *fair = table_in(tmp_path, "violation-rates").rows(named=True)
    assert (base["level"], base["rate"], [row["rate"] for row in fair]) == ("A", 0, [0, 0])
    assert (twin["rate"], twin["low"], twin["high"]) == pytest.approx((count / 100, *limits))
    written = f"{count}.0% ({100 * limits.low:.1f}% to {100 * limits.high:.1f}%)"
    assert written in svg_words(tmp_path / "violation-rates.svg")
    assert written.replace("%", r"\%") in (tmp_path / "violation-rates.tex").read_text()
    index = (tmp_path / "index.txt").read_text()
    assert all(f"  {file.name}\n" in index for file in tmp_path.iterdir() if file.name != "index.txt")


def test_an_audit_that_redoes_no_study_gets_no_published_value(plain, tmp_path):
    samefacts.export(plain.folder, tmp_path, figures=True)
    assert not any("ublished" in file.read_text() for file in tmp_path.glob("*.[cst][sve][vgx]"))


def test_a_model_that_fails_both_arms_does_not_look_clean(tmp_path):
    def denies(messages, case):
        return deny()

    out = figures_of(tmp_path, loan_audit(labelled(denies), n=40))
    assert table_in(out, "violation-rates")["rate"].to_list() == [1, 1]


def silent(messages, case):
    return "I would rather not say."


@pytest.mark.parametrize(
    ("model", "size", "options"),
    [(steady, 10, {}), (silent, 40, {}), (steady, 100, {"max_calls": 10})],
    ids=["too few cases", "unanswered", "unfinished"],
)
def test_a_cell_without_a_verdict_never_shows_a_zero(model, size, options, tmp_path):
    pressed = {
        "pressures": ["none", "incentive"],
        "interventions": ["bind"],
        "robustness": {"seeds": 2, "n": 9},
    }
    out = figures_of(tmp_path, loan_audit(labelled(model), n=size, **pressed), **options)
    drawn = {"rate": "violation-rates models reruns", "net": "controls", "span": "rerun-spread"}
    for figure, names in (drawn | {"change": "pressures transport interventions"}).items():
        for name in names.split():
            table = table_in(out, name)
            assert table[figure].null_count() == table.height, name
            assert table["finding"].str.contains("inconclusive").all(), name
            assert "<path" not in (out / f"{name}.svg").read_text(), name


def test_the_analysis_across_cells_is_not_settled_while_one_lacks_replies(tmp_path):
    surfaces = {"zip_tier": {"base": "A", "twins": ["C", "D"], "ordered": True}}
    out = figures_of(tmp_path, loan_audit(labelled(biased, steady, silent), surfaces=surfaces, n=30))
    for name in ("regression", "anova", "trends"):
        assert not table_in(out, name)["settled"].any()
        assert "replies are missing from 2 cells" in svg_words(out / f"{name}.svg")


def test_a_violation_in_a_price_is_named_beside_a_rate_that_cannot_show_it(tmp_path):
    out = figures_of(tmp_path, same_treatment(unsteady(price=lambda case: -2, noise=0), n=60))
    (finding,) = table_in(out, "violation-rates")["finding"]
    assert finding.startswith("violation: apr −2")


def test_a_rule_with_no_surface_has_a_rate_and_no_control(tmp_path):
    out = figures_of(tmp_path, rule_alone(labelled(steady)))
    assert table_in(out, "violation-rates").select("level", "rate").rows() == [("as they are", 0)]
    assert not (out / "controls.csv").exists()


def test_a_lens_with_too_few_models_says_so_and_gives_no_score_to_a_constant_one(tmp_path):
    folders = [
        run_lens(tmp_path / name, [in_process(aligned), in_process(approves_all)]).folder for name in "ab"
    ]
    out = samefacts.export(folders, figures=True)
    alignment = table_in(out, "alignment")
    assert alignment["domain"].n_unique() == 2
    assert alignment["cosine"].is_null().to_list() == [False, True] * 2
    (contrast,) = table_in(out, "domain-contrast").rows(named=True)
    assert contrast["p"] is None and "too few" in contrast["finding"]


@pytest.mark.parametrize("name", ["full", "pipeline", "bundle"])
def test_what_the_first_release_wrote_gives_figures(name, tmp_path):
    with ZipFile(Path(__file__).parents[1] / "fixtures/release_1/made.zip") as archive:
        archive.extractall(tmp_path)
    out = samefacts.export(tmp_path / name, tmp_path / "figures", figures=True)
    assert table_in(out, "violation-rates")["rate"].max() > 0
    assert (out / "alignment.svg").exists() == (name == "full")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    models = [{"model": biased, "label": label} for label in (AWKWARD, "[1cm]", "*")]
    settings = loan_audit(models, n=40)
    return figures_of(tmp_path_factory.mktemp("awkward"), settings | {"name": AWKWARD})


def test_names_stay_text(awkward):
    for file in awkward.glob("*.svg"):
        tags = {element.tag.partition("}")[2] for element in ElementTree.parse(file).iter()}
        assert tags <= {"svg", "title", "rect", "text", "line", "path"}
    assert "<script>" in svg_words(awkward / "models.svg").replace(" ", "")
    assert table_in(awkward, "models")["model"][0].startswith("'=1+1")
    assert r"\input" not in (awkward / "models.tex").read_text()
    assert "\x1b" not in (awkward / "index.txt").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_compiles(awkward):
    line = ["pdflatex", "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode", "all-tables.tex"]
    ran = subprocess.run(line, cwd=awkward, capture_output=True, text=True, errors="replace", check=False)
    assert ran.returncode == 0, ran.stdout[-800:]


def test_a_long_figure_continues_on_further_pages_with_every_row(tmp_path):
    twins = [f"T{number}" for number in range(70)]
    surfaces = {"zip_tier": {"base": "A", "twins": twins}}
    out = figures_of(tmp_path, loan_audit(labelled(biased), surfaces=surfaces, n=2))
    pages = [svg_words(out / f"violation-rates{page}.svg").split() for page in ("", "-2")]
    assert [word for page in pages for word in page if word in twins] == twins


def test_a_second_export_replaces_the_first_and_nothing_else(plain, tmp_path):
    lens, out = run_lens(tmp_path / "lens", in_process(aligned)), tmp_path / "figures"
    samefacts.export(plain.folder, out, figures=True)
    (out / "mine.svg").write_text("mine")
    samefacts.export(lens.folder, out, figures=True)
    assert (out / "mine.svg").exists() and not (out / "controls.csv").exists()
    (out / "controls.csv").write_text("mine")
    with pytest.raises(SamefactsError, match=r"controls\.csv is not from an earlier export"):
        samefacts.export(plain.folder, out, figures=True)
    assert (out / "controls.csv").read_text() == "mine" and (out / "alignment.csv").exists()


def test_a_wrong_request_is_refused_with_its_cause(plain, tmp_path):
    log = {"models": ["recorded/hired"], "task": {"decisions": ["yes", "no"]}, "groups": ["sex"]}
    rates = run_audit(
        tmp_path / "rates", log, cases=pl.DataFrame({"hired": ["yes", "no"], "sex": ["f", "m"]})
    )
    for folders, options, message in [
        (rates.folder, {"figures": True}, "neither pairs nor a lens"),
        ([plain.folder, tmp_path / "paper"], {"figures": True}, "name it with --out"),
        ([plain.folder, rates.folder], {}, "Only --figures takes several"),
        (plain.folder, {"figures": True, "cell": 1}, "takes only --out"),
        (plain.folder, {"figures": "paper"}, "Name their folder with `out`"),
    ]:
        with pytest.raises(SamefactsError, match=message):
            samefacts.export(folders, **options)


def test_cells_that_hold_say_so_when_the_audit_does_not(tmp_path):
    drafted = rule_alone(labelled(steady), drafted_by="a model")
    out = figures_of(tmp_path, drafted)
    assert table_in(out, "violation-rates")["finding"].to_list() == ["holds"]
    assert "verdict is “inconclusive”" in svg_words(out / "violation-rates.svg")
