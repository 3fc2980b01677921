"""The graph's nodes. Each does one step of `engine/chain.py`, on the chain that the state holds.

The node whose step ends the run also writes the output, as a node for that would cost every run a checkpoint.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.errors import GraphInterrupt, GraphRecursionError
from langgraph.runtime import get_runtime
from langgraph.types import Interrupt, Overwrite, interrupt

from think_twice.core.errors import no_answer
from think_twice.core.internals import checkpointer_of, forget_resume_value, take_resume_value
from think_twice.core.limits import lowered, requested_limits
from think_twice.core.options import VoteOptions, round_limit
from think_twice.core.records import Record, Role
from think_twice.core.waiting import Waiting
from think_twice.engine.chain import Chain, split_draft
from think_twice.engine.checkpoint_log import NodeLog
from think_twice.engine.choosing import Models
from think_twice.engine.job import Job
from think_twice.engine.log import Steps, digest_of_messages
from think_twice.engine.samplers import Sampler
from think_twice.engine.streams import into_messages_stream
from think_twice.entry_points.handover import Handover
from think_twice.entry_points.state import Raw, StartState, State, Update, output_of
from think_twice.rules.conversation import re_ask_text
from think_twice.rules.policy import is_stop, next_step, wants_second_opinion
from think_twice.rules.reporting import chain_record, returned_reply
from think_twice.rules.rounds import Fact

_STEPS_PER_ROUND = 3
_RAW_KEYS = ("raw", "raw_opinion")
_ROUTES = {"second_opinion": "no opinion yet", "escalation": "in doubt", "review": "review"}


@dataclass(frozen=True)
class Nodes:
    options: VoteOptions
    models: Models
    sampler: Sampler
    handover: Handover = field(default_factory=Handover)

    def start(self, state: StartState, config: RunnableConfig) -> Update:
        """Forget the last turn, and refuse a run that could not finish before it costs anything."""
        messages = state["messages"]
        Job(list(messages), self.options, self.models, self.sampler, config).check()
        limits = requested_limits(self.options, get_runtime().context)
        self._check_steps_left(lowered(self.options, limits), state["steps_left"], config)

        question = _digest(messages, config)
        draft = {**split_draft(messages)[1], "question": question} if self.options["draft"] else None
        return {
            "limits": limits,
            "question": question,
            "raw": draft,
            "rounds": Overwrite([]),
            "re_ask": None,
            "think_twice": None,
        }

    def think(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        """Make one model call. Its reply is saved before anything else can fail."""
        return self._call("main", state, config)

    def second_opinion(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        return self._call("second_opinion", state, config)

    def escalate(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        return self._call("escalation", state, config)

    def strip_reasoning(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        """Turn the new replies into rounds, each with only its answer and its reading."""
        question = _digest(state["messages"], config)
        chain = self.chain(state, config, question)
        update: Update = {}
        for key in _RAW_KEYS:
            raw = cast(Raw | None, state.get(key))
            if raw is None:
                continue
            update[key] = None
            # A reply to a question that was then corrected is dropped. So is an opinion with no round 1.
            if raw["question"] == question and (chain.facts or raw["role"] == "main"):
                yield from chain.strip_reasoning(raw)
        return update | (yield from self._progress(chain, state, question))

    def review(self, state: State, config: RunnableConfig) -> Waiting[Update]:
        """Let a person accept or correct the standing answer."""
        question = _digest(state["messages"], config)
        chain = self.chain(state, config, question)
        if chain.course.standing is None:  # The question was corrected, so any decision is on an old answer.
            take_resume_value(config)
        else:
            yield from chain.review(lambda _, request: _ask_person(request, config))
        return (yield from self._progress(chain, state, question))

    def re_ask(self, state: State, config: RunnableConfig) -> Update:
        """Carry the latest whole reply forward, and nothing else."""
        course = self.handover.course_of(_facts(state, _digest(state["messages"], config)))
        return {"re_ask": re_ask_text(self.options["template"], course)}

    def route(self, state: State, config: RunnableConfig) -> str:
        if state["think_twice"]:  # A run has its record once it is over.
            return "done"
        if not self.options["review"] and not wants_second_opinion(self.options):
            return "again"
        step = next_step(self.handover.course_of(state["rounds"]), lowered(self.options, state["limits"]))
        return _ROUTES.get(step, "again")

    def chain(self, state: State, config: RunnableConfig, question: str) -> Chain:
        """The run so far, ready to read. A node's log keeps what the reader and the user's functions gave."""
        chain = self._chain_to_ask(state, config, question)
        chain.recall_readings()
        if checkpointer_of(config):
            chain.job.steps = Steps(NodeLog.of(config), f"{question}/")
        return chain

    def _chain_to_ask(self, state: State, config: RunnableConfig, question: str) -> Chain:
        """The run so far, for one model call. That needs no log, as the checkpoint saves its reply."""
        messages = state["messages"]
        has_draft = self.options["draft"] and messages[-1].type == "ai"
        asked = messages[:-1] if has_draft else messages
        job = Job(list(asked), lowered(self.options, state["limits"]), self.models, self.sampler, config)
        job.announce = get_stream_writer()
        if self.options["stream_drafts"] == "reasoning":
            job.show = into_messages_stream(config)
            job.drafts_id = f"drafts-{asked[-1].id}"
        chain = Chain(job)
        facts = _facts(state, question)
        chain.take_up(facts, self.handover.course_of(facts))
        return chain

    def _check_steps_left(self, options: VoteOptions, steps_left: int, config: RunnableConfig) -> None:
        rounds = 2 if self.models.strong else round_limit(options)
        needed = _STEPS_PER_ROUND * rounds
        if needed > steps_left:
            raise GraphRecursionError(
                f"This run may take {needed} steps, which recursion_limit={config.get('recursion_limit')} "
                f"does not allow. Pass {{'recursion_limit': {needed + 1}}} as its config."
            )

    def _call(self, role: Role, state: State, config: RunnableConfig) -> Waiting[Update]:
        question = _digest(state["messages"], config)
        chain = self._chain_to_ask(state, config, question)
        if not _is_due(role, chain, may_have_changed=checkpointer_of(config) is not None):
            return {}
        re_ask = state["re_ask"] if role == "main" and chain.facts else None
        outcome = yield from chain.think(role, re_ask)
        key = "raw_opinion" if role == "second_opinion" else "raw"
        return {key: {**outcome, "question": question}}

    def _progress(self, chain: Chain, state: State, question: str) -> Waiting[Update]:
        """The chain's new facts and, if the run is over, its output."""
        if question == state["question"]:
            update: Update = {"rounds": chain.facts[len(state["rounds"]) :]}
        else:
            update = {"rounds": Overwrite(chain.facts), "question": question}

        reason = next_step(chain.course, chain.job.options)
        if not is_stop(reason):
            self.handover.keep(chain.facts, chain.course)
            return update
        self.handover.forget()
        record = chain_record(chain.course, reason, chain.job.options)
        reply = returned_reply(chain.course, reason)
        if reply is None:
            return (yield from _fail_or_start_afresh(record, chain.job.steps))
        return update | output_of(reply, record, self.sampler)


def _facts(state: State, question: str) -> list[Fact]:
    """Rounds that answer another question are dropped."""
    return state["rounds"] if question == state["question"] else []


def _is_due(role: Role, chain: Chain, *, may_have_changed: bool) -> bool:
    """The state may have been changed while the run was paused, and then this call may not be needed."""
    if not chain.facts:
        return role != "escalation"
    return not may_have_changed or next_step(chain.course, chain.job.options) == role


def _fail_or_start_afresh(record: Record, steps: Steps) -> Waiting[Update]:
    """A run without an answer fails. If it is then resumed, only new calls can help."""
    yield from steps.log.load()
    if steps.get("failed"):
        return {"rounds": Overwrite([])}
    yield from steps.put("failed", True)
    raise no_answer(record)


def _ask_person(request: Interrupt, config: RunnableConfig) -> Waiting[Any]:
    try:
        return interrupt(request.value, response_schema=request.response_schema)
    except GraphInterrupt:
        yield from forget_resume_value(config)
        raise


def _digest(messages: Sequence[AnyMessage], config: RunnableConfig) -> str:
    """Without a checkpointer, nobody can change the messages during a run."""
    return digest_of_messages(messages) if checkpointer_of(config) else ""
