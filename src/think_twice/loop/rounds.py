"""Read one raw reply as a round."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage

from think_twice.core.records import Status, WorkingRound
from think_twice.loop.state import Raw, Stored, restore, store
from think_twice.rules.conversation import asks_for_answer_tags
from think_twice.text.answers import answer_key
from think_twice.text.cleaning import clean_copy
from think_twice.text.reasoning import Reply, read_reply


def read_round(
    raw: Raw, number: int, question: Sequence[BaseMessage], re_ask: str | None
) -> tuple[WorkingRound, Stored | None]:
    """The round's record, and the message to return if the run ends on this round."""
    round_: WorkingRound = {
        "round": number,
        "status": "error",
        "answer": None,
        "key": None,
        "verified": None,
        "input_tokens": 0,
        "output_tokens": 0,
        "seconds": raw["seconds"],
        "agrees": False,
        "effort": 0,
    }
    if "error" in raw:
        return {**round_, "error": raw["error"]}, None

    message = restore(raw["reply"])
    reply, visible = read_reply(message)
    round_["status"], round_["reasoning"] = _status(message, reply), reply.reasoning
    if round_["status"] != "tool_call":
        round_["answer"] = reply.answer
    if round_["status"] == "complete":
        round_["key"] = answer_key(reply.answer or "")

    usage = message.usage_metadata
    is_reported = bool(usage and usage["total_tokens"])
    if usage and is_reported:
        read, round_["effort"] = usage["input_tokens"], usage["output_tokens"]
    else:
        read = _estimate_tokens(*(each.text for each in question), re_ask or "")
        round_["effort"] = max(_estimate_tokens(message.text), _estimate_tokens(reply.reasoning, visible))
    if not raw.get("is_draft"):
        round_["input_tokens"], round_["output_tokens"] = read, round_["effort"]
        if not is_reported:
            round_["estimated"] = True

    if round_["status"] == "tool_call":  # Some providers need the reasoning back with the tool's result.
        return round_, raw["reply"]
    keeps_wrapper = visible.startswith("<answer>") and asks_for_answer_tags(question)
    text = visible if keeps_wrapper or reply.refused else reply.answer or ""
    return round_, store(clean_copy(message, text), raw["reply"]["extra"])


def _status(message: AIMessage, reply: Reply) -> Status:
    if reply.refused:
        return "refused"
    if message.tool_calls or (message.invalid_tool_calls and not reply.truncated):
        return "tool_call"
    if reply.truncated:
        return "truncated"
    return "complete" if reply.answer else "empty"


def _estimate_tokens(*texts: str) -> int:
    """About four bytes to a token, which unlike four characters also holds for Chinese."""
    return (sum(len(text.encode(errors="replace")) for text in texts) + 3) // 4
