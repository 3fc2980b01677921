"""Think Twice inside `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Any, Unpack, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.runnables import RunnableLambda
from langgraph.config import get_config

from think_twice.adapters.middleware.agent_call import AgentCall, NotAnAnswer
from think_twice.adapters.subgraph import Caller, Subgraph
from think_twice.core.options import Options, check_options, without_draft
from think_twice.core.waiting import Waiting, arun, call, invoke, run
from think_twice.loop.state import Stored

Request = ModelRequest[Any]
Response = ModelResponse[Any]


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
        self._subgraph = Subgraph(without_draft(check_options(options), "the middleware"))

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        return run(self._rethink(request, handler))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        return await arun(self._rethink(request, handler))

    def _rethink(self, request: Request, handler: Callable[[Request], Any]) -> Waiting[Response]:
        model: RunnableLambda[Request, Response] = RunnableLambda(handler, name="agent-model")
        if self.when and not (yield from call(self.when, request)):
            return (yield from invoke(model, request, {}))
        agent = AgentCall(request, model)
        try:
            output = yield from self._subgraph.run(
                Caller(agent.ask, agent.fits), agent.question(), get_config()
            )
        except NotAnAnswer as signal:
            return signal.response
        return agent.response(cast(Stored, output["kept"]), output["think_twice"])
