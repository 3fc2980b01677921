"""Think Twice inside `create_agent`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse, ModelResponse, ToolCallRequest
from langchain_core.runnables import RunnableLambda
from langgraph.config import get_config
from langgraph.types import Command

from think_twice.adapters.codecs import Response
from think_twice.adapters.middleware.agent_call import AgentCall, HandBack, Request
from think_twice.adapters.middleware.confirming import Confirmation
from think_twice.adapters.middleware.gate import GateState, run_if_cleared
from think_twice.adapters.thinker import Thinker
from think_twice.core.options import VoteOptions, check_vote_options, without_draft
from think_twice.core.records import RECORD_KEY, all_rounds, without_model_text
from think_twice.core.waiting import Waiting, arun, call, invoke, run
from think_twice.ensemble.ledger import Ledger, Page
from think_twice.loop.asking import prepared
from think_twice.loop.replies import with_returned_text
from think_twice.text.cleaning import without_inline_reasoning


class ThinkTwiceMiddleware(AgentMiddleware[Any, Any]):
    """Rethink an agent's final answer, and the calls of chosen tools, with the agent's own model.

    Args:
        confirm_tools: Tools that run only once the model has proposed the same call again. A mapping
            names, for each tool, the arguments that must match. Other tools' calls pass through.
        when: Decides from the model request whether to rethink a final answer. Sync or async.
        full_record: Put the whole record on the message. By default it holds no model text, which
            guardrails would not redact and every later checkpoint would repeat.
        **options: See `Options`. With `max_chains` or `parallel`, independent chains vote.
    """

    def __init__(
        self,
        *,
        confirm_tools: Sequence[str] | Mapping[str, Sequence[str] | None] = (),
        when: Callable[[Request], bool | Awaitable[bool]] | None = None,
        full_record: bool = False,
        **options: Unpack[VoteOptions],
    ) -> None:
        if when is not None and not callable(when):
            raise ValueError(f"when must be a function of the model request, or None, got {when!r}.")
        if not isinstance(full_record, bool):
            raise ValueError(f"full_record must be True or False, got {full_record!r}.")
        self.when, self.full_record = when, full_record
        self._thinker = Thinker(without_draft(check_vote_options(options), "the middleware"))
        self._confirmation = Confirmation(confirm_tools)
        if self._confirmation.listed:
            self.state_schema = GateState

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Any:
        return run(self._respond(request, handler))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Any:
        return await arun(self._respond(request, handler))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return run(run_if_cleared(request, handler, self._confirmation.listed))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        return await arun(run_if_cleared(request, handler, self._confirmation.listed))

    def _respond(self, request: Request, handler: Callable[[Request], Any]) -> Waiting[Any]:
        config, calls = get_config(), self._confirmation.codec(request)
        rethinks_text = self.when is None or (yield from call(self.when, request))
        if not (rethinks_text or calls):
            request = request.override(model=prepared(request.model, config))
            return _stripped((yield from invoke(RunnableLambda(handler, name="agent-model"), request, {})))

        agent = AgentCall(request, handler, calls, None if rethinks_text else config)
        _check_key(self._thinker.options["key"], agent.schema.fields())
        ledger = yield from Ledger.of_node(config)
        page = yield from ledger.open_page("agent")
        with ledger.using(page):
            try:
                response, record, updates = yield from self._rethink(agent, page)
            except HandBack as signal:
                response, record, updates = _stripped(signal.response), None, signal.updates
            response, clearance = yield from self._confirmation.settle(request, response, record, page)
        updates = [*map(tuple, updates), *clearance.items()]
        return ExtendedModelResponse(response, Command(update=updates)) if updates else response

    def _rethink(self, agent: AgentCall, page: Page) -> Waiting[tuple[Response, Any, list[Any]]]:
        # Most of an agent's turns are tool calls, and a vote should not multiply their cost.
        may_need_no_vote = bool(agent.request.tools) and not self._thinker.options["parallel"]
        record, reply = yield from self._thinker.answer(
            agent,
            agent.question(),
            get_config(),
            page,
            opens_alone=may_need_no_vote or bool(agent.live_config),
        )
        response = agent.response(with_returned_text(reply, record))
        is_passed_through = record["stop_reason"] == "tool_call" and not any(
            each["status"] == "complete" for each in all_rounds(record)
        )
        shown = record if self.full_record else without_model_text(record)
        for message in [] if is_passed_through else [response.result[0], response.result[-1]]:
            message.response_metadata = {**message.response_metadata, RECORD_KEY: shown}
        return response, record, reply.get("updates", [])


def _stripped(response: Response) -> Response:
    return ModelResponse(list(map(without_inline_reasoning, response.result)), response.structured_response)


def _check_key(key: Any, fields: set[str] | None) -> None:
    names = [] if key is None or callable(key) else [key] if isinstance(key, str) else key
    if fields and (unknown := [name for name in names if name not in fields]):
        raise ValueError(f"key names {unknown[0]!r}, but the response has {', '.join(sorted(fields))}.")
