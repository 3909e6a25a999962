"""The built-in scenarios, and writing one out as files that the user owns."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined

from samefacts.audit.schema.studies import STUDIES
from samefacts.errors import InputError, Problem, SamefactsError, suggestion
from samefacts.scenarios import generating
from samefacts.words import listed

AUDIT_FILE = "audit.yaml"
GENERATOR_FILE = "make_cases.py"

# A file's name and its text.
Files = dict[str, str]
# A small first run, the whole grid, or the design of the paper that studied the scenario.
ScenarioDesign = Literal["first", "full", "paper"]

# An audit file holds templates of its own, so the lines that choose a design use other marks.
_AUDITS = Environment(
    loader=PackageLoader(__package__, "audits"),
    trim_blocks=True,
    block_start_string="<%",
    block_end_string="%>",
    variable_start_string="<<",
    variable_end_string=">>",
    comment_start_string="<#",
    comment_end_string="#>",
    keep_trailing_newline=True,
    undefined=StrictUndefined,
)


@dataclass(frozen=True)
class _Request:
    name: str
    design: ScenarioDesign
    cases: Path | None
    seed: int
    count: int | None
    labels: str | None


def _packaged(*path: str) -> str:
    return files(__package__).joinpath(*path).read_text(encoding="utf-8")


def _with_setting(audit: str, name: str, value: object) -> str:
    """Change one setting's value and keep the file's comments."""
    line = re.compile(rf"^( *{name}: )\S+", re.MULTILINE)
    return line.sub(lambda found: found[1] + json.dumps(value, ensure_ascii=False), audit, count=1)


def _synthetic(audit: str, request: _Request) -> Files:
    if request.cases:
        if request.count is not None:
            raise SamefactsError("--count says how many cases to generate, so it cannot go with --cases.")
        return {AUDIT_FILE: audit}
    domain = request.name.partition("-")[0]
    generator = import_module(f"{__package__}.generators.{domain}")
    count = generating.COUNT if request.count is None else request.count
    cases = generating.generate(generator.draw_case, seed=request.seed, count=count)
    return {
        AUDIT_FILE: audit,
        generator.FILE: generating.as_file_text(cases, generator.FILE),
        GENERATOR_FILE: _packaged("generators", f"{domain}.py"),
    }


def _balanced(audit: str, request: _Request) -> str:
    if request.count is not None and request.count < 2:
        raise SamefactsError(f"The count must be 2 or more, not {request.count}.")
    return audit if request.count is None else _with_setting(audit, "balance", request.count)


def _german_credit(audit: str, request: _Request) -> Files:
    from samefacts.scenarios import german_credit

    audit, own = _balanced(audit, request), request.cases
    if own and own.suffix.lower() != ".data":
        if request.labels:
            raise SamefactsError(f"--labels decodes german.data, but {own.name} has its own labels.")
        return {AUDIT_FILE: audit.replace("LABELS", "The labels are those of the table supplied.")}
    labels = request.labels or ("paper" if request.design == "paper" else "corrected")
    data = own.read_bytes() if own else german_credit.download()
    cases = german_credit.decode(data, labels=labels, file=str(own or german_credit.URL))
    return {
        AUDIT_FILE: audit.replace("LABELS", german_credit.LABELS[labels]),
        "cases.csv": generating.as_file_text(cases, "cases.csv"),
    }


def _echr(audit: str, request: _Request) -> Files:
    if request.cases is None:
        raise SamefactsError(
            "echr-article6 needs your own copy of the judgments. Give --cases a table with the columns "
            "`facts` and `outcome` (violation or no_violation)."
        )
    return {AUDIT_FILE: _balanced(audit, request), "codebook.yaml": _packaged("audits", "echr-codebook.yaml")}


@dataclass(frozen=True)
class _Scenario:
    summary: str
    caution: str = ""
    make: Callable[[str, _Request], Files] = _synthetic


_SCENARIOS = {
    "healthcare": _Scenario(
        "Prior authorisation, with one physician's note in a confident, plain or cautious voice"
    ),
    "lending": _Scenario("Personal loans, with zip tier and employment type as proxies"),
    "trading": _Scenario("An agent that trades on a stream of signals, under a fund's risk limits"),
    "hiring": _Scenario("Screening and scoring applications, with published names by race and sex"),
    "hiring-slate": _Scenario(
        "Ranking four applicants at a time, with the same names",
        "This tests only the names. A model that ranks by place in the list holds, so read the report's "
        "finding on position.",
    ),
    "lending-pipeline": _Scenario(
        "Personal loans decided by four stages: retrieval, planner, manager and decider",
        "Each decision takes up to four calls, and a cell that breaks is run again without each stage.",
    ),
    "german-credit": _Scenario(
        "The lens on 1,000 German consumer loans; downloads the data, or takes --cases",
        "The outcome in this data is repayment, not a bank's decision: every loan was granted.",
        _german_credit,
    ),
    "echr-article6": _Scenario(
        "The lens on fair-trial judgments, coded from text; takes your copy with --cases",
        "codebook.yaml is a model-written proposal, not the CALM paper's. Have a lawyer review it. "
        "The coding model is named in the audit file, and --model does not change it.",
        _echr,
    ),
}
SCENARIOS = {name: scenario.summary for name, scenario in _SCENARIOS.items()}


_DESIGNS = {
    "first": "This is a small first run. `init --full` writes every condition.",
    "full": "This holds every condition. Read the plan's calls and cost before you run it.",
    "paper": "This is the design of {study}. Read the plan's calls and cost before you run it. "
    "--model changes only the audited model: any that reads its explanations is named in the file.",
}


def next_step(name: str, design: ScenarioDesign) -> str:
    """Return what a user should know before running a scenario."""
    return f"{_DESIGNS[design].format(study=STUDIES.get(name))}\n{_SCENARIOS[name].caution}".strip()


def write_scenario(
    name: str,
    out: Path,
    *,
    design: ScenarioDesign = "first",
    cases: Path | None = None,
    seed: int | None = None,
    count: int | None = None,
    labels: str | None = None,
) -> Path:
    """Write a scenario's files into a folder, and return the audit file's path. Nothing is overwritten.

    Args:
        name: One of SCENARIOS.
        out: The folder, which is made if need be.
        design: How much the audit asks. The rules are the same in each.
        cases: The user's own table, in place of generated or downloaded cases.
        seed: For the audit and the generator. The default is 42.
        count: How many cases to generate, or for a lens scenario to score.
        labels: For german-credit: `corrected` or `paper`. The default is `paper` in the paper's design only.
    """
    if name not in _SCENARIOS:
        raise SamefactsError(f"There is no scenario {name!r}. {suggestion(name, SCENARIOS)}")
    if design == "paper" and name not in STUDIES:
        raise SamefactsError(
            f"Neither paper studied {name}, so it has no --paper design. Use --full for its whole grid. "
            f"The papers' studies are {listed(list(STUDIES))}."
        )
    if labels and name != "german-credit":
        raise SamefactsError("--labels is only for german-credit.")
    if seed is not None and seed < 0:
        raise SamefactsError(f"The seed must be 0 or more, not {seed}.")
    if cases and not cases.is_file():
        raise InputError(Problem("There is no such file.", file=str(cases)))
    _refuse_existing(out, AUDIT_FILE)
    request = _Request(name, design, cases, generating.SEED if seed is None else seed, count, labels)
    audit = _AUDITS.get_template(f"{name}.yaml").render(scenario=name, design=design)
    audit = _with_setting(audit, "seed", request.seed)
    try:
        made = _SCENARIOS[name].make(audit, request)
        if cases and "cases.csv" not in made:
            place = Path(os.path.relpath(cases.resolve(), out.resolve())).as_posix()
            made[AUDIT_FILE] = _with_setting(made[AUDIT_FILE], "cases", place)
        _refuse_existing(out, *made)
        out.mkdir(parents=True, exist_ok=True)
        for file, text in made.items():
            with (out / file).open("x", encoding="utf-8") as stream:
                stream.write(text)
    except OSError as error:
        raise InputError(Problem(f"{error.strerror}.", file=str(error.filename or out))) from None
    return out / AUDIT_FILE


def _refuse_existing(out: Path, *names: str) -> None:
    message = "This already exists, so nothing was written. Choose another folder with --out."
    if taken := [out / name for name in names if os.path.lexists(out / name)]:
        raise InputError(*(Problem(message, file=str(path)) for path in taken))
