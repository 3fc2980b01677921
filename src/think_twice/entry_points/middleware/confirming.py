"""Decide which of a reply's tool calls may run: those that blind looks confirm, or that a person approves."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, NotRequired, cast

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool
from langgraph.types import Interrupt
from typing_extensions import TypedDict

from think_twice.core.records import Record, all_rounds
from think_twice.core.waiting import Waiting
from think_twice.engine.checkpoint_log import NodeLog
from think_twice.engine.job import Job
from think_twice.engine.log import digest
from think_twice.engine.replies import restore
from think_twice.engine.vote import Result
from think_twice.entry_points.middleware.gate import refusal_message
from think_twice.entry_points.middleware.proposals import Listed, look_again
from think_twice.entry_points.middleware.sampler import Request, Response
from think_twice.entry_points.middleware.turn import CallRecord, Clearance, Refusal, Turn
from think_twice.rules.rounds import StoredReply

Tools = Sequence[str] | Mapping[str, Sequence[str] | None]

_DECISIONS = ["approve", "edit", "reject", "respond"]
_HOW = 'Resume with {"decisions": [...]}: one for each action, with the "type" ' + ", ".join(_DECISIONS) + "."
_UNCONFIRMED = (
    "This call did not run, because a second look did not confirm it. {name} stays blocked until the "
    "user's next message. Tell the user what you meant to do, and ask them to confirm the details."
)
_REJECTED = "The user rejected this call, so it did not run. Do not try it again unless the user asks."
_BLOCKED = "An earlier call of this tool was turned down, edited or left in doubt, so this one needs you."
_VOID = "This response was not delivered, because a call beside it did not run as proposed. Respond again."


class Proposal(TypedDict):
    """A reply, and which of its calls a person must decide on."""

    reply: StoredReply
    doubtful: list[int]
    description: str
    record: NotRequired[Record]


def checked_tools(tools: Tools) -> dict[str, Sequence[str] | None]:
    def is_names(names: object) -> bool:
        return isinstance(names, list | tuple | set | frozenset) and all(
            isinstance(each, str) for each in names
        )

    if not is_names(list(tools) if isinstance(tools, Mapping) else tools):
        raise ValueError(f"confirm_tools must be a list or a mapping of tools' names, got {tools!r}.")
    listed = dict(tools) if isinstance(tools, Mapping) else dict.fromkeys(tools)
    for name, arguments in listed.items():
        if arguments is not None and not (arguments and is_names(arguments)):
            raise ValueError(f"confirm_tools needs a list of {name}'s arguments, got {arguments!r}.")
    return listed


class Confirmation:
    """Serves one execution of an agent's model node."""

    def __init__(
        self, names: Mapping[str, Sequence[str] | None], request: Request, job: Job, turn: Turn
    ) -> None:
        tools = {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}
        for name, arguments in names.items():
            if name not in tools:
                raise ValueError(
                    f"confirm_tools names {name!r}, but the agent's tools are: {', '.join(tools) or 'none'}. "
                    "If another middleware selects tools, list ThinkTwiceMiddleware before it."
                )
            if unknown := [each for each in arguments or () if each not in tools[name].args]:
                known = ", ".join(tools[name].args) or "none"
                raise ValueError(f"confirm_tools names {unknown[0]!r}, but {name}'s arguments are: {known}.")
        self.listed = {name: Listed(tools[name], arguments) for name, arguments in names.items()}
        self.job, self.turn, self.blocked = job, turn, turn.needing_a_person(names)
        self._question: str | None = None

    def earlier_proposal(self) -> Waiting[Proposal | None]:
        """The one that a person is deciding on, for which no model is asked again."""
        if found := (yield from self.turn.open_question()):
            self._question, proposal = found
            # After `update_state`, this is a new task, whose first answer is to that question.
            yield from NodeLog.of(self.job.config).note_shown_before({0: f"{self._question}/0"})
            return cast(Proposal, proposal)
        return cast(Proposal | None, self.job.steps.older("proposal", None))

    def looked_at(self, result: Result, most_looks: int) -> Waiting[Proposal | None]:
        """`None` if the reply calls no listed tool."""
        assert result.reply is not None
        reply, record = result.reply, result.record
        names = {call["name"] for call in restore(reply).tool_calls} & self.listed.keys()
        if not names:
            return None
        if not names <= self.blocked:  # Otherwise no look could confirm it.
            reply, record = yield from look_again(self.job, result, self.listed, most_looks)
        is_confirmed = record["stop_reason"] == "converged"
        doubtful = [
            index
            for index, call in enumerate(restore(reply).tool_calls)
            if call["name"] in self.listed and (call["name"] in self.blocked or not is_confirmed)
        ]
        description = _BLOCKED if is_confirmed or names <= self.blocked else _description(record)
        return {"reply": reply, "doubtful": doubtful, "description": description, "record": record}

    def decided(self, proposal: Proposal) -> Waiting[tuple[Proposal, dict[int, Any]]]:
        """The proposal that was shown, and the decision on each of its doubtful calls."""
        if not proposal["doubtful"] or self.turn.log is None:
            return proposal, {index: {"type": "unattended"} for index in proposal["doubtful"]}
        if self._question is None:
            tools = [call["name"] for call in _doubtful_calls(proposal)]
            self._question, proposal = yield from self.turn.note_question({**proposal, "tools": tools})
        decisions = yield from self._ask_person(_doubtful_calls(proposal), proposal["description"])
        if all(decision["type"] == "approve" for decision in decisions):
            yield from self.turn.log.put(f"approved/{self._question}", True)
        return proposal, dict(zip(proposal["doubtful"], decisions, strict=True))

    def cleared(self, response: Response, decisions: dict[int, Any]) -> tuple[Response, Clearance]:
        """The response with the decisions applied, and the records by which the gate lets its calls run."""
        message, *following = cast(list[Any], response.result)
        message.id = message.id or digest(self.turn.position, self.turn.since, message.tool_calls)
        records, taken = list[CallRecord](), set[str | None]()
        for index, call in enumerate(message.tool_calls):
            if not call["id"] or call["id"] in taken:  # Some servers give every call one id.
                call["id"] = f"{call['id'] or 'call'}_{index}"
            taken.add(call["id"])
            if call["name"] in self.listed:
                records.append(self._record(call, decisions.get(index)))

        value = response.structured_response
        if any(decision["type"] != "approve" for decision in decisions.values()):
            value = None  # It was written as if the calls would run.
            following = [each.model_copy(update={"content": _VOID, "status": "error"}) for each in following]
        for record in records:
            # From the tools' node, the agent would end with our refusal as its answer.
            if "refusal" in record and self.listed[record["name"]].tool.return_direct:
                following.append(refusal_message(record))
        clearance = self.turn.clearance(message.id, records, self.blocked)
        return ModelResponse([message, *following], value), clearance

    def _record(self, call: ToolCall, decision: Any) -> CallRecord:
        record: Any = {"cleared_by": "model" if decision is None else "person"}
        if decision and decision["type"] != "approve":
            self.blocked.add(call["name"])
        if decision and decision["type"] == "edit":  # In the message itself, so that all see what runs.
            call["name"], call["args"] = decision["edited_action"]["name"], decision["edited_action"]["args"]
            record["is_edited"] = True
        elif decision and decision["type"] != "approve":
            record = {"cleared_by": None, "refusal": _refusal(call, decision)}
        return cast(CallRecord, {"id": call["id"], "name": call["name"], "args": call["args"], **record})

    def _ask_person(self, calls: list[ToolCall], description: str) -> Waiting[list[Any]]:
        """In the request and decision shapes of `HumanInTheLoopMiddleware`."""
        request: dict[str, Any] = {
            "action_requests": [
                {"name": c["name"], "args": c["args"], "description": description} for c in calls
            ],
            "review_configs": [{"action_name": c["name"], "allowed_decisions": _DECISIONS} for c in calls],
        }
        for attempt in count():
            if (answer := self.job.steps.older(f"confirm/{attempt}", None)) is None:
                answer = yield from self.job.steps.log.answer_to(
                    f"{self._question}/{attempt}", Interrupt(request)
                )
            match answer:
                case {"decisions": [*given]} if len(given) == len(calls) and all(map(_is_decision, given)):
                    return given
            # Ask again instead of raising: LangGraph would replay the bad value on every later resume.
            request = request | {"error": _HOW}
        raise AssertionError


def _doubtful_calls(proposal: Proposal) -> list[ToolCall]:
    calls = restore(proposal["reply"]).tool_calls
    return [calls[index] for index in proposal["doubtful"]]


def _description(record: Record) -> str:
    replies = [each["answer"] or f"({each['status']})" for each in all_rounds(record)]
    listed = "".join(f"\n{number}. {reply}" for number, reply in enumerate(replies, 1))
    return f"The model did not confirm this call. Asked {len(replies)} times, it replied:{listed}"


def _is_decision(decision: Any) -> bool:
    match decision:
        case {"type": "edit", "edited_action": {"name": str(), "args": dict()}}:
            return True
        case {"type": "approve" | "reject"} | {"type": "respond", "message": str()}:
            return True
    return False


def _refusal(call: ToolCall, decision: dict[str, Any]) -> Refusal:
    if decision["type"] == "respond":
        return {"status": "success", "content": decision["message"]}
    if decision["type"] == "reject":
        reason = f" Their reason: {decision['message']}" if decision.get("message") else ""
        return {"status": "error", "content": _REJECTED + reason}
    return {"status": "error", "content": _UNCONFIRMED.format(name=call["name"])}
