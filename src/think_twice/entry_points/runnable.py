"""Think Twice as a step in a pipe."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from queue import SimpleQueue
from typing import Any, Unpack

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import ContextThreadPoolExecutor

from think_twice.core.errors import NoAnswerError
from think_twice.core.internals import checkpointer_of
from think_twice.core.options import Model, VoteOptions, check_vote_options, showing
from think_twice.core.waiting import CalledOff, T, Waiting, arun, run
from think_twice.engine.choosing import Models
from think_twice.engine.fingerprint import Fingerprint, fingerprint, fingerprint_and_sources
from think_twice.engine.job import Job
from think_twice.engine.log import digest
from think_twice.engine.objects import ObjectSampler
from think_twice.engine.replies import with_record
from think_twice.engine.run import answer
from think_twice.engine.samplers import Sampler
from think_twice.engine.sources import Sources
from think_twice.engine.streams import Show, into_messages_stream, nested_announcer
from think_twice.engine.vote import Result
from think_twice.entry_points.steps import sender_with, steps_in_node
from think_twice.migrations import checkpoint_0_2
from think_twice.migrations.run_names import names_in_0_3
from think_twice.text.cleaning import without_inline_reasoning


@showing(VoteOptions)
def with_think_twice(
    model: Model | Sequence[Model], *, name: str | None = None, **options: Unpack[VoteOptions]
) -> "ThinkTwice":
    """Wrap a model so that each call thinks twice.

    It takes what a chat model takes, and returns an `AIMessage` with the record in
    `response_metadata["think_twice"]`. It has no `bind_tools`: agents use `ThinkTwiceMiddleware`.

    Args:
        model: A chat model or a model string. A list gives one per round, and its last repeats.
        name: How a resumed node finds this runnable's saved rounds. By default, by all that it sends.
    """
    checked = check_vote_options(options)
    return ThinkTwice(Models.of(model, checked), checked, name)


class ThinkTwice(Runnable[LanguageModelInput, AIMessage]):
    def __init__(self, models: Models, options: VoteOptions, name: str | None) -> None:
        self._models = models
        self._options = options
        self._given_name = name
        self.name = name or "with_think_twice"
        self._traced = _traced(self._message, self.name)

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return self._traced.invoke(input, config, **kwargs)

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return await self._traced.ainvoke(input, config, **kwargs)

    def with_structured_output(
        self, schema: Any = None, *, include_raw: bool = False, **settings: Any
    ) -> Runnable[LanguageModelInput, Any]:
        """As a chat model's. With `include_raw=True`, the record is in the metadata of `"raw"`."""
        prepared = ObjectSampler(schema, self._models, self._options, **settings)
        schema_digest = digest([*prepared.schema.json_schemas.values()], settings)

        def structured(question: LanguageModelInput, config: RunnableConfig, **extras: Any) -> Waiting[Any]:
            sampler = copy(prepared)  # Each run keeps its own `unfit`.
            output = yield from _parsed(
                self._answer(question, config, sampler, schema_digest, **extras), sampler
            )
            if include_raw:
                return output
            if isinstance(output["parsing_error"], BaseException):
                raise output["parsing_error"]
            return output["parsed"]

        return _traced(structured, self.name)

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessage]:
        """The answer in one piece. With `stream_drafts="reasoning"`, the drafts come before it."""
        if self._options["stream_drafts"] != "reasoning":
            yield self.invoke(input, config, **kwargs)
            return
        chunks = SimpleQueue[AIMessageChunk | None]()
        has_caller_left = threading.Event()

        def show(chunk: AIMessageChunk) -> None:
            if has_caller_left.is_set():
                raise CalledOff
            chunks.put(chunk)

        with ContextThreadPoolExecutor(1) as thread:
            message = thread.submit(self.invoke, input, config, show=show, **kwargs)
            message.add_done_callback(lambda _: chunks.put(None))
            try:
                while (chunk := chunks.get()) is not None:
                    yield chunk
            finally:
                has_caller_left.set()
        yield _as_last_chunk(message.result())

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessage]:
        if self._options["stream_drafts"] != "reasoning":
            yield await self.ainvoke(input, config, **kwargs)
            return
        chunks = asyncio.Queue[AIMessageChunk | None]()
        loop = asyncio.get_running_loop()

        def show(chunk: AIMessageChunk | None) -> None:
            loop.call_soon_threadsafe(chunks.put_nowait, chunk)

        message = asyncio.create_task(self.ainvoke(input, config, show=show, **kwargs))
        message.add_done_callback(lambda _: show(None))
        try:
            while (chunk := await chunks.get()) is not None:
                yield chunk
            yield _as_last_chunk(await message)
        finally:
            message.cancel()

    def _message(
        self, question: LanguageModelInput, config: RunnableConfig, **extras: Any
    ) -> Waiting[AIMessage]:
        sampler = Sampler()
        result = yield from self._answer(question, config, sampler, None, **extras)
        assert result.reply is not None
        message, _ = sampler.delivered(result.reply)
        return with_record(message, result.record)

    def _answer(
        self,
        question: LanguageModelInput,
        config: RunnableConfig,
        sampler: Sampler,
        schema_digest: str | None,
        context: object = None,
        show: Show | None = None,
        **unknown: object,
    ) -> Waiting[Result]:
        if unknown:
            name = next(iter(unknown))
            raise TypeError(f"{name} is for the model. Write with_think_twice(model.bind({name}=...)).")
        job = Job(_messages(question), self._options, self._models, sampler, config)
        job.announce = nested_announcer(config)
        job.show = show or into_messages_stream(config)
        if checkpointer_of(config):
            yield from self._find_saved_steps(job, schema_digest)
        with job.steps:
            return (yield from answer(job, context))

    def _find_saved_steps(self, job: Job, schema_digest: str | None) -> Waiting[None]:
        name = self._given_name
        models = [each.runnable for each in self._models.main]
        chosen = _chosen_by_config(models, job.config)
        own, sources = self._identity
        sender = yield from sender_with(
            own | fingerprint(schema=schema_digest, chosen=chosen),
            sources,
            job,
            lambda: names_in_0_3(name, models, self._options, schema_digest, chosen),
        )
        yield from steps_in_node(
            job,
            lambda: checkpoint_0_2.run_of_runnable(name, models, self._options, job.question, chosen),
            sender,
        )

    @cached_property
    def _identity(self) -> tuple[Fingerprint, Sources]:
        if self._given_name:
            return fingerprint_and_sources(name=self._given_name)
        models = [each.runnable for each in self._models.main]
        return fingerprint_and_sources(name=None, models=models, **self._options)


