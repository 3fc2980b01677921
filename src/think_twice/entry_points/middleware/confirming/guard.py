"""Watch a tool call from where tools really start: behind any later middleware, or inside another tool."""

import traceback
from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any
from uuid import UUID

from langchain.agents.middleware import ToolCallRequest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp

from think_twice.core.internals import reviewers_edits
from think_twice.core.waiting import Waiting, run, wait
from think_twice.entry_points.middleware.confirming.listed import Listed
from think_twice.entry_points.middleware.confirming.state import CallRecord
from think_twice.text.json_text import canonical_json

_active: ContextVar[BaseCallbackHandler | None] = ContextVar("think_twice_guard", default=None)
register_configure_hook(_active, inheritable=False)


class Stopped(GraphBubbleUp):
    """Stops a listed tool that may not start. It bubbles up, so that no retry or error handler hides it."""

    def __init__(self, tool: str) -> None:
        super().__init__(tool)
        self.tool = tool


def parents_tools() -> Mapping[str, Listed]:
    """In a sub-agent, the tools that the agents above it confirm."""
    outer = _active.get()
    return outer.listed if isinstance(outer, Guard) else {}


class Guard(BaseCallbackHandler):
    """Stops a listed tool unless its call is cleared or exempt, and sees whether anything ran."""

    run_inline = True
    raise_error = True

    def __init__(
        self,
        request: ToolCallRequest,
        listed: Mapping[str, Listed],
        record: CallRecord | None,
        blocked: Collection[str],
    ) -> None:
        """The calls of a tool that is `blocked` need confirming, whatever its condition says."""
        self.request = request
        self.listed = {**parents_tools(), **listed}
        self.blocked = set(blocked)
        outer = _active.get()
        if isinstance(outer, Guard):
            self.blocked |= outer.blocked
        self._record = record
        self._exempt: set[str] = set()
        self._running: dict[UUID, str] = {}
        self._may_have_run: set[UUID] = set()
        self._was_turned_away = False

    @property
    def has_seen_a_start(self) -> bool:
        return bool(self._may_have_run) or self._was_turned_away

    @property
    def saw_that_nothing_ran(self) -> bool:
        """Seeing no start proves nothing, as a later middleware may carry out the call by itself."""
        return self._was_turned_away and not self._may_have_run

    def edits(self) -> list[Mapping[str, Any]]:
        """What a person has put in the call's place since, through `HumanInTheLoopMiddleware`."""
        request = self.request
        return reviewers_edits(request.runtime.config, request.state, request.tool_call["id"])

    def cleared(self) -> list[Mapping[str, Any]]:
        """The call as it was confirmed or approved, and as a person has edited it."""
        if self._record and self._record["cleared_by"] in ("model", "person"):
            return [self._record, *self.edits()]
        return self.edits()

    def is_cleared(self, call: ToolCall) -> bool:
        # LangChain does not show us the arguments that it injects, even if the model wrote them too.
        tool = self._tool_named(call["name"])
        visible = {*call["args"], *(tool.args if tool else ())}
        for cleared in self.cleared():
            arguments = {name: value for name, value in cleared["args"].items() if name in visible}
            if cleared["name"] == call["name"] and canonical_json(arguments) == canonical_json(call["args"]):
                return True
        return False

    def is_exempt(self, call: ToolCall) -> Waiting[bool]:
        """Whether a listed tool's condition lets the call pass. It is asked once about the same arguments."""
        name = call["name"]
        spelling = canonical_json([name, call["args"]])
        if name not in self.blocked and spelling not in self._exempt:
            request = replace(self.request, tool_call=call, tool=self._tool_named(name))
            if not (yield from self.listed[name].needs_confirming(request)):
                self._exempt.add(spelling)
        return spelling in self._exempt

    def watch(self, handler: Callable[[ToolCallRequest], Any]) -> Waiting[Any]:
        request = self.request
        if isinstance(request.tool, StructuredTool | Tool) and request.tool.handle_validation_error:
            request = request.override(tool=self._showing_refusals(request.tool))
        token = _active.set(self)
        try:
            return (yield from wait(handler, handler, request))
        finally:
            _active.reset(token)

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **kwargs: Any
    ) -> None:
        name = serialized["name"]
        if name in self.listed and not self._may_start(
            name, kwargs.get("inputs"), kwargs.get("tool_call_id")
        ):
            self._was_turned_away = True
            raise Stopped(name)
        self._running[run_id] = name
        self._may_have_run.add(run_id)

    def on_tool_end(self, output: object, *, run_id: UUID, **kwargs: Any) -> None:
        self._running.pop(run_id, None)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._running.pop(run_id, None)
        self._note_refusal(error, run_id)

    def _may_start(self, name: str, arguments: dict[str, Any] | None, call_id: str | None) -> bool:
        call = ToolCall(name=name, args=arguments or {}, id=call_id)
        outermost = next(iter(list(self._running.values())), None)
        # A sub-agent's model may number its calls as the main one does, so the id alone proves nothing.
        is_the_call = outermost is None and call_id == self.request.tool_call["id"]
        if is_the_call and self.is_cleared(call):
            return True
        if name == outermost and any(each["name"] == name for each in self.cleared()):
            return True  # A cleared tool may wrap another of its own name.
        return arguments is not None and run(self.is_exempt(call))

    def _note_refusal(self, error: BaseException, run_id: UUID | None) -> None:
        if run_id and _is_refusal_of_arguments(error):
            self._may_have_run.discard(run_id)
            self._was_turned_away = True

    def _showing_refusals(self, tool: BaseTool) -> BaseTool:
        """A copy that shows us the errors which it turns into text. No callback hears of those."""
        handling = tool.handle_validation_error

        def handle(error: Any) -> str:
            self._note_refusal(error, next(iter(list(self._running)), None))
            if callable(handling):
                return handling(error)
            return handling if isinstance(handling, str) else "Tool input validation error"

        return tool.model_copy(update={"handle_validation_error": handle})

    def _tool_named(self, name: str) -> BaseTool | None:
        tools = [self.request.tool, *self.request.runtime.tools]
        return next((tool for tool in tools if tool and tool.name == name), None)


def _is_refusal_of_arguments(error: BaseException) -> bool:
    """Whether the tool's schema raised it before the tool's function was reached.

    The function may raise the same class of error after it has paid, so this goes by where it was raised.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames]
    if any(frame.f_code.co_name in ("_run", "_arun") for frame in frames):
        return False
    return packages[-1:] == ["pydantic"] and set(packages) <= {"langchain_core", "pydantic"}
