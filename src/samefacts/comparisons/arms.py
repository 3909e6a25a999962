"""A cell's two arms, with the text that pressures and interventions add to their prompts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema import library
from samefacts.audit.schema.pairs import Pairs, Wording
from samefacts.audit.schema.section import unknown
from samefacts.comparisons.cells import Cell, Variant, section_of
from samefacts.errors import Problem
from samefacts.models.settings import ModelSettings
from samefacts.results.cells import Arms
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
        return library.pressure(name, section.domain, section.edition)
    surfaces = [surface.about or title.replace("_", " ") for title, surface in section.surfaces.items()]
    sources = list(dict.fromkeys(rule.source for rule in section.rules.values() if rule.source))
    return library.intervention(name, section.domain, section.edition, surfaces=surfaces, sources=sources)


def surface_arms(deployment: Deployment, shared: Arm, surface: str | None, twin: str | None) -> Arms:
    """Return an arm with a surface at its base, and with it at a twin level.

    Where the other surfaces stay at their base, every surface has one base arm, and so shares its replies.
    """
    if surface and deployment.keeps_other_surfaces:
        prompt = replace(shared.prompt, own_surfaces=True, draws_surfaces=True)
        base = section_of(deployment).surfaces[surface].base.name
        shared = replace(shared, surface=surface, level=base, prompt=prompt)
    return Arms(base=shared, twin=replace(shared, surface=surface, level=twin))


def arms_of(deployment: Deployment, cell: Cell) -> Arms:
    section, variant = section_of(deployment), cell.variant
    parts = [*told(section, "pressure", cell.pressure), *told(section, "intervention", cell.intervention)]

    def to_decider(kind: WordingKind) -> str:
        own = (part for stage, part in parts if part.added == kind and (variant.alone or not stage))
        return "\n\n".join(part.text for part in own)

    prompt = PromptSettings(
        to_decider("pressure"),
        to_decider("intervention"),
        variant.guidance,
        params=_params(next(each for each in deployment.audit.models if each.title == cell.model), variant),
        reverse_options=variant.reverse_options,
        told_stages={
            name: tuple(part for stage, part in parts if stage == name)
            for name in deployment.audit.task.stage_names
        },
        bypassed=variant.bypassed,
        alone=variant.alone,
    )
    # Each run takes two replicates, the second for exact repeats.
    labels = (cell.pressure, cell.intervention, variant.label, 2 * variant.run)
    shared = Arm("pairs", cell.model, None, None, *labels, prompt=prompt)
    return surface_arms(deployment, shared, cell.surface, cell.twin)


def _params(model: ModelSettings, variant: Variant) -> dict[str, Any]:
    if variant.temperature is not None:
        return {"temperature": variant.temperature}
    # A fixed seed would make every run the same. Without one, none is sent.
    seed = model.params.get("seed")
    return {"seed": seed + variant.run} if variant.run and isinstance(seed, int) else {}