def _parsed(answering: Waiting[Result], sampler: ObjectSampler) -> Waiting[dict[str, Any]]:
    """In the shape that a chat model gives with `include_raw=True`."""
    try:
        result = yield from answering
    except NoAnswerError as error:
        if not sampler.unfit:
            raise
        raw = with_record(without_inline_reasoning(sampler.unfit["raw"]), error.record)
        return sampler.unfit | {"raw": raw, "parsed": None}
    assert result.reply is not None
    raw = with_record(sampler.as_it_came(result.reply), result.record)
    parsed = sampler.value_of(result.reply)
    if parsed is None and sampler.unfit:  # The model refused.
        return {"raw": raw, "parsed": None, "parsing_error": sampler.unfit["parsing_error"]}
    return {"raw": raw, "parsed": parsed, "parsing_error": None}


def _chosen_by_config(models: Sequence[Runnable[Any, Any]], config: RunnableConfig) -> dict[str, object]:
    """The settings that a configurable model takes from this call's config."""
    declared: set[str] = set()
    for model in models:
        with suppress(TypeError):  # LangChain cannot look inside a step that is an unhashable object.
            declared |= {spec.id for spec in model.config_specs}
    settings = config["configurable"]
    return {name: value for name, value in settings.items() if name in declared or name.endswith("model")}


def _traced(work: Callable[..., Waiting[T]], name: str | None) -> Runnable[LanguageModelInput, T]:
    def blocking(question: LanguageModelInput, config: RunnableConfig, **extras: Any) -> T:
        return run(work(question, config, **extras))

    async def awaitable(question: LanguageModelInput, config: RunnableConfig, **extras: Any) -> T:
        return await arun(work(question, config, **extras))

    return RunnableLambda(blocking, awaitable, name=name)


def _messages(question: LanguageModelInput) -> list[BaseMessage]:
    if isinstance(question, str):
        return [HumanMessage(question)]
    if isinstance(question, BaseMessage):
        question = [question]
    if not isinstance(question, PromptValue | Sequence):
        raise TypeError(f"Pass text, messages or a prompt value, not {type(question).__name__}.")
    return convert_to_messages(question)


def _as_last_chunk(message: AIMessage) -> AIMessageChunk:
    return AIMessageChunk(**message.model_dump(exclude={"type"}), chunk_position="last")
