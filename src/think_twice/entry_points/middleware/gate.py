"""Let a listed tool start only with the arguments that were cleared, and only once."""

import json
from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from itertools import count
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import ToolCallRequest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.types import Command

from think_twice.core.internals import node_memory, reviewers_edits
from think_twice.core.waiting import Waiting, wait
from think_twice.engine.log import digest
from think_twice.engine.schemas import validated
from think_twice.entry_points.middleware.turn import BLOCKS, STATE_KEY, CallRecord, Turn
from think_twice.migrations import checkpoint_0_2
from think_twice.text.json_text import canonical_json

Handler = Callable[[ToolCallRequest], Any]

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

_starting: dict[str, str] = {}
"""The starts that this process is saving. Not every checkpointer settles two writes at once."""


def run_if_cleared(request: ToolCallRequest, handler: Handler, listed: Collection[str]) -> Waiting[Any]:
    call, config = request.tool_call, request.runtime.config
    turn, clearance = Turn(request.state, config), request.state.get(STATE_KEY)
    records: list[CallRecord] = []
    if clearance and turn.caller and turn.caller.id == clearance["message"]:
        records = clearance["calls"]
        if "ledger" in clearance:
            if (yield from checkpoint_0_2.has_started(clearance, call, config)):
                return _error(request, _MAY_HAVE_RUN, call["name"])
            records = checkpoint_0_2.cleared_calls(clearance, vars(turn.caller)["tool_calls"])
    record = next((each for each in records if each["id"] == call["id"]), None)
    if record and "refusal" in record:
        return refusal_message(record)

    guard = _Guard(request, listed, record)
    if call["name"] in guard.listed and call["name"] not in listed:
        raise _Unconfirmed(call["name"])  # This is a sub-agent, and only its parent confirms that tool.
    if call["name"] in listed and not guard.allows(call["name"], call["args"]):
        return _error(request, _NOT_CLEARED, None)
    tool = next((each["name"] for each in guard.cleared() if each["name"] in listed), None)
    work = guard.run(handler)
    result = yield from (_at_most_once(work, guard, tool, turn) if tool and turn.log else work)

    if record and record.get("is_edited"):
        note = _EDITED.format(name=record["name"], args=json.dumps(record["args"], default=str))
        for message in _tool_messages(result):
            is_text = isinstance(message.content, str)
            message.content = (
                f"{note}{message.content}" if is_text else [{"type": "text", "text": note}, *message.content]
            )
    for message in _tool_messages(result) if tool else ():
        if len(guard.cleared()) > bool(record) or guard.had_no_effect():  # A person's edit blocks too.
            message.response_metadata[BLOCKS] = None if guard.had_no_effect() else tool
    return result


def refusal_message(record: CallRecord) -> ToolMessage:
    name = record["name"]
    return ToolMessage(
        **record["refusal"], name=name, tool_call_id=record["id"], response_metadata={BLOCKS: name}
    )


def _at_most_once(work: Waiting[Any], guard: "_Guard", tool: str, turn: Turn) -> Waiting[Any]:
    """Save the start of the call first, so that no resume, fork or second approval starts it again."""
    assert turn.log is not None
    request, log, message = guard.request, turn.log, turn.caller.id if turn.caller else None
    memory = node_memory(request.runtime.config)
    if "start" not in memory:  # Otherwise this is the user's own retry.
        yield from log.load()
        by_model = [each.get("cleared_by") for each in guard.cleared()] == ["model"]
        if by_model and tool in turn.in_doubt(apart_from=message):  # Another branch got there first.
            return _error(request, _NOT_CLEARED, tool)
        call = digest(turn.since, message, request.tool_call["id"])
        start = next(name for n in count() if log.get(f"ended/{(name := f'{call}.{n}')}") != "without effect")
        entry = turn.stamped({"tool": tool, "message": message, "by": (own := str(uuid4()))})
        place = f"{request.runtime.config['configurable']['thread_id']}/{start}"
        if log.get(f"started/{start}") or _starting.setdefault(place, own) != own:
            return _error(request, _MAY_HAVE_RUN, tool)
        try:
            if (yield from log.put_first(f"started/{start}", entry)) != entry:
                return _error(request, _MAY_HAVE_RUN, tool)
        finally:
            del _starting[place]
        memory["start"] = log, start
    log, start = memory["start"]
    try:
        result = yield from work
    except GraphInterrupt:  # It asked a person, and LangGraph will run it again with the answer.
        yield from log.put(f"ended/{start}", "without effect")
        raise
    if guard.had_no_effect() and not memory.setdefault("has_run", False):
        del memory["start"]
        yield from log.put(f"ended/{start}", "without effect")
    elif all(each.status != "error" for each in _tool_messages(result)):
        yield from log.put(f"ended/{start}", "well")
    return result


