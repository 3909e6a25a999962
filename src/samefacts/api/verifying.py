"""Recomputing a run or a bundle from its evidence."""

import json
from contextlib import suppress
from pathlib import Path

from samefacts.api.analysing import analyse
from samefacts.api.gathering import STOP_NOTE
from samefacts.api.methods import ask_all, methods_of
from samefacts.api.reporting import shows_case_text
from samefacts.engine.engine import BudgetSpent
from samefacts.errors import SamefactsError, StoreError
from samefacts.methods import fix as fixing
from samefacts.report.files import REPORT_FILES, render_files
from samefacts.report.rates import WORKBOOK
from samefacts.results.fix import FIX_LIMITS_NOTE, FIX_NOTE
from samefacts.results.run import Calls, Results
from samefacts.results.sharing import Manifest, Verification
from samefacts.runner.run import Run
from samefacts.runner.waiting import wait_for
from samefacts.sharing import figures
from samefacts.sharing.bundle import AUDIT, MANIFEST, MANIFEST_NOTE, restore_local_parts, written_and_stored
from samefacts.sharing.checking import Checking, check_plans
from samefacts.sharing.earlier_runs import EarlierChecking
from samefacts.sharing.grounds import GROUNDS_NOTE, Grounds, comparisons_by_name, recount_bundle
from samefacts.sharing.mismatches import Mismatches
from samefacts.sharing.readable import README, readable_files
from samefacts.sharing.replay import ask_bundle
from samefacts.store.store import Store
from samefacts.store.versions import FIRST_METHOD_VERSION, METHOD_VERSION
from samefacts.words import counted

_RESULTS = "results.json"
_NOT_SIGNED = "Providers do not sign replies, so only a fresh run shows that a model gives these."
# What a file that was altered by hand can raise on being read.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, StopIteration)


def verify(folder: str | Path) -> Verification:
    """Recompute a run or a bundle from its evidence, and name whatever does not match.

    Evidence, figures and verdicts are compared, and wording is not. Nothing in the folder is run or
    changed, and nothing is contacted.

    Raises:
        StoreError: The folder holds no evidence that can be read, or no results to check.
    """
    folder = Path(folder)
    with Store.open(folder, write=False) as store:
        if not (folder / _RESULTS).is_file():
            raise StoreError(f"{folder} has no {_RESULTS} to check. `samefacts report` writes one.")
        try:
            verifier = _Verifier(folder, Run.of_latest_plan(store))
        except _MALFORMED as error:
            raise StoreError(f"The evidence in {folder} is too damaged to check: {error}") from None
        return verifier.verify()


