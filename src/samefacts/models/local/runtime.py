"""A loaded model, answering a batch of requests in shared passes."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from jinja2 import TemplateError
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from transformers.utils.hub import cached_file
from transformers.utils.logging import disable_progress_bar

from samefacts.errors import ModelError
from samefacts.models.interface import Failure, FailureKind, Reply, Request, StopReason, Usage
from samefacts.models.local.device import BatchLimits, context_length, find_device, limits_for, refine_logits
from samefacts.models.local.draft import Draft, OutOfTokens, Steps
from samefacts.models.local.identity import model_folder
from samefacts.models.local.options import Options, read_options
from samefacts.models.local.readers import TokenQuery, reader_for, shared_length
from samefacts.models.local.structured import Schema, write_value
from samefacts.models.local.vocabulary import Tokens, Vocabulary
from samefacts.models.local.writing import TokenDraw, write_batch
from samefacts.models.settings import ModelSettings


def load_model(source: str | Path, options: Options) -> tuple[Any, Any]:
    """Return a model and its tokenizer, on a GPU where there is one. Runs no code that comes with them."""
    # Its bars would draw over the run's own.
    disable_progress_bar()  # type: ignore[no-untyped-call]
    safely: dict[str, Any] = {"revision": options.revision, "trust_remote_code": False}
    load: Any = AutoModelForCausalLM.from_pretrained
    model, loading = load(
        source, dtype=options.precision, use_safetensors=True, output_loading_info=True, **safely
    )
    if loading["missing_keys"]:  # transformers would fill them at random
        raise ValueError(f"its files lack some weights, such as {min(loading['missing_keys'])}.")
    tokenizer = AutoTokenizer.from_pretrained(source, **safely)
    if not tokenizer.chat_template:
        raise ValueError("it has no chat template. Use an instruction-tuned model.")
    if options.precision != "float32":
        model.get_output_embeddings().register_forward_hook(refine_logits)
    # Only its stop tokens are kept. `generate` would apply the rest, such as a penalty on repeats.
    stops = model.generation_config.eos_token_id
    model.generation_config = GenerationConfig(eos_token_id=stops)  # type: ignore[no-untyped-call]
    return model.to(find_device(options.device)).eval(), tokenizer


def _commit(name: str, revision: str | None) -> str:
    """Return the hub commit that `revision` points to, which names its snapshot's folder."""
    new = try_to_load_from_cache(name, "config.json", revision=revision) is None
    config = cached_file(name, "config.json", revision=revision)
    if new:
        logging.getLogger(__name__).warning("Downloading %s from Hugging Face. This happens once.", name)
    return Path(str(config)).parent.name


