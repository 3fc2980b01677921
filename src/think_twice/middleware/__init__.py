"""Think Twice inside `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.config import merge_configs
from langgraph.config import get_config

from think_twice.graph import ENOUGH_STEPS, build_graph
from think_twice.middleware.agent_call import AgentCall, NotAnAnswer
from think_twice.nodes import Loop
from think_twice.options import Options, check_options, without_draft
from think_twice.steps import Steps, arun, call, invoke, run

Request = ModelRequest[Any]
Response = ModelResponse[Any]
_CALL = "__think_twice_call"


class ThinkTwiceMiddleware(AgentMiddleware[Any, Any]):
    """Rethink an agent's final answer with the agent's own model. Tool calls pass through.

    Args:
        when: Decides from the model request whether to rethink at all. Sync or async.
        **options: See `Options`.
    """

    def __init__(
        self, *, when: Callable[[Request], bool | Awaitable[bool]] | None = None, **options: Unpack[Options]
    ) -> None:
        if when is not None and not callable(when):
            raise ValueError(f"when must be a function of the model request, or None, got {when!r}.")
        self.when = when
        self.options = without_draft(check_options(options), "the middleware")
        # Compiled once, and run as a subgraph of the agent's model node, so that it resumes per round.
        loop = Loop(lambda turn: turn.config["configurable"][_CALL].ask(turn), self.options, nested=True)
        self._graph = build_graph(loop)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        return run(self._rethink(request, handler))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        return await arun(self._rethink(request, handler))

    def _rethink(self, request: Request, handler: Callable[[Request], Any]) -> Steps[Response]:
        model: RunnableLambda[Request, Response] = RunnableLambda(handler, name="agent-model")
        if self.when and not (yield from call(self.when, request)):
            return (yield from invoke(model, request, {}))
        agent = AgentCall(request, model)
        config = merge_configs(get_config(), {"configurable": {_CALL: agent}}, ENOUGH_STEPS)
        try:
            output = yield from invoke(self._graph, {"messages": agent.question()}, config)
        except NotAnAnswer as signal:
            return signal.response
        return agent.response(output["kept"], output["think_twice"])
