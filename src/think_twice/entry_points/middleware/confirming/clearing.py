"""Apply the verdicts to a proposal, and write the records by which the gate lets its calls start."""

from collections.abc import Collection, Mapping
from typing import Literal, cast

from langchain.agents.middleware import ModelResponse
from langchain.agents.middleware.human_in_the_loop import Decision
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from typing_extensions import TypedDict

from think_twice.entry_points.middleware.confirming.state import BLOCKS, CallRecord, Refusal
from think_twice.entry_points.middleware.sampler import Response

_UNCONFIRMED = (
    "This call did not run, because a second look did not confirm it. {name} stays blocked until the "
    "user's next message. Tell the user what you meant to do, and ask them to confirm the details."
)
_REJECTED = "The user rejected this call, so it did not run. Do not try it again unless the user asks."
_VOID = "This response was not delivered, because a call beside it did not run as proposed. Respond again."


class NoDecision(TypedDict):
    """No person decided: the looks confirmed the call, its `when` let it pass, or nobody could be asked."""

    type: Literal["confirmed", "exempt", "unattended"]


Verdict = Decision | NoDecision

_RUNS_AS_PROPOSED = ("confirmed", "exempt", "approve")


def cleared(
    response: Response, verdicts: Mapping[int, Verdict], tools: Mapping[str, BaseTool]
) -> tuple[Response, list[CallRecord]]:
    """`verdicts` has one for each listed call, by its position in the message."""
    message = cast(AIMessage, response.result[0])
    following = response.result[1:]
    value = response.structured_response
    _make_ids_unique(message.tool_calls)
    records = [_applied(verdict, message.tool_calls[index]) for index, verdict in sorted(verdicts.items())]
    if any(verdict["type"] not in _RUNS_AS_PROPOSED for verdict in verdicts.values()):
        value = None  # It was written as if the calls would run.
        following = [each.model_copy(update={"content": _VOID, "status": "error"}) for each in following]
    for record in records:
        # If the tools' node gave this refusal, the agent would end with it as its answer.
        if "refusal" in record and tools[record["name"]].return_direct:
            following.append(refusal_message(record))
    return ModelResponse([message, *following], value), records


def turned_down(calls: list[ToolCall], verdicts: Mapping[int, Verdict]) -> Collection[str]:
    """The tools of the calls that do not run as proposed."""
    return {calls[index]["name"] for index, each in verdicts.items() if each["type"] not in _RUNS_AS_PROPOSED}


def refusal_message(record: CallRecord) -> ToolMessage:
    name = record["name"]
    return ToolMessage(
        **record["refusal"], name=name, tool_call_id=record["id"], response_metadata={BLOCKS: name}
    )


def _make_ids_unique(calls: list[ToolCall]) -> None:
    """Some servers give every call the same id, or none."""
    taken: set[str | None] = set()
    for index, call in enumerate(calls):
        if not call["id"] or call["id"] in taken:
            call["id"] = f"{call['id'] or 'call'}_{index}"
        taken.add(call["id"])


def _applied(verdict: Verdict, call: ToolCall) -> CallRecord:
    if verdict["type"] == "edit":  # In the message itself, so that everyone sees what runs.
        call["name"] = verdict["edited_action"]["name"]
        call["args"] = verdict["edited_action"]["args"]
    record = CallRecord(id=str(call["id"]), name=call["name"], args=call["args"], cleared_by=None)
    match verdict["type"]:
        case "confirmed":
            record["cleared_by"] = "model"
        case "exempt":
            record["cleared_by"] = "condition"
        case "approve":
            record["cleared_by"] = "person"
        case "edit":
            record["cleared_by"] = "person"
            record["is_edited"] = True
        case _:
            record["refusal"] = _refusal(verdict, call["name"])
    return record


def _refusal(verdict: Verdict, tool: str) -> Refusal:
    if verdict["type"] == "respond":
        return {"status": "success", "content": verdict["message"]}
    if verdict["type"] == "reject":
        reason = f" Their reason: {verdict['message']}" if verdict.get("message") else ""
        return {"status": "error", "content": _REJECTED + reason}
    return {"status": "error", "content": _UNCONFIRMED.format(name=tool)}
