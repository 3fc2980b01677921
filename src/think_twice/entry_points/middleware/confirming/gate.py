"""Let a listed tool start only with the arguments that were cleared, and only once."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphInterrupt, is_invalid_resume
from langgraph.types import Command

from think_twice.core.internals import is_resuming, node_memory
from think_twice.core.waiting import Waiting
from think_twice.engine.log import digest
from think_twice.entry_points.middleware.confirming.clearing import refusal_message
from think_twice.entry_points.middleware.confirming.guard import Guard, Stopped, parents_tools
from think_twice.entry_points.middleware.confirming.ledger import Ledger, call_name
from think_twice.entry_points.middleware.confirming.listed import Listed
from think_twice.entry_points.middleware.confirming.state import BLOCKS, CallRecord
from think_twice.entry_points.middleware.confirming.turn import Turn
from think_twice.migrations import checkpoint_0_2, confirmations

ToolResult = ToolMessage | Command[Any]
ToolHandler = Callable[[ToolCallRequest], Any]

_NOT_CLEARED = "This call did not run, because it was never confirmed. Propose it again if it is needed."
_MAY_HAVE_RUN = (
    "This call was started once, and then the run stopped. It may or may not have taken effect, so it was "
    "not started again. Check before you repeat it."
)
_NOT_FROM_INSIDE = (
    "This was stopped when it tried to use {name}, which did not run. {name} must be confirmed, so call it "
    "yourself."
)
_EDITED = (
    "A person changed this call, and chose {name} with {args} instead. Do not make up the difference.\n\n"
)


@dataclass
class _Tries:
    """What is known of one call, across the user's own retries in one execution of the tools' node."""

    start: str | None = None
    """Its name in the ledger, once that is saved."""
    may_have_run: bool = False


class Gate:
    """Serves one tool call, of any tool: an unlisted one may start a listed one."""

    def __init__(self, request: ToolCallRequest, handler: ToolHandler, listed: Mapping[str, Listed]) -> None:
        self._request = request
        self._handler = handler
        self._listed = listed
        self._call = request.tool_call
        self._turn = Turn(request.state, request.runtime.config)
        self._message = self._turn.caller.id if self._turn.caller else None
        clearance = self._turn.latest_clearance
        self._clearance = clearance if clearance and clearance["message"] == self._message else None

    def run(self) -> Waiting[ToolResult]:
        name = self._call["name"]
        if (yield from self._was_started_by_0_2()):
            return self._error(_MAY_HAVE_RUN, blocks=name)
        record = self._record()
        if record and "refusal" in record:
            return refusal_message(record)
        yield from self._note_other_approvals()

        guard = Guard(self._request, self._listed, record, (yield from self._blocked(record)))
        if (
            name in guard.listed
            and not guard.is_cleared(self._call)
            and not (yield from guard.is_exempt(self._call))
        ):
            if name not in self._listed:
                raise Stopped(name)  # This is a sub-agent, and only its parent confirms that tool.
            return self._error(_NOT_CLEARED, blocks=None)

        tool = next((each["name"] for each in guard.cleared() if each["name"] in self._listed), None)
        if tool and self._turn.ledger:
            return (yield from self._run_once(guard, record, tool, self._turn.ledger))
        return (yield from self._run_guarded(guard, record, tool))

    def _record(self) -> CallRecord | None:
        if self._clearance is None or self._turn.caller is None:
            return None
        records = self._clearance["calls"]
        if confirmations.is_from_0_2(self._clearance):
            records = checkpoint_0_2.cleared_calls(self._clearance, self._turn.caller.tool_calls)
        return next((record for record in records if record["id"] == self._call["id"]), None)

    def _was_started_by_0_2(self) -> Waiting[bool]:
        if self._clearance is None or not confirmations.is_from_0_2(self._clearance):
            return False
        return (yield from checkpoint_0_2.has_started(self._clearance, self._call, self._turn.config))

    def _note_other_approvals(self) -> Waiting[None]:
        """A run that was taken up between the model and the tools was paused there by another middleware."""
        turn = self._turn
        if turn.ledger and turn.run is None and not is_resuming(turn.config):
            yield from turn.ledger.note_approved_elsewhere(turn.since)

    def _blocked(self, record: CallRecord | None) -> Waiting[set[str]]:
        """The tools that no condition can let pass."""
        if not any(entry.when for entry in {**parents_tools(), **self._listed}.values()):
            return set()
        yield from self._turn.load()
        if record and record["cleared_by"] == "condition":
            return self._in_doubt_elsewhere()  # It was proposed before the calls beside it were decided.
        return self._turn.needing_a_person(apart_from=self._message)

    def _in_doubt_elsewhere(self) -> set[str]:
        """The tools that another branch has asked about or started, since this call was cleared."""
        question = self._clearance.get("question") if self._clearance else None
        return self._turn.in_doubt(apart_from=self._message, own_question=question)

    def _run_once(
        self, guard: Guard, record: CallRecord | None, tool: str, ledger: Ledger
    ) -> Waiting[ToolResult]:
        """Save the start first, so that no resume, fork or second approval starts the call again."""
        tries = self._tries
        yield from ledger.load()
        if tries.start is None:
            is_by_model_alone = [each.get("cleared_by") for each in guard.cleared()] == ["model"]
            if is_by_model_alone and tool in self._in_doubt_elsewhere():
                return self._error(_NOT_CLEARED, blocks=tool)
            call = call_name(self._turn.since, self._message, self._call["id"])
            tries.start = yield from ledger.claim_start(call, tool, self._message, self._turn.stamp)
            if tries.start is None:
                return self._error(_MAY_HAVE_RUN, blocks=tool)

        try:
            result = yield from self._run_guarded(guard, record, tool)
        except Exception as error:
            # The tool waits for a person, and LangGraph will run it again with their answer.
            if isinstance(error, GraphInterrupt) or is_invalid_resume(error):
                yield from ledger.note_ending(tries.start, "paused")
            raise
        messages = self._messages_in(result)
        if not tries.may_have_run:
            yield from ledger.note_ending(tries.start, "without effect")
            tries.start = None
        elif all(message.status != "error" for message in messages):
            text = digest(messages[0].text) if messages else None
            yield from ledger.note_ending(tries.start, {"result": text})
        return result

    def _run_guarded(self, guard: Guard, record: CallRecord | None, tool: str | None) -> Waiting[ToolResult]:
        """`tool` is the listed tool that the call was cleared for, if any."""
        try:
            result: ToolResult = yield from guard.watch(self._handler)
        except Stopped as stopped:
            if stopped.tool not in self._listed:
                raise  # It is a parent agent's to answer.
            text = _NOT_CLEARED if guard.saw_that_nothing_ran else _NOT_FROM_INSIDE.format(name=stopped.tool)
            result = self._error(text, blocks=tool)
        finally:
            self._tries.may_have_run |= not guard.saw_that_nothing_ran

        messages = self._messages_in(result)
        errors = [message for message in messages if message.status == "error"]
        if record and record.get("is_edited"):
            _tell_of_edit(messages, record)
        if guard.edits():
            _mark(messages, blocks=tool or self._call["name"])
        elif tool:
            _mark(errors, blocks=tool if self._tries.may_have_run else None)
        elif self._call["name"] in self._listed and guard.has_seen_a_start:
            _mark(errors, blocks=None)  # It needed no confirming, so it may be retried like any tool.
        return result

    @property
    def _tries(self) -> _Tries:
        tries: _Tries = node_memory(self._turn.config).setdefault(f"tries/{self._call['id']}", _Tries())
        return tries

    def _messages_in(self, result: object) -> list[ToolMessage]:
        """The answers to this call. A tool may return a `Command`, or a list of results."""
        if isinstance(result, Command):
            update = result.update
            return self._messages_in(update.get("messages") if isinstance(update, dict) else update)
        if isinstance(result, list):
            return [message for each in result for message in self._messages_in(each)]
        return [result] if isinstance(result, ToolMessage) and result.tool_call_id == self._call["id"] else []

    def _error(self, text: str, *, blocks: str | None) -> ToolMessage:
        return ToolMessage(
            text,
            status="error",
            name=self._call["name"],
            tool_call_id=self._call["id"],
            response_metadata={BLOCKS: blocks},
        )


def _mark(messages: list[ToolMessage], *, blocks: str | None) -> None:
    for message in messages:
        message.response_metadata[BLOCKS] = blocks


def _tell_of_edit(messages: list[ToolMessage], record: CallRecord) -> None:
    note = _EDITED.format(name=record["name"], args=json.dumps(record["args"], default=str))
    for message in messages:
        if isinstance(message.content, str):
            message.content = note + message.content
        else:
            message.content = [{"type": "text", "text": note}, *message.content]
