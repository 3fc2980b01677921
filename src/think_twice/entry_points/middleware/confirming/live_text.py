"""Stream a turn that is not rethought, but hold its tool calls back until they are settled."""

import json

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk

from think_twice.engine.streams import Show


class LiveText:
    def __init__(self, show: Show) -> None:
        self._show = show
        self._message_id: str | None = None
        self._has_shown = False
        self._has_reached_a_call = False

    def pass_on(self, piece: BaseMessage) -> None:
        if not isinstance(piece, AIMessageChunk):
            return
        self._message_id = self._message_id or piece.id
        if piece.tool_call_chunks:
            self._has_reached_a_call = True
        if not self._has_reached_a_call and (piece.content or piece.additional_kwargs):
            self._has_shown = True
            unfinished = {"id": self._message_id, "usage_metadata": None, "chunk_position": None}
            self._show(piece.model_copy(update=unfinished))

    def finish(self, message: BaseMessage) -> None:
        """LangGraph does not send a message whose id it has streamed, so send the rest of it."""
        if not (self._has_shown and isinstance(message, AIMessage) and message.id == self._message_id):
            return
        calls = [
            tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=index)
            for index, call in enumerate(message.tool_calls)
        ]
        rest = message.model_dump(include={"id", "usage_metadata", "response_metadata"})
        self._show(AIMessageChunk(content="", tool_call_chunks=calls, chunk_position="last", **rest))
