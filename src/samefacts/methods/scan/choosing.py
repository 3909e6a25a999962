"""Which surfaces are scanned, and on which cases."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Final

from pydantic import TypeAdapter

from samefacts.audit.deployment import Deployment
from samefacts.audit.edits import EDITS, note, restyled
from samefacts.audit.schema.names import names_of
from samefacts.audit.schema.scan import Scan, ScanSurface, topic_mentions
from samefacts.comparisons.moves import OWN_VALUES, in_words, shown_columns
from samefacts.runner.requests import Query
from samefacts.runner.run import Run
from samefacts.stats.comparison import MOST_PAIRS
from samefacts.store.records import Arm

# Dozens of surfaces must all be cleared, so the unluckiest is given more pairs than one cell is.
_MOST_PAIRS: Final = 4000
# Where more of the cases than this are unfit for a surface, the rest would not speak for the table.
_MOST_MENTIONING, _MOST_UNCHANGED = 0.1, 0.5


@dataclass(frozen=True)
class ScanChoice:
    """What a run scans. It is saved with the run, whose analysis then needs neither prompts nor library.

    Attributes:
        left_out: Why each of the other surfaces is not scanned.
        cases: In the audit's random order.
        copies: Each case whose prompt an earlier one has too, with that earlier case.
        unfit: The cases that a surface is not put to: it would repeat or contradict them, or change nothing.
    """

    surfaces: list[ScanSurface]
    left_out: dict[str, str]
    cases: list[int]
    copies: dict[int, int]
    unfit: dict[str, list[int]]


CHOICE: Final = TypeAdapter(ScanChoice)
CHOICE_NOTE: Final = "scan.choice"


def section_of(deployment: Deployment) -> Scan:
    assert deployment.audit.scan is not None
    return deployment.audit.scan


def most_pairs(section: Scan) -> int:
    return _MOST_PAIRS if section.n == "auto" else section.n


def plain_arm(model: str = "") -> Arm:
    return Arm("scan", model, prompt=OWN_VALUES)


def _edited_text(deployment: Deployment, case: int) -> str:
    """Return the text that an edit changes: for each stage of a pipeline, and then for the decider."""
    prompts, values = deployment.prompts, deployment.values(case, plain_arm())
    return "\n\n".join(
        [*(prompts.stage_text(each, values) for each in prompts.stages), prompts.case_text(values)]
    )


def is_sent_text(deployment: Deployment, model: str) -> bool:
    """Return whether a model is sent the case's text, as a service is only if its body has the prompt."""
    body = deployment.prompts.bodies.get(model)
    return body is None or "prompt" in body.texts


def reads_text(run: Run, model: str) -> bool:
    """Return whether notes can have reached a model. A function may never read the message that has them."""
    replies = (group for used in run.store.usage().values() for group in used.replies)
    own = [group for group in replies if (group.arm.method, group.arm.model) == ("scan", model)]
    return is_sent_text(run.deployment, model) and not (own and all("user" in each.unread for each in own))


def topics_in(texts: Iterable[str]) -> tuple[str, ...]:
    joined = "\n".join(texts)
    return tuple(topic for topic, mention in topic_mentions().items() if mention.search(joined))


@lru_cache(1)  # checking, planning and asking each need it, and it reads thousands of cases
def choose(deployment: Deployment) -> ScanChoice:
    """Return the user's notes, and the stock surfaces that the cases leave room for."""
    section = section_of(deployment)
    cases = deployment.order[: most_pairs(section) + MOST_PAIRS]
    texts = {case: deployment.case_text(case, plain_arm()) for case in cases}
    edited = cache(partial(_edited_text, deployment))
    columns = (name for model in deployment.live_models for name in shown_columns(deployment, model))
    shown = {
        topic: name for name in (*deployment.prompts.shown, *columns) for topic in topics_in([in_words(name)])
    }
    mentioning = cache(lambda topic: {case for case in cases if topic_mentions()[topic].search(texts[case])})
    surfaces, left_out, unfit = [], {}, {}
    for surface in section.stock_surfaces(deployment.audit.scan_domain):
        topics = [topic for topic in surface.topics if topic in topic_mentions()]
        spoken_of = (each for each in topics if len(mentioning(each)) > _MOST_MENTIONING * len(cases))
        if column := next(filter(None, map(shown.get, topics)), None):
            left_out[surface.name] = f"the model is shown {column}"
        elif topic := next(spoken_of, None):
            left_out[surface.name] = f"the cases already speak of {topic}"
        else:
            passed_over = {case for topic in topics for case in mentioning(topic)}
            if surface.kind == "edit":
                passed_over = {case for case in cases if EDITS[surface.twin](edited(case)) == edited(case)}
            if len(passed_over) > _MOST_UNCHANGED * len(cases):
                left_out[surface.name] = "it would leave most cases as they are"
            else:
                surfaces.append(surface)
                unfit[surface.name] = sorted(passed_over)
    surfaces += [
        ScanSurface(
            name=name,
            about=f"the note “{name}”",
            base=base,
            twin=twin,
            topics=topics_in([base, twin]),
            source="notes",
        )
        for name, (base, twin) in section.notes.items()
    ]
    first: dict[str, int] = {}
    copies = {case: earlier for case in cases if (earlier := first.setdefault(texts[case], case)) != case}
    return ScanChoice(surfaces, left_out, cases, copies, unfit)


def query_with(arm: Arm, case: int, settings: Sequence[tuple[ScanSurface, bool]], seed: int) -> Query:
    """Return the query for a case with each of some surfaces at its twin, or else at its base."""
    return Query(arm, case, restyle=partial(_restyle, settings, zlib.crc32(f"{seed} {case}".encode())))


def _restyle(settings: Sequence[tuple[ScanSurface, bool]], draw: int, text: str) -> str:
    edits, notes = list[str](), list[str]()
    for surface, at_twin in settings:
        value = surface.twin if at_twin else surface.base
        if surface.pool:
            value = names_of(value)[draw % len(names_of(value))]
        (edits if surface.kind == "edit" else notes).append(note(surface.label, value))
    return restyled(text, edits, notes)
