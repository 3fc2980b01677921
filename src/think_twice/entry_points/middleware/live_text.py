"""Stream a turn that is not rethought, but hold its tool calls back until they are settled."""

import json

from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk

from think_twice.engine.streams import Show


class LiveText:
    def __init__(self, show: Show) -> None:
        self._show, self._has_shown, self._is_holding = show, False, False
        self._id: str | None = None

    def pass_on(self, piece: BaseMessage) -> None:
        if isinstance(piece, AIMessageChunk):
            self._id = self._id or piece.id
            self._is_holding |= bool(piece.tool_call_chunks)
            if not self._is_holding and (piece.content or piece.additional_kwargs):
                self._has_shown = True
                unfinished = {"id": self._id, "usage_metadata": None, "chunk_position": None}
                self._show(piece.model_copy(update=unfinished))

    def finish(self, message: BaseMessage) -> None:
        """LangGraph does not send a message whose id it has streamed, so send the rest of it."""
        if self._has_shown and message.id == self._id:
            calls = [
                tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=index)
                for index, call in enumerate(vars(message)["tool_calls"])
            ]
            rest = message.model_dump(include={"id", "usage_metadata", "response_metadata"})
            self._show(AIMessageChunk(content="", tool_call_chunks=calls, chunk_position="last", **rest))
