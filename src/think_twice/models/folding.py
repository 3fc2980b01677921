"""Fold OpenAI-style stream chunks into one reply, and turn that reply back into what the server sent."""

import json
from io import StringIO
from typing import Any
from uuid import uuid4

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, convert_to_openai_messages

from think_twice.core.endings import Cause, cause_of
from think_twice.core.errors import describe
from think_twice.models.arguments import is_cut

Json = dict[str, Any]

_CALL_FIELDS = {"index", "id", "type", "function"}
AS_IT_CAME = "tool_turn"
"""The key of `additional_kwargs` for what a server wants back with a tool's result."""


class FoldedReply:
    """Folds chunks as they arrive. LangChain would keep each one, at 2.5 KB a token."""

    def __init__(self, model_name: str) -> None:
        self.model_name = model_name
        self.text, self.reasoning = StringIO(), StringIO()
        self.reasoning_field: str | None = None
        self.details: list[Json] = []
        self.refusal = ""
        self.calls: list[Json] = []
        self.usage: Json | None = None
        self.finish_reason: str | None = None
        self.id: str | None = None

    def add(self, chunk: Json) -> bool:
        """Take in one chunk, and say whether it brought any text."""
        self.usage = chunk.get("usage") or self.usage
        self.id = self.id or chunk.get("id")
        if not chunk.get("choices"):
            return False
        choice = chunk["choices"][0]
        if (ending := choice.get("finish_reason")) and not self.was_cut:
            self.finish_reason = ending
        delta = choice.get("delta") or {}
        self.refusal += delta.get("refusal") or ""
        for part in delta.get("tool_calls") or ():
            self._add_call(part)
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        content = delta.get("content") or ""
        reasoning = delta.get("reasoning_content") or delta.get("reasoning") or ""
        if reasoning:
            self.reasoning_field = "reasoning_content" if delta.get("reasoning_content") else "reasoning"
        if isinstance(content, list):  # Mistral sends typed parts.
            thoughts = (each for part in content for each in part.get("thinking", ()))
            reasoning += "".join(each.get("text", "") for each in thoughts)
            content = "".join(part.get("text", "") for part in content)
        return bool(self.text.write(content) + self.reasoning.write(reasoning))

    @property
    def was_cut(self) -> bool:
        return bool(self.finish_reason) and cause_of(self.finish_reason) not in (None, Cause.ORDINARY)

    def take(self, **fields: Any) -> AIMessageChunk:
        """The text that has arrived since the last `take`."""
        text, reasoning = self.text.getvalue(), self.reasoning.getvalue()
        self.text, self.reasoning = StringIO(), StringIO()
        extras = {"reasoning_content": reasoning} if reasoning else {}
        return AIMessageChunk(content=text, additional_kwargs=extras, **fields)

    def finish(self) -> AIMessageChunk:
        if not self.finish_reason:
            cut = IncompleteStreamError("The model's reply ended without a finish reason")
            raise IncompleteStreamError(describe(cut))
        # A call that was cut short would still parse, with some of its arguments missing.
        calls = [] if self.was_cut else self.calls
        taken: set[str | None] = {None, ""}
        for call in calls:  # Each result must find its own call.
            call["id"] = uuid4().hex[:9] if call["id"] in taken else call["id"]
            taken.add(call["id"])
        chunks = [
            {"index": index, "id": call["id"], "name": call["name"], "args": _checked("".join(call["args"]))}
            for index, call in enumerate(calls)
        ]
        last = self.take(
            tool_call_chunks=chunks,
            usage_metadata=self._usage_metadata(),
            response_metadata={"model_name": self.model_name, "finish_reason": self.finish_reason},
            chunk_position="last",
        )
        if self.id:  # A gateway's cache gives it again, which shows that a reply is a copy.
            last.response_metadata["id"] = str(self.id)
        if self.refusal:
            last.additional_kwargs["refusal"] = self.refusal
        if calls:
            last.additional_kwargs[AS_IT_CAME] = {
                "reasoning_field": self.reasoning_field,
                "reasoning_details": self.details,
                "calls": {call["id"]: call["extras"] for call in calls if call["extras"]},
            }
        return last

    def _add_call(self, part: Json) -> None:
        function = part.get("function") or {}
        call, arguments = self._call_continued_by(part), function.get("arguments") or ""
        if call and call["name"] and function.get("name") and _is_whole(call["args"]):
            if part.get("id") and arguments in ("", "".join(call["args"])):
                arguments = ""  # The server says the same call again.
            else:
                call = None  # Without ids of their own, only a new name shows where the next call starts.
        if call is None:
            call = {"index": part.get("index"), "id": None, "name": None, "args": [], "extras": {}}
            self.calls.append(call)
        call["id"] = call["id"] or part.get("id") or None
        call["name"] = call["name"] or function.get("name")
        call["args"] += filter(None, [arguments])
        # Such as Gemini's `extra_content`, which holds its signature.
        call["extras"] |= {name: part[name] for name in part.keys() - _CALL_FIELDS if part[name]}

    def _call_continued_by(self, part: Json) -> Json | None:
        """The index is not enough: some servers number every call 0, and some number none."""
        call_id, index = part.get("id"), part.get("index")
        candidates = [
            call for call in reversed(self.calls) if index is None or call["index"] in (index, None)
        ]
        if call_id:
            candidates = [call for call in candidates if call["id"] in (call_id, None)]
        return candidates[0] if candidates else None

    def _add_detail(self, detail: Json) -> None:
        """OpenRouter streams each block of reasoning in pieces, and wants it back whole."""
        last = self.details[-1] if self.details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        is_same_block = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if field and is_same_block and not last.get("signature"):
            text = (last.get(field) or "") + (detail.get(field) or "")
            last |= {name: value for name, value in detail.items() if value} | {field: text}
        else:
            self.details.append(dict(detail))

    def _usage_metadata(self) -> Json | None:
        if not self.usage:
            return None
        read, written = self.usage.get("prompt_tokens") or 0, self.usage.get("completion_tokens") or 0
        unlisted = max(0, (self.usage.get("total_tokens") or 0) - read - written)  # Gemini's thinking.
        written += unlisted
        usage: Json = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        if cached := (self.usage.get("prompt_tokens_details") or {}).get("cached_tokens"):
            usage["input_token_details"] = {"cache_read": cached}
        details = self.usage.get("completion_tokens_details") or self.usage
        if reasoning := details.get("reasoning_tokens") or unlisted:
            usage["output_token_details"] = {"reasoning": reasoning}
        return usage


