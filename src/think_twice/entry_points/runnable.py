"""Think Twice as a step in a pipe."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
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
from think_twice.engine.fingerprint import fingerprint
from think_twice.engine.job import Job
from think_twice.engine.log import digest
from think_twice.engine.objects import ObjectSampler
from think_twice.engine.replies import with_record
from think_twice.engine.run import answer
from think_twice.engine.samplers import Sampler
from think_twice.engine.streams import into_messages_stream, nested_announcer
from think_twice.engine.vote import Result
from think_twice.entry_points.steps import steps_in_node
from think_twice.migrations import checkpoint_0_2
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
        name: How a resumed node finds this runnable's saved rounds. By default, by its model and options.
    """
    checked = check_vote_options(options)
    return ThinkTwice(Models.of(model, checked), checked, name)


class ThinkTwice(Runnable[LanguageModelInput, AIMessage]):
    def __init__(self, models: Models, options: VoteOptions, name: str | None) -> None:
        self._models, self._options, self._given_name = models, options, name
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
        asked_for = digest([*prepared.schema.json_schemas.values()], settings)

        def structured(question: LanguageModelInput, config: RunnableConfig, **extras: Any) -> Waiting[Any]:
            sampler = copy(prepared)  # Each run keeps its own `unfit`.
            try:
                record, reply, *_ = yield from self._answer(question, config, sampler, asked_for, **extras)
                assert reply is not None
                raw, parsed = with_record(sampler.as_it_came(reply), record), sampler.value_of(reply)
                output = {"raw": raw, "parsed": parsed, "parsing_error": None}
                if parsed is None and sampler.unfit:  # A refusal.
                    output["parsing_error"] = sampler.unfit["parsing_error"]
            except NoAnswerError as error:
                if not sampler.unfit:
                    raise
                raw = with_record(without_inline_reasoning(sampler.unfit["raw"]), error.record)
                output = sampler.unfit | {"raw": raw, "parsed": None}
            if isinstance(failure := output["parsing_error"], BaseException) and not include_raw:
                raise failure
            return output if include_raw else output["parsed"]

        return _traced(structured, self.name)

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[AIMessage]:
        """The answer in one piece. With `stream_drafts="reasoning"`, the drafts come before it."""
        if self._options["stream_drafts"] != "reasoning":
            yield self.invoke(input, config, **kwargs)
            return
        chunks, has_reader_left = SimpleQueue[Any](), threading.Event()

        def show(chunk: AIMessageChunk) -> None:
            if has_reader_left.is_set():
                raise CalledOff
            chunks.put(chunk)

        with ContextThreadPoolExecutor(1) as thread:
            message = thread.submit(self.invoke, input, config, show=show, **kwargs)
            message.add_done_callback(lambda _: chunks.put(None))
            try:
                yield from iter(chunks.get, None)
            finally:
                has_reader_left.set()
        yield _as_last_chunk(message.result())

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessage]:
        if self._options["stream_drafts"] != "reasoning":
            yield await self.ainvoke(input, config, **kwargs)
            return
        chunks, loop = asyncio.Queue[Any](), asyncio.get_running_loop()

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
        record, reply, *_ = yield from self._answer(question, config, Sampler(), None, **extras)
        assert reply is not None
        return with_record(Sampler().delivered(reply)[0], record)

    def _answer(
        self,
        question: LanguageModelInput,
        config: RunnableConfig,
        sampler: Sampler,
        schema: str | None,
        context: Any = None,
        show: Any = None,
        **unknown: Any,
    ) -> Waiting[Result]:
        for name in unknown:
            raise TypeError(f"{name} is for the model. Write with_think_twice(model.bind({name}=...)).")
        job = Job(_messages(question), self._options, self._models, sampler, config)
        job.announce, job.show = nested_announcer(config), show or into_messages_stream(config)
        if checkpointer_of(config):
            models = [each.runnable for each in self._models.main]
            declared = {spec.id for each in models for spec in each.config_specs}
            chosen = {k: v for k, v in config["configurable"].items() if k in declared or k.endswith("model")}
            yield from steps_in_node(
                job,
                lambda: checkpoint_0_2.run_of_runnable(
                    self._given_name, models, self._options, job.question, chosen
                ),
                [self._identity, schema, fingerprint(chosen)],
            )
        with job.steps:
            return (yield from answer(job, context))

    @cached_property
    def _identity(self) -> str:
        return self._given_name or fingerprint([each.runnable for each in self._models.main], self._options)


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
