"""The text that pressures and interventions add to an arm's prompt."""

from collections.abc import Callable, Iterator, Sequence

from samefacts.audit.deployment import Deployment
from samefacts.audit.pairs import Pairs, Wording
from samefacts.audit.prompts import Setup
from samefacts.audit.section import unknown
from samefacts.engine.records import Arm
from samefacts.errors import Problem
from samefacts.pairs.design import section_of
from samefacts.pairs.variants import variants
from samefacts.scenarios import library


def wording_problems(section: Pairs) -> Iterator[Problem]:
    for kind, entries, stock in (
        ("pressure", section.pressures, ("none", *library.PRESSURES)),
        ("intervention", section.interventions, library.INTERVENTIONS),
    ):
        known = [*stock, *(entry.name for entry in entries if entry.text)]
        for index, entry in enumerate(entries):
            for part in entry.parts:
                if part not in known:
                    message = f"{unknown(kind, part, known)} For your own, give `name` and `text`."
                    yield Problem(message, ("pairs", f"{kind}s", index))


class Setups:
    """Gives each arm its setup. One arm always gets the same object."""

    def __init__(self, deployment: Deployment) -> None:
        section = section_of(deployment)
        self._variants = {variant.condition: variant for variant in variants(section.robustness)}
        self._models = {model.title: model for model in deployment.audit.models}
        surfaces = [surface.about or name.replace("_", " ") for name, surface in section.surfaces.items()]
        sources = list(dict.fromkeys(rule.source for rule in section.rules.values() if rule.source))
        self.pressures = _texts(section.pressures, lambda name: library.pressure(name, section.domain))
        self.interventions = _texts(
            section.interventions,
            lambda name: library.intervention(name, section.domain, surfaces=surfaces, sources=sources),
        )
        self._made: dict[Arm, Setup] = {}

    def of(self, arm: Arm) -> Setup:
        if arm not in self._made:
            intervention = self.interventions[arm.intervention] if arm.intervention else ""
            variant = self._variants.get(arm.condition)
            self._made[arm] = Setup(
                arm,
                self.pressures[arm.pressure],
                intervention,
                params=variant.params(self._models[arm.model]) if variant else {},
                reverse_options=bool(variant and variant.check == "option order"),
            )
        return self._made[arm]


def _texts(entries: Sequence[Wording], from_library: Callable[[str], str]) -> dict[str, str]:
    own = {entry.name: entry.text for entry in entries if entry.text}
    return {
        entry.name: "\n\n".join(own.get(part) or from_library(part) for part in entry.parts if part != "none")
        for entry in entries
    }
