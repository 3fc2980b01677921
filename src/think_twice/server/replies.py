"""Find the reply in the output of any graph that has messages."""

import json
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages

from think_twice.core.endings import Cause, cause_of
from think_twice.core.records import RECORD_KEY, Round, total_usage
from think_twice.server.errors import ApiError
from think_twice.server.requests import Json
from think_twice.text.cleaning import without_inline_reasoning
from think_twice.text.reasoning import strip_reasoning

_WITHOUT_ANSWER = ("truncated", "empty", "error")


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
        finish_reason = _finish_reason(last)
        content = str((without_inline_reasoning(last) if finish_reason == "length" else last).text)
    record = (last and last.response_metadata.get(RECORD_KEY)) or values.get(RECORD_KEY)
    return Reply(content, finish_reason, _summed(_usages(messages)), record)


def cut_reply(rounds: Sequence[Round]) -> Reply | None:
    """For a run that failed for want of a whole answer. `None` unless a token limit was the cause."""
    unanswered = list(takewhile(lambda each: each["status"] in _WITHOUT_ANSWER, reversed(rounds)))
    cut = [each for each in unanswered if each["status"] == "truncated" and _is_at_a_limit(each)]
    if not cut:
        return None
    # A round's answer never holds its reasoning.
    content = max((each["answer"] or "" for each in reversed(cut)), key=len)
    usage = total_usage(rounds)
    record = {"answer": None, "key": None, "agreement": "unknown", "usage": usage}
    return Reply(content, "length", _summed([usage]), record)


def _is_at_a_limit(round_: Round) -> bool:
    return cause_of(round_.get("ending", "length")) in (Cause.LIMIT, Cause.CONTEXT)


def _finish_reason(message: BaseMessage) -> str:
    reply = strip_reasoning(message)
    return "content_filter" if reply.refused else "length" if reply.truncated else "stop"


def _usages(messages: list[Any]) -> list[Json]:
    """A message's own usage is only the returned round's, so its record's comes first."""
    return [
        (each.get("response_metadata") or {}).get(RECORD_KEY, {}).get("usage")
        or each.get("usage_metadata")
        or {}
        for each in messages
        if isinstance(each, dict) and each.get("type") == "ai"
    ]


def _summed(usages: Sequence[Mapping[str, Any]]) -> Json:
    read = sum(usage.get("input_tokens", 0) for usage in usages)
    written = sum(usage.get("output_tokens", 0) for usage in usages)
    totals: Json = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    if cached := sum(usage.get("input_token_details", {}).get("cache_read", 0) for usage in usages):
        totals["prompt_tokens_details"] = {"cached_tokens": cached}
    if reasoning := sum(usage.get("output_token_details", {}).get("reasoning", 0) for usage in usages):
        totals["completion_tokens_details"] = {"reasoning_tokens": reasoning}
    return totals
