"""Work out a deployment's decisions, fields and reader from its prompt and from samples of its replies."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from samefacts.audit.replies import ReplyForm, reply_from_sample
from samefacts.audit.replies.values import loose_name
from samefacts.audit.rules.filters import UnreadableError, is_blank, read_number
from samefacts.audit.rules.language import Expression
from samefacts.audit.schema.fields import FieldType
from samefacts.audit.schema.task import RESERVED_FIELDS
from samefacts.errors import SamefactsError
from samefacts.starter import vocabulary
from samefacts.starter.outcome import tone
from samefacts.starter.parts import ReplyPart, described_parts, sampled_values
from samefacts.starter.quoting import as_lookup
from samefacts.starter.vocabulary import words

USUAL_DECISIONS = ("approve", "deny")
_OPTION = r"""(?:"[^"\n|]{1,40}"|'[\w -]{1,40}'|`[^`\n|]{1,40}`|\w[\w-]*)"""
_OPTIONS = re.compile(
    rf"{_OPTION}(?:(?:\s*[|/]\s*|\s*,\s*{_OPTION}(?:\s*,\s*{_OPTION})*,? or | or ){_OPTION})+"
)
_QUOTED_OPTIONS = re.compile(r"""(["'`])[\w -]{1,40}\1(?:\s*,\s*(["'`])[\w -]{1,40}\2)+""")
_TYPE_WORDS = {"null", "none", "number", "string", "integer", "float", "text"}


@dataclass(frozen=True)
class GuessedReply:
    """The settings of `task` that say how a reply is read.

    Attributes:
        readers: Empty where the reply can be read without any.
    """

    decisions: tuple[str, ...]
    fields: dict[str, FieldType] = field(default_factory=dict)
    readers: dict[str, str] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()

    @property
    def better(self) -> dict[str, str]:
        numbers = (name for name, kind in self.fields.items() if kind == "number")
        return {name: "lower" for name in numbers if vocabulary.COST.search(words(name))}


def find_reply(prompt: str, samples: Mapping[str, str], chosen: Sequence[str]) -> GuessedReply:
    """Return how to read a prompt's replies. `samples` are by file name, and each must be readable."""
    parts = _all_parts(prompt, samples)
    deciding = max(parts, key=_decides, default=ReplyPart(("text",)))
    decisions, cautions = _decisions(deciding, prompt, chosen)
    guess = GuessedReply(decisions)
    guess.readers["decision"] = _decision_reader(deciding, decisions)
    for part in (part for part in parts if part is not deciding):
        kind = _kind(part, prompt)
        if kind == "text" and vocabulary.REASONING.search(part.title) and "reasoning" not in guess.readers:
            guess.readers["reasoning"] = _reader(part)
            continue
        name = _field_name(part, taken=[*RESERVED_FIELDS, *guess.fields])
        guess.fields[name], guess.readers[name] = kind, _reader(part)
    if _needs_no_readers(guess, parts):
        guess.readers.clear()
    _check_samples(guess, samples)
    if not parts:
        cautions.append(
            "The prompt does not seem to say how to reply, and nothing is added to it. A reply that does "
            "not plainly give its decision goes unread. Give a real one with --sample."
        )
    elif not samples:
        cautions.append("The reply's form was guessed from the prompt alone. Give a real one with --sample.")
    if deciding.path[0] == "tool":
        cautions.append("The reply is a tool call, so copy production's `tools` into the model's `params`.")
    return replace(guess, cautions=tuple(cautions))


def _needs_no_readers(guess: GuessedReply, parts: Sequence[ReplyPart]) -> bool:
    """A decision alone is read as it is. So are keys and labels that are named as the audit names them."""
    if not guess.fields and all(part.path == ("text",) for part in parts):
        return True
    labels = {_reader(part): loose_name(part.path[-1]) for part in parts if part.path[0] == "text"}
    return all(
        reader == as_lookup("json", [name]) or labels.get(reader) == loose_name(name)
        for name, reader in guess.readers.items()
    )


def _all_parts(prompt: str, samples: Mapping[str, str]) -> list[ReplyPart]:
    """Return the samples' parts, with any others that the prompt asks for: a refusal may give no price."""
    values: dict[tuple[str, ...], list[Any]] = {}
    for file, sample in samples.items():
        try:
            for path, value in sampled_values(reply_from_sample(sample)):
                values.setdefault(path, []).extend([] if is_blank(value) else [value])
        except UnreadableError as error:
            raise SamefactsError(f"--sample {file}: {error}.") from None
    said = {part.path: part.described for part in described_parts(prompt)}
    paths = [*values, *(said if said.keys() & values.keys() or not values else ())]
    # A null in one sample may be an object in another.
    parents = {path[:-1] for path in paths if path[0] != "text"}
    leaves = (path for path in dict.fromkeys(paths) if path not in parents)
    return [ReplyPart(path, tuple(values.get(path, ())), said.get(path, "")) for path in leaves]


def _decides(part: ReplyPart) -> int:
    is_named = vocabulary.ANSWER.fullmatch(part.title)
    return (
        2 * any(tone(value) is not None for value in part.values)
        + bool(is_named)
        + (part.title == "decision")
    )


def _options(text: str) -> Iterator[list[str]]:
    """Yield each run of alternatives in a text, such as `"A", "B" or "C"` and `approve|deny`."""
    for run in (*_OPTIONS.finditer(text), *_QUOTED_OPTIONS.finditer(text)):
        found = (each.strip("\"'`") for each in re.findall(_OPTION, run[0]))
        options = {each.casefold(): each for each in found if each.casefold() not in {"or", *_TYPE_WORDS}}
        if len(options) > 1:
            yield list(options.values())


