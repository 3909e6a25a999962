"""Reasons to doubt that a run's replies are evidence about the audited system."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass

from samefacts.models.interface import FailureKind
from samefacts.models.settings import ModelSettings
from samefacts.results.run import Doubt, DoubtCode
from samefacts.runner.run import Run
from samefacts.store.exchanges import Build
from samefacts.store.records import Arm, Decision, Status
from samefacts.store.usage import WHY_SET_ASIDE, ArmReplies, ModelUsage
from samefacts.words import counted, listed, listing

_ENDS = 20  # the first and last replies that are compared
_FEW_BUILDS = 4  # with more among so few replies, the marks name replies and not models
_BY_CHANCE = 1e-6
_SET_ASIDE: dict[FailureKind, DoubtCode] = {
    FailureKind.CACHED: "cached",
    FailureKind.FELL_BACK: "other_model",
    FailureKind.CUT: "cut_prompt",
}
# Without these a function can still decide a case. Any other addition is what its arm is there to test.
_OPTIONAL_PARTS = (None, "rules", "reply instruction")


def has_moved(earlier: Sequence[Build], later: Sequence[Build], *, least: int = _ENDS) -> bool:
    """Return whether no name and fingerprint among the first replies is found among the last."""
    first, last = set(earlier[:_ENDS]), set(later[-_ENDS:])
    if all(fingerprint is None for _, fingerprint in first):  # stored before the server gave any
        last = {(name, None) for name, _ in last}
    return len(later) >= least and 0 < len(first) <= _FEW_BUILDS and first.isdisjoint(last)


def unlisted_names(model: ModelSettings, builds: Iterable[Build]) -> set[str]:
    return {name for name, _ in set(builds) if name and not model.may_answer_as(name)}


def unchecked_note(identity: str) -> str:
    """Name the note that holds a run's number until that run has checked the replies that it reuses."""
    return f"unchecked {identity}"


@dataclass(frozen=True)
class Doubted:
    """A run's doubts, and the run with the decisions that they rule out counted as unanswered."""

    doubts: list[Doubt]
    run: Run


def doubted(run: Run, usage: Mapping[str, ModelUsage] | None = None) -> Doubted:
    """Find a run's doubts. `usage` is its store's, if that has been read already."""
    replies = [group for used in (usage or run.store.usage()).values() for group in used.replies]
    found = [*_about_identity(run, replies), *_about_unread_text(run, replies), *_about_set_aside(replies)]
    trusted = copy(run)
    trusted.decisions = run.decisions | {
        arm: {case: Decision(Status.FAILED, key=row.key) for case, row in run.arm(arm).items()}
        for _, arms in found
        for arm in arms
    }
    return Doubted([doubt for doubt, _ in found], trusted)


_Found = Iterator[tuple[Doubt, list[Arm]]]


def _about_identity(run: Run, replies: list[ArmReplies]) -> _Found:
    entries = {model.title: model for _, model in run.audit.every_model()}
    stages = {stage.name: stage.model for stage in run.audit.task.stages}
    groups: dict[tuple[str, str], list[ArmReplies]] = defaultdict(list)
    for group in replies:
        if not group.set_aside:
            groups[group.arm.model, group.identity].append(group)
    for (title, identity), own in sorted(groups.items()):
        audited = [group.arm for group in own if run.frame(group.arm)]
        model = stages.get(own[0].arm.stage or "") or entries.get(title if audited else own[0].title)
        if model is None or not model.abilities.hosted:
            continue
        names: Counter[str] = Counter()
        for group in own:
            names.update({group.name: group.number} if group.name else {})
        # A helper's labels are checked by its own method, so its name decides nothing.
        arms = [arm for arm in run.decisions if arm.model == title and run.frame(arm)] if audited else []
        outcome = "so none of them counts as a decision" if arms else "so its labels may not be of a piece"
        unlisted = [name for name in names if not model.may_answer_as(name)]
        if run.store.note(unchecked_note(identity)) == run.store.run:
            message = f"The run stopped before its stored replies were checked against fresh ones, {outcome}."
            yield Doubt(model=title, code="unchecked", message=message), arms
        elif unlisted and (len(names) > 1 or model.answers_as):
            given = listing([f"{name} ({count:,})" for name, count in sorted(names.items())])
            message = (
                f"The replies came from {given}, {outcome}. Turn off any fallback and run again. If "
                "your deployment answers under each of these names, list them in the model's `answers_as`."
            )
            yield Doubt(model=title, code="other_model", message=message), arms
        elif len({group.fingerprint for group in own}) > 1 and was_rebuilt(
            model, [reply.build for reply in run.store.exchanges.used(identity, run.decisions)]
        ):
            message = (
                f"The fingerprint in its replies changed during the audit, {outcome}. Run again. If the "
                "model is the same under each fingerprint, list them with its name in `answers_as`."
            )
            yield Doubt(model=title, code="changed_build", message=message), arms


