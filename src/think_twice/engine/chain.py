"""The method: think, strip the reasoning, and ask again. The graph's nodes call these same steps.

Here `yield from` stands for `await`: see `core/waiting.py`.
"""

import logging
import time
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import get_runtime

from think_twice.core.errors import MistakeError, describe
from think_twice.core.failures import for_clients
from think_twice.core.options import MOST_ROUNDS, VoteOptions
from think_twice.core.racing import both
from think_twice.core.records import Role, StopReason, WorkingRound, main_rounds, published, standing_round
from think_twice.core.waiting import Waiting, called_off, stop_if_called_off
from think_twice.engine.job import Job
from think_twice.engine.judging import judge
from think_twice.engine.kinds import kind_of
from think_twice.engine.replies import Outcome, StoredReply, keep_json_bare, read_round, seconds_since, store
from think_twice.engine.review import review
from think_twice.engine.samplers import Call
from think_twice.engine.streams import CallOffCheck, Relay, as_reasoning, unstreamed, with_handler
from think_twice.models.sampling import (
    SAMPLING_KEY,
    Sampling,
    stoppable,
    uncached,
    with_sampling,
    with_usage_in_stream,
    with_whole_arguments,
)
from think_twice.rules.conversation import re_ask_text
from think_twice.rules.policy import is_role, next_step, wants_second_opinion

logger = logging.getLogger("think_twice")


