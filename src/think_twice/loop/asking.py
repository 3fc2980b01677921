"""Make one round's model call."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig

from think_twice.core.errors import MistakeError
from think_twice.core.waiting import Waiting, invoke
from think_twice.models import load_model

Model = str | Runnable[Any, Any]


class Turn(NamedTuple):
    prompt: list[BaseMessage]
    config: RunnableConfig
    round: int
    has_answer: bool


Ask = Callable[[Turn], Waiting[tuple[AIMessage, Any]]]
"""Gets a reply, and any JSON that the caller wants back if that reply is the one returned."""


class NotAChatModelError(MistakeError, TypeError):
    """The model's output was no AI message."""


def ask_models(model: Model | Sequence[Model]) -> Ask:
    """Ask one model per round; the last one repeats."""
    given = list(model) if isinstance(model, list | tuple) else [model]
    if not given or not all(isinstance(each, str | Runnable) for each in given):
        raise TypeError(f"model must be a chat model, a model string or a list of these, got {model!r}.")
    loaded = {each: load_model(each) for each in given if isinstance(each, str)}
    models: list[Any] = [loaded[each] if isinstance(each, str) else each for each in given]

    def ask(turn: Turn) -> Waiting[tuple[AIMessage, None]]:
        reply = yield from invoke(models[min(turn.round, len(models)) - 1], turn.prompt, turn.config)
        if not isinstance(reply, AIMessage):
            raise NotAChatModelError(
                f"The model returned {type(reply).__name__}, not an AIMessage. "
                "For structured output, use ThinkTwiceMiddleware with create_agent's response_format."
            )
        return reply, None

    return ask


def call_config(config: RunnableConfig, round_: int, chain: int | None, *, stream: bool) -> RunnableConfig:
    """The config of one model call: labelled with its round and, unless `stream`, hidden from streams."""
    labels = {"think_twice_round": round_} | ({} if chain is None else {"think_twice_chain": chain})
    config = {**config, "metadata": {**config.get("metadata", {}), **labels}}
    callbacks = config.get("callbacks")
    if not stream and isinstance(callbacks, BaseCallbackManager):
        # The `nostream` tag is not enough. While a streaming handler listens, LangChain turns the
        # call into a streamed request, which can lose usage, and `astream_events` shows the draft.
        config["callbacks"] = callbacks = callbacks.copy()
        for handler in [each for each in callbacks.handlers if hasattr(each, "tap_output_aiter")]:
            callbacks.remove_handler(handler)
    return config
