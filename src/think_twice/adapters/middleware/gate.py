"""Let a listed tool run only with a clearance, and only once. Whatever went round the check stops here."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from itertools import count, takewhile
from typing import Annotated, Any, Literal, NotRequired

from langchain.agents.middleware import AgentState, ToolCallRequest
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from typing_extensions import TypedDict

from think_twice.adapters.fingerprint import fingerprint
from think_twice.core.internals import checkpointer_of, node_memory
from think_twice.core.waiting import Waiting, wait
from think_twice.ensemble.ledger import Ledger

STATE_KEY = "think_twice_clearance"
_BLOCKS = "think_twice_blocks"

_NOT_CLEARED = "This call did not run, because it was never confirmed. Propose it again if it is needed."
_MAY_HAVE_RUN = (
    "This call was started once, and then the run stopped. It may or may not have taken effect, so it was "
    "not started again. Check before you repeat it."
)
_NOT_FROM_INSIDE = (
    "This was stopped when it tried to use {name}, which did not run. {name} must be confirmed, so call it "
    "yourself."
)


class Refusal(TypedDict):
    status: Literal["success", "error"]
    content: str


class Clearance(TypedDict):
    """The verdict on the calls of the agent's latest message."""

    message: str
    calls: list[str]
    refusals: dict[str, Refusal]
    """By call id, what the agent is told in place of a result."""
    blocked: list[str]
    """Tools that the model cannot confirm, because retries might agree by chance."""
    since: str | None
    """The user's message that was the latest when they were blocked."""
    ledger: str


class GateState(AgentState[Any]):
    think_twice_clearance: NotRequired[Annotated[Clearance, PrivateStateAttr]]


def last_user_message(messages: Sequence[BaseMessage]) -> str | None:
    return next((message.id for message in reversed(messages) if _is_from_user(message)), None)


def blocked_tools(state: Mapping[str, Any]) -> list[str]:
    """From the state, which outlasts a summary, and from the messages, which outlast a stateless call."""
    turn = takewhile(lambda message: not _is_from_user(message), reversed(state["messages"]))
    blocked = [message.response_metadata[_BLOCKS] for message in turn if _BLOCKS in message.response_metadata]
    clearance = state.get(STATE_KEY)
    if clearance and last_user_message(state["messages"]) in (None, clearance["since"]):
        blocked += clearance["blocked"]
    return blocked


def run_if_cleared(
    request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any], listed: Collection[str]
) -> Waiting[Any]:
    if not listed:
        return (yield from wait(handler, handler, request))
    name, call_id = request.tool_call["name"], request.tool_call["id"] or ""
    clearance = _clearance(request)
    if clearance and (refusal := clearance["refusals"].get(call_id)):
        return ToolMessage(**refusal, name=name, tool_call_id=call_id, response_metadata={_BLOCKS: name})
    if name not in listed:
        return (yield from _guarded(request, handler, listed))
    if not clearance or call_id not in clearance["calls"]:
        return _error(request, _NOT_CLEARED)
    return (yield from _at_most_once(request, _guarded(request, handler, listed), clearance))


def _clearance(request: ToolCallRequest) -> Clearance | None:
    clearance: Clearance | None = request.state.get(STATE_KEY)
    caller = next((message for message in reversed(request.state["messages"]) if message.type == "ai"), None)
    return clearance if clearance and caller and caller.id == clearance["message"] else None


def _at_most_once(request: ToolCallRequest, work: Waiting[Any], clearance: Clearance) -> Waiting[Any]:
    """Note the start of the call, so that a run which dies in it does not make it again."""
    config = request.runtime.config
    if not checkpointer_of(config):
        return (yield from work)
    memory = node_memory(config)
    if "started" not in memory:  # Otherwise this is the user's own retry.
        call = fingerprint(request.tool_call["id"], request.tool_call["args"])
        ledger = yield from Ledger(config, f"{clearance['ledger']}.{call}").loaded()
        attempt = next(n for n in count() if f"paused/{n}" not in ledger.entries)
        if f"started/{attempt}" in ledger.entries:
            return _error(request, _MAY_HAVE_RUN)
        yield from ledger.put(f"started/{attempt}", True)
        memory["started"] = ledger, attempt
    try:
        return (yield from work)
    except GraphInterrupt:  # It asked a person, and LangGraph will run it again with the answer.
        ledger, attempt = memory["started"]
        yield from ledger.put(f"paused/{attempt}", True)
        raise


class _Unconfirmed(GraphBubbleUp):
    """Bubbles up, so that no retry or error handler inside the calling tool hides it."""


class _Guard(BaseCallbackHandler):
    """Stops a listed tool that another tool starts. A deep agent's sub-agents get its tools, but not us."""

    run_inline = True
    raise_error = True

    def __init__(self, listed: Collection[str], call_id: str | None) -> None:
        self.listed, self.call_id = listed, call_id
        self.running = 0

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **kwargs: Any) -> None:
        # A sub-agent's model may number its calls as the main one does, so the id alone proves nothing.
        is_the_call_itself = kwargs.get("tool_call_id") == self.call_id and not self.running
        if serialized["name"] in self.listed and not is_the_call_itself:
            raise _Unconfirmed(serialized["name"])
        self.running += 1

    def on_tool_end(self, *args: Any, **kwargs: Any) -> None:
        self.running -= 1

    on_tool_error = on_tool_end


_guard: ContextVar[BaseCallbackHandler | None] = ContextVar("think_twice_guard", default=None)
register_configure_hook(_guard, inheritable=False)


def _guarded(
    request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any], listed: Collection[str]
) -> Waiting[Any]:
    outer = _guard.get()
    # A sub-agent with this middleware takes over the guard for the tools that it confirms itself.
    names = {*listed, *(outer.listed if isinstance(outer, _Guard) else ())}
    if request.tool_call["name"] in names and request.tool_call["name"] not in listed:
        raise _Unconfirmed(request.tool_call["name"])
    token = _guard.set(_Guard(names - {request.tool_call["name"]}, request.tool_call["id"]))
    try:
        return (yield from wait(handler, handler, request))
    except _Unconfirmed as stopped:
        return _error(request, _NOT_FROM_INSIDE.format(name=stopped))
    finally:
        _guard.reset(token)


def _error(request: ToolCallRequest, text: str) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, status="error", name=call["name"], tool_call_id=call["id"])


def _is_from_user(message: BaseMessage) -> bool:
    """Middleware writes human messages too, such as summaries, and marks them with their source."""
    return message.type == "human" and "lc_source" not in message.additional_kwargs
