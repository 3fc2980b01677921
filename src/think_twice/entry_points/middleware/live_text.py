"""Stream a turn that is not rethought, but hold its tool calls back until they are settled."""

import json
from uuid import uuid4

from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.runnables import RunnableConfig

from think_twice.engine.streams import Relay, into_messages_stream


class LiveText:
    def __init__(self, config: RunnableConfig) -> None:
        self._config, self._is_holding = config, False
        self._id: str | None = None
        self.relay = Relay(self._pass_on) if into_messages_stream(config) else None

    def finish(self, message: BaseMessage) -> None:
        """LangGraph does not send a message whose id it has streamed, so send the rest of it."""
        calls = getattr(message, "tool_calls", [])
        if self._id and message.id == self._id:
            chunks = [
                tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=index)
                for index, call in enumerate(calls)
            ]
            usage = getattr(message, "usage_metadata", None)
            self._show(
                AIMessageChunk(
                    content="", tool_call_chunks=chunks, usage_metadata=usage, chunk_position="last"
                )
            )

    def _pass_on(self, piece: BaseMessage) -> None:
        self._is_holding |= bool(
            getattr(piece, "tool_call_chunks", None) or getattr(piece, "tool_calls", None)
        )
        if (
            isinstance(piece, AIMessageChunk)
            and not self._is_holding
            and (piece.content or piece.additional_kwargs.get("reasoning_content"))
        ):
            self._id = self._id or piece.id or str(uuid4())
            self._show(piece.model_copy(update={"usage_metadata": None, "chunk_position": None}))

    def _show(self, chunk: AIMessageChunk) -> None:
        if show := into_messages_stream(self._config, self._id):
            show(chunk)
