"""Decide which of a reply's tool calls may run: those that the model repeated, or that a person approves."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, cast
from uuid import uuid4

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage, ToolCall
from langchain_core.tools import BaseTool
from langgraph.types import Interrupt

from think_twice.adapters.codecs import CallCodec, Response
from think_twice.adapters.middleware.agent_call import Request
from think_twice.adapters.middleware.gate import (
    STATE_KEY,
    Clearance,
    Refusal,
    blocked_tools,
    last_user_message,
)
from think_twice.core.records import all_rounds
from think_twice.core.waiting import Waiting
from think_twice.ensemble.ledger import Page

_DECISIONS = ["approve", "edit", "reject", "respond"]
_HOW = 'Resume with {"decisions": [...]}: one for each action, with the "type" ' + ", ".join(_DECISIONS) + "."
_UNCONFIRMED = (
    "This call did not run, because a second look did not confirm it. {name} stays blocked until the "
    "user's next message. Tell the user what you meant to do, and ask them to confirm the details."
)
_REJECTED = "The user rejected this call, so it did not run. Do not try it again unless the user asks."


class Confirmation:
    def __init__(self, tools: Sequence[str] | Mapping[str, Sequence[str] | None]) -> None:
        if not _is_names(list(tools) if isinstance(tools, Mapping) else tools):
            raise ValueError(f"confirm_tools must be a list or a mapping of tools' names, got {tools!r}.")
        self.listed = dict(tools) if isinstance(tools, Mapping) else dict.fromkeys(tools)
        for name, arguments in self.listed.items():
            if arguments is not None and not (arguments and _is_names(arguments)):
                raise ValueError(f"confirm_tools needs a list of {name}'s arguments, got {arguments!r}.")

    def codec(self, request: Request) -> CallCodec | None:
        """Reads the calls to rethink in this request. `None` if there can be none."""
        if not self.listed:
            return None
        tools = {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}
        for name, arguments in self.listed.items():
            if name not in tools:
                raise ValueError(
                    f"confirm_tools names {name!r}, but the agent's tools are: {', '.join(tools) or 'none'}. "
                    "If another middleware selects tools, list ThinkTwiceMiddleware before it."
                )
            if unknown := [each for each in arguments or () if each not in tools[name].args]:
                known = ", ".join(tools[name].args) or "none"
                raise ValueError(f"confirm_tools names {unknown[0]!r}, but {name}'s arguments are: {known}.")
        blocked = blocked_tools(request.state)  # A repeat could not confirm these.
        open_tools = {name: arguments for name, arguments in self.listed.items() if name not in blocked}
        return CallCodec(open_tools, tools)

    def settle(
        self, request: Request, response: Response, record: Any, page: Page
    ) -> Waiting[tuple[Response, dict[str, Clearance]]]:
        """The response, and the state's update that clears its calls at the gate."""
        message = cast(AIMessage, response.result[0])
        if not self.listed or not getattr(message, "tool_calls", None):
            return response, {}
        blocked = blocked_tools(request.state)
        is_confirmed = bool(record and record["stop_reason"] == "converged")
        doubtful = [
            call
            for call in message.tool_calls
            if call["name"] in self.listed and (not is_confirmed or call["name"] in blocked)
        ]
        if doubtful and page.ledger.saver:
            decisions = yield from _ask_person(doubtful, _description(record, blocked), page)
        else:
            decisions = [{"type": "unattended"}] * len(doubtful)

        message = message.model_copy(update={"id": message.id or str(uuid4())}, deep=True)
        refusals: dict[str, Refusal] = {}
        for call, decision in zip(doubtful, decisions, strict=True):
            if decision["type"] == "edit":  # In the message itself, so that all who read it see what runs.
                action = {name: decision["edited_action"][name] for name in ("name", "args")}
                message.tool_calls[message.tool_calls.index(call)] = cast(ToolCall, call | action)
            elif decision["type"] != "approve":
                refusals[call["id"] or ""] = _refusal(call, decision)
                blocked = [*blocked, call["name"]]
        clearance: Clearance = {
            "message": message.id or "",
            "calls": [call["id"] or "" for call in message.tool_calls],
            "refusals": refusals,
            "blocked": sorted(set(blocked)),
            "since": last_user_message(request.state["messages"]),
            "ledger": page.ledger.name,
        }
        response = ModelResponse([message, *response.result[1:]], response.structured_response)
        return response, {STATE_KEY: clearance}


def _is_names(names: object) -> bool:
    return isinstance(names, list | tuple | set | frozenset) and all(isinstance(each, str) for each in names)


def _description(record: Any, blocked: list[str]) -> str:
    rounds = all_rounds(record) if record else []
    proposals = [each.get("said") or each["answer"] or f"({each['status']})" for each in rounds]
    if blocked and len(proposals) < 2:
        return "An earlier call of this tool was turned down, so the model cannot confirm this one."
    listed = "".join(f"\n{number}. {proposal}" for number, proposal in enumerate(proposals, 1))
    return f"The model did not confirm this call. Asked {len(proposals)} times, it replied:{listed}"


def _ask_person(calls: list[ToolCall], description: str, page: Page) -> Waiting[list[Any]]:
    """In the request and decision shapes of `HumanInTheLoopMiddleware`."""
    request: dict[str, Any] = {
        "action_requests": [
            {"name": c["name"], "args": c["args"], "description": description} for c in calls
        ],
        "review_configs": [{"action_name": c["name"], "allowed_decisions": _DECISIONS} for c in calls],
    }
    # The calls are in the step's name, so that a decision can never be applied to other calls.
    step = f"confirm/{json.dumps([[call['name'], call['args']] for call in calls], default=str)}"
    while True:
        match (yield from page.ask(step, Interrupt(request))):
            case {"decisions": [*decisions]} if len(decisions) == len(calls) and all(
                map(_is_decision, decisions)
            ):
                return decisions
        # Ask again instead of raising: LangGraph would replay the bad value on every later resume.
        request, step = request | {"error": _HOW}, f"{step} again"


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
