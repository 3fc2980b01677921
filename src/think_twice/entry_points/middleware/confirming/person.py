"""Ask a person about the calls that were not confirmed, in the shapes of `HumanInTheLoopMiddleware`."""

from itertools import count
from typing import Any, NotRequired

from langchain.agents.middleware.human_in_the_loop import Decision, HITLResponse
from langchain_core.messages import ToolCall
from langgraph.types import Interrupt
from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from think_twice.core.internals import is_resuming, names_its_interrupt
from think_twice.core.records import Record
from think_twice.core.waiting import Waiting
from think_twice.engine.checkpoint_log import NodeLog
from think_twice.engine.log import Steps
from think_twice.engine.replies import restore
from think_twice.entry_points.middleware.confirming.ledger import Ledger, Stamp
from think_twice.entry_points.middleware.confirming.turn import Turn
from think_twice.rules.rounds import StoredReply

_RESPONSE = TypeAdapter(HITLResponse)
_DECISIONS = ["approve", "edit", "reject", "respond"]
_HOW = 'Resume with {"decisions": [...]}: one for each action, with the "type" ' + ", ".join(_DECISIONS) + "."
_ONCE_MORE = "Your last decision may have been meant for an earlier call. Please decide on this one.\n\n"


class Proposal(TypedDict):
    """A reply that calls a listed tool. The lists hold positions in its calls."""

    reply: StoredReply
    doubtful: list[int]
    """The calls that a person must decide on."""
    exempt: NotRequired[list[int]]
    """The calls that their tool's `when` lets pass."""
    description: str
    record: NotRequired[Record]


class Person:
    """Their decision is about the proposal that they were shown, whatever has happened to the run since."""

    def __init__(self, turn: Turn, ledger: Ledger, steps: Steps) -> None:
        self._turn = turn
        self._ledger = ledger
        self._steps = steps
        self.question: str | None = None
        """The ledger's name for what they are being asked."""

    def proposal_shown(self) -> Waiting[Proposal | None]:
        """The one that they were asked about at this very point, for which no model is asked again."""
        self.question = yield from self._earlier_question()
        if self.question is None:
            from_0_2: Proposal | None = self._steps.older("proposal", None)
            return from_0_2
        # After `update_state` this is a new task, whose first answer is to that question.
        yield from NodeLog.of(self._turn.config).note_shown_before({0: f"{self.question}/0"})
        proposal: Proposal = self._ledger.question(self.question)
        return proposal

    def decide(self, proposal: Proposal) -> Waiting[tuple[Proposal, list[Decision]]]:
        """The proposal that was shown, and a decision on each of its doubtful calls."""
        if self.question is None:
            self.question = self._name_here()
            tools = [call["name"] for call in _doubtful_calls(proposal)]
            entry = {**proposal, "tools": tools, "openers": self._turn.openers, **self._turn.stamp}
            proposal = yield from self._ledger.note_question(self.question, entry)
        decisions = yield from self._ask(self.question, _doubtful_calls(proposal), proposal["description"])
        kinds = {decision["type"] for decision in decisions}
        if kinds == {"approve"}:
            yield from self._ledger.note_approved(self.question)
        elif kinds & {"approve", "edit"}:
            yield from self._ledger.note_let_run(self.question, decisions)
        return proposal, decisions

    def _earlier_question(self) -> Waiting[str | None]:
        if self._ledger.question(self._name_here()):
            return self._name_here()
        for name in self._ledger.open_questions(self._turn.position):
            if is_resuming(self._turn.config):  # `update_state` has added a message of the user's.
                return name
            yield from self._ledger.note_passed_over(name)  # The user wrote again instead of deciding.
        return None

    def _name_here(self) -> str:
        return f"{self._turn.position}.{self._turn.since}"

    def _ask(self, question: str, calls: list[ToolCall], description: str) -> Waiting[list[Decision]]:
        request = _request(calls, description)
        has_asked_once_more = False
        for attempt in count():
            answer = self._steps.older(f"confirm/{attempt}", None)
            if answer is None:
                pause = Interrupt(request, response_schema=_RESPONSE.json_schema())
                answer = yield from self._steps.log.answer_to(f"{question}/{attempt}", pause)
            decisions = _decisions_in(answer, len(calls))
            if decisions is None:
                request = request | {"error": _HOW}
            elif has_asked_once_more or not self._may_be_a_second_click(question, answer, decisions):
                return decisions
            else:
                request = _request(calls, _ONCE_MORE + description)
                has_asked_once_more = True
        raise AssertionError("The count never ends.")

    def _may_be_a_second_click(self, question: str, answer: object, decisions: list[Decision]) -> bool:
        """LangGraph gives an answer that names no interrupt to whichever question is open when it arrives."""
        if names_its_interrupt(answer, self._turn.config):
            return False
        # A parent that restarts the agent drops the first click, and a new question then opens.
        if answer in NodeLog.of(self._turn.config).stray_answers():
            return any(decision["type"] in ("approve", "edit") for decision in decisions)
        is_approval = any(decision["type"] == "approve" for decision in decisions)
        for since in {self._turn.since, *self._ledger.question(question).get("openers", ())}:
            turn: Stamp = {**self._turn.stamp, "since": since}
            if is_approval and self._ledger.has_let_a_call_run(turn, apart_from=question):
                return True
            if self._ledger.has_edited_alike(turn, decisions, apart_from=question):
                return True
        return False


def _doubtful_calls(proposal: Proposal) -> list[ToolCall]:
    calls = restore(proposal["reply"]).tool_calls
    return [calls[index] for index in proposal["doubtful"]]


def _request(calls: list[ToolCall], description: str) -> dict[str, Any]:
    return {
        "action_requests": [
            {"name": call["name"], "args": call["args"], "description": description} for call in calls
        ],
        "review_configs": [{"action_name": call["name"], "allowed_decisions": _DECISIONS} for call in calls],
    }


def _decisions_in(answer: object, expected: int) -> list[Decision] | None:
    """`None` unless the answer has a valid decision for each call."""
    match answer:
        case {"decisions": [*given]} if len(given) == expected and all(
            isinstance(each, dict) for each in given
        ):
            # A client may send null for a rejection's optional message.
            filled = [{key: value for key, value in each.items() if value is not None} for each in given]
        case _:
            return None
    try:
        return _RESPONSE.validate_python({"decisions": filled})["decisions"]
    except ValidationError:
        return None