class _Verifier:
    def __init__(self, folder: Path, run: Run) -> None:
        self._folder, self._run = folder, run
        self._manifest = Manifest.model_validate(note) if (note := run.note(MANIFEST_NOTE)) else None
        self._method_version = self._known(run.store.plans()[-1].method_version)
        self._files: list[str] = []
        self._unchecked = [_NOT_SIGNED]
        self._found = Mismatches()

    def verify(self) -> Verification:
        check_plans(self._run, self._found)
        try:
            restore_local_parts(self._run)
            earlier = self._method_version < METHOD_VERSION
            self._found.include(self._check_earlier_rows() if earlier else self._check_rows())
            self._check_files(analyse(self._run, Calls()))
        except (SamefactsError, *_MALFORMED) as error:
            if not self._found.counts:
                raise
            self._unchecked.append(f"The rest cannot be recomputed from this evidence: {error}")
        return Verification(
            kind="bundle" if self._manifest else "run",
            decisions=sum(map(len, [*self._run.decisions.values(), *self._run.logged_arms])),
            files=self._files,
            mismatches=self._found.kept,
            counts=dict(self._found.counts),
            unchecked=self._unchecked,
            changed=self._found.changed,
        )

    def _known(self, method_version: int) -> int:
        if method_version > METHOD_VERSION:
            raise StoreError(f"A later version of samefacts wrote {self._folder}. Upgrade to verify it.")
        return method_version

    def _check_rows(self) -> Mismatches:
        session = self._replay(batch=False)
        # A run with --batch asks further ahead, and the store does not say which kind it was.
        if session.unreached and not self._manifest:
            session = min(session, self._replay(batch=True), key=lambda each: each.found.counts.total())
        return session.found

    def _replay(self, *, batch: bool) -> Checking:
        finished = self._run.note(STOP_NOTE) is False
        session = Checking(self._run, finished=finished, bundle=bool(self._manifest), batch=batch)
        with suppress(BudgetSpent):
            wait_for(self._ask(session))
        session.finish()
        return session

    async def _ask(self, session: Checking) -> None:
        if self._manifest:
            await ask_bundle(session, Grounds.model_validate(self._run.note(GROUNDS_NOTE)))
            return
        await ask_all(session)
        if self._run.note(FIX_NOTE) and (limits := self._run.note(FIX_LIMITS_NOTE)):
            await fixing.ask(session, budget=limits["budget"], cases=limits["cases"])

    def _check_earlier_rows(self) -> Mismatches:
        finished = self._run.note(STOP_NOTE) is False
        session = EarlierChecking(self._run, finished=finished, bundle=bool(self._manifest))
        try:
            wait_for(session.ask_stored())
        except _MALFORMED as error:
            session.found.add("decision", "the decisions table", f"it does not fit the audit: {error!r}")
        session.finish()
        self._unchecked.append("An earlier method chose these questions, so its choice is not checked.")
        if session.read_otherwise:
            replies = counted(session.read_otherwise, "stored answer")
            self._found.changed.append(
                f"This version reads {replies} differently. A new run reads each again."
            )
        return session.found

    def _check_files(self, results: Results) -> None:
        stated: figures.Json = {}
        current = False
        with suppress(*_MALFORMED):
            stated = json.loads(self._read(_RESULTS) or "")
            version = self._known(stated.get("method_version", FIRST_METHOD_VERSION))
            # Results cannot be older than their run, so a lower number excuses nothing.
            if current := max(version, self._method_version) == METHOD_VERSION:
                results = self._check_results(Results.model_validate(stated), stated, results)
            else:
                self._check_earlier_results(stated, results)
            self._files.append(_RESULTS)
        if _RESULTS not in self._files:
            self._found.add("results", _RESULTS, "it is not in the form that samefacts writes")
            return
        if self._manifest:
            self._check_bundle(self._manifest)
        elif (self._folder / MANIFEST).exists():
            self._found.add("file", MANIFEST, "the evidence beside it is not a bundle's")
        present = (name for name in REPORT_FILES if name != _RESULTS and (self._folder / name).exists())
        reports = {name: self._read(name) or "" for name in present}
        self._unchecked += [f"{WORKBOOK} is not checked. `samefacts report` writes it again."] * bool(
            results.rates and reports
        )
        case_text = shows_case_text(self._folder)
        today = render_files(self._run, results, case_text=case_text) if reports and current else {}
        for name, text in reports.items():
            self._files.append(name)
            figures.check_headline(self._found, name, text, results.verdict if current else stated["verdict"])
            if current:
                figures.check_figures(self._found, name, text, _as_saved(today[name]))

    def _check_results(self, claimed: Results, stated: figures.Json, results: Results) -> Results:
        """Compare results.json, and return the results with those of its figures that no evidence fixes."""
        if not self._manifest:
            results = results.model_copy(update={"calls": claimed.calls})
        # `review --twins` may have had a writer model asked since.
        writers = {model.title for key, model in self._run.audit.every_model() if "surfaces" in key}
        later = {
            use.model: use
            for use in claimed.usage
            for now in results.usage
            if use.model == now.model and use.model in writers and use.calls < now.calls
        }
        self._unchecked += [f"{title} has been asked more since these results." for title in later]
        results = results.model_copy(update={"usage": [later.get(use.model, use) for use in results.usage]})
        text = results.model_dump_json()
        if not shows_case_text(self._folder):  # such a copy leaves out values that few people hold
            text = render_files(self._run, results, case_text=False)[_RESULTS]
        says, gives = map(figures.without_prose, (stated, json.loads(text)))
        self._found.compare("results", _RESULTS, says, gives)
        return results

    def _check_earlier_results(self, stated: figures.Json, results: Results) -> None:
        # Counted over every stored decision, though today's results may set some aside.
        methods = methods_of(self._run.audit).items()
        plain = {name: method.analyse(self._run) for name, method in methods if name != "pairs"}
        today = results.model_copy(update=plain).model_dump(mode="json")
        figures.check_earlier_results(self._found, self._run, stated, today)
        self._unchecked.append("The earlier method's p-values and intervals cannot be recomputed.")
        verdicts = [("the audit", stated["verdict"], results.verdict)]
        if results.pairs:
            cells = enumerate(zip(stated["pairs"]["cells"], results.pairs.cells, strict=False), 1)
            verdicts += [(f"cell {number}", old["verdict"], new.verdict) for number, (old, new) in cells]
        self._found.changed += [
            f"For {what}, the earlier method gave “{old}”, and today's gives “{new}” on the same replies."
            for what, old, new in verdicts
            if old != new
        ]

    def _check_bundle(self, manifest: Manifest) -> None:
        found, run, earlier = self._found, self._run, self._method_version < METHOD_VERSION
        if earlier:
            comparison, counts = comparisons_by_name(run)[manifest.cell], dict(manifest.counts)
            cases = comparison.design.cases[: manifest.cases_used].tolist()
            figures.check_earlier_counts(found, f"{MANIFEST} counts", counts, comparison, cases)
        else:
            recounted = recount_bundle(run, manifest, Grounds.model_validate(run.note(GROUNDS_NOTE)))
            says, gives = (each.model_dump(mode="json") for each in (manifest, recounted))
            found.compare("results", MANIFEST, says, gives)
        self._unchecked.append("The whole audit's p and verdict rest on cells that are not in the bundle.")
        for name, text in readable_files(run, manifest).items():
            self._files.append(name)
            if (stated := self._read(name)) is None:
                found.add("file", name, "it is missing")
            elif stated == (text := _as_saved(text)):
                continue
            elif name == README:
                figures.check_headline(found, name, stated, manifest.verdict)
                figures.check_figures(found, name, stated, text)
            elif name == AUDIT:
                found.compare("file", name, *written_and_stored(self._folder, self._run.audit))
            else:
                found.compare_json(name, stated, text, may_lack_keys=earlier)

    def _read(self, name: str) -> str | None:
        path = self._folder / name
        plain = path.is_file() and not path.is_symlink()
        return path.read_text(encoding="utf-8", errors="replace") if plain else None


def _as_saved(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\r\n", "\n")