class Chain:
    """One run of the loop. In a vote it has a number."""

    def __init__(self, job: Job, number: int | None = None, rounds: Sequence[WorkingRound] = ()) -> None:
        self.job, self.number, self.rounds, self.kind = job, number, list(rounds), kind_of(job)
        self.is_in_a_call = False
        self.error: Exception | None = None
        """The latest failure that was recorded and not raised."""

    def run(self, options: VoteOptions, *, first_round_only: bool = False) -> Waiting[StopReason]:
        """Ask whom the policy names, until it says to stop."""
        while is_role(role := next_step(self.rounds, options)):
            if self.rounds and first_round_only:
                return "max_rounds"
            if self.rounds and options["review"] and role != "second_opinion":
                yield from review(self.rounds, self.number, self.kind, self.job.steps.answer_to)
                if not is_role(role := next_step(self.rounds, options)):
                    break
            if self._opens_with_an_opinion():
                first, opinion = yield from both(self.think("main"), self.think("second_opinion"))
                yield from self.strip_reasoning("main", first)
                yield from self.strip_reasoning("second_opinion", opinion)
            else:
                outcome = yield from self.think(role, self.re_ask(role))
                yield from self.strip_reasoning(role, outcome)
        return role

    def think(self, role: Role, re_ask: str | None = None) -> Waiting[Outcome]:
        """Make one model call."""
        job, number = self.job, self._round_number(role)
        member, standing = job.lineup.pick(role, number, self.number), standing_round(self.rounds)
        call = Call(member, job.question, job.options["labels"], re_ask, role, number, self.number, standing)
        self._announce("round_start", {"round": number} | ({} if role == "main" else {"role": role}))
        self.is_in_a_call = True
        outcome = yield from job.steps.once(
            self._place(role), re_ask, lambda own: self._ask(call, own), job.config
        )
        stop_if_called_off()
        return outcome

    def strip_reasoning(self, role: Role, outcome: Outcome) -> Waiting[WorkingRound]:
        """Keep only the reply's answer, judge it, and add it to the rounds."""
        new = read_round(outcome, role, self._round_number(role), self.job.question, self.re_ask(role))
        new["place"] = self._place(role)
        if not self.job.options["keep_reasoning"]:
            new.pop("reasoning", None)
        first = (self.rounds or [new])[0]
        self.job.request = self.job.request or (first.get("reply") or {}).get("request")
        yield from judge(new, self.rounds, self.kind)
        if standing := standing_round(self.rounds):
            keep_json_bare(new, standing)
        self.rounds, self.is_in_a_call = [*self.rounds, new], False
        self._announce("round_end", published(new))
        return new

    def re_ask(self, role: Role = "main") -> str | None:
        """What the next prompt adds to the question: the standing answer, for the main model alone."""
        return re_ask_text(self.job.options["template"], self.rounds) if role == "main" else None

    def _ask(self, call: Call, config: RunnableConfig) -> Waiting[Outcome]:
        started = time.perf_counter()
        try:
            outcome: Any = {"reply": (yield from self.job.sampler.ask(*self._set_up(call, config)))}
        except (GraphBubbleUp, MistakeError):
            raise
        except Exception as error:
            self.error = for_clients(error) if is_served() else error
            can_end_well = call.standing or self.number or call.role == "second_opinion"
            if self.job.options["on_error"] == "raise" or not (can_end_well or self._opens_with_an_opinion()):
                # A server's copy is not chained: the server logs it, and the original may quote a key.
                raise self.error from (error.__cause__ if self.error is error else None)
            logger.warning("A call in round %d failed: %r", call.round, describe(error))
            outcome = {"error": describe(error)}
        if call.role == "second_opinion" and self.job.has_tools:
            outcome["waited"] = True
        timed: Outcome = outcome | {"seconds": seconds_since(started)}
        return timed

    def _set_up(self, call: Call, config: RunnableConfig) -> tuple[Call, RunnableConfig]:
        """Hide or relay the draft, and apply what a server's client asked for."""
        drafts, model = self.job.options["stream_drafts"], call.member.model
        labels = {"think_twice_round": call.round, "think_twice_role": call.role}
        labels |= {} if call.chain is None else {"think_twice_chain": call.chain}
        config = config if drafts is True else unstreamed(config)
        config = {**config, "metadata": {**config.get("metadata", {}), **labels}}
        show = self.job.show if drafts == "reasoning" else None
        if called_off.get():
            model, config = stoppable(model), with_handler(config, CallOffCheck())
        if show or (called_off.get() and call.chain):  # A sync vote can close only a request that streams.
            lane = 2 * (call.chain or 0) + (call.role != "main")  # Calls at once must not share a block.
            block = lane * MOST_ROUNDS + len(self.rounds)
            config = with_handler(config, Relay(show and as_reasoning(show, self.job.drafts_id, block)))
            model = with_whole_arguments(with_usage_in_stream(model))
        if asked := config.get("configurable", {}).get(SAMPLING_KEY):
            sampling = Sampling.model_validate(asked)
            if call.role == "second_opinion" or (call.chain or 1) > 1:  # A zero would fake agreement.
                sampling = sampling.model_copy(update={name: None for name, value in sampling if value == 0})
            model = with_sampling(model, sampling)
        if call.role == "second_opinion":  # A semantic cache would confirm its own reply.
            model = uncached(model)
        if model is not call.member.model:
            call = call._replace(member=call.member._replace(model=model))
        return call, config

    def _opens_with_an_opinion(self) -> bool:
        is_alone = self.number is None and not self.job.has_tools
        return is_alone and not self.rounds and wants_second_opinion(self.job.options)

    def _round_number(self, role: Role) -> int:
        return len(main_rounds(self.rounds)) + 1 if role == "main" else 1

    def _place(self, role: Role) -> str:
        return f"{self.number or 1}/{self._round_number(role)}/{role}"

    def _announce(self, event: str, facts: Any) -> None:
        if self.job.announce:
            self.job.announce({"event": event, **facts, **({"chain": self.number} if self.number else {})})


def returned_reply(rounds: Sequence[WorkingRound], reason: StopReason) -> StoredReply | None:
    """The standing answer or, without one, the refusal or the tool call that ended the chain."""
    round_ = standing_round(rounds) or next((each for each in rounds if each["status"] == reason), None)
    return round_.get("reply") if round_ else None


def split_draft(messages: Sequence[BaseMessage]) -> tuple[list[BaseMessage], Outcome]:
    """The question, and its last message as an unpaid round."""
    *question, draft = messages
    if not question or not isinstance(draft, AIMessage):
        raise ValueError("draft=True needs a question, followed by an AI message as the draft.")
    return question, {"reply": store(draft), "seconds": 0.0, "is_draft": True}


def is_served() -> bool:
    try:
        return bool(getattr(get_runtime(), "server_info", None))
    except RuntimeError:  # There is no graph.
        return False
