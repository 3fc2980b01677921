"""A model's reply on its way through the loop: stored as plain JSON, freed of its reasoning, and returned."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NotRequired

from langchain_core.messages import AIMessage, BaseMessage
from typing_extensions import TypedDict

from think_twice.core.endings import cause_of
from think_twice.core.records import RECORD_KEY, Cost, Role, Status
from think_twice.engine.storable import ENCODED, from_storable, storable
from think_twice.rules.conversation import asks_for_answer_tags
from think_twice.rules.rounds import StoredReply, StoredRound
from think_twice.text.cleaning import clean_copy, clean_fields, has_media
from think_twice.text.code import split_code
from think_twice.text.json_text import bare_json
from think_twice.text.reasoning import Reply, read_reply
from think_twice.text.wrappers import without_stray_tags

_METADATA = {"response_metadata", "usage_metadata"}
_BLANK = AIMessage("")


class Outcome(TypedDict):
    """One paid call: its reply, or its error."""

    role: Role
    seconds: float
    reply: NotRequired[StoredReply]
    error: NotRequired[str]
    is_draft: NotRequired[bool]
    waited: NotRequired[bool]


def store(message: BaseMessage) -> StoredReply:
    return {"message": storable(_filled(vars(message)))}


def restore(reply: StoredReply) -> AIMessage:
    return AIMessage(**_fields_of(reply))


def view_of(reply: StoredReply) -> AIMessage:
    """The message, for reading only. It is not validated again, which is most of the cost of `restore`."""
    return _BLANK.model_copy(update=_fields_of(reply))


def with_text(reply: StoredReply, text: str) -> StoredReply:
    return reply | store(clean_copy(restore(reply), text))


def with_record(message: AIMessage, record: Mapping[str, Any]) -> AIMessage:
    message.response_metadata = {**message.response_metadata, RECORD_KEY: record}
    return message


def round_of(
    outcome: Outcome,
    number: int,
    question: Sequence[BaseMessage],
    *,
    re_ask: str | None = None,
    log_name: str = "",
    keeps_reasoning: bool = False,
) -> StoredRound:
    """The round that a call makes, with the reply freed of its reasoning. It has no reading yet."""
    round_: StoredRound = {
        "round": number,
        "status": "error",
        "answer": None,
        "verified": None,
        "model": None,
        "input_tokens": 0,
        "output_tokens": 0,
        "seconds": outcome["seconds"],
        "log_name": log_name,
    }
    if outcome["role"] != "main":
        round_["role"] = outcome["role"]
    if "waited" in outcome:
        round_ = {**round_, "waited": True}
    if "error" in outcome:
        return {**round_, "error": outcome["error"]}

    stored = outcome["reply"]
    message = view_of(stored)
    reply, visible = read_reply(message)
    round_["status"] = _status(message, reply, is_re_asked=re_ask is not None)
    _note_origin(round_, stored, reply)
    if keeps_reasoning:
        round_["reasoning"] = reply.reasoning

    cost = cost_of(message, outcome["seconds"], question, re_ask)
    if outcome.get("is_draft"):
        round_ = {**round_, "draft_tokens": cost["output_tokens"]}
    else:
        round_ = {**round_, **cost}
    if round_["status"] == "tool_call":  # Some providers need the reasoning back with the tool's result.
        return {**round_, "reply": stored}

    answer, text = _answer_and_text(reply, visible, question, is_re_asked=re_ask is not None)
    if "is_all_answer" in stored and not answer and not reply.reasoning:
        text = str(message.text).strip()
        answer = text or None
    cleaned: StoredReply = {**stored, "message": _filled(clean_fields(message, text))}
    return {**round_, "answer": answer, "reply": cleaned}


def without_fence(round_: StoredRound) -> StoredRound:
    """The round with its block of JSON as the whole reply."""
    _, blocks = split_code(round_["answer"] or "")
    code = next((block.code.strip() for block in blocks if bare_json(block.code) is not None), None)
    if code is None:
        return round_
    return {**round_, "answer": code, "reply": with_text(round_["reply"], code)}


def cost_of(message: AIMessage, seconds: float, prompt: Sequence[BaseMessage], re_ask: str | None) -> Cost:
    usage = message.usage_metadata
    if not usage or not usage["total_tokens"]:
        reply, visible = read_reply(message)
        read = _estimate(*(each.text for each in prompt), re_ask or "")
        written = max(_estimate(message.text), _estimate(reply.reasoning, visible))
        return {"input_tokens": read, "output_tokens": written, "seconds": seconds, "estimated": True}
    cost = Cost(input_tokens=usage["input_tokens"], output_tokens=usage["output_tokens"], seconds=seconds)
    if cached := usage.get("input_token_details", {}).get("cache_read"):
        cost["cached_tokens"] = cached
    if reasoning := usage.get("output_token_details", {}).get("reasoning"):
        cost["reasoning_tokens"] = reasoning
    return cost


def seconds_since(started: float) -> float:
    return round(1000 * (time.perf_counter() - started)) / 1000


def _fields_of(reply: StoredReply) -> dict[str, Any]:
    """Metadata stays in its storable form, so that an oddity in it cannot break the caller's checkpoint."""
    fields = dict(reply["message"])
    for name in fields.keys() - _METADATA:
        fields[name] = from_storable(fields[name])
    if ENCODED in repr(fields.get("usage_metadata")):
        del fields["usage_metadata"]
    return fields


def _note_origin(round_: StoredRound, stored: StoredReply, reply: Reply) -> None:
    """Note who gave the reply, how it ended, and whether it is the object that was asked for."""
    round_["model"] = stored.get("model")
    if "fallback" in stored:
        round_["fallback"] = True
    if reply.ending:
        round_["ending"] = reply.ending
    if "validated" in stored:
        round_["form"] = "object"
    if "unfit" in stored:
        round_["status"] = "empty"
        round_["error"] = stored["unfit"]
    if "failure" in stored:
        round_["status"] = "error"
        round_["error"] = stored["failure"]
    if "ends_turn" in stored:
        round_["status"] = "tool_call"


def _answer_and_text(
    reply: Reply, visible: str, question: Sequence[BaseMessage], *, is_re_asked: bool
) -> tuple[str | None, str]:
    """The answer, and the caller's text. That may be a refusal, or keep the tags that the user asked for."""
    if reply.refused:
        return None, visible
    wants_tags = "answer>" in visible and asks_for_answer_tags(question)
    if wants_tags and visible.startswith("<answer>"):
        return reply.answer, visible
    answer = reply.answer
    if answer and is_re_asked and not wants_tags and "answer>" in answer:  # Our own prompt shows that tag.
        answer = without_stray_tags(answer) or answer
    return answer, answer or ""


def _filled(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A message's fields that hold something. `model_dump` would take several times as long."""
    return {name: value for name, value in fields.items() if (value or name == "content") and name != "type"}


def _status(message: AIMessage, reply: Reply, *, is_re_asked: bool) -> Status:
    if reply.refused:
        return "refused"
    # A finish reason that nobody documents may mean a cut, so such a reply must not replace an answer.
    has_odd_ending = reply.ending is not None and cause_of(reply.ending) is None
    if reply.truncated or (is_re_asked and has_odd_ending):  # Even a tool call that was cut short may parse.
        return "truncated"
    if message.tool_calls or message.invalid_tool_calls:
        return "tool_call"
    return "complete" if reply.answer or has_media(message) else "empty"


def _estimate(*texts: str) -> int:
    """About four bytes to a token, which unlike four characters also holds for Chinese."""
    return (sum(len(text.encode(errors="replace")) for text in texts) + 3) // 4
