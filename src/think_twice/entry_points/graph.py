"""The Think Twice graph. Its nodes take the steps of `engine/chain.py`, with a checkpoint after each.

START -> start -> think -> strip-reasoning -> END
                    ^             |
                    +-- re-ask <--+

The state's keys are stored, so changing one takes a migration. Working keys hold no message objects,
because LangGraph would stream any that a node returns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Unpack, get_type_hints

from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.errors import GraphInterrupt, GraphRecursionError
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.managed import RemainingSteps
from langgraph.runtime import get_runtime
from langgraph.types import Checkpointer, Interrupt, Overwrite, interrupt
from typing_extensions import TypedDict

from think_twice.core.errors import NoAnswerError, no_answer
from think_twice.core.internals import checkpointer_of, forget_resume_value, growing_list, take_resume_value
from think_twice.core.limits import ThinkTwiceContext, lowered, requested_limits
from think_twice.core.options import Model, Options, VoteOptions, check_options, round_limit, showing
from think_twice.core.records import Record, Role, WorkingRound
from think_twice.core.waiting import Node, Waiting
from think_twice.engine.chain import Chain, returned_reply, split_draft
from think_twice.engine.checkpoint_log import NodeLog
from think_twice.engine.job import Job
from think_twice.engine.log import Steps, digest_of_messages
from think_twice.engine.objects import ObjectSampler
from think_twice.engine.replies import StoredReply, with_record
from think_twice.engine.review import review
from think_twice.engine.samplers import Lineup, Sampler
from think_twice.engine.streams import into_messages_stream
from think_twice.migrations import graph_state
from think_twice.rules.agreement import chain_record
from think_twice.rules.conversation import re_ask_text
from think_twice.rules.policy import is_role, next_step, wants_second_opinion

Graph = CompiledStateGraph[Any, ThinkTwiceContext, Any, Any]
Update = dict[str, Any]

_STEPS_PER_ROUND = 3


class Input(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]


class Output(Input):
    think_twice: Record | None


class State(Output):
    limits: dict[str, Any]
    """What this run's context asked for. Kept here because contexts are not checkpointed."""
    question: str
    """A digest of the messages that the rounds answer."""
    re_ask: str | None
    raw: dict[str, Any] | None
    """The latest call's outcome, until its reasoning is stripped."""
    rounds: Annotated[list[WorkingRound], growing_list()]


class StartState(Input):
    steps_left: RemainingSteps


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
    lineup = Lineup.of(model, checked)
    nodes = _Nodes(checked, lineup, sampler_for(response_format, lineup, checked))
    # Each key costs time in every step, so one that is not needed is left out.
    opinion = {"raw_opinion": dict[str, Any] | None} if wants_second_opinion(checked) else {}
    graph = new_graph(State, graph_state.OLD_KEYS | opinion, response_format)
    graph.add_node("start", Node(nodes.start), input_schema=StartState).add_edge(START, "start")
    graph.add_node("think", Node(nodes.think)).add_edge("think", "strip-reasoning")
    graph.add_node("strip-reasoning", Node(nodes.strip_reasoning))
    graph.add_node("re-ask", Node(nodes.re_ask))

    openers = [] if checked["draft"] else ["think"]
    if wants_second_opinion(checked):
        graph.add_node("second-opinion", Node(nodes.second_opinion))
        graph.add_edge("second-opinion", "strip-reasoning")
        openers.append("second-opinion")
    for opener in openers or ["strip-reasoning"]:
        graph.add_edge("start", opener)

    after_stripping, after_review = {"again": "re-ask", "done": END}, {"again": "think", "done": END}
    if lineup.strong:
        graph.add_node("escalate", Node(nodes.escalate)).add_edge("escalate", "strip-reasoning")
        after_stripping["in doubt"] = "re-ask" if checked["review"] else "escalate"
        after_review["in doubt"] = "escalate"
    graph.add_conditional_edges("strip-reasoning", Node(nodes.route), after_stripping)  # type: ignore[arg-type]
    if checked["review"]:
        graph.add_conditional_edges("re-ask", Node(nodes.route), after_review)  # type: ignore[arg-type]
    else:
        graph.add_edge("re-ask", "think")
    return graph.compile(checkpointer, name=name)


