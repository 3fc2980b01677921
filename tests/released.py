"""The programs whose half-done runs are in stored/checkpoints-0.1, each built from a model and a saver."""

from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

from helpers import calls
from think_twice import (
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    create_think_twice_tool,
    with_think_twice,
)
from think_twice.testing import ScriptedModel


class Total(BaseModel):
    value: int


def graph(model, saver, **options):
    return create_think_twice(model, checkpointer=saver, **options)


def ensemble(model, saver, **options):
    return create_think_twice_ensemble(model, checkpointer=saver, **options)


def middleware(model, saver, response_format=None, **options):
    ours = ThinkTwiceMiddleware(**options)
    return create_agent(model, middleware=[ours], response_format=response_format, checkpointer=saver)


def structured(model, saver, **options):
    return middleware(model, saver, ToolStrategy(Total), **options)


def runnable(model, saver, **options):
    def solve(state):
        solver = with_think_twice(model, **options)
        return {"messages": [solver.invoke(each.text) for each in state["messages"]]}

    return StateGraph(MessagesState).add_node(solve).add_edge(START, "solve").compile(saver)


def tool(model, saver, **options):
    def delegate(prompt):
        return prompt[-1].text if prompt[-1].type == "tool" else calls("think_twice", question="Q")

    tools = [create_think_twice_tool(model, **options)]
    return create_agent(ScriptedModel(delegate), tools, checkpointer=saver)
