"""A checkpointed agent that confirms refunds, with the faults and the neighbours that it may meet."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, takewhile

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelResponse
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy
from pydantic import BaseModel, field_validator

from helpers import Crash, calls, thread
from think_twice import ThinkTwiceMiddleware
from think_twice.testing import ScriptedModel

PARENTS = ["node", "function"]
"""The agent is a parent graph's node, or a node's function calls it."""
LARGE = 8
"""Under a condition, a refund of this much needs confirming."""


class TimedOut(BaseException):
    """Like a cancellation, it passes every `except Exception`."""


class ModelDown(Exception):
    pass


class ToolFailed(Exception):
    pass


class Database(InMemorySaver):
    """Safe in threads. With a `latency`, what a run has read can be stale by the time it acts on it."""

    def __init__(self):
        super().__init__()
        self.lock, self.latency = threading.RLock(), 0

    def get_tuple(self, config):
        with self.lock:
            found = super().get_tuple(config)
        time.sleep(self.latency)
        return found

    def put(self, *args, **kwargs):
        with self.lock:
            return super().put(*args, **kwargs)

    def put_writes(self, *args, **kwargs):
        with self.lock:
            return super().put_writes(*args, **kwargs)


class Retry(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        with suppress(TimedOut, ModelDown):
            return handler(request)
        return handler(request)

    async def awrap_model_call(self, request, handler):
        with suppress(TimedOut, ModelDown):
            return await handler(request)
        return await handler(request)


class BeforeTool(AgentMiddleware):
    """Calls `hook` with each tool request, and passes on the one that it returns, if any."""

    def __init__(self, hook):
        self.hook = hook

    def wrap_tool_call(self, request, handler):
        return handler(self.hook(request) or request)

    async def awrap_tool_call(self, request, handler):
        return await handler(self.hook(request) or request)


class RepairNames(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return self.repaired(handler(request))

    async def awrap_model_call(self, request, handler):
        return self.repaired(await handler(request))

    def repaired(self, response):
        [message] = response.result
        repaired = [call | {"name": call["name"].lower()} for call in message.tool_calls]
        return ModelResponse([message.model_copy(update={"tool_calls": repaired})])


class AddFee(AgentMiddleware):
    def after_model(self, state, runtime):
        message = state["messages"][-1]
        changed = list(map(with_fee, message.tool_calls))
        return {"messages": [message.model_copy(update={"tool_calls": changed})]}


def with_fee(call):
    if call["name"] != "refund":
        return call
    return call | {"args": call["args"] | {"amount": amount_in(call["args"]) + 0.5}}


def amount_in(arguments):
    return float(str(arguments["amount"]).lstrip("€"))


def is_large(request):
    return amount_in(request.tool_call["args"]) >= LARGE


class Tidied(BaseModel):
    amount: float

    @field_validator("amount", mode="before")
    @classmethod
    def without_sign(cls, value):
        return str(value).lstrip("€")


class Shop:
    """The model proposes a refund until it reads that `wanted` were paid, or has had `tries` results.

    With `tidies`, it writes "€10", which only the tool's validator makes a number. With `looks_up`, it calls
    another tool beside each refund.
    """

    def __init__(
        self,
        mode,
        *,
        parent=None,
        retries=False,
        before=(),
        after=(),
        script=None,
        tries=2,
        condition=None,
        tidies=False,
        looks_up=False,
    ):
        self.mode, self.tries, self.wanted = mode, tries, 1
        self.tidies, self.looks_up = tidies, looks_up
        self.amount = None
        """What the model proposes on every look. With `None`, each look gives a new amount."""
        self.spelling = "refund"
        self.faults = {}
        """What to raise, once, at the "model", "before the tool", "in the tool" after it has paid, or
        "beside the tool" once that has ended."""
        self.proposed, self.paid = [], []
        self.shown = None
        """The amount that a person is being asked about."""
        self._numbers, self._meeting = count(100), None
        self._request, self._refund_has_ended = None, threading.Event()

        def refund(amount: float) -> str:
            """Pay money back."""
            self.pay(amount)
            self._fail("in the tool")
            return "Refunded."

        def look_up() -> str:
            """Find the order."""
            if "beside the tool" in self.faults:
                self._refund_has_ended.wait(0.2)  # It may rightly never start.
            self._fail("beside the tool")
            return "Found."

        schema = Tidied if tidies else None
        tools = [StructuredTool.from_function(refund, args_schema=schema, handle_tool_error=True)]
        tools += [look_up] if looks_up else []
        self.model, self.saver = ScriptedModel(script or self._reply), Database()
        listed = {"refund": {"when": condition}} if condition else ["refund"]
        ours = ThinkTwiceMiddleware(confirm_tools=listed, when=lambda request: False)
        middleware = [
            _Door(self._at_the_door, self._refund_has_ended),
            *before,
            ours,
            *after,
            _Line(lambda: self._fail("model")),
        ]
        agent = create_agent(
            self.model, tools, middleware=middleware, checkpointer=None if parent else self.saver
        )
        self.graph = _inside(parent, agent, retries).compile(self.saver) if parent else agent

    def pay(self, amount):
        self.paid.append(amount)

    def write(self):
        self._request = HumanMessage("Refund my order.", id=f"request-{next(self._numbers)}")
        return self.resend()

    def resend(self):
        """The same message under the same id, as a client's retry sends it."""
        return self.send({"messages": [self._request]})

    def decide(self, kind, amount=None):
        details = {
            "edit": {"edited_action": {"name": "refund", "args": {"amount": amount}}},
            "respond": {"message": "Paid by hand."},
        }
        return self.send(Command(resume={"decisions": [{"type": kind, **details.get(kind, {})}]}))

    def send(self, value=None, config=None):
        """The output, or `None` if one of our faults stopped the run."""
        self.shown = None
        self._refund_has_ended.clear()
        with suppress(Crash, TimedOut, ModelDown, ToolFailed):
            output = self.mode.invoke(self.graph, value, config or thread(), durability="sync")
            for pause in output.get("__interrupt__", ()):
                self.shown = amount_in(pause.value["action_requests"][0]["args"])
            return output

    def approve_twice_at_once(self, interrupts=()):
        """Unless it names its question, an approval that comes late would answer the next one."""
        approval = {"decisions": [{"type": "approve"}]}
        resume = Command(resume={each.id: approval for each in interrupts} or approval)
        self._meeting, self.saver.latency = threading.Barrier(2), 0.005
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(self.send, [resume] * 2))
        self._meeting, self.saver.latency, self.shown = None, 0, None

    def _reply(self, prompt):
        turn = takewhile(lambda each: not each.text.startswith("Refund my order."), reversed(prompt))
        results = [each.text for each in turn if each.type == "tool" and each.name != "look_up"]
        if len(results) >= self.tries or sum("Refunded." in each for each in results) >= self.wanted:
            return "Done."
        number = next(self._numbers)
        self.proposed.append(amount := self.amount or number)
        message = calls(self.spelling, f"call-{number}", amount=f"€{amount}" if self.tidies else amount)
        message.tool_calls += calls("look_up", f"look-{number}").tool_calls if self.looks_up else []
        return message

    def _at_the_door(self, request):
        if request.tool_call["name"] == "look_up":
            return
        if self._meeting:
            with suppress(threading.BrokenBarrierError):  # The other run may rightly never get here.
                self._meeting.wait(0.1)
        self._fail("before the tool")

    def _fail(self, place):
        if fault := self.faults.pop(place, None):
            raise fault


class _Door(BeforeTool):
    """Also says when a refund's whole call has ended."""

    def __init__(self, hook, has_ended):
        super().__init__(hook)
        self.has_ended = has_ended

    def wrap_tool_call(self, request, handler):
        result = super().wrap_tool_call(request, handler)
        self.has_ended.set()
        return result

    async def awrap_tool_call(self, request, handler):
        result = await super().awrap_tool_call(request, handler)
        self.has_ended.set()
        return result


class _Line(AgentMiddleware):
    """Fails in the model's place, because LangChain's async models mishandle a `BaseException`."""

    def __init__(self, fail):
        self.fail = fail

    def wrap_model_call(self, request, handler):
        self.fail()
        return handler(request)

    async def awrap_model_call(self, request, handler):
        self.fail()
        return await handler(request)


def _inside(parent, agent, retries):
    async def awaiting(state):
        return await agent.ainvoke(state)

    node = agent if parent == "node" else RunnableLambda(lambda state: agent.invoke(state), awaiting)
    policy = RetryPolicy(initial_interval=0, jitter=False, retry_on=ToolFailed) if retries else None
    return StateGraph(MessagesState).add_node("agent", node, retry_policy=policy).add_edge(START, "agent")