class _Unconfirmed(GraphBubbleUp):
    """Bubbles up, so that no retry or error handler on the way hides it."""


class _Guard(BaseCallbackHandler):
    """Checks a listed tool where it starts: behind any later middleware, or inside another tool."""

    run_inline = True
    raise_error = True

    def __init__(self, request: ToolCallRequest, listed: Collection[str], record: CallRecord | None) -> None:
        outer = _guard.get()
        # A sub-agent with this middleware takes over the guard for the tools that it confirms itself.
        self.listed: set[str] = {*listed, *(outer.listed if isinstance(outer, _Guard) else ())}
        self.request, self.record = request, record
        self.running: list[str] = []
        self.is_stopped = False

    def cleared(self) -> list[Mapping[str, Any]]:
        """The call as it was confirmed or approved, and as a person has edited it since."""
        edits = reviewers_edits(self.request.runtime.config, self.request.state, self.request.tool_call["id"])
        return [*filter(None, [self.record]), *edits]

    def allows(self, name: str, arguments: Mapping[str, Any]) -> bool:
        """LangChain hides the arguments that it injects, even if the model wrote them."""
        visible = set(arguments).union(
            *(tool.args for tool in self.request.runtime.tools if tool.name == name)
        )
        calls = (each["args"] for each in self.cleared() if each["name"] == name)
        cleared = ({n: value for n, value in each.items() if n in visible} for each in calls)
        return canonical_json(arguments) in map(canonical_json, cleared)

    def had_no_effect(self) -> bool:
        """Whether it was stopped at its start, or refused its arguments."""
        tool, arguments = self.request.tool, self.request.tool_call["args"]
        if self.is_stopped or tool is None or [each["args"] for each in self.cleared()] != [arguments]:
            return self.is_stopped
        return validated(tool.tool_call_schema, arguments) is None

    def run(self, handler: Handler) -> Waiting[Any]:
        token = _guard.set(self)
        try:
            return (yield from wait(handler, handler, self.request))
        except _Unconfirmed as stopped:
            text = _NOT_CLEARED if self.is_stopped else _NOT_FROM_INSIDE.format(name=stopped)
            return _error(self.request, text, None if self.is_stopped else self.request.tool_call["name"])
        finally:
            _guard.reset(token)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **kwargs: Any) -> None:
        name = serialized["name"]
        if name in self.listed and name not in self.running:  # A tool may wrap another of its own name.
            # A sub-agent's model may number its calls as the main one does, so the id alone proves nothing.
            is_the_call = not self.running and kwargs.get("tool_call_id") == self.request.tool_call["id"]
            if not (is_the_call and self.allows(name, kwargs.get("inputs") or {})):
                self.is_stopped = not self.running
                raise _Unconfirmed(name)
        self.running.append(name)

    def on_tool_end(self, *args: Any, **kwargs: Any) -> None:
        del self.running[-1:]

    on_tool_error = on_tool_end


_guard: ContextVar[BaseCallbackHandler | None] = ContextVar("think_twice_guard", default=None)
register_configure_hook(_guard, inheritable=False)


def _tool_messages(result: Any) -> list[ToolMessage]:
    is_command = isinstance(result, Command) and isinstance(result.update, dict)
    messages = result.update.get("messages", []) if is_command else [result]
    return [each for each in messages if isinstance(each, ToolMessage)]


def _error(request: ToolCallRequest, text: str, blocks: str | None) -> ToolMessage:
    name, call_id = request.tool_call["name"], request.tool_call["id"]
    return ToolMessage(
        text, status="error", name=name, tool_call_id=call_id, response_metadata={BLOCKS: blocks}
    )
