"""Where a round's reply comes from."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, RunnableConfig

from think_twice.core.errors import MistakeError
from think_twice.core.records import WorkingRound
from think_twice.core.waiting import Waiting, invoke
from think_twice.loop.events import is_relayed, with_handler
from think_twice.loop.replies import StoredReply, store, with_text
from think_twice.models import load_model
from think_twice.models.sampling import (
    SAMPLING_KEY,
    Sampling,
    cache_unit,
    with_sampling,
    with_usage_in_stream,
)
from think_twice.rules.conversation import as_new_sample, build_prompt

Model = str | Runnable[Any, Any]


class Call(NamedTuple):
    """One round's request."""

    question: list[BaseMessage]
    re_ask: str | None
    config: RunnableConfig
    round: int
    chain: int | None
    standing: WorkingRound | None
    """The round whose answer the prompt shows."""

    @property
    def is_first(self) -> bool:
        """Whether this is the call that would have been made without us."""
        return self.standing is None and self.chain in (None, 1)

    def prompt_for(self, model: Runnable[Any, Any]) -> list[BaseMessage]:
        own_block = self.re_ask is not None and cache_unit(model) == "block"
        return as_new_sample(
            build_prompt(self.question, self.re_ask, own_block=own_block), self.round, self.chain
        )


class Source(Protocol):
    def ask(self, call: Call) -> Waiting[StoredReply]: ...

    def rewritten(self, reply: StoredReply, text: str) -> StoredReply:
        """`reply` with a reviewer's answer. Raises `ValueError` if the caller could not take that."""


class NotAChatModelError(MistakeError, TypeError):
    """The model's output was no AI message."""


class ModelSource:
    """Asks one model per round. The last one repeats."""

    def __init__(self, model: Model | Sequence[Model]) -> None:
        given = list(model) if isinstance(model, list | tuple) else [model]
        if not given or not all(isinstance(each, str | Runnable) for each in given):
            raise TypeError(f"model must be a chat model, a model string or a list of these, got {model!r}.")
        loaded = {each: load_model(each) for each in given if isinstance(each, str)}
        self.models: list[Any] = [loaded[each] if isinstance(each, str) else each for each in given]

    def ask(self, call: Call) -> Waiting[StoredReply]:
        model, watcher = self.models[min(call.round, len(self.models)) - 1], Watcher()
        config = call.config if isinstance(model, BaseChatModel) else with_handler(call.config, watcher)
        reply = yield from invoke(prepared(model, config), call.prompt_for(model), config)
        if not isinstance(reply, AIMessage):
            raise NotAChatModelError(
                f"The model returned {type(reply).__name__}, not an AIMessage. "
                "For structured output, use ThinkTwiceMiddleware with create_agent's response_format."
            )
        return watcher.marked(store(reply))

    def rewritten(self, reply: StoredReply, text: str) -> StoredReply:
        return with_text(reply, text)


def prepared(model: Any, config: RunnableConfig) -> Any:
    """`model`, set up for one call: with the run's own sampling, and with its usage if we make it stream."""
    if is_relayed(config):
        model = with_usage_in_stream(model)
    sampling = config.get("configurable", {}).get(SAMPLING_KEY)
    return with_sampling(model, Sampling.model_validate(sampling)) if sampling else model


class Watcher(BaseCallbackHandler):
    """Sees which models really ran behind one call, whatever retries and fallbacks are wrapped round them."""

    run_inline = True

    def __init__(self) -> None:
        self.attempts = 0
        self.reply: AIMessage | None = None
        """The model's own reply to the latest attempt, if it gave one."""
        self._first_asked: dict[tuple[str, str], Any] = {}
        self._is_fallback = False

    def marked(self, reply: StoredReply) -> StoredReply:
        return reply | {"fallback": True} if self._is_fallback else reply

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        self.attempts, self.reply = self.attempts + 1, None
        # A second model gets the same prompt only if the first one failed.
        prompt = (messages[0][0].text, messages[0][-1].text)
        model = (serialized, (kwargs.get("metadata") or {}).get("ls_model_name"))
        self._is_fallback = self._first_asked.setdefault(prompt, model) != model

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        self.reply = getattr(response.generations[0][0], "message", None)
