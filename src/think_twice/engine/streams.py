"""What a run shows while it thinks: round events, and the drafts if they are wanted."""

from collections.abc import Callable, Mapping
from contextvars import copy_context
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.graph.message import push_message

from think_twice.core.internals import StreamListener, is_stream_listener, streams_subgraphs
from think_twice.core.waiting import stop_if_called_off
from think_twice.text.reasoning import reasoning_apart

DRAFTS_KEY = "think_twice_draft_events"
"""Set in a run's `configurable` by a reader of the `custom` stream, who wants the drafts there."""

Show = Callable[[AIMessageChunk], None]
ShowPiece = Callable[[BaseMessage], None]
Announce = Callable[[dict[str, Any]], None]


def nested_announcer(config: RunnableConfig) -> Announce | None:
    """Announces the rounds of a run inside a caller's node, but only if the caller streams subgraphs."""
    if not streams_subgraphs(config):
        return None
    write = get_stream_writer()
    return lambda event: write(event | {"nested": True})


def unstreamed(config: RunnableConfig) -> RunnableConfig:
    """The config for model calls that no stream shows. Other callbacks still see them.

    The `nostream` tag would not do. `astream_events` ignores it, and while a stream listens, LangChain
    makes the request a streamed one, which can lose its usage.
    """
    callbacks = config.get("callbacks")
    listeners = _listeners(config)
    if not isinstance(callbacks, BaseCallbackManager) or not listeners:
        return config
    callbacks = callbacks.copy()
    for handler in listeners:
        callbacks.remove_handler(handler)
    return {**config, "callbacks": callbacks}


def with_handler(config: RunnableConfig, handler: BaseCallbackHandler) -> RunnableConfig:
    """Unlike `merge_configs`, this takes nothing from the config of the node that is running."""
    callbacks = config.get("callbacks")
    if not isinstance(callbacks, BaseCallbackManager):
        return {**config, "callbacks": [*(callbacks or []), handler]}
    callbacks = callbacks.copy()
    callbacks.add_handler(handler)
    return {**config, "callbacks": callbacks}


def into_messages_stream(config: RunnableConfig) -> Show | None:
    """Shows chunks as the calling node's. `None` if no stream listens."""
    if not _listeners(config) or "langgraph_checkpoint_ns" not in config.get("metadata", {}):
        return None
    context = copy_context()

    def show(chunk: AIMessageChunk) -> None:
        context.copy().run(push_message, chunk, state_key=None)

    return show


def as_reasoning(show: Show, message_id: str, block: int) -> ShowPiece:
    """Shows each piece of a draft as part of one reasoning block."""

    def show_piece(piece: BaseMessage) -> None:
        if text := _all_text_of(piece):
            reasoning = {"type": "reasoning", "reasoning": text, "index": block}
            show(AIMessageChunk(content=[reasoning], id=message_id))

    return show_piece


def as_draft_events(announce: Announce, call: Mapping[str, object]) -> ShowPiece:
    """Shows each piece of a draft as an event. Unlike the `messages` stream, that affects no other call."""
    context = copy_context()

    def show_piece(piece: BaseMessage) -> None:
        if text := _all_text_of(piece):
            context.copy().run(announce, {"event": "draft", **call, "text": text})

    return show_piece


def _all_text_of(piece: BaseMessage) -> str:
    arguments = "".join(each["args"] or "" for each in getattr(piece, "tool_call_chunks", ()))
    return f"{reasoning_apart(piece)}{piece.text}{arguments}"


class CallOffCheck(BaseCallbackHandler):
    """Closes a sync request at its next token, once it is called off."""

    run_inline = True
    raise_error = True

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        stop_if_called_off()

    def on_llm_new_token(self, *args: Any, **kwargs: Any) -> None:
        stop_if_called_off()


class Relay(CallOffCheck, StreamListener):
    """Makes one call stream, and passes its pieces on."""

    def __init__(self, pass_on: ShowPiece | None = None) -> None:
        self.pass_on = pass_on
        self.has_streamed = False

    def on_llm_new_token(self, *args: Any, chunk: Any = None, **kwargs: Any) -> None:
        stop_if_called_off()
        piece = getattr(chunk, "message", None)
        if self.pass_on and piece:
            self.has_streamed = True
            self.pass_on(piece)

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        whole = getattr(response.generations[0][0], "message", None)
        if self.pass_on and whole and not self.has_streamed:  # This model cannot stream.
            self.pass_on(whole)


def _listeners(config: RunnableConfig) -> list[BaseCallbackHandler]:
    callbacks = config.get("callbacks")
    handlers = callbacks.handlers if isinstance(callbacks, BaseCallbackManager) else callbacks or []
    return list(filter(is_stream_listener, handlers))
