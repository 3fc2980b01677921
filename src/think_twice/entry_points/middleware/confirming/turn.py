"""What has happened to the listed tools since the user's last message, as one branch of a thread sees it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig

from think_twice.core.internals import checkpointer_of, is_resuming
from think_twice.core.waiting import Waiting
from think_twice.engine.log import digest
from think_twice.entry_points.middleware.confirming.ledger import Ledger, Stamp, Start, call_name
from think_twice.entry_points.middleware.confirming.state import (
    BLOCKS,
    CLEARANCE_KEY,
    RUN_KEY,
    CallRecord,
    Clearance,
    Run,
)
from think_twice.migrations import confirmations


class _AnsweredCall(NamedTuple):
    name: str
    """As the ledger has it."""
    tool: str | None
    result: ToolMessage


class Turn:
    def __init__(self, state: Mapping[str, Any], config: RunnableConfig) -> None:
        self.config = config
        self.ledger = Ledger(config) if checkpointer_of(config) else None
        self.latest_clearance: Clearance | None = state.get(CLEARANCE_KEY)
        """It may be that of an earlier turn."""
        self.run: Run | None = state.get(RUN_KEY)
        self._messages: Sequence[BaseMessage] = state["messages"]
        self.caller = next((each for each in reversed(self._messages) if isinstance(each, AIMessage)), None)
        """The agent's latest message."""

    def load(self) -> Waiting[None]:
        if self.ledger:
            yield from self.ledger.load()

    @cached_property
    def since(self) -> str | None:
        """The id of the message that began the turn. If a summary has replaced it, the clearance knows."""
        if self._opening:
            return self._opening[-1].id
        return self.latest_clearance["since"] if self.latest_clearance else None

    @cached_property
    def stamp(self) -> Stamp:
        if self._own_clearance and "request" in self._own_clearance:
            return {"since": self.since, "request": self._own_clearance["request"]}
        return {"since": self.since, "request": digest([each.text for each in self._opening])}

    @cached_property
    def input(self) -> str | None:
        """The id of the user's own message. One that middleware adds during a run frees no tool."""
        if self.run and self.run["input"]:
            return self.run["input"]
        return _surely_from_user(self._messages) if is_resuming(self.config) else self.since

    @property
    def openers(self) -> list[str | None]:
        """Each id that `since` has had in this turn. It changes when middleware speaks as the user."""
        return [self.input, *(each.id for each in self._recent if _is_from_user(each))]

    @cached_property
    def position(self) -> str:
        """Names this point of the conversation, in any task that reaches it."""
        graph = self.config["configurable"]["checkpoint_ns"].rpartition("|")[0]
        proposal = self.latest_clearance["message"] if self.latest_clearance else None
        # Two branches may share a call of which only one got the result. Each then has its own questions.
        after_caller = takewhile(lambda message: message is not self.caller, reversed(self._messages))
        marks = [message.response_metadata.get(BLOCKS) for message in after_caller]
        return digest(graph, proposal, self.caller and self.caller.id, [mark for mark in marks if mark])

    def needing_a_person(self, *, apart_from: str | None = None) -> set[str]:
        """The tools that were turned down, edited or left in doubt in this turn."""
        remembered = self._own_clearance["blocked"] if self._own_clearance else []
        return {*remembered, *self._blocked_by_results(), *self.in_doubt(apart_from=apart_from)}

    def in_doubt(self, *, apart_from: str | None = None, own_question: str | None = None) -> set[str]:
        """The tools that any branch asked about in vain, or started with no result on this one.

        The calls of the message `apart_from` are left out, as those are the ones that are running.
        """
        if self.ledger is None:
            return set()
        tools = self.ledger.unapproved_tools(self.stamp, apart_from=own_question)
        results = self._results()
        for start in self.ledger.starts(self.stamp):
            if start.ending != "without effect" and start.call not in results and start.message != apart_from:
                tools.add(start.tool)
        return tools

    def clearance(
        self, message: str, calls: list[CallRecord], question: str | None, blocked: set[str]
    ) -> Clearance:
        return {
            "message": message,
            "calls": calls,
            "question": question,
            "blocked": sorted(blocked),
            "results": sorted(self._results()),
            **self.stamp,
        }

    def updated_clearance(self, blocked: set[str]) -> Clearance | None:
        """The turn's clearance with what this step has learnt, if that is anything."""
        old = self._own_clearance
        if old is None or confirmations.is_from_0_2(old):
            return None
        new = self.clearance(old["message"], old["calls"], old.get("question"), blocked)
        return None if new == old else new

    def close(self) -> Waiting[None]:
        if self.ledger and self._own_clearance:
            yield from self.ledger.close_turn(self.since)

    @cached_property
    def _opening(self) -> Sequence[BaseMessage]:
        """The conversation up to and including the last message that may be the user's."""
        end = len(self._messages)
        while end and not _is_from_user(self._messages[end - 1]):
            end -= 1
        return self._messages[:end]

    @cached_property
    def _recent(self) -> Sequence[BaseMessage]:
        """The messages after the run's input."""
        start = len(self._messages)
        while start and not self._is_input(self._messages[start - 1]):
            start -= 1
        return self._messages[start:]

    @cached_property
    def _own_clearance(self) -> Clearance | None:
        clearance = self.latest_clearance
        return clearance if clearance and clearance.get("since") == self.since else None

    def _is_input(self, message: BaseMessage) -> bool:
        return message.id == self.input and _is_from_user(message)

    def _blocked_by_results(self) -> set[str]:
        """A tool that gave an error may have taken effect, unless the gate saw otherwise."""
        blocked: set[str | None] = set()
        for call in self._answered_calls:
            failed = call.tool if call.result.status == "error" else None
            blocked.add(call.result.response_metadata.get(BLOCKS, failed))
        return {tool for tool in blocked if tool}

    @cached_property
    def _answered_calls(self) -> list[_AnsweredCall]:
        answered = []
        callers: dict[str | None, str | None] = {}
        tools: dict[str | None, str] = {}
        for message in self._recent:
            if isinstance(message, AIMessage):
                callers |= {call["id"]: message.id for call in message.tool_calls}
                tools |= {call["id"]: call["name"] for call in message.tool_calls}
            elif isinstance(message, ToolMessage):
                call_id = message.tool_call_id
                name = call_name(self.since, callers.get(call_id), call_id)
                answered.append(_AnsweredCall(name, message.name or tools.get(call_id), message))
        return answered

    def _results(self) -> set[str]:
        """The calls that succeeded, and whose result is on this branch."""
        starts = self.ledger.starts(self.stamp) if self.ledger else []
        results = {start.call for start in starts if self._has_result_of(start)}
        return results | set(self._own_clearance.get("results", ()) if self._own_clearance else ())

    def _has_result_of(self, start: Start) -> bool:
        if not isinstance(start.ending, dict):
            return False
        if self.run and start.message == self.run["proposal"]:
            return (
                True  # The run has not stopped since, so this holds even if a middleware rewrote the result.
            )
        if confirmations.had_result(self._own_clearance, start.message):
            return True
        for call in self._answered_calls:
            if call.name == start.call:
                return start.ending["result"] in (None, digest(call.result.text))
        return False


def _surely_from_user(messages: Sequence[BaseMessage]) -> str | None:
    """The id of the last human message that cannot be a tool's attachment, or a reminder after its result."""
    found = None
    for message in reversed(messages):
        if _is_from_user(message):
            found = found or message.id
        elif message.type == "tool":
            found = None
        elif found:
            break
    return found


def _is_from_user(message: BaseMessage) -> bool:
    """Middleware writes human messages too, such as summaries, and marks them with their source."""
    return message.type == "human" and "lc_source" not in message.additional_kwargs
