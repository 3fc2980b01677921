"""Independent Think Twice chains, and a vote over their answers.

START -> start -> chain (several at once) -> vote -> END
                    ^                         |
                    +-------------------------+
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Unpack

from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.graph import END, START, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.runtime import get_runtime
from langgraph.types import Checkpointer, Overwrite, Send
from typing_extensions import TypedDict

from think_twice.core.errors import no_answer
from think_twice.core.options import (
    Options,
    ThinkTwiceContext,
    check_options,
    lowered,
    requested_limits,
    without_draft,
)
from think_twice.core.records import Record, total_usage
from think_twice.core.waiting import Node, Waiting, call
from think_twice.loop.asking import Model, ask_models
from think_twice.loop.graph import ENOUGH_STEPS, Graph, build_graph
from think_twice.loop.nodes import Loop, Update, check_steps
from think_twice.loop.state import Input, Output, Stored, final_message
from think_twice.rules.comparing import Comparer
from think_twice.rules.conversation import check_question
from think_twice.rules.voting import Groups, Poll, VoteEnd, key_of, place, seconds_of

MOST_CHAINS = 128


class Chain(TypedDict):
    number: int
    record: Record
    kept: Stored | None


class EnsembleState(Output):
    limits: dict[str, Any]
    chains: Annotated[list[Chain], operator.add]
    counted: int
    groups: Groups
    seconds: float
    steps_left: RemainingSteps


def create_think_twice_ensemble(
    model: Model | Sequence[Model],
    *,
    max_chains: int = 8,
    lead: int = 2,
    checkpointer: Checkpointer = None,
    name: str = "think-twice-ensemble",
    **options: Unpack[Options],
) -> Graph:
    """Build a graph that runs independent chains until one answer is `lead` votes ahead.

    Its input and output are those of `create_think_twice`. `options` apply to each chain, except that
    the chains share the budgets. With `max_rounds=1` this is adaptive self-consistency.
    """
    for option, value in (("max_chains", max_chains), ("lead", lead)):
        if type(value) is not int or not 1 <= value <= MOST_CHAINS:
            raise ValueError(f"{option} must be 1 to {MOST_CHAINS}, got {value!r}.")
    checked = without_draft(check_options(options), "an ensemble, whose chains must be independent")
    subgraph = build_graph(Loop(ask_models(model), checked, nested=True, may_abstain=True))
    ensemble = Ensemble(max_chains, lead, checked)

    def chain(task: Any, config: RunnableConfig) -> Update:
        return _finished(task, subgraph.invoke(task, config | ENOUGH_STEPS))

    async def achain(task: Any, config: RunnableConfig) -> Update:
        return _finished(task, await subgraph.ainvoke(task, config | ENOUGH_STEPS))

    graph: StateGraph[Any, ThinkTwiceContext, Any, Any] = StateGraph(
        EnsembleState, context_schema=ThinkTwiceContext, input_schema=Input, output_schema=Output
    )
    graph.add_node("start", Node(ensemble.start))
    graph.add_node("chain", RunnableLambda(chain, achain))
    graph.add_node("vote", Node(ensemble.vote))
    graph.add_edge(START, "start")
    graph.add_conditional_edges("start", Node(ensemble.fan_out), ["chain"])
    graph.add_edge("chain", "vote")
    graph.add_conditional_edges("vote", Node(ensemble.fan_out), ["chain", END])
    return graph.compile(checkpointer, name=name)


@dataclass(frozen=True)
class Ensemble:
    max_chains: int
    lead: int
    options: Options

    def start(self, state: EnsembleState, config: RunnableConfig) -> Update:
        check_question(state["messages"])
        check_steps(1 + 2 * self.max_chains, state["steps_left"], config)
        limits = requested_limits(self.options, get_runtime().context)
        fresh = {"counted": 0, "groups": [], "seconds": 0.0, "think_twice": None}
        return fresh | {"limits": limits, "chains": Overwrite([])}

    def fan_out(self, state: EnsembleState, config: RunnableConfig) -> list[Send] | str:
        if state["think_twice"]:
            return END
        poll = self._poll(state)
        task = {"messages": state["messages"], "limits": state["limits"] | poll.budget_per_chain()}
        return [Send("chain", task | {"chain": len(poll.chains) + 1 + n}) for n in range(poll.next_wave())]

    def vote(self, state: EnsembleState, config: RunnableConfig) -> Waiting[Update]:
        records, groups = self._poll(state).chains, state["groups"]
        for index in range(state["counted"], len(records)):
            if (answer := records[index]["answer"]) is None:
                continue
            agreements: list[bool] = []
            for first, *_ in groups:
                if not any(agreements):
                    agreements.append(
                        (yield from call(Comparer.of(self.options).same, records[first]["answer"], answer))
                    )
            groups = place(groups, index, agreements)

        seconds = state["seconds"] + seconds_of(records[state["counted"] :])
        update: Any = {"counted": len(records), "groups": groups, "seconds": seconds}
        poll = self._poll(state | update)
        reason = poll.stop_reason()
        return dict(update) | (_result(poll, _in_order(state), reason) if reason else {})

    def _poll(self, state: EnsembleState) -> Poll:
        records = [chain["record"] for chain in _in_order(state)]
        options = lowered(self.options, state["limits"])
        return Poll(records, state["groups"], state["seconds"], self.max_chains, self.lead, options)


def _finished(task: Any, output: Any) -> Update:
    return {"chains": [Chain(number=task["chain"], record=output["think_twice"], kept=output["kept"])]}


def _in_order(state: EnsembleState) -> list[Chain]:
    return sorted(state["chains"], key=lambda chain: chain["number"])


def _result(poll: Poll, chains: list[Chain], reason: VoteEnd) -> Update:
    winner = poll.winner()
    rounds = [round_ for chain in poll.chains for round_ in chain["rounds"]]
    record = {
        "answer": None if winner is None else poll.chains[winner]["answer"],
        "stop_reason": reason,
        "verified": None if winner is None else poll.chains[winner]["verified"],
        "usage": total_usage(rounds),
        "votes": [
            {
                "key": key_of(poll.chains[group[0]]),
                "count": len(group),
                "chains": [each + 1 for each in group],
            }
            for group in sorted(poll.groups, key=lambda group: (winner not in group, -len(group)))
        ],
        "chains": poll.chains,
    }
    if winner is None:  # A refusal or a tool call leaves a message without an answer.
        winner = next((index for index, chain in enumerate(chains) if chain["kept"]), None)
    if winner is None:
        raise no_answer(rounds, record)
    return {"think_twice": record, "messages": [final_message(chains[winner]["kept"], record)]}