@dataclass(frozen=True)
class _Nodes:
    """Judging and review share a step with their neighbours, as each step costs a checkpoint."""

    options: VoteOptions
    lineup: Lineup
    sampler: Sampler

    def start(self, state: StartState, config: RunnableConfig) -> Update:
        """Forget the last turn, and refuse a run that could not finish before it costs anything."""
        Job(list(state["messages"]), self.options, self.lineup, self.sampler, config).check()
        limits = requested_limits(self.options, get_runtime().context)
        needed = _STEPS_PER_ROUND * (2 if self.lineup.strong else round_limit(lowered(self.options, limits)))
        if needed > state["steps_left"]:
            raise GraphRecursionError(
                f"This run may take {needed} steps, which recursion_limit={config.get('recursion_limit')} "
                f"does not allow. Pass {{'recursion_limit': {needed + 1}}} as its config."
            )
        question = _digest(state["messages"], config)
        draft = split_draft(state["messages"])[1] | {"question": question} if self.options["draft"] else None
        forgotten = {"rounds": Overwrite([]), "think_twice": None, "re_ask": None}
        return {**forgotten, "limits": limits, "question": question, "raw": draft}

    def think(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        """Make one model call. Its reply is saved before anything else can fail."""
        return self._call("main", "raw", state, config)

    def second_opinion(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        return self._call("second_opinion", "raw_opinion", state, config)

    def escalate(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        return self._call("escalation", "raw", state, config)

    def strip_reasoning(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        """Keep only the answers, judge them, and end the run if the policy says so."""
        chain, question = yield from self._chain(state, config, is_logged=True)
        raws: Update = {name: raw for name in ("raw", "raw_opinion") if (raw := state.get(name))}
        for raw in raws.values():
            outcome: Any = raw if "question" in raw else graph_state.upgraded_outcome(raw)
            role = outcome.get("role", "main")
            if outcome.get("question", question) == question and (chain.rounds or role == "main"):
                yield from chain.strip_reasoning(role, outcome)
        options = chain.job.options
        if wants_second_opinion(options) and next_step(chain.rounds, options) == "second_opinion":
            # Only after a corrected question, which finds the graph past that node.
            yield from chain.strip_reasoning("second_opinion", (yield from chain.think("second_opinion")))
        try:
            return dict.fromkeys(raws) | self._changes_and_output(chain, question, state)
        except NoAnswerError:
            yield from chain.job.steps.log.load()
            if chain.job.steps.get("failed"):  # This is a retry, which only new calls can help.
                return {**dict.fromkeys(raws), "rounds": Overwrite([])}
            yield from chain.job.steps.put("failed", True)
            raise

    def re_ask(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        """Carry the standing answer forward, and nothing else. With `review=True`, a person sees it first."""
        if not self.options["review"] and state.get("question") == _digest(state["messages"], config):
            return {"re_ask": re_ask_text(self.options["template"], state["rounds"])}
        chain, question = yield from self._chain(state, config, is_logged=True)
        if self.options["review"] and not chain.rounds:
            take_resume_value(config)  # The question was corrected, so that verdict is on an old answer.
        elif self.options["review"]:
            yield from review(chain.rounds, None, chain.kind, lambda _, asked: _ask_person(asked, config))
        return {"re_ask": chain.re_ask()} | self._changes_and_output(chain, question, state)

    def route(self, state: State, config: RunnableConfig) -> str:
        """A run has a record once it is over."""
        if state["think_twice"]:
            return "done"
        return "in doubt" if self.lineup.strong and state["rounds"] else "again"

    def _call(self, role: Role, key: str, state: State, config: RunnableConfig) -> Waiting[Update]:
        chain, question = yield from self._chain(state, config, is_logged=False)
        if role == "escalation" and not chain.rounds:  # The question was corrected.
            role = "main"
        outcome = yield from chain.think(role, state["re_ask"] if chain.rounds and role == "main" else None)
        return {key: {**outcome, "role": role, "question": question}}

    def _chain(self, state: State, config: RunnableConfig, *, is_logged: bool) -> Waiting[tuple[Chain, str]]:
        """The run so far, and the digest of its question. Rounds that answer another question are dropped."""
        messages, question = state["messages"], _digest(state["messages"], config)
        if "question" not in state:
            rounds = graph_state.upgraded_rounds(state)
        else:
            rounds = [each.copy() for each in state["rounds"]] if question == state["question"] else []
        asked = messages[:-1] if self.options["draft"] and messages[-1].type == "ai" else messages
        job = Job(list(asked), lowered(self.options, state["limits"]), self.lineup, self.sampler, config)
        job.announce = get_stream_writer()
        if self.options["stream_drafts"] == "reasoning":
            job.show, job.drafts_id = into_messages_stream(config), f"drafts-{asked[-1].id}"
        if is_logged and checkpointer_of(config):  # For the reader and the user's functions.
            job.steps = Steps(NodeLog.of(config), f"{question}/")
        chain = Chain(job, rounds=rounds)
        if is_logged and "question" not in state:
            for answer in (each for each in rounds if each["status"] == "complete"):
                yield from chain.kind.give_key(answer)
        return chain, question

    def _changes_and_output(self, chain: Chain, question: str, state: State) -> Update:
        """The changes to the rounds and, if the run is over, its output."""
        old, rounds, options = state["rounds"], chain.rounds, chain.job.options
        update: Update = {"rounds": rounds[len(old) :] if rounds[: len(old)] == old else Overwrite(rounds)}
        update |= {} if question == state.get("question") else {"question": question}
        if is_role(reason := next_step(rounds, options)):
            return update
        record = chain_record(rounds, reason, options)
        if (reply := returned_reply(rounds, reason)) is None:
            raise no_answer(record)
        return update | output_of(reply, record, self.sampler)


def new_graph(
    state: type, more_keys: dict[str, Any], response_format: Any
) -> StateGraph[Any, ThinkTwiceContext, Any, Any]:
    """A graph with our input and output, and with `more_keys` in its state."""

    def with_keys(schema: type, keys: dict[str, Any]) -> Any:
        hints = get_type_hints(schema, include_extras=True)
        return TypedDict(schema.__name__, hints | keys)  # type: ignore[operator]

    added = {} if response_format is None else {"structured_response": Any}
    schema, output = with_keys(state, more_keys | added), with_keys(Output, added)
    return StateGraph(schema, context_schema=ThinkTwiceContext, input_schema=Input, output_schema=output)


def sampler_for(response_format: Any, lineup: Lineup, options: Options) -> Sampler:
    return Sampler() if response_format is None else ObjectSampler(response_format, lineup, options)


def output_of(reply: StoredReply, record: Record, sampler: Sampler) -> Update:
    message, value = sampler.delivered(reply)
    output = {"think_twice": record, "messages": [with_record(message, record)]}
    return output | ({"structured_response": value} if isinstance(sampler, ObjectSampler) else {})


def _ask_person(question: Interrupt, config: RunnableConfig) -> Waiting[Any]:
    try:
        return interrupt(question.value)
    except GraphInterrupt:
        yield from forget_resume_value(config)
        raise


def _digest(messages: Sequence[AnyMessage], config: RunnableConfig) -> str:
    """Without a checkpointer, nobody can change the messages during a run."""
    return digest_of_messages(messages) if checkpointer_of(config) else ""
