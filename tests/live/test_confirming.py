"""Only large refunds are confirmed, on a real model."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from helpers import thread
from think_twice import ThinkTwiceMiddleware

pytestmark = pytest.mark.live

VAGUE = "Use the tool to refund order 8. It came damaged, so guess an amount between 310 and 890 euros."


def test_a_small_refund_takes_no_extra_call_and_a_doubtful_large_one_pauses(quick):
    @tool(return_direct=True)
    def refund(order: int, euros: int) -> str:
        """Pay money back to a customer."""
        paid.append((order, euros))
        return "Refunded."

    paid, requests = [], []
    counting = wrap_model_call(lambda request, handler: requests.append(request) or handler(request))
    large = {"refund": {"when": lambda request: request.tool_call["args"]["euros"] > 50}}
    middleware = [ThinkTwiceMiddleware(confirm_tools=large, when=False), counting]
    agent = create_agent(quick, [refund], middleware=middleware, checkpointer=InMemorySaver())

    agent.invoke({"messages": "Use the tool to refund order 7, for 24 euros."}, thread("small"))
    assert (paid, len(requests)) == ([(7, 24)], 1)

    for attempt in "123":  # The model may make the same guess twice, and that is a confirmed call.
        paid.clear()
        output = agent.invoke({"messages": VAGUE}, thread(attempt))
        print(f"Attempt {attempt} paid {paid}, after {len(requests)} calls in all.")
        if "__interrupt__" in output:
            break
    [pause] = output["__interrupt__"]
    [action] = pause.value["action_requests"]
    print(action["description"])
    assert paid == []
    agent.invoke(Command(resume={pause.id: {"decisions": [{"type": "approve"}]}}), thread(attempt))
    assert paid == [(8, action["args"]["euros"])]
