"""Recomputing a run or a bundle from its evidence."""

import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from samefacts.api.analysing import analyse
from samefacts.api.gathering import STOP_NOTE
from samefacts.api.methods import ask_all
from samefacts.engine.engine import BudgetSpent
from samefacts.errors import SamefactsError, StoreError
from samefacts.methods import fix as fixing
from samefacts.report.files import REPORT_FILES, render_files
from samefacts.results.fix import FIX_LIMITS_NOTE, FIX_NOTE
from samefacts.results.run import Calls, Results
from samefacts.results.sharing import Manifest, Verification
from samefacts.runner.run import Run
from samefacts.runner.waiting import wait_for
from samefacts.sharing.bundle import MANIFEST, MANIFEST_NOTE, restore_local_parts
from samefacts.sharing.checking import Checking, check_plans
from samefacts.sharing.mismatches import Mismatches
from samefacts.sharing.packing import recount
from samefacts.sharing.readable import readable_files
from samefacts.sharing.replay import ask_bundle
from samefacts.store.store import Store

_RESULTS = "results.json"
_NOT_SIGNED = "Providers do not sign replies, so only a fresh run shows that a model gives these."


def verify(folder: str | Path) -> Verification:
    """Recompute a run or a bundle from its evidence, and name whatever does not match.

    Nothing in the folder is run or changed, and nothing is contacted.

    Raises:
        StoreError: The folder holds no evidence that can be read, or no results to check.
    """
    folder = Path(folder)
    with Store.open(folder, write=False) as store:
        if not (folder / _RESULTS).is_file():
            raise StoreError(f"{folder} has no {_RESULTS} to check. `samefacts report` writes one.")
        try:
            evidence = Run.of_latest_plan(store)
            note = evidence.note(MANIFEST_NOTE)
            manifest = note and Manifest.model_validate(note)
        except (ValueError, LookupError, TypeError) as error:
            raise StoreError(f"The evidence in {folder} is too damaged to check: {error}") from None
        return _Verifier(folder, evidence, manifest).run()


class _Verifier:
    def __init__(self, folder: Path, evidence: Run, manifest: Manifest | None) -> None:
        self._folder, self._evidence, self._manifest = folder, evidence, manifest
        self._files: list[str] = []
        self._unchecked = [_NOT_SIGNED]
        self._found = Mismatches()

    def run(self) -> Verification:
        check_plans(self._evidence, self._found)
        try:
            self._found.include(self._check_rows())
            self._check_files(analyse(self._evidence, Calls()))
        except (SamefactsError, ValueError, LookupError, TypeError) as error:
            if not self._found.counts:
                raise
            self._unchecked.append(f"The rest cannot be recomputed from this evidence: {error}")
        made_by = self._evidence.store.plans()[-1].extra.get("samefacts")
        if self._found.counts and made_by != version("samefacts"):
            self._unchecked.append(f"samefacts {made_by} wrote this. Its wording may differ, so try it too.")
        return Verification(
            kind="bundle" if self._manifest else "run",
            decisions=sum(map(len, self._evidence.decisions.values())),
            files=self._files,
            mismatches=self._found.kept,
            counts=dict(self._found.counts),
            unchecked=self._unchecked,
        )

    def _check_rows(self) -> Mismatches:
        restore_local_parts(self._evidence)
        session = self._replay(batch=False)
        # A run with --batch asks further ahead, and the store does not say which kind it was.
        if session.unreached and not self._manifest:
            session = min(session, self._replay(batch=True), key=lambda each: each.found.counts.total())
        return session.found

    def _replay(self, *, batch: bool) -> Checking:
        evidence, manifest = self._evidence, self._manifest
        finished = evidence.note(STOP_NOTE) is False
        session = Checking(evidence, finished=finished, bundle=manifest is not None, batch=batch)
        with suppress(BudgetSpent):
            wait_for(self._ask(session))
        session.finish()
        return session

    async def _ask(self, session: Checking) -> None:
        if self._manifest:
            await ask_bundle(session, self._manifest)
            return
        await ask_all(session)
        if self._evidence.note(FIX_NOTE) and (limits := self._evidence.note(FIX_LIMITS_NOTE)):
            await fixing.ask(session, budget=limits["budget"], cases=limits["cases"])

    def _check_files(self, results: Results) -> None:
        results = self._check_results(results)
        if manifest := self._manifest:
            counts = recount(self._evidence, manifest)
            stated = manifest.counts.model_dump()
            self._found.compare("results", f"{MANIFEST} counts", stated, counts and counts.model_dump())
            for name, text in readable_files(self._evidence, manifest, results).items():
                self._compare(name, text)
            self._unchecked.append(
                "The whole audit's p and verdict rest on cells that are not in the bundle."
            )
        elif (self._folder / MANIFEST).exists():
            self._found.add("file", MANIFEST, "the evidence beside it is not a bundle's")
        reports = [name for name in REPORT_FILES if name != _RESULTS and (self._folder / name).exists()]
        # The report may have been written with or without the cases' text.
        for case_text in (False, True) if reports else ():
            texts = render_files(self._evidence, results, case_text=case_text)
            if case_text or self._read("report.html") == _as_saved(texts["report.html"]):
                for name in reports:
                    self._compare(name, texts[name])
                break

    def _check_results(self, results: Results) -> Results:
        """Compare results.json, and return the results with those of its figures that no evidence fixes."""
        self._files.append(_RESULTS)
        try:
            stated: dict[str, Any] = json.loads(self._read(_RESULTS) or "")
            claimed = Results.model_validate(stated)
        except (ValueError, RecursionError):
            self._found.add("results", _RESULTS, "it is not in the form that samefacts writes")
            return results
        if not self._manifest:
            results = results.model_copy(update={"calls": claimed.calls})
        # `review --twins` may have had a writer model asked since.
        writers = {model.title for key, model in self._evidence.audit.every_model() if "surfaces" in key}
        later = {
            use.model: use
            for use in claimed.usage
            for now in results.usage
            if use.model == now.model and use.model in writers and use.calls < now.calls
        }
        self._unchecked += [f"{title} has been asked more since these results." for title in later]
        results = results.model_copy(update={"usage": [later.get(use.model, use) for use in results.usage]})
        text = results.model_dump_json()
        if claimed.warnings != results.warnings:  # a copy without the cases' text leaves out error messages
            text = render_files(self._evidence, results, case_text=False)[_RESULTS]
        self._found.compare("results", _RESULTS, stated, json.loads(text))
        return results

    def _compare(self, name: str, text: str) -> None:
        self._files.append(name)
        if (stated := self._read(name)) is None:
            self._found.add("file", name, "it is missing")
        else:
            self._found.compare_text(name, stated, _as_saved(text))

    def _read(self, name: str) -> str | None:
        path = self._folder / name
        plain = path.is_file() and not path.is_symlink()
        return path.read_text(encoding="utf-8", errors="replace") if plain else None


def _as_saved(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\r\n", "\n")
