"""Think Twice as a step in a pipe."""

import asyncio
import hashlib
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from queue import SimpleQueue
from typing import Any, Unpack

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import ContextThreadPoolExecutor

from think_twice.adapters.fingerprint import fingerprint
from think_twice.adapters.thinker import Thinker
from think_twice.core.cancelling import CalledOff
from think_twice.core.options import VoteOptions, check_vote_options
from think_twice.core.waiting import Waiting, arun, run
from think_twice.ensemble.ledger import Ledger
from think_twice.loop.asking import Model, ModelSource
from think_twice.loop.replies import final_message


def with_think_twice(
    model: Model | Sequence[Model], *, name: str | None = None, **options: Unpack[VoteOptions]
) -> Runnable[LanguageModelInput, AIMessage]:
    """Wrap a model so that each call thinks twice.

    It takes what a chat model takes, and returns an `AIMessage` with the record in
    `response_metadata["think_twice"]`. It has no `bind_tools`: agents use `ThinkTwiceMiddleware`.

    Args:
        model: A chat model or a model string. A list gives one per round, and its last repeats.
        name: How a resumed node finds this runnable's saved rounds. By default, by its model and options.
        **options: See `Options`. With `max_chains` or `parallel`, independent chains vote.
    """
    checked = check_vote_options(options)
    source, thinker = ModelSource(model), Thinker(checked)
    identity = name or fingerprint(source.models, checked)
    declared = {spec.id for each in source.models for spec in each.config_specs}

    def choice_of_model(config: RunnableConfig) -> dict[str, Any]:
        configurable = config.get("configurable", {})
        return {key: configurable[key] for key in configurable if key in declared or key.endswith("model")}

    def answer(question: LanguageModelInput, config: RunnableConfig, extras: Any) -> Waiting[AIMessage]:
        messages = _messages(question)
        label = hashlib.sha256(ascii([(each.type, each.content) for each in messages]).encode()).hexdigest()
        ledger = yield from Ledger.of_node(config)
        page = yield from ledger.open_page(fingerprint(identity, label, choice_of_model(config)))
        with ledger.using(page):
            record, reply = yield from thinker.answer(source, messages, config, page, label=label, **extras)
        return final_message(reply, record)

    def blocking(
        question: LanguageModelInput, config: RunnableConfig, context: Any = None, show: Any = None
    ) -> AIMessage:
        return run(answer(question, config, {"context": context, "show": show}))

    async def awaitable(
        question: LanguageModelInput, config: RunnableConfig, context: Any = None, show: Any = None
    ) -> AIMessage:
        return await arun(answer(question, config, {"context": context, "show": show}))

    runnable = RunnableLambda(blocking, awaitable, name=name or "with_think_twice")
    return _WithLiveDrafts(runnable) if checked["stream_drafts"] == "reasoning" else runnable


def _messages(question: LanguageModelInput) -> list[BaseMessage]:
    if isinstance(question, str):
        return [HumanMessage(question)]
    if isinstance(question, BaseMessage):
        question = [question]
    if not isinstance(question, PromptValue | Sequence):
        raise TypeError(f"Pass text, messages or a prompt value, not {type(question).__name__}.")
    return convert_to_messages(question)


class _WithLiveDrafts(Runnable[LanguageModelInput, AIMessage]):
    """Its `stream` yields the drafts as reasoning blocks, and then the answer."""

    def __init__(self, runnable: Runnable[LanguageModelInput, AIMessage]) -> None:
        self.runnable, self.name = runnable, runnable.name

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AIMessage:
        return self.runnable.invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AIMessage:
        return await self.runnable.ainvoke(input, config, **kwargs)

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[AIMessage]:
        blocks, has_reader_left = SimpleQueue[Any](), threading.Event()

        def show(block: Any) -> None:
            if has_reader_left.is_set():
                raise CalledOff
            blocks.put(block)

        with ContextThreadPoolExecutor(1) as thread:
            answer = thread.submit(self.invoke, input, config, show=show, **kwargs)
            answer.add_done_callback(lambda _: blocks.put(None))
            try:
                yield from (AIMessageChunk(content=[block]) for block in iter(blocks.get, None))
            finally:
                has_reader_left.set()
        yield _as_last_chunk(answer.result())

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessage]:
        blocks, loop = asyncio.Queue[Any](), asyncio.get_running_loop()

        def show(block: Any) -> None:
            loop.call_soon_threadsafe(blocks.put_nowait, block)

        answer = asyncio.create_task(self.ainvoke(input, config, show=show, **kwargs))
        answer.add_done_callback(lambda _: show(None))
        try:
            while block := await blocks.get():
                yield AIMessageChunk(content=[block])
            yield _as_last_chunk(await answer)
        finally:
            answer.cancel()


def _as_last_chunk(message: AIMessage) -> AIMessageChunk:
    return AIMessageChunk(**message.model_dump(exclude={"type"}), chunk_position="last")
