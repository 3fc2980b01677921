"""Think Twice inside `create_agent`: `rethinking.py` rethinks an answer, `confirming/` confirms a call."""

from collections.abc import Awaitable, Callable
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse, ToolCallRequest

from think_twice.core.options import VoteOptions, check_vote_options, showing, without_draft
from think_twice.core.waiting import Waiting, arun, run
from think_twice.entry_points.middleware.confirming import Confirmer
from think_twice.entry_points.middleware.confirming.gate import ToolResult
from think_twice.entry_points.middleware.confirming.listed import ConfirmTools, checked_tools
from think_twice.entry_points.middleware.confirming.state import GateState
from think_twice.entry_points.middleware.model_step import ModelSteps, plain_call
from think_twice.entry_points.middleware.rethinking import Rethinker, When
from think_twice.entry_points.middleware.sampler import Handler, Request, Response
from think_twice.rules.looks import look_limit

Answer = Response | ExtendedModelResponse[Any]


class ThinkTwiceMiddleware(AgentMiddleware[Any, Any]):
    """Rethink an agent's final answer, and confirm the calls of chosen tools."""

    @showing(VoteOptions)
    def __init__(
        self,
        *,
        confirm_tools: ConfirmTools = (),
        when: When = None,
        full_record: bool = False,
        **options: Unpack[VoteOptions],
    ) -> None:
        """Build the middleware.

        Args:
            confirm_tools: Tools that run only once blind looks propose the same call. A mapping gives,
                for each tool, the arguments that must match, or `{"arguments": [...], "when": function}`.
                A call for which that function of its `ToolCallRequest` is false passes, as other tools' do.
            when: Decides from the model request whether to rethink a final answer. `False` never does.
            full_record: Put the whole record on the message. By default it holds no model text, which
                guardrails would not redact and every later checkpoint would repeat.
        """
        if not isinstance(full_record, bool):
            raise ValueError(f"full_record must be True or False, got {full_record!r}.")
        listed = checked_tools(confirm_tools)
        checked = without_draft(check_vote_options(options), "the middleware")
        self.when = when
        self.full_record = full_record
        self._model_steps = ModelSteps(checked, full_record=full_record, confirms_calls=bool(listed))
        self._rethinker = Rethinker(when)
        self._confirmer: Confirmer | None = None
        if listed:
            self._confirmer = Confirmer(listed, look_limit(checked, options.get("max_chains")))
            self.state_schema = GateState

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Answer:
        return run(self._respond(request, handler))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Answer:
        return await arun(self._respond(request, handler))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        if self._confirmer is None:
            return handler(request)
        return run(self._confirmer.run_tool(request, handler))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        if self._confirmer is None:
            return await handler(request)
        return await arun(self._confirmer.run_tool(request, handler))

    def _respond(self, request: Request, handler: Handler) -> Waiting[Answer]:
        rethinks = yield from self._rethinker.wants(request)
        if not rethinks and self._confirmer is None:
            return (yield from plain_call(request, handler))
        step = yield from self._model_steps.begin(request, handler)
        with step.job.steps:
            if self._confirmer is None:
                result = yield from self._rethinker.rethink(step)
                return step.finished(step.response_to(result))
            # The reply may be a call that needs confirming, so nothing else is started beside it.
            rethinking = self._rethinker.rethink(step, opens_alone=True) if rethinks else None
            response, updates = yield from self._confirmer.respond(step, rethinking)
            return step.finished(response, updates)