def as_sent(message: BaseMessage) -> list[Json]:
    """A message on the wire. A tool turn goes back as it came, because many servers check it."""
    if not isinstance(message, AIMessage):
        return convert_to_openai_messages([message])
    # These servers take only text from the assistant, whichever provider wrote the turn.
    # An agent answers an invalid call too, and a result without its call is refused.
    calls = [
        *message.tool_calls,
        *({**call, "args": {}} for call in message.invalid_tool_calls if call["id"]),
    ]
    plain = message.model_copy(update={"content": str(message.text), "tool_calls": calls})
    [sent] = convert_to_openai_messages([plain])
    if "tool_calls" not in sent:
        return [sent]
    came = message.additional_kwargs.get(AS_IT_CAME, {})
    field = came.get("reasoning_field", "reasoning_content")
    if field and (reasoning := message.additional_kwargs.get("reasoning_content")):
        sent[field] = reasoning
    if came.get("reasoning_details"):
        sent["reasoning_details"] = came["reasoning_details"]
    for call in sent["tool_calls"]:
        call |= came.get("calls", {}).get(call["id"], {})
    return [sent]


def _checked(arguments: str) -> str:
    """Quoted, arguments that were cut are no object, so LangChain makes an invalid tool call of them."""
    return json.dumps(arguments) if is_cut(arguments) else arguments.strip()


def _is_whole(arguments: list[str]) -> bool:
    return bool(arguments) and arguments[-1].rstrip().endswith("}") and not is_cut("".join(arguments))
