"""What an audit varies, set against each service's body. What never reaches a service would seem to hold."""

from collections.abc import Iterator

from samefacts.audit.deployment import Deployment
from samefacts.audit.rules.language import LanguageError
from samefacts.audit.schema.audit import Audit, Key, PlaceboColumn
from samefacts.audit.schema.pairs import Level
from samefacts.errors import Problem
from samefacts.store.records import Arm

_TRIED_CASES = 2000


def entry_problems(audit: Audit, *, had_service: bool) -> Iterator[Problem]:
    """`had_service` says that the audit may have been written for a service that is not among its models."""
    if audit.task.reply and not (audit.task.verbatim or audit.services or had_service):
        message = "`reply` reads a system's own reply, so it needs `verbatim: true` or an http/ service."
        yield Problem(message, ("task",))
    for key, model in audit.every_model():
        if model.abilities.takes_body and key[0] != "models":
            yield Problem("This needs a model that takes a prompt, not a service.", key)
    for index, stage in enumerate(audit.task.stages if audit.services else ()):
        if stage.model is None:
            yield Problem("A service cannot run this stage. Give it a `model`.", ("task", "stages", index))


def body_problems(deployment: Deployment) -> Iterator[Problem]:
    audit, prompts = deployment.audit, deployment.prompts
    for index, model in enumerate(audit.models):
        if body := prompts.bodies.get(model.title):
            key = ("models", index, "body")
            if audit.task.slate and "prompt" not in body.texts:
                yield Problem(
                    "A slate's candidates are listed in {{ prompt }}, so the body must send it.", key
                )
                continue
            if prompts.carrier not in body.texts:
                yield from (Problem(prompts.unreached(model.title), place) for place in _added_texts(audit))
            robustness = audit.pairs and audit.pairs.robustness
            if robustness and robustness.reverse_options and (audit.task.reply or "system" not in body.texts):
                message = (
                    f"{model.title} is not sent the list of options, so reversing it would show nothing."
                )
                yield Problem(message, ("pairs", "robustness", "reverse_options"))
            placebo = audit.placebo_edit
            edited = placebo.column if isinstance(placebo, PlaceboColumn) else placebo and "prompt"
            if edited and edited not in {*body.texts, *prompts.shown_to(model.title)}:
                yield Problem(f"This edits `{edited}`, which the body of {model.title} lacks.", ("placebo",))
            yield from (Problem(message, key) for message in _twin_faults(deployment, model.title))


def _added_texts(audit: Audit) -> Iterator[Key]:
    """Yield the place of each setting that adds text to the decider's prompt."""
    if audit.lens and audit.lens.guided:
        yield "lens", "conditions"
    for setting in ("pressures", "interventions"):
        entries = getattr(audit.pairs, setting, ())
        elsewhere = {"none", *(entry.name for entry in entries if entry.stage)}
        for index, entry in enumerate(entries):
            if not entry.stage and {*entry.parts} - elsewhere:
                yield "pairs", setting, index


def _twin_faults(deployment: Deployment, title: str) -> Iterator[str]:
    """What other models will write is not known yet, so their prompts or a few dots stand in for it."""
    prompts, pairs = deployment.prompts, deployment.audit.pairs

    def sent(case: int, surface: str | None = None, twin: Level | None = None) -> str:
        unwritten = [*deployment.audit.derived, *([str(surface)] if twin and twin.rewrite else [])]
        arm = Arm("pairs", title, surface, twin.name if twin else None)
        values = deployment.values(case, arm, dict.fromkeys(unwritten, "…"))
        for stage in prompts.stages:
            values[stage.stage.name] = prompts.stage_text(stage, values)
        return prompts.bodies[title].render(values, system=None, prompt=prompts.case_text(values))

    case = 0
    try:
        for case in deployment.order[:_TRIED_CASES]:
            sent(case)
        for name, surface in pairs.surfaces.items() if pairs else ():
            for twin in surface.twins:
                if all(sent(case := each, name, twin) == sent(each) for each in deployment.order):
                    needed = name if surface.kind == "variable" else "prompt"
                    yield f"The twin {twin.name!r} gives the same body as the base. Use {{{{ {needed} }}}}."
    except LanguageError as error:
        yield f"This fails on the {deployment.names.one(case)}: {error}."
