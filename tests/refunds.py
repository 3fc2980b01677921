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
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy

from helpers import Crash, calls, thread
from think_twice import ThinkTwiceMiddleware
from think_twice.testing import ScriptedModel

PARENTS = ["node", "function"]
"""The agent is a parent graph's node, or a node's function calls it."""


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
    return call | {"args": call["args"] | {"amount": call["args"]["amount"] + 0.5}}


class Shop:
    """The model proposes a refund until it reads that one was paid, or has had `tries` results."""

    def __init__(self, mode, *, parent=None, retries=False, before=(), after=(), script=None, tries=2):
        self.mode, self.tries = mode, tries
        self.amount = None
        """What the model proposes on every look. With `None`, each look gives a new amount."""
        self.spelling = "refund"
        self.faults = {}
        """What to raise, once, at the "model", "before the tool", or "in the tool" after it has paid."""
        self.proposed, self.paid = [], []
        self.shown = None
        """The amount that a person is being asked about."""
        self._numbers, self._meeting = count(100), None

        def refund(amount: float) -> str:
            """Pay money back."""
            self.pay(amount)
            self._fail("in the tool")
            return "Refunded."

        self.model, self.saver = ScriptedModel(script or self._reply), Database()
        ours = ThinkTwiceMiddleware(confirm_tools=["refund"], when=lambda request: False)
        middleware = [_Door(self._at_the_door), *before, ours, *after, _Line(lambda: self._fail("model"))]
        agent = create_agent(
            self.model, [refund], middleware=middleware, checkpointer=None if parent else self.saver
        )
        self.graph = _inside(parent, agent, retries).compile(self.saver) if parent else agent

    def pay(self, amount):
        self.paid.append(amount)

    def write(self):
        return self.send({"messages": [HumanMessage("Refund my order.")]})

    def decide(self, kind, amount=None):
        details = {
            "edit": {"edited_action": {"name": "refund", "args": {"amount": amount}}},
            "respond": {"message": "Paid by hand."},
        }
        return self.send(Command(resume={"decisions": [{"type": kind, **details.get(kind, {})}]}))

    def send(self, value=None, config=None):
        """The output, or `None` if one of our faults stopped the run."""
        self.shown = None
        with suppress(Crash, TimedOut, ModelDown, ToolFailed):
            output = self.mode.invoke(self.graph, value, config or thread(), durability="sync")
            for pause in output.get("__interrupt__", ()):
                self.shown = pause.value["action_requests"][0]["args"]["amount"]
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
        results = [each.text for each in turn if each.type == "tool"]
        if len(results) >= self.tries or any("Refunded." in each for each in results):
            return "Done."
        number = next(self._numbers)
        self.proposed.append(amount := self.amount or number)
        return calls(self.spelling, f"call-{number}", amount=amount)

    def _at_the_door(self, request):
        if self._meeting:
            with suppress(threading.BrokenBarrierError):  # The other run may rightly never get here.
                self._meeting.wait(0.1)
        self._fail("before the tool")

    def _fail(self, place):
        if fault := self.faults.pop(place, None):
            raise fault


class _Door(BeforeTool):
    """An agent takes only one middleware of each class."""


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
