"""What a run shows while it thinks: round events, and the drafts if they are wanted."""

import threading
from collections.abc import Callable, Mapping
from contextvars import copy_context
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.graph.message import push_message

from think_twice.core.cancelling import CalledOff
from think_twice.core.internals import StreamListener, is_stream_listener
from think_twice.text.reasoning import reasoning_apart

Show = Callable[[dict[str, Any]], None]
"""Takes a piece of a draft, as a reasoning block."""


def announce(chain: int | None, event: str, facts: Mapping[str, Any]) -> None:
    get_stream_writer()({"event": event, **facts, **({} if chain is None else {"chain": chain})})


def unstreamed(config: RunnableConfig) -> RunnableConfig:
    """The config for model calls that no stream shows. Other callbacks still see them.

    The `nostream` tag would not do. `astream_events` ignores it, and while a stream listens, LangChain
    makes the request a streamed one, which can lose its usage.
    """
    callbacks = config.get("callbacks")
    if not isinstance(callbacks, BaseCallbackManager) or not (listeners := _listeners(config)):
        return config
    callbacks = callbacks.copy()
    for handler in listeners:
        callbacks.remove_handler(handler)
    return {**config, "callbacks": callbacks}


def is_relayed(config: RunnableConfig) -> bool:
    return any(isinstance(handler, Relay) for handler in _listeners(config))


def with_handler(config: RunnableConfig, handler: BaseCallbackHandler) -> RunnableConfig:
    """Unlike `merge_configs`, this takes nothing from the config of the node that is running."""
    callbacks = config.get("callbacks")
    if not isinstance(callbacks, BaseCallbackManager):
        return {**config, "callbacks": [*(callbacks or []), handler]}
    callbacks = callbacks.copy()
    callbacks.add_handler(handler)
    return {**config, "callbacks": callbacks}


def into_messages_stream(config: RunnableConfig, name: str | None = None) -> Show | None:
    """Shows the drafts of one `name` as one message of the calling node. `None` if no stream listens."""
    if not _listeners(config) or "langgraph_checkpoint_ns" not in config.get("metadata", {}):
        return None
    # Not the answer's id: a message whose id has been streamed is not sent again.
    message_id, context = f"drafts-{name or uuid4()}", copy_context()

    def show(block: dict[str, Any]) -> None:
        context.copy().run(push_message, AIMessageChunk(content=[block], id=message_id), state_key=None)

    return show


class Relay(StreamListener):
    """Makes one call stream, to show its tokens or to close its request when the race is over."""

    run_inline = True
    raise_error = True

    def __init__(self, show: Show | None, index: int, is_over: threading.Event | None) -> None:
        self.show, self.index, self.is_over = show, index, is_over
        self.has_shown = False

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        self._pass_on(None)

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        self._pass_on(getattr(chunk, "message", None))

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        if not self.has_shown:  # This model cannot stream.
            self._pass_on(getattr(response.generations[0][0], "message", None))

    def _pass_on(self, message: BaseMessage | None) -> None:
        if self.is_over and self.is_over.is_set():
            raise CalledOff
        if not (self.show and message):
            return
        arguments = "".join(each["args"] or "" for each in getattr(message, "tool_call_chunks", ()))
        if text := f"{reasoning_apart(message)}{message.text}{arguments}":
            self.has_shown = True
            self.show({"type": "reasoning", "reasoning": text, "index": self.index})


def _listeners(config: RunnableConfig) -> list[BaseCallbackHandler]:
    callbacks = config.get("callbacks")
    handlers = callbacks.handlers if isinstance(callbacks, BaseCallbackManager) else callbacks or []
    return list(filter(is_stream_listener, handlers))
