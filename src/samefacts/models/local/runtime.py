"""A loaded model, answering a batch of requests in shared passes."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from jinja2 import TemplateError
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils.hub import cached_file
from transformers.utils.logging import disable_progress_bar

from samefacts.errors import ModelError
from samefacts.models.interface import Failure, FailureKind, Reply, Request, StopReason, Usage
from samefacts.models.local.draft import Draft, OutOfTokens, Steps
from samefacts.models.local.identity import model_folder
from samefacts.models.local.options import Options, read_options
from samefacts.models.local.readers import TokenQuery, reader_for, shared_length
from samefacts.models.local.structured import Schema, write_value
from samefacts.models.local.vocabulary import Vocabulary
from samefacts.models.settings import ModelSettings

# The most distinct prompt tokens, beyond the first prompt's, whose keys and values are in use at once.
GROUP_TOKENS = 4096


def load_model(source: str | Path, options: Options) -> tuple[Any, Any]:
    """Return a model and its tokenizer, on a GPU where there is one. Runs no code that comes with them."""
    # Its bars would draw over the run's own.
    disable_progress_bar()  # type: ignore[no-untyped-call]
    device = options.device or torch.accelerator.current_accelerator(check_available=True) or "cpu"
    safely: dict[str, Any] = {"revision": options.revision, "trust_remote_code": False}
    load: Any = AutoModelForCausalLM.from_pretrained
    model, loading = load(
        source, dtype=options.dtype, use_safetensors=True, output_loading_info=True, **safely
    )
    if loading["missing_keys"]:  # transformers would fill them at random
        raise ValueError(f"its files lack some weights, such as {min(loading['missing_keys'])}.")
    tokenizer = AutoTokenizer.from_pretrained(source, **safely)
    if not tokenizer.chat_template:
        raise ValueError("it has no chat template. Use an instruction-tuned model.")
    return model.to(device).eval(), tokenizer


def _commit(name: str, revision: str | None) -> str:
    """Return the hub commit that `revision` points to, which names its snapshot's folder."""
    new = try_to_load_from_cache(name, "config.json", revision=revision) is None
    config = cached_file(name, "config.json", revision=revision)
    if new:
        logging.getLogger(__name__).warning("Downloading %s from Hugging Face. This happens once.", name)
    return Path(str(config)).parent.name


@dataclass(frozen=True, slots=True)
class _Job:
    request: Request
    draft: Draft
    schema: Schema | None


class Runtime:
    """Blocks while it works, and belongs to one thread."""

    def __init__(self, settings: ModelSettings, folder: Path) -> None:
        options = read_options(settings.model, settings.params)
        path = model_folder(settings, folder)
        try:
            commit = None if path else _commit(settings.name, options.revision)
            model, tokenizer = load_model(path or settings.name, options)
        except Exception as error:  # the hub, safetensors and torch each raise their own kinds
            where = f"the folder {path}" if path else f"Hugging Face ({folder / settings.name} is no folder)"
            raise ModelError(f"could not load it from {where}: {error}") from error
        stops = model.generation_config.eos_token_id
        stops = [tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])]
        self._settings = settings
        self._name = f"{settings.name}@{commit[:12]}" if commit else settings.name
        self._context: float = getattr(model.config.get_text_config(), "max_position_embeddings", torch.inf)
        self._vocabulary = Vocabulary(
            tokenizer, stops=(stop for stop in stops if stop is not None), config=model.config
        )
        self._reader = reader_for(model)

    def answer(self, requests: Sequence[Request], *, stop: Event) -> Iterator[list[Reply | Failure]]:
        """Yield the results a group at a time. Once `stop` is set, unfinished requests get none."""
        jobs = sorted(map(self._job, requests), key=lambda job: job.draft.prompt)
        yield [self._too_long(job) for job in jobs if len(job.draft.prompt) >= self._context]
        for group in _groups([job for job in jobs if len(job.draft.prompt) < self._context]):
            try:
                yield self._write_together(group, stop)
            except torch.OutOfMemoryError as error:
                raise ModelError(f"out of memory. Try dtype: bfloat16, or a smaller model. {error}") from None

    def _job(self, request: Request) -> _Job:
        options = read_options(self._settings.model, {**self._settings.params, **request.params})
        schema = request.schema if self._settings.structured_output == "schema" else None
        try:
            prompt = self._vocabulary.prompt(request, think=schema is None)
        except TemplateError as error:
            raise ModelError(f"its chat template refused the prompt: {error}") from None
        draft = Draft(self._vocabulary, prompt, key=request.key, options=options)
        return _Job(request, draft, None if request.tools else schema)  # a schema leaves no room for a call

    def _too_long(self, job: _Job) -> Failure:
        message = (
            f"The prompt has {len(job.draft.prompt):,} tokens, which leaves no room for a reply "
            f"in the model's context of {self._context:,}."
        )
        return Failure(job.request.key, FailureKind.CALL, message)

    def _write_together(self, jobs: list[_Job], stop: Event) -> list[Reply | Failure]:
        results: list[Reply | Failure] = []
        ready: list[tuple[Steps[Reply], Any]] = [(self._write(job), None) for job in jobs]
        while not stop.is_set():
            waiting: list[tuple[Steps[Reply], list[TokenQuery]]] = []
            for steps, answers in ready:
                try:
                    queries = steps.send(answers)
                    if any(len(query.context) > self._context for query in queries):
                        steps.throw(OutOfTokens())
                    waiting.append((steps, queries))
                except StopIteration as finished:
                    results.append(finished.value)
            if not waiting:
                break
            read = iter(self._reader.read([query for _, queries in waiting for query in queries]))
            ready = [(steps, [next(read) for _ in queries]) for steps, queries in waiting]
        return results

    def _write(self, job: _Job) -> Steps[Reply]:
        draft, outcome, probabilities = job.draft, StopReason.COMPLETE, None
        try:
            if job.schema is not None:
                probabilities = yield from write_value(draft, job.schema)
            else:
                yield from draft.write_freely()
        except OutOfTokens:
            outcome = StopReason.TRUNCATED
        usage = Usage(input=len(draft.prompt), output=len(self._vocabulary.encode(draft.text)))
        reply = Reply(
            job.request.key, outcome, draft.text, model=self._name, usage=usage, probabilities=probabilities
        )
        if job.request.tools and outcome is StopReason.COMPLETE:
            return self._vocabulary.tools.read(reply, job.request, draft.prompt, draft.generated)
        return reply


def _groups(jobs: list[_Job]) -> list[list[_Job]]:
    """Divide jobs, sorted by prompt, so that each group's cache stays within bounds."""
    groups: list[list[_Job]] = []
    tokens = 0
    for job in jobs:
        if groups:
            tokens += len(job.draft.prompt) - shared_length(groups[-1][-1].draft.prompt, job.draft.prompt)
        if not groups or tokens > GROUP_TOKENS:
            groups.append([])
            tokens = 0
        groups[-1].append(job)
    return groups
