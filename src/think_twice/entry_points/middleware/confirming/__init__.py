"""Confirm the calls of the tools in `confirm_tools`.

In the model's node:
1. `calls.py` picks out the calls that need confirming.
2. `looks.py` sends the same request again.
3. `person.py` asks about any call that the looks did not confirm.
4. `clearing.py` turns the verdicts into records in the agent's state.

In the tools' node, `gate.py` starts only what those records allow, and `guard.py` watches it start.
Both nodes learn from `turn.py` which tools need a person. It reads the state, and the thread's `ledger.py`.
"""

from collections.abc import Mapping
from typing import cast

from langchain.agents.middleware import ToolCallRequest
from langchain.agents.middleware.human_in_the_loop import Decision
from langchain_core.messages import AIMessage

from think_twice.core.internals import Update
from think_twice.core.waiting import Waiting
from think_twice.engine.log import digest
from think_twice.engine.replies import restore
from think_twice.engine.streams import Relay
from think_twice.engine.vote import Result
from think_twice.entry_points.middleware.confirming.calls import CallSorter
from think_twice.entry_points.middleware.confirming.clearing import Verdict, cleared, turned_down
from think_twice.entry_points.middleware.confirming.gate import Gate, ToolHandler, ToolResult
from think_twice.entry_points.middleware.confirming.listed import Listed
from think_twice.entry_points.middleware.confirming.live_text import LiveText
from think_twice.entry_points.middleware.confirming.looks import Looks, first_look
from think_twice.entry_points.middleware.confirming.person import Person, Proposal
from think_twice.entry_points.middleware.confirming.state import CLEARANCE_KEY, RUN_KEY, Clearance, Run
from think_twice.entry_points.middleware.confirming.turn import Turn
from think_twice.entry_points.middleware.model_step import ModelStep
from think_twice.entry_points.middleware.sampler import Response

_BLOCKED = "An earlier call of this tool was turned down, edited or left in doubt, so this one needs you."


class Confirmer:
    def __init__(self, listed: Mapping[str, Listed], look_limit: int) -> None:
        self._listed = listed
        self._look_limit = look_limit

    def run_tool(self, request: ToolCallRequest, handler: ToolHandler) -> Waiting[ToolResult]:
        return Gate(request, handler, self._listed).run()

    def respond(
        self, step: ModelStep, rethinking: Waiting[Result] | None
    ) -> Waiting[tuple[Response, list[Update]]]:
        """`rethinking` is the work that gives the model's reply. Without it, the model is asked once."""
        turn = Turn(step.request.state, step.job.config)
        yield from turn.load()
        confirmation = _Confirmation(step, turn, self._listed, self._look_limit)
        live = LiveText(step.job.show) if step.job.show and rethinking is None else None
        if live:
            step.sampler.relay = Relay(live.pass_on)

        response = yield from confirmation.response(rethinking)
        message, *following = response.result
        if len(getattr(message, "tool_calls", ())) <= len(following):  # No tool is left to run.
            yield from turn.close()
        if live:
            live.finish(message)
        return response, confirmation.updates()


class _Confirmation:
    """Serves one execution of an agent's model node."""

    def __init__(self, step: ModelStep, turn: Turn, listed: Mapping[str, Listed], look_limit: int) -> None:
        self._step = step
        self._turn = turn
        self._listed = listed
        self._look_limit = look_limit
        self._blocked = turn.needing_a_person() & listed.keys()
        self._sorter = CallSorter(listed, step.request, self._blocked)
        self._person = Person(turn, turn.ledger, step.job.steps) if turn.ledger else None
        self._clearance: Clearance | None = None

    def response(self, rethinking: Waiting[Result] | None) -> Waiting[Response]:
        step = self._step
        proposal = (yield from self._person.proposal_shown()) if self._person else None
        if proposal is None:
            result = yield from (rethinking or first_look(step.job))
            proposal = yield from self._looked_at(result)
            if proposal is None:
                return step.response_to(result) if rethinking else step.plain_response(result)
        decisions = None
        if proposal["doubtful"] and self._person:
            proposal, decisions = yield from self._person.decide(proposal)
        return self._cleared(proposal, decisions)

    def updates(self) -> list[Update]:
        run: Run = {
            "input": self._turn.input,
            "proposal": self._clearance["message"] if self._clearance else None,
        }
        clearance = self._clearance or self._turn.updated_clearance(self._blocked)
        return [(RUN_KEY, run), (CLEARANCE_KEY, clearance)] if clearance else [(RUN_KEY, run)]

    def _looked_at(self, result: Result) -> Waiting[Proposal | None]:
        """`None` if no call in the reply needs confirming."""
        assert result.reply is not None
        calls = yield from self._sorter.sort(restore(result.reply))
        if not calls.to_confirm:
            return None
        if all(call["name"] in self._blocked for call in calls.to_confirm.values()):  # No look could help.
            doubtful = list(calls.to_confirm)
            return {
                "reply": result.reply,
                "doubtful": doubtful,
                "exempt": calls.exempt,
                "description": _BLOCKED,
            }

        looks = Looks(self._step.job, self._sorter, self._look_limit)
        reply, record = yield from looks.take(result)
        is_confirmed = record["stop_reason"] == "converged"
        calls = yield from self._sorter.sort(restore(reply))
        return {
            "reply": reply,
            "doubtful": [
                position
                for position, call in calls.to_confirm.items()
                if call["name"] in self._blocked or not is_confirmed
            ],
            "exempt": calls.exempt,
            "description": _BLOCKED if is_confirmed else looks.description(),
            "record": record,
        }

    def _cleared(self, proposal: Proposal, decisions: list[Decision] | None) -> Response:
        """Without `decisions`, there was no doubtful call or nobody to ask."""
        turn = self._turn
        response = self._step.response(proposal["reply"], proposal.get("record"))
        message = cast(AIMessage, response.result[0])
        message.id = message.id or digest(turn.position, turn.since, message.tool_calls)

        verdicts: dict[int, Verdict] = {}
        for position, call in enumerate(message.tool_calls):
            if position in proposal["doubtful"]:
                verdicts[position] = {"type": "unattended"}
            elif position in proposal.get("exempt", ()):
                verdicts[position] = {"type": "exempt"}
            elif call["name"] in self._listed:
                verdicts[position] = {"type": "confirmed"}
        if decisions:
            verdicts.update(zip(proposal["doubtful"], decisions, strict=True))

        # Asked anew, because the question that was open until now no longer blocks a tool that was approved.
        blocked = turn.needing_a_person() & self._listed.keys()
        blocked.update(turned_down(message.tool_calls, verdicts))
        response, records = cleared(response, verdicts, self._sorter.tools)
        question = self._person.question if self._person else None
        self._clearance = turn.clearance(message.id, records, question, blocked)
        return response
