"""A model's reply on its way through the loop: stored, read as a round, and returned."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired

from langchain_core.messages import AIMessage, BaseMessage
from pydantic import BaseModel
from typing_extensions import TypedDict

from think_twice.core.records import RECORD_KEY, Form, Status, WorkingRound, all_rounds
from think_twice.rules.conversation import asks_for_answer_tags
from think_twice.text.cleaning import clean_copy, clean_fields
from think_twice.text.reasoning import Reply, read_reply


class StoredReply(TypedDict):
    message: dict[str, Any]
    fallback: NotRequired[bool]
    form: NotRequired[Form]
    """What the message's text stands for, where the reply itself was not text."""
    validated: NotRequired[str]
    original: NotRequired[Any]
    """Whatever is needed to turn that text back into the reply."""
    updates: NotRequired[list[Any]]
    """The changes to an agent's state that came with it, as pairs of key and value."""


class CallOutcome(TypedDict):
    """One paid call: its reply, or its error."""

    seconds: float
    reply: NotRequired[StoredReply]
    error: NotRequired[str]
    is_draft: NotRequired[bool]


def store(message: BaseMessage) -> StoredReply:
    return {"message": encodable(_filled(vars(message)))}


def restore(reply: StoredReply) -> AIMessage:
    return AIMessage(**reply["message"])


def with_text(reply: StoredReply, text: str) -> StoredReply:
    return reply | store(clean_copy(restore(reply), text))


def with_returned_text(reply: StoredReply, record: Mapping[str, Any]) -> StoredReply:
    """`reply` as it is, unless the record's answer has a patch appended."""
    is_patched = any(round_["status"] == "patch" for round_ in all_rounds(record))
    if is_patched and (record["answer"] or "") not in restore(reply).text:
        return with_text(reply, record["answer"])
    return reply


def final_message(reply: StoredReply, record: Mapping[str, Any]) -> AIMessage:
    message = restore(with_returned_text(reply, record))
    message.response_metadata = {**message.response_metadata, RECORD_KEY: record}
    return message


def read_round(
    outcome: CallOutcome, number: int, question: Sequence[BaseMessage], re_ask: str | None
) -> tuple[WorkingRound, StoredReply | None]:
    """The round, not yet judged, and its reply without the reasoning."""
    round_: WorkingRound = {
        "round": number,
        "status": "error",
        "answer": None,
        "key": None,
        "verified": None,
        "input_tokens": 0,
        "output_tokens": 0,
        "seconds": outcome["seconds"],
        "agrees": False,
    }
    if "error" in outcome:
        return {**round_, "error": outcome["error"]}, None

    stored = outcome["reply"]
    message = restore(stored)
    reply, visible = read_reply(message)
    facts: Any = {name: value for name, value in stored.items() if name in ("fallback", "form", "validated")}
    facts |= {"status": _status(message, reply), "reasoning": reply.reasoning}
    facts |= {"ending": reply.ending} if reply.ending else {}
    usage = _reported_usage(message) or _estimated_usage(message, reply, visible, question, re_ask)
    facts |= {"draft_tokens": usage["output_tokens"]} if outcome.get("is_draft") else usage
    if facts["status"] == "tool_call":  # Some providers need the reasoning back with the tool's result.
        return round_ | facts, stored
    keeps_wrapper = visible.startswith("<answer>") and asks_for_answer_tags(question)
    text = visible if keeps_wrapper or reply.refused else reply.answer or ""
    cleaned = stored | {"message": _filled(clean_fields(message, text))}
    return round_ | facts | {"answer": reply.answer}, cleaned


def encodable(value: Any) -> Any:
    """JSON allows half of a surrogate pair, but no checkpoint or later request could hold it."""
    if isinstance(value, str):
        return (
            value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    if value is None or isinstance(value, int):  # Most of a reply's fields. Testing for a model is slow.
        return value
    if isinstance(value, dict):
        return {name: encodable(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(encodable, value))
    return encodable(value.model_dump()) if isinstance(value, BaseModel) else value


def _filled(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A message's fields that hold something. `model_dump` would take several times as long."""
    return {name: value for name, value in fields.items() if (value or name == "content") and name != "type"}


def _status(message: AIMessage, reply: Reply) -> Status:
    if reply.refused:
        return "refused"
    if reply.truncated:  # A call that was cut short may still parse, with some of its arguments missing.
        return "truncated"
    if message.tool_calls or message.invalid_tool_calls:
        return "tool_call"
    return "complete" if reply.answer else "empty"


def _reported_usage(message: AIMessage) -> dict[str, Any] | None:
    usage = message.usage_metadata
    if not usage or not usage["total_tokens"]:
        return None
    details = {
        "cached_tokens": usage.get("input_token_details", {}).get("cache_read"),
        "reasoning_tokens": usage.get("output_token_details", {}).get("reasoning"),
    }
    totals = {"input_tokens": usage["input_tokens"], "output_tokens": usage["output_tokens"]}
    return totals | {name: count for name, count in details.items() if count}


def _estimated_usage(
    message: AIMessage, reply: Reply, visible: str, question: Sequence[BaseMessage], re_ask: str | None
) -> dict[str, Any]:
    def tokens(*texts: str) -> int:
        """About four bytes to a token, which unlike four characters also holds for Chinese."""
        return (sum(len(text.encode(errors="replace")) for text in texts) + 3) // 4

    return {
        "input_tokens": tokens(*(each.text for each in question), re_ask or ""),
        "output_tokens": max(tokens(message.text), tokens(reply.reasoning, visible)),
        "estimated": True,
    }
