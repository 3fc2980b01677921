"""Keep a tool call whose arguments were cut from running. LangChain completes the JSON of a streamed one."""

import json
from contextlib import suppress
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.messages.tool import invalid_tool_call


def is_cut(arguments: str | None) -> bool:
    """Whether the text is anything but one whole JSON object. A tool without arguments may be given none."""
    with suppress(ValueError, RecursionError):
        return not isinstance(json.loads((arguments or "").strip() or "{}", strict=False), dict)
    return True


class ArgumentCheck(BaseCallbackHandler):
    """Makes such a call invalid. It reads the stream, because the reply no longer has their text."""

    run_inline = True

    def __init__(self) -> None:
        self._chunks: dict[UUID, list[Any]] = {}

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        """Without this, LangChain would turn the whole prompt into text for us."""

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **kwargs: Any) -> None:
        if chunk and chunk.message.tool_call_chunks:
            self._chunks.setdefault(run_id, []).append(chunk.message)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._chunks.pop(run_id, None)

    def on_llm_end(self, response: Any, *, run_id: UUID, **kwargs: Any) -> None:
        chunks = self._chunks.pop(run_id, None)
        for sent in add_ai_message_chunks(*chunks).tool_call_chunks if chunks else ():
            reply = response.generations[0][0].message
            kept = [call for call in reply.tool_calls if call["id"] != sent["id"]]
            if len(kept) < len(reply.tool_calls) and is_cut(sent["args"]):
                reply.tool_calls = kept
                reply.invalid_tool_calls.append(
                    invalid_tool_call(name=sent["name"], args=sent["args"], id=sent["id"])
                )