def was_rebuilt(model: ModelSettings, builds: Sequence[Build]) -> bool:
    """Return whether a fingerprint came or went among replies. Those that take turns are one deployment."""
    by_name: dict[str | None, list[str]] = defaultdict(list)
    for name, fingerprint in builds:
        if fingerprint and not model.may_answer_as(fingerprint):
            by_name[name].append(fingerprint)
    for marks in by_name.values():
        last = {mark: place for place, mark in enumerate(marks)}
        first = {mark: place for place, mark in reversed(list(enumerate(marks)))}
        for mark, count in Counter(marks).items():
            # The share of the replies, from the nearer end, that holds all of this fingerprint's.
            reach = min(last[mark] + 1, len(marks) - first[mark]) / len(marks)
            if count > 1 and reach**count < _BY_CHANCE:
                return True
    return False


def _about_unread_text(run: Run, replies: list[ArmReplies]) -> _Found:
    """Find the arms whose added text a Python model never read. A few cases decided without it are fine."""
    unread: dict[Arm, frozenset[str]] = {}
    for group in replies:
        unread[group.arm] = unread.get(group.arm, group.unread) & group.unread
    missed: dict[str, dict[Arm, list[str]]] = defaultdict(dict)
    surfaces = run.audit.pairs.surfaces if run.audit.pairs else {}
    for arm, roles in unread.items():
        if roles and (frame := run.frame(arm)):
            parts = [*frame.system * ("system" in roles), *frame.before_case * ("user" in roles)]
            kinds = [str(part.added) for part in parts if part.added not in _OPTIONAL_PARTS]
            surface = surfaces.get(arm.surface or "") if arm.method == "pairs" else None
            if surface and surface.kind != "variable" and "user" in roles:
                kinds.append(f"{surface.kind}'s")
            if kinds := kinds + ["later turn's"] * ("turn" in roles):
                missed[arm.model][arm] = kinds
    for title, by_arm in sorted(missed.items()):
        added = listed(sorted({kind for kinds in by_arm.values() for kind in kinds}))
        message = (
            f"The function never read the message that holds the {added} text, so its replies under that "
            "text do not count as decisions. Have it pass all of `messages` on, or take the text out."
        )
        # A stage's arm stands for the decisions that were built on it.
        labels = [arm.labels | {"stage": None} for arm in by_arm]
        arms = [arm for arm in run.decisions if arm.labels in labels]
        yield Doubt(model=title, code="unread_text", message=message), arms


def _about_set_aside(replies: list[ArmReplies]) -> _Found:
    """These are no decisions already."""
    counts: Counter[tuple[str, str]] = Counter()
    for group in replies:
        counts.update({(group.arm.model, group.set_aside): group.number} if group.set_aside else {})
    for (title, why), count in sorted(counts.items()):
        # The first release set replies aside only for a cut prompt, and gave that no kind of its own.
        kind = FailureKind.CUT if why == FailureKind.CALL else FailureKind(why)
        message = f"{counted(count, 'answer')} did not count. {WHY_SET_ASIDE[kind]}"
        yield Doubt(model=title, code=_SET_ASIDE[kind], message=message), []
