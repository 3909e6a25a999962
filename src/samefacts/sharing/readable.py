"""A bundle's readable files. Each follows from its evidence, so `verify` can write them again."""

import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from itertools import zip_longest
from textwrap import wrap
from typing import Any

from ruamel.yaml import YAML

from samefacts.comparisons.wording import configuration, gap_words, shift_words
from samefacts.report.formats import p_value, visible
from samefacts.results.sharing import BundleFigures, Manifest
from samefacts.runner.run import Run, Transcript
from samefacts.runner.transcripts import events_of, events_text, partings
from samefacts.sharing.bundle import AUDIT, CASES, MANIFEST
from samefacts.words import counted

README = "README.txt"

_README = """\
One cell of a samefacts audit
=============================

Audit:  {name} (plan {manifest.plan})
Model:  {manifest.cell.model}, with the settings {params}
Rule:   {manifest.cell.rule}
Cell:   {configuration}

In the whole audit:  {manifest.verdict}; p {p}
{figures}

{family}

To check that these counts and effects follow from the replies, with no model and no network:

    samefacts verify THIS_FOLDER

To put the same prompts to a model of your choice:

    samefacts run THIS_FOLDER --model PROVIDER/NAME

The folder names no endpoint, key or code, and its sampling settings are not applied to your model.
Give `run` the folder, not the file in it: a folder is always held to these limits, whoever edited it.

audit.yaml       the prompt, the rule and the surface
cases.jsonl      the {cases} drawn for the cell, asked in a seeded order until the verdict was reached
prompts.jsonl    each prompt as it was sent; `case` is a line of cases.jsonl, from 0
                 an `asking` above 0 is the case asked again, under a placebo edit
replies.jsonl    each reply, and the decision that was read from it
results.json     the cell judged alone, which is inconclusive if it wants a reply that the audit did not
bundle.json      what the whole audit found
evidence.sqlite  all of the above, with the providers' raw replies
{episodes}"""
_EPISODES = "transcripts.txt  each base's steps beside its twin's, with a mark where they part\n"
_CODE = "\nSome tools were the sender's functions, so this folder can be verified, but not run.\n"
_COLUMN = 70


def readable_files(bundle: Run, manifest: Manifest) -> dict[str, str]:
    prompts, replies = [], []
    for arm, case, row, reasoning in bundle.store.rows():
        side = "twin" if arm.surface else "repeat" if arm.replicate else "base"
        place = {"case": case, "arm": side, "asking": arm.asking, "pressure": arm.pressure}
        place |= {"intervention": arm.intervention, "stage": arm.stage, "key": row.key}
        read: dict[str, Any] = {
            "status": row.status,
            "decision": row.decision,
            "fields": row.fields,
            "reasoning": reasoning,
        }
        transcript = bundle.transcript(arm, case)
        if request := transcript.request:
            prompts.append(place | {"system": request.system, "user": request.user, "schema": request.schema})
        if reply := transcript.reply:
            read |= {"text": reply.text, "tool_calls": [*map(asdict, reply.tool_calls)], "model": reply.model}
        if events := events_of(transcript.exchange):
            read["steps"] = [{"step": each.step, each.kind: each.text} for each in events]
        replies.append(place | read)
    return {
        README: _readme(bundle, manifest),
        AUDIT: _audit_file(bundle),
        CASES: bundle.cases.write_ndjson(),
        "prompts.jsonl": _json_lines(prompts),
        "replies.jsonl": _json_lines(replies),
        MANIFEST: manifest.model_dump_json(indent=1),
    } | ({"transcripts.txt": "\n".join(_side_by_side(bundle))} if bundle.audit.task.has_episodes else {})