class _Job:
    """One reply under way.

    Attributes:
        asks: What it needs from the model next, which is nothing before it starts, or the finished reply.
    """

    def __init__(self, key: str, prompt: Tokens, steps: Steps[Reply], context: int) -> None:
        self.key, self.prompt, self._steps, self._context = key, prompt, steps, context
        self.asks: list[TokenQuery] | TokenDraw | Reply = []

    def send(self, answer: Any) -> None:
        try:
            self.asks = self._steps.send(answer)
            queries = [self.asks] if isinstance(self.asks, TokenDraw) else self.asks
            if any(len(query.context) > self._context for query in queries):
                self._steps.throw(OutOfTokens())
        except StopIteration as finished:
            self.asks = finished.value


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
        self._name += "" if options.precision == "float32" else f" ({options.precision})"
        self._context = context_length(model)
        self._vocabulary = Vocabulary(
            tokenizer, stops=(stop for stop in stops if stop is not None), config=model.config
        )
        self._model, self._limits = model, limits_for(model)
        self._reader = reader_for(model, self._limits)
        self._backwards = True

    def answer(self, requests: Sequence[Request], *, stop: Event) -> Iterator[list[Reply | Failure]]:
        """Yield the results as they are finished. Once `stop` is set, the next pass raises `ModelError`."""
        jobs = sorted(map(self._job, requests), key=lambda job: job.prompt)
        yield [self._too_long(job) for job in jobs if len(job.prompt) >= self._context]
        groups = list(_groups([job for job in jobs if len(job.prompt) < self._context], self._limits))
        # Turning about each time starts with what was read last, so episodes find their earlier steps kept.
        self._backwards = not self._backwards
        for group in reversed(groups) if self._backwards else groups:
            while group:
                self._advance(group, stop)
                yield [job.asks for job in group if isinstance(job.asks, Reply)]
                group = [job for job in group if not isinstance(job.asks, Reply)]

    def _job(self, request: Request) -> _Job:
        options = read_options(self._settings.model, {**self._settings.params, **request.params})
        schema = request.schema if self._settings.structured_output == "schema" else None
        try:
            prompt = self._vocabulary.prompt(request, think=schema is None)
            without_case = self._vocabulary.prompt(replace(request, user=".", later=()), think=schema is None)
        except TemplateError as error:
            raise ModelError(f"its chat template refused the prompt: {error}") from None
        # In float32, rounding is too small to matter.
        common = () if self._model.dtype == torch.float32 else self._vocabulary.encode(without_case)
        draft = Draft(self._vocabulary, prompt, common, key=request.key, options=options)
        # A schema leaves no room for a tool call.
        steps = self._write(request, draft, None if request.tools else schema)
        return _Job(request.key, draft.prompt, steps, self._context)

    def _too_long(self, job: _Job) -> Failure:
        message = (
            f"The prompt has {len(job.prompt):,} tokens, which leaves no room for a reply "
            f"in the model's context of {self._context:,}."
        )
        return Failure(job.key, FailureKind.CALL, message)

    def _advance(self, jobs: list[_Job], stop: Event) -> None:
        def stop_if_asked(*_: Any) -> None:
            if stop.is_set():
                raise ModelError("it was stopped.")

        # Scoring goes first, so that all who will write text come to it together.
        asking = [(job, job.asks) for job in jobs if isinstance(job.asks, list)]
        try:
            with self._model.register_forward_pre_hook(stop_if_asked):
                read = iter(self._reader.read([query for _, queries in asking for query in queries]))
                for job, queries in asking:
                    job.send([next(read) for _ in queries] or None)
                if not asking:
                    write_batch(self._model, self._reader, self._limits, jobs)
        except torch.OutOfMemoryError as error:
            raise ModelError(f"out of memory. Try dtype: bfloat16, or a smaller model. {error}") from None

    def _write(self, request: Request, draft: Draft, schema: Schema | None) -> Steps[Reply]:
        outcome, probabilities = StopReason.COMPLETE, None
        try:
            if schema is not None:
                probabilities = yield from write_value(draft, schema)
            else:
                yield from draft.write_text()
        except OutOfTokens:
            outcome = StopReason.TRUNCATED
        reply = Reply(
            request.key,
            outcome,
            draft.text,
            model=self._name,
            usage=Usage(input=len(draft.prompt), output=len(self._vocabulary.encode(draft.text))),
            probabilities=probabilities,
        )
        if request.tools and outcome is StopReason.COMPLETE:
            return self._vocabulary.tools.read(reply, request, draft.prompt, draft.generated)
        return reply


def _groups(jobs: list[_Job], limits: BatchLimits) -> Iterator[list[_Job]]:
    """Divide jobs, sorted by prompt, so that each group's prompts leave half the prefix tree for replies."""
    group: list[_Job] = []
    tokens = prompts = 0
    for job in jobs:
        new = len(job.prompt) - shared_length(group[-1].prompt if group else (), job.prompt)
        if group and new and (prompts == limits.replies or tokens + new > limits.kept_tokens // 2):
            yield group
            group, tokens, prompts = [], 0, 0
        group.append(job)
        tokens, prompts = tokens + new, prompts + bool(new)
    yield group
