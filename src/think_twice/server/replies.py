"""Find the reply in the output of any graph that has messages."""

import json
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages

from think_twice.core.records import RECORD_KEY
from think_twice.server.errors import ApiError
from think_twice.server.requests import Json
from think_twice.text.reasoning import strip_reasoning


class Reply(NamedTuple):
    content: str
    finish_reason: str
    usage: Json
    record: Json | None


def read_reply(values: Json) -> Reply:
    messages = values.get("messages") or []
    last = convert_to_messages(messages[-1:])[0] if messages else None
    if (structured := values.get("structured_response")) is not None:
        content, finish_reason = json.dumps(structured, ensure_ascii=False), "stop"
    elif last is None or last.type in ("human", "system"):
        raise ApiError(422, "no_answer", "The graph ended without adding a reply to its messages.")
    elif isinstance(last, AIMessage) and (last.tool_calls or last.invalid_tool_calls):
        # That message keeps its reasoning.
        raise ApiError(422, "no_answer", "The model called a tool instead of answering, and nothing ran it.")
    else:
        content, finish_reason = str(last.text), _finish_reason(last)
    record = (last and last.response_metadata.get(RECORD_KEY)) or values.get(RECORD_KEY)
    return Reply(content, finish_reason, _usage(messages), record)


def _finish_reason(message: BaseMessage) -> str:
    reply = strip_reasoning(message)
    return "content_filter" if reply.refused else "length" if reply.truncated else "stop"


def _usage(messages: list[Any]) -> Json:
    """A message's own usage is only the returned round's, so its record's comes first."""
    usages = [
        (each.get("response_metadata") or {}).get(RECORD_KEY, {}).get("usage")
        or each.get("usage_metadata")
        or {}
        for each in messages
        if isinstance(each, dict) and each.get("type") == "ai"
    ]
    read = sum(usage.get("input_tokens", 0) for usage in usages)
    written = sum(usage.get("output_tokens", 0) for usage in usages)
    totals: Json = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    if cached := sum(usage.get("input_token_details", {}).get("cache_read", 0) for usage in usages):
        totals["prompt_tokens_details"] = {"cached_tokens": cached}
    if reasoning := sum(usage.get("output_token_details", {}).get("reasoning", 0) for usage in usages):
        totals["completion_tokens_details"] = {"reasoning_tokens": reasoning}
    return totals