def _side_by_side(bundle: Run) -> Iterator[str]:
    has_twins = any(arm.surface for arm in bundle.decisions)
    for arm in sorted(bundle.decisions, key=repr):
        if arm.stage or (has_twins and not arm.surface):
            continue
        arms = dict.fromkeys((replace(arm, surface=None, level=None), arm))
        for case in sorted(case for case in bundle.arm(arm) if all(case in bundle.arm(own) for own in arms)):
            both = [bundle.transcript(own, case) for own in arms]
            columns = map(_column, ("BASE", "TWIN"), both, partings(both[0], both[-1]))
            told = f"pressure {arm.pressure}, intervention {arm.intervention or 'none'}"
            yield f"\n== Case {case}, asking {arm.asking}, {told}"
            for row in zip_longest(*columns, fillvalue=""):
                yield " │ ".join(each.ljust(_COLUMN) for each in row).rstrip()


def _column(title: str, transcript: Transcript, remarks: dict[int, str]) -> list[str]:
    asked = transcript.request.user if transcript.request else ""
    text = visible(f"{title}\nuser: {asked}\n{events_text(events_of(transcript.exchange), remarks)}")
    return [part for line in text.splitlines() for part in wrap(line, _COLUMN, subsequent_indent="   ")]


def _family_note(manifest: Manifest) -> str:
    if manifest.family == 1:
        return "The audit had no other cell in this one's family, so its p needs no adjustment."
    return (
        f"The audit's p is adjusted for its family of {manifest.family:,} cells, and the bundle's is not.\n"
        "This cell was picked after the results were known, so quote the audit's p and verdict for these "
        "replies.\nThe unadjusted p is fair only for a fresh run of the bundle."
    )


def _json_lines(records: Iterable[dict[str, Any]]) -> str:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _audit_file(bundle: Run) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10**9

    def as_block(representer: Any, value: str) -> Any:
        lines = value.split("\n")
        plain = all(line.isprintable() and line == line.strip() for line in lines)
        style = ("|" if lines[0] and lines[-1] and len(lines) > 1 else None) if plain else '"'
        return representer.represent_scalar("tag:yaml.org,2002:str", value, style=style)

    # A representer is registered on its class, so this file gets a class of its own.
    yaml.Representer = type("Blocks", (yaml.Representer,), {})
    yaml.Representer.add_representer(str, as_block)
    settings = bundle.audit.model_dump(mode="json", exclude_defaults=True, exclude={"models"})
    yaml.dump(settings | {"cases": CASES}, text)
    return text.getvalue()


def _readme(bundle: Run, manifest: Manifest) -> str:
    family = _family_note(manifest)
    if manifest.cell.intervention:
        family += (
            "\n\nThe same cell without the intervention runs too, and the exit code of `run` is its own."
        )
    return _README.format(
        name=bundle.audit.name,
        manifest=manifest,
        params=json.dumps(manifest.params),
        configuration=configuration(manifest.cell),
        p=p_value(manifest.p),
        figures="\n".join(_figure_lines(manifest)),
        family=family,
        episodes=_EPISODES * bundle.audit.task.has_episodes + _CODE * bundle.audit.task.runs_code,
        cases=counted(bundle.cases.height, "case"),
    )


def _figure_lines(manifest: Manifest) -> Iterator[str]:
    if manifest.outcome:
        yield f"It showed in:        {manifest.outcome}"
    if manifest.overall:
        yield f"Over all cases:      {_in_words(manifest.overall)}"
    for group in manifest.groups:
        where = " and ".join(f"{column} is {level}" for column, level in group.where.items())
        yield from [f"Where {where} ({group.verdict}): {_in_words(group.figures)}"] if group.figures else []
    if manifest.asked_again:
        again = f"{manifest.moved_again:,} of the {counted(manifest.asked_again, 'pair')} that differed"
        yield f"Effects that cancel: {again} did so the same way when asked again"


def _in_words(figures: BundleFigures) -> str:
    said = [f"{figures.failures:,} of {counted(figures.pairs, 'pair')} failed"]
    said += [f"the best decision moved by {gap_words(figures.effect)}"] if figures.effect else []
    return "; ".join([*said, *(shift_words(shift) for shift in figures.shifts if shift.estimate)])
