"""The Think Twice graph. Every entry point runs it.

START -> start -> think -> strip-reasoning, judge, stop -> END
                    ^                               |
                    +------ re-ask, after review <--+
"""

from collections.abc import Sequence
from typing import Any, Unpack

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from think_twice.core.limits import ThinkTwiceContext
from think_twice.core.options import MOST_ROUNDS, Options, check_options
from think_twice.core.waiting import Node
from think_twice.loop.asking import Model, ModelSource
from think_twice.loop.host import Host
from think_twice.loop.nodes import STEPS_PER_ROUND, Loop
from think_twice.loop.state import (
    Input,
    NestedInput,
    NestedOutput,
    NestedStartState,
    NestedState,
    Output,
    SavedState,
    StartState,
    State,
    in_one_step,
)

Graph = CompiledStateGraph[Any, ThinkTwiceContext, Any, Any]

ENOUGH_STEPS: RunnableConfig = {"recursion_limit": STEPS_PER_ROUND * MOST_ROUNDS + 2}


def create_think_twice(
    model: Model | Sequence[Model],
    *,
    checkpointer: Checkpointer = None,
    name: str = "think-twice",
    **options: Unpack[Options],
) -> Graph:
    """Build a graph that answers, drops the reasoning, and asks again with only that answer.

    It takes `{"messages": ...}`, adds one `AIMessage`, and puts the run's record under `"think_twice"`.

    Args:
        model: A chat model or a model string. A list gives one per round, and its last repeats.
        checkpointer: Lets a run resume at the round where it stopped. A subgraph uses its parent's.
        name: What traces, servers and MCP clients call the graph.
        **options: See `Options`.
    """
    checked = check_options(options)
    return build_graph(Loop(checked, Host(ModelSource(model))), checkpointer, name)


def build_graph(loop: Loop, checkpointer: Checkpointer = None, name: str = "think-twice") -> Graph:
    graph: StateGraph[Any, ThinkTwiceContext, Any, Any] = StateGraph(
        NestedState if loop.nested else SavedState,
        context_schema=ThinkTwiceContext,
        input_schema=NestedInput if loop.nested else Input,
        output_schema=NestedOutput if loop.nested else Output,
    )
    # Judging, stopping and review share a step with their neighbours. As steps of their own, they would
    # cost a checkpoint each, and fewer rounds would fit under LangChain's recursion limit of 25.
    graph.add_node("start", Node(loop.start), input_schema=NestedStartState if loop.nested else StartState)
    graph.add_node("think", in_one_step(loop.think))
    graph.add_node("strip-reasoning", in_one_step(loop.strip_reasoning, loop.judge, loop.stop))
    graph.add_node("re-ask", in_one_step(loop.review, loop.re_ask))

    graph.add_edge(START, "start")
    graph.add_edge("start", "strip-reasoning" if loop.options["draft"] else "think")
    graph.add_edge("think", "strip-reasoning")
    graph.add_conditional_edges("strip-reasoning", Node(_next), {"again": "re-ask", "done": END})
    if loop.options["review"]:
        graph.add_conditional_edges("re-ask", Node(_next), {"again": "think", "done": END})
    else:
        graph.add_edge("re-ask", "think")
    return graph.compile(checkpointer, name=name)


def _next(state: State, config: RunnableConfig) -> str:
    """A run has a record once it is over."""
    return "done" if state["think_twice"] else "again"
