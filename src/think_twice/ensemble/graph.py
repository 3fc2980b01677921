"""The ensemble as a graph: START -> start -> vote -> END. The chains run inside `vote`."""

from collections.abc import Sequence
from typing import Any, Unpack

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Checkpointer

from think_twice.core.errors import no_answer
from think_twice.core.failures import for_clients
from think_twice.core.limits import ThinkTwiceContext, requested_limits
from think_twice.core.options import ENSEMBLE_CHAINS, VoteOptions, check_vote_options, without_draft
from think_twice.core.records import all_rounds
from think_twice.core.waiting import Node, Waiting
from think_twice.ensemble.chain import Job
from think_twice.ensemble.ledger import Ledger
from think_twice.ensemble.vote import Vote
from think_twice.loop import checkpoint_0_1
from think_twice.loop.asking import Model, ModelSource
from think_twice.loop.events import into_messages_stream
from think_twice.loop.graph import ENOUGH_STEPS, Graph, build_graph
from think_twice.loop.host import Host
from think_twice.loop.nodes import Loop
from think_twice.loop.replies import final_message
from think_twice.loop.state import Input, Output, Update
from think_twice.rules.conversation import check_question


class EnsembleState(Output, checkpoint_0_1.EnsembleKeys):
    limits: dict[str, Any]


def create_think_twice_ensemble(
    model: Model | Sequence[Model],
    *,
    checkpointer: Checkpointer = None,
    name: str = "think-twice-ensemble",
    **options: Unpack[VoteOptions],
) -> Graph:
    """Build a graph that runs up to `max_chains` (8) independent chains, until one answer is `lead` ahead.

    Its input and output are those of `create_think_twice`. `options` apply to each chain, except that
    the chains share the budgets. With `max_rounds=1` this is adaptive self-consistency.
    """
    checked = without_draft(check_vote_options(options, ENSEMBLE_CHAINS), "an ensemble")
    source, loop = ModelSource(model), build_graph(Loop(checked, nested=True))

    def start(state: EnsembleState, config: RunnableConfig) -> Update:
        check_question(state["messages"])
        limits = requested_limits(checked, get_runtime().context)
        return {"limits": limits, "think_twice": None, **checkpoint_0_1.FORGET_CHAINS}

    def vote(state: EnsembleState, config: RunnableConfig) -> Waiting[Update]:
        ledger = yield from Ledger.of_node(config)
        page = yield from ledger.open_page("vote")
        job = Job(loop, source, list(state["messages"]), config, page, into_messages_stream(config))
        with ledger.using(page):
            poll = Vote(job, checked, state["limits"], opens_alone=False)
            record, reply = yield from poll.run(checkpoint_0_1.finished_chains(state))
            if reply is None:
                yield from page.tear_out()
                error = no_answer(all_rounds(record), record)
                raise for_clients(error, poll.error) if poll.error and get_runtime().server_info else error
        return {"think_twice": record, "messages": [final_message(reply, record)]}

    graph: StateGraph[Any, ThinkTwiceContext, Any, Any] = StateGraph(
        EnsembleState, context_schema=ThinkTwiceContext, input_schema=Input, output_schema=Output
    )
    graph.add_node("start", Node(start)).add_node("vote", Node(vote))
    graph.add_edge(START, "start").add_edge("start", "vote").add_edge("vote", END)
    old_chain = checkpoint_0_1.chain_node(
        loop, lambda config: Host(source).attached_to(config) | ENOUGH_STEPS
    )
    graph.add_node("chain", old_chain).add_edge("chain", "vote")
    return graph.compile(checkpointer, name=name)
