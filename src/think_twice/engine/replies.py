"""A model's reply on its way through the loop: stored as plain JSON, read as a round, and returned."""

import base64
import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NotRequired, cast

from langchain_core.messages import AIMessage, BaseMessage
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from think_twice.core.endings import cause_of
from think_twice.core.records import RECORD_KEY, Cost, Role, Status, WorkingRound
from think_twice.rules.conversation import asks_for_answer_tags
from think_twice.text.cleaning import clean_copy, clean_fields, has_media
from think_twice.text.code import split_code
from think_twice.text.json_text import bare_json, object_in
from think_twice.text.reasoning import Reply, read_reply
from think_twice.text.wrappers import without_stray_tags

_ESCAPED = "__think_twice_escaped__"
_UNESCAPE: dict[str, Callable[[str], Any]] = {"bytes": base64.b64decode, "json": json.loads}
_MOST_BITS = 62
_MOST_DEPTH = 60


class StoredReply(TypedDict):
    message: dict[str, Any]
    model: NotRequired[str | None]
    fallback: NotRequired[bool]
    request: NotRequired[str]
    """The user's last message as the model got it, if something on the way had changed it."""
    following: NotRequired[list[Any]]
    """The messages that an agent adds after it."""
    object: NotRequired[dict[str, Any]]
    """A structured response: its `name` and `arguments`, its `type`, and any `call` that it came as."""
    validated: NotRequired[str]
    unfit: NotRequired[str]
    """Why the reply is not the object that was asked for."""


class Outcome(TypedDict):
    """One paid call: its reply, or its error."""

    seconds: float
    reply: NotRequired[StoredReply]
    error: NotRequired[str]
    is_draft: NotRequired[bool]
    waited: NotRequired[bool]


def store(message: BaseMessage) -> StoredReply:
    return {"message": escaped(_filled(vars(message)))}


def restore(reply: StoredReply) -> AIMessage:
    """Metadata stays escaped: a later round's oddity must not break a checkpoint of the answer."""
    fields = dict(reply["message"])
    for name in fields.keys() - {"response_metadata", "usage_metadata"}:
        fields[name] = unescaped(fields[name])
    if _ESCAPED in repr(fields.get("usage_metadata")):
        del fields["usage_metadata"]
    return AIMessage(**fields)


def with_text(reply: StoredReply, text: str) -> StoredReply:
    return reply | store(clean_copy(restore(reply), text))


def with_record(message: AIMessage, record: Mapping[str, Any]) -> AIMessage:
    message.response_metadata = {**message.response_metadata, RECORD_KEY: record}
    return message


def read_round(
    outcome: Outcome, role: Role, number: int, question: Sequence[BaseMessage], re_ask: str | None
) -> WorkingRound:
    """The round, not yet judged, with its reply freed of the reasoning."""
    round_: Any = {"round": number, "status": "error", "answer": None, "key": None, "verified": None}
    round_ |= {"model": None, "input_tokens": 0, "output_tokens": 0, "seconds": outcome["seconds"]}
    round_ |= {"group": None, "standing": None} | ({} if role == "main" else {"role": role})
    round_ |= {"waited": True} if "waited" in outcome else {}
    if "error" in outcome:
        return cast(WorkingRound, round_ | {"error": outcome["error"]})

    stored = outcome["reply"]
    message = restore(stored)
    reply, visible = read_reply(message)
    round_ |= {name: value for name, value in stored.items() if name in ("model", "fallback", "validated")}
    round_ |= {"status": _status(message, reply, re_ask), "reasoning": reply.reasoning}
    round_ |= {"ending": reply.ending} if reply.ending else {}
    round_ |= {"form": "object"} if "validated" in stored else {}
    round_ |= {"status": "empty", "error": stored["unfit"]} if "unfit" in stored else {}
    cost = cost_of(message, outcome["seconds"], question, re_ask)
    round_ |= {"draft_tokens": cost["output_tokens"]} if outcome.get("is_draft") else cost
    if round_["status"] == "tool_call":  # Some providers need the reasoning back with the tool's result.
        return cast(WorkingRound, round_ | {"reply": stored})

    answer = reply.answer
    wants_tags = "answer>" in visible and asks_for_answer_tags(question)
    if answer and re_ask and "answer>" in answer and not wants_tags:  # Our own prompt shows that tag.
        answer = without_stray_tags(answer) or answer
    text = visible if reply.refused or (wants_tags and visible.startswith("<answer>")) else answer or ""
    cleaned = stored | {"message": _filled(clean_fields(message, text))}
    return cast(WorkingRound, round_ | {"answer": answer, "reply": cleaned})


def keep_json_bare(new: WorkingRound, replaced: WorkingRound) -> None:
    """Take `new` out of its fence, as the user's program may parse the reply that it could replace."""
    text = new["answer"] or ""
    is_fenced = new["status"] == "complete" and "```" in text and bare_json(text) is None
    if is_fenced and bare_json(replaced["answer"] or "") is not None and object_in(text) is not None:
        new["answer"] = code = split_code(text.strip())[1][0].code.strip()
        new["reply"] = with_text(new["reply"], code)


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


def escaped(value: Any, depth: int = 0) -> Any:
    """`value` as JSON that any checkpointer can hold. `unescaped` gives it back."""
    if isinstance(value, str):  # Half of a surrogate pair fits no checkpoint, and no later request.
        return (
            value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    if (
        value is None
        or isinstance(value, float)
        or (isinstance(value, int) and value.bit_length() <= _MOST_BITS)
    ):
        return value
    if isinstance(value, int) or depth > _MOST_DEPTH:
        return {_ESCAPED: ["json", json.dumps(value, default=str)]}
    if isinstance(value, dict):
        return {
            name if isinstance(name, str) and name.isascii() else escaped(str(name)): escaped(each, depth + 1)
            for name, each in value.items()
        }
    if isinstance(value, list | tuple):
        return [escaped(each, depth + 1) for each in value]
    if isinstance(value, bytes):
        return {_ESCAPED: ["bytes", base64.b64encode(value).decode()]}
    return escaped(to_jsonable_python(value, fallback=str), depth + 1)


def unescaped(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(unescaped, value))
    if not isinstance(value, dict):
        return value
    match value.get(_ESCAPED):
        case ["bytes" | "json" as kind, str(text)]:
            return _UNESCAPE[kind](text)
    return {name: unescaped(each) for name, each in value.items()}


def _filled(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A message's fields that hold something. `model_dump` would take several times as long."""
    return {name: value for name, value in fields.items() if (value or name == "content") and name != "type"}


def _status(message: AIMessage, reply: Reply, re_ask: str | None) -> Status:
    if reply.refused:
        return "refused"
    # A call that was cut short may still parse. An ending that nobody documents may be a cut too.
    if reply.truncated or (re_ask and reply.ending and not cause_of(reply.ending)):
        return "truncated"
    if message.tool_calls or message.invalid_tool_calls:
        return "tool_call"
    return "complete" if reply.answer or has_media(message) else "empty"


def _estimate(*texts: str) -> int:
    """About four bytes to a token, which unlike four characters also holds for Chinese."""
    return (sum(len(text.encode(errors="replace")) for text in texts) + 3) // 4
