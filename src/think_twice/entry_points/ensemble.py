"""The vote as a graph: START -> start -> vote -> END. The chains run inside `vote`."""

from collections.abc import Sequence
from typing import Any, Unpack

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.graph import END, START
from langgraph.runtime import get_runtime
from langgraph.types import Checkpointer

from think_twice.core.errors import no_answer
from think_twice.core.failures import for_clients
from think_twice.core.limits import lowered, requested_limits
from think_twice.core.options import (
    ENSEMBLE_CHAINS,
    Model,
    VoteOptions,
    check_vote_options,
    showing,
    without_draft,
)
from think_twice.core.waiting import Node, Waiting
from think_twice.engine.chain import is_served
from think_twice.engine.choosing import Models
from think_twice.engine.job import Job
from think_twice.engine.streams import into_messages_stream
from think_twice.engine.vote import Vote
from think_twice.entry_points.state import Graph, Output, Update, new_graph, output_of, sampler_for
from think_twice.entry_points.steps import steps_in_node
from think_twice.migrations import checkpoint_0_1, checkpoint_0_2


class EnsembleState(Output):
    limits: dict[str, Any]


@showing(VoteOptions)
def create_think_twice_ensemble(
    model: Model | Sequence[Model],
    *,
    response_format: Any = None,
    checkpointer: Checkpointer = None,
    name: str = "think-twice-ensemble",
    **options: Unpack[VoteOptions],
) -> Graph:
    """Build a graph that runs up to `max_chains` (8) independent chains, until one answer is `lead` ahead.

    Its input and output are those of `create_think_twice`. The options apply to each chain, except that
    the chains share the budgets. With `max_rounds=1` this is adaptive self-consistency.

    Args:
        model: A chat model or a model string. A list gives one per round, and its last repeats.
        response_format: A schema, as for `with_structured_output`. The output gains `"structured_response"`.
        checkpointer: Lets a run resume without repeating a call. A subgraph uses its parent's.
        name: What traces, servers and MCP clients call the graph.
    """
    checked = without_draft(check_vote_options(options, ENSEMBLE_CHAINS), "an ensemble")
    models = Models.of(model, checked, is_vote=True)
    sampler = sampler_for(response_format, models, checked)

    def start(state: EnsembleState, config: RunnableConfig) -> Update:
        Job(list(state["messages"]), checked, models, sampler, config).check()
        limits = requested_limits(checked, get_runtime().context)
        return {"limits": limits, "think_twice": None, **checkpoint_0_1.without_chains(state)}

    def vote(state: EnsembleState, config: RunnableConfig) -> Waiting[Update]:
        job = Job(list(state["messages"]), lowered(checked, state["limits"]), models, sampler, config)
        job.announce = get_stream_writer()
        job.show = into_messages_stream(config)
        steps = yield from steps_in_node(job, lambda: checkpoint_0_2.Run(["vote"], None))
        with steps:
            steps.older = checkpoint_0_1.chains_in(state) or steps.older
            record, reply, _, cause = yield from Vote(job, opens_alone=False).run()
            if reply is None:
                yield from steps.discard()
                raise for_clients(no_answer(record), cause) if cause and is_served() else no_answer(record)
        return output_of(reply, record, sampler)

    graph = new_graph(EnsembleState, checkpoint_0_1.ENSEMBLE_KEYS, response_format)
    graph.add_node("start", Node(start))
    graph.add_node("vote", Node(vote))
    graph.add_edge(START, "start")
    graph.add_edge("start", "vote")
    graph.add_edge("vote", END)
    checkpoint_0_1.add_chain_node(graph)
    return graph.compile(checkpointer, name=name)
