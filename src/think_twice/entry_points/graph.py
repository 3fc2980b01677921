"""The Think Twice graph. Its nodes take the steps of `engine/chain.py`, with a checkpoint after each.

START -> start -> think -> strip-reasoning -> END
                    ^             |
                    +-- re-ask <--+

`second-opinion`, `escalate` and `review` are added for the options that need them.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Unpack

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START
from langgraph.types import Checkpointer

from think_twice.core.options import Model, Options, check_options, showing
from think_twice.core.waiting import Node
from think_twice.engine.choosing import Models
from think_twice.entry_points.nodes import Nodes
from think_twice.entry_points.state import Graph, Raw, StartState, State, new_graph, sampler_for
from think_twice.migrations import graph_state
from think_twice.rules.policy import wants_second_opinion


@showing(Options)
def create_think_twice(
    model: Model | Sequence[Model],
    *,
    response_format: Any = None,
    checkpointer: Checkpointer = None,
    name: str = "think-twice",
    **options: Unpack[Options],
) -> Graph:
    """Build a graph that answers, drops the reasoning, and asks again with only that answer.

    It takes `{"messages": ...}`, adds one `AIMessage`, and puts the run's record under `"think_twice"`.

    Args:
        model: A chat model or a model string. A list gives one per round, and its last repeats.
        response_format: A schema, as for `with_structured_output`. The output gains `"structured_response"`.
        checkpointer: Lets a run resume at the round where it stopped. A subgraph uses its parent's.
        name: What traces, servers and MCP clients call the graph.
    """
    checked = check_options(options)
    models = Models.of(model, checked)
    nodes = Nodes(checked, models, sampler_for(response_format, models, checked))
    has_opinion = wants_second_opinion(checked)

    # Each key of the state costs time in every step, so one that is not needed is left out.
    opinion_key: dict[str, object] = {"raw_opinion": Raw | None} if has_opinion else {}
    graph = new_graph(State, graph_state.OLD_KEYS | opinion_key, response_format)

    def add(name: str, node: Callable[[State, RunnableConfig], Any]) -> None:
        graph.add_node(name, Node(graph_state.upgrading(name, node, nodes)))

    graph.add_node("start", Node(nodes.start), input_schema=StartState)
    add("think", nodes.think)
    add("strip-reasoning", nodes.strip_reasoning)
    add("re-ask", nodes.re_ask)
    graph.add_edge(START, "start")
    graph.add_edge("think", "strip-reasoning")
    graph.add_edge("re-ask", "think")
    onward: dict[Hashable, str] = {"again": "re-ask", "done": END}

    if not checked["draft"]:
        graph.add_edge("start", "think")
    elif not has_opinion:
        graph.add_edge("start", "strip-reasoning")
    if has_opinion:
        add("second-opinion", nodes.second_opinion)
        graph.add_edge("start", "second-opinion")
        graph.add_edge("second-opinion", "strip-reasoning")
    if models.strong:
        add("escalate", nodes.escalate)
        graph.add_edge("escalate", "strip-reasoning")
        onward["in doubt"] = "escalate"
    if checked["review"]:
        add("review", nodes.review)
        graph.add_conditional_edges("review", Node(nodes.route), dict(onward))
        onward["review"] = "review"
    if has_opinion:  # A question that is corrected during a pause needs a new opinion.
        onward["no opinion yet"] = "second-opinion"
    graph.add_conditional_edges("strip-reasoning", Node(nodes.route), onward)
    return graph.compile(checkpointer, name=name)