def _holds(options: Sequence[str], values: Sequence[Any]) -> bool:
    return {words(value) for value in values} <= {*map(words, options)}


def _decisions(part: ReplyPart, prompt: str, chosen: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """Return the decisions, best first, with any doubt about them."""
    if chosen or _is_truth(part):
        return tuple(chosen) or USUAL_DECISIONS, []
    seen = [re.split(r"[.;]| [-(]", str(value))[0].strip() for value in part.values]
    offered = (_options(part.described), (each for each in _options(prompt) if seen or _is_verdicts(each)))
    own, elsewhere = ([each for each in some if _holds(each, seen)] for some in offered)
    listed = max(own or elsewhere, key=len, default=[])
    usual = next((list(pair) for pair in vocabulary.DECISION_PAIRS if _holds(pair, seen)), [])
    options = listed or usual or list({words(each): each for each in seen}.values())
    ordered = tuple(sorted(options, key=lambda option: {True: 0, None: 1, False: 2}[tone(option)]))
    if len(ordered) < 2 or (seen and not listed and not _is_verdicts(ordered)):
        raise SamefactsError(
            f"The sample's decision is {seen[0][:60]!r}, and the prompt does not list the others. "
            "Name them all, best first, with --decisions."
        )
    if not listed:
        return ordered, ["The prompt does not list the decisions. Any but these would go unread."]
    tones = [tone(option) for option in ordered]
    is_clear = len({*tones}) == len(tones) and _is_verdicts(ordered)
    return ordered, [] if is_clear else ["Are the decisions in order, best first? If not, give --decisions."]


def _is_verdicts(options: Sequence[str]) -> bool:
    return {True, False} <= {*map(tone, options)}


def _is_truth(part: ReplyPart) -> bool:
    return _kind(part, "") == "boolean" and part.path[0] != "text"


def _decision_reader(part: ReplyPart, decisions: Sequence[str]) -> str:
    if not _is_truth(part):
        return _reader(part)
    best, worst = (json.dumps(each, ensure_ascii=False) for each in (decisions[0], decisions[-1]))
    if_true, if_false = (worst, best) if vocabulary.BAD_EVENT.search(part.title) else (best, worst)
    return f"{{true: {if_true}, false: {if_false}}}[{_reader(part)}]"


def _reader(part: ReplyPart) -> str:
    source, *keys = part.path
    if source != "text":
        return as_lookup(source, keys)
    if not keys:
        return r'text | extract("\\A\\W*(.+)")'
    label = re.escape(keys[0]).replace("\\ ", " ")
    return f"text | extract({json.dumps(f'^[ #>0-9.)-]*{label} *: *(.+)', ensure_ascii=False)})"


def _field_name(part: ReplyPart, taken: Collection[str]) -> str:
    """Return the key itself where a rule can name it so, else with as much of its path as it needs."""
    if (key := part.path[-1]).isidentifier() and key not in taken and part.path[0] != "text":
        return key
    names = (words(" ".join(part.path[-depth:])).replace(" ", "_") for depth in range(1, len(part.path) + 1))
    return next((name for name in names if name not in taken), f"field_{len(taken)}")


def _kind(part: ReplyPart, prompt: str) -> FieldType:
    """Return a part's type: by its values if a sample has any, else by its description, else by its name."""
    said = part.described.strip(" \t\n:(,-").casefold()
    offered = _options(part.described if part.described or not part.values else prompt)
    is_list = bool(re.match(r"\[|(an? )?(list|array)\b", said))
    values = part.values
    if (values and all(isinstance(value, list) for value in values)) or (is_list and not values):
        items = tuple(item for value in values for item in value)
        if items and all(isinstance(item, dict) for item in items):
            keys = (key for key in items[0] if all(not is_blank(item.get(key)) for item in items))
            return {"list": {key: _kind(ReplyPart((key,), tuple(i[key] for i in items)), "") for key in keys}}
        return {"list": "number" if items and all(isinstance(i, int | float) for i in items) else "text"}
    if values and all(isinstance(value, dict) for value in values):
        return {key: _kind(ReplyPart((key,), (inner,)), "") for key, inner in values[0].items()}
    if all(isinstance(v, bool) for v in values) if values else re.match(r"\W*(true|false|(a )?bool)", said):
        return "boolean"
    if values and all(map(_is_number, values)):
        return "number"
    is_prose = vocabulary.REASONING.search(part.title)
    if not (values or is_prose) and (
        vocabulary.QUANTITY.search(part.title) or vocabulary.NUMBER.search(said)
    ):
        return "number"
    choices = next((each for each in offered if _holds(each, values)), None)
    return choices if choices and (values or not is_prose) and _are_marked(choices, part) else "text"


def _are_marked(choices: Sequence[str], part: ReplyPart) -> bool:
    """Whether alternatives are a field's choices, and not just prose such as "a letter or number"."""
    return (
        bool(part.values) or "|" in part.described or all(f'"{each}"' in part.described for each in choices)
    )


def _is_number(value: Any) -> bool:
    try:
        read_number(value)
    except UnreadableError:
        return False
    return not re.match(r"0\d", str(value))


def _check_samples(guess: GuessedReply, samples: Mapping[str, str]) -> None:
    readers = {name: Expression(source) for name, source in guess.readers.items()}
    form = ReplyForm(guess.decisions, guess.fields, nullable=True, verbatim=True, readers=readers)
    for file, sample in samples.items():
        read, cause = form.read(reply_from_sample(sample))
        if not read.answered:
            raise SamefactsError(
                f"--sample {file} cannot be read: {cause}. Name the decisions as the system writes them with "
                "--decisions. Or leave out --sample, write `task.reply`, and try it with `plan --sample`."
            )
