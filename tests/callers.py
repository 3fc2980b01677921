"""Every entry point behind one signature: it takes a model and options, and gives the text and the record."""

from langchain.agents import create_agent

from think_twice import (
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    create_think_twice_tool,
    with_think_twice,
)


def _last(output):
    message = output["messages"][-1]
    return message.text, message.response_metadata["think_twice"]


def graph(mode, model, question="Q", **options):
    return _last(mode.invoke(create_think_twice(model, **options), {"messages": question}))


def ensemble(mode, model, question="Q", **options):
    voter = create_think_twice_ensemble(model, **{"max_chains": 1} | options)
    return _last(mode.invoke(voter, {"messages": question}))


def middleware(mode, model, question="Q", **options):
    agent = create_agent(model, middleware=[ThinkTwiceMiddleware(full_record=True, **options)])
    return _last(mode.invoke(agent, {"messages": question}))


def runnable(mode, model, question="Q", **options):
    return _last({"messages": [mode.invoke(with_think_twice(model, **options), question)]})


def tool(mode, model, question="Q", **options):
    call = {"type": "tool_call", "name": "think_twice", "id": "1", "args": {"question": question}}
    result = mode.invoke(create_think_twice_tool(model, **options), call)
    return result.text, result.artifact


VOTERS = [ensemble, middleware, runnable, tool]
ALL = [graph, *VOTERS]
