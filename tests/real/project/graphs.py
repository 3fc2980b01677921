"""Graphs that a user might add to langgraph.json."""

import os
from pathlib import Path
from typing import TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_openai import ChatOpenAI
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

from think_twice import (
    ThinkTwiceContext,
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    with_think_twice,
)
from think_twice.server.model import served_model, served_options

model = ChatOpenAI(
    model="their-own",
    base_url=os.environ["THINK_TWICE_BASE_URL"],
    api_key=os.environ.get("THINK_TWICE_API_KEY", "none"),
    max_tokens=500,
    max_retries=0,
)


class Total(BaseModel):
    value: int


class Count(TypedDict):
    count: int


def verify(answer, messages):
    if "crash" in answer:
        raise ValueError("model_timeout: in verify")
    return False


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    with Path(__file__).with_name("refunded").open("a") as file:
        print(order, file=file)
    return f"Refunded {amount}."


async def answer(state):
    get_stream_writer()("Any event at all")
    return {"messages": [await model.ainvoke(state["messages"])]}


async def only_the_text(state):
    return {"messages": [("ai", (await thinker.ainvoke(state["messages"])).text)]}


def one_node(schema, node):
    return StateGraph(schema).add_node("only", node).add_edge(START, "only")


own = create_think_twice(model, template="\nWas {answer} right?", verify=verify, max_rounds=2, name="own")
drafting = create_think_twice(served_model(), stream_drafts="reasoning", second_opinion=True, name="drafting")
thinker = with_think_twice(served_model(), **served_options())
in_a_node = one_node(MessagesState, only_the_text).compile()
plain = one_node(MessagesState, answer).compile()
pausing = one_node(MessagesState, answer).compile(interrupt_before=["only"])
counter = one_node(Count, lambda state: {"count": state["count"] + 1}).compile()
reviewed_vote = create_think_twice_ensemble(served_model(), review=True, max_chains=2, name="reviewed_vote")
extractor = create_agent(model, middleware=[ThinkTwiceMiddleware()], response_format=ToolStrategy(Total))
refunds = create_agent(
    served_model(),
    [refund],
    middleware=[
        PIIMiddleware("email", apply_to_output=True),
        ThinkTwiceMiddleware(confirm_tools=["refund"], max_rounds=2),
    ],
    context_schema=ThinkTwiceContext,
)
