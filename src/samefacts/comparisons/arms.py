"""The text that pressures and interventions add to an arm's prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Literal

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema import library
from samefacts.audit.schema.pairs import Pairs, Wording
from samefacts.audit.schema.section import unknown
from samefacts.comparisons.cells import section_of
from samefacts.comparisons.variants import ALONE, variants, without
from samefacts.errors import Problem
from samefacts.store.records import Arm, Part, PromptSettings

WordingKind = Literal["pressure", "intervention"]


def wording_problems(section: Pairs, stages: Sequence[str]) -> Iterator[Problem]:
    for kind, entries, stock in (
        ("pressure", section.pressures, ("none", *library.PRESSURES)),
        ("intervention", section.interventions, library.INTERVENTIONS),
    ):
        known = [*stock, *(entry.name for entry in entries if entry.text)]
        for index, entry in enumerate(entries):
            if entry.stage and entry.stage not in stages:
                yield Problem(unknown("stage", entry.stage, stages), ("pairs", f"{kind}s", index))
            for part in entry.parts:
                if part not in known:
                    message = f"{unknown(kind, part, known)} For your own, give `name` and `text`."
                    yield Problem(message, ("pairs", f"{kind}s", index))


def told(section: Pairs, kind: WordingKind, name: str | None) -> list[tuple[str | None, Part]]:
    """Return each part of a pressure or intervention, with the pipeline stage that is told it."""
    entries = {
        entry.name: entry for entry in (section.pressures if kind == "pressure" else section.interventions)
    }
    if name is None:
        return []
    whole = entries.get(name) or Wording(name=name)
    parts = [entries.get(part) or Wording(name=part) for part in whole.parts if part != "none"]
    return [(part.stage, Part(part.text or _from_library(section, kind, part.name), kind)) for part in parts]


def _from_library(section: Pairs, kind: WordingKind, name: str) -> str:
    if kind == "pressure":
        return library.pressure(name, section.domain)
    surfaces = [surface.about or title.replace("_", " ") for title, surface in section.surfaces.items()]
    sources = list(dict.fromkeys(rule.source for rule in section.rules.values() if rule.source))
    return library.intervention(name, section.domain, surfaces=surfaces, sources=sources)


class Setups:
    """Gives each arm its setup. One arm always gets the same object."""

    def __init__(self, deployment: Deployment) -> None:
        self._section = section_of(deployment)
        self._stages = deployment.audit.task.stage_names
        self._variants = {
            variant.condition: variant for variant in variants(self._section.robustness) if variant.condition
        }
        self._models = {model.title: model for model in deployment.audit.models}
        self.of = cache(self.make)

    def make(self, arm: Arm) -> Arm:
        alone, variant = arm.condition == ALONE, self._variants.get(arm.condition or "")
        parts = [
            *told(self._section, "pressure", arm.pressure),
            *told(self._section, "intervention", arm.intervention),
        ]

        def to_decider(kind: WordingKind) -> str:
            return "\n\n".join(
                part.text for stage, part in parts if part.added == kind and (alone or not stage)
            )

        prompt = PromptSettings(
            to_decider("pressure"),
            to_decider("intervention"),
            params=variant.params(self._models[arm.model]) if variant else {},
            reverse_options=bool(variant and variant.check == "option order"),
            told_stages={
                name: tuple(part for stage, part in parts if stage == name) for name in self._stages
            },
            bypassed=frozenset(name for name in self._stages if alone or arm.condition == without(name)),
            alone=alone,
        )
        return replace(arm, prompt=prompt)
