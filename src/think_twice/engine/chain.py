"""The method: think, strip the reasoning, and ask again. The graph's nodes call these same steps.

Here `yield from` stands for `await`: see `core/waiting.py`.
"""

import logging
import time
from collections.abc import Sequence
from functools import partial

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphBubbleUp, is_invalid_resume
from langgraph.runtime import get_runtime

from think_twice.core.errors import MistakeError, describe
from think_twice.core.failures import for_clients
from think_twice.core.options import VoteOptions
from think_twice.core.racing import both
from think_twice.core.records import Role, StopReason
from think_twice.core.waiting import Waiting, stop_if_called_off
from think_twice.engine.asking import ask_model
from think_twice.engine.consulting import verification
from think_twice.engine.events import RoundEvents
from think_twice.engine.job import Job
from think_twice.engine.reading import remember, with_reading
from think_twice.engine.replies import Outcome, round_of, seconds_since, store, without_fence
from think_twice.engine.review import AskPerson, review
from think_twice.engine.samplers import Call
from think_twice.rules.conversation import re_ask_text
from think_twice.rules.course import NO_ROUNDS, Course
from think_twice.rules.policy import Action, is_stop, is_worth_reading, next_step, wants_second_opinion
from think_twice.rules.reporting import published
from think_twice.rules.rounds import Fact, StoredRound, is_blind, is_review
from think_twice.text.json_text import bare_json

logger = logging.getLogger("think_twice")


class Chain:
    """One run of the loop. In a vote it has a number."""

    def __init__(self, job: Job, number: int | None = None) -> None:
        self.job = job
        self.number = number
        self.facts: list[Fact] = []
        self.course = NO_ROUNDS
        self.events = RoundEvents(job.announce, number)
        self.is_in_a_call = False
        self.error: Exception | None = None
        """The latest failure that was recorded and not raised."""

    def take_up(self, facts: Sequence[Fact], course: Course) -> None:
        """Go on from earlier facts, whose course is already known."""
        self.facts = list(facts)
        self.course = course

    def recall_readings(self) -> None:
        """Before a chain that was taken up reads a reply, so that no text is paid for twice."""
        for fact in self.facts:
            self._learn_from(fact)

    def run(self, options: VoteOptions, *, first_round_only: bool = False) -> Waiting[StopReason]:
        """Do what the policy says, until it says to stop."""
        while True:
            step = self.next_step(options)
            if is_stop(step):
                return step
            if first_round_only and self.facts:
                return "max_rounds"
            if step == "review":
                yield from self.review(self.job.steps.answer_to)
            elif self._opens_with_an_opinion(options):
                yield from self.take_opening_rounds()
            else:
                yield from self.take_round(step)

    def next_step(self, options: VoteOptions) -> Action | StopReason:
        """An evaluation overrides this, as it wants every round."""
        return next_step(self.course, options)

    def take_round(self, role: Role) -> Waiting[None]:
        outcome = yield from self.think(role, self.re_ask(role))
        yield from self.strip_reasoning(outcome)

    def take_opening_rounds(self) -> Waiting[None]:
        """Round 1 and the second opinion, at once."""
        first, opinion = yield from both(self.think("main"), self.think("second_opinion"))
        yield from self.strip_reasoning(first)
        yield from self.strip_reasoning(opinion)

    def think(self, role: Role, re_ask: str | None = None) -> Waiting[Outcome]:
        """Make one model call."""
        job = self.job
        number = self._round_number(role)
        call = Call(
            model=job.models.pick(role, number, self.number),
            question=job.clean_question,
            labels=job.options["labels"],
            re_ask=re_ask,
            role=role,
            round=number,
            chain=self.number,
            standing=self.course.answer,
            needs_origin=self._needs_copy_check(re_ask),
        )
        self.events.start(role, number)
        self.is_in_a_call = True
        with self.events.during(role, number):
            outcome = yield from job.steps.once(
                self._log_name(role, number), (role, re_ask), partial(self._ask, call), job.config
            )
            stop_if_called_off()
        return outcome

    def strip_reasoning(self, outcome: Outcome) -> Waiting[StoredRound]:
        """Keep only the reply's answer, read it, and add the round."""
        role = outcome["role"]
        number = self._round_number(role)
        new = round_of(
            outcome,
            number,
            self.job.question,
            re_ask=self.re_ask(role),
            log_name=self._log_name(role, number),
            keeps_reasoning=self.job.options["keep_reasoning"],
        )
        self._note_first_reply(new)
        if new["status"] == "complete":
            with self.events.during(role, number):
                new = yield from self.verified_and_read(new)
        self.add(new)
        self.is_in_a_call = False
        self.events.end(role, published(new, self.course.judged[-1].status))
        return new

    def re_ask(self, role: Role = "main") -> str | None:
        """What the next prompt adds to the question: the latest whole reply, for the main model alone."""
        return re_ask_text(self.job.options["template"], self.course) if role == "main" else None

    def review(self, ask: AskPerson) -> Waiting[None]:
        """Let a person accept or correct the standing answer."""
        self.add((yield from review(self.course, self.number, self.job, ask)))

    def add(self, fact: Fact) -> None:
        self.facts.append(fact)
        self.course = self.course.after(fact)
        self._learn_from(fact)

    def verified_and_read(self, new: StoredRound) -> Waiting[StoredRound]:
        """The round with its verifier's verdict and its reading."""
        job = self.job
        # An opinion is only compared with the standing answer, so it needs no verdict of its own.
        may_be_returned = self.course.standing is None or new.get("role") != "second_opinion"
        if job.options["verify"] and may_be_returned:
            new = {**new, **(yield from verification(job.options["verify"], new, job))}
        may_pay = is_worth_reading(new, self.course, job.options, in_a_vote=self.number is not None)
        new = yield from with_reading(new, self.course, job, may_pay=may_pay)
        return in_the_form_of(self.course.answer, new)

    def _ask(self, call: Call, config: RunnableConfig) -> Waiting[Outcome]:
        outcome: Outcome = {"role": call.role, "seconds": 0.0}
        started = time.perf_counter()
        try:
            outcome["reply"] = yield from ask_model(call, config, self.job, len(self.course.judged))
        except (GraphBubbleUp, MistakeError):
            raise
        except Exception as error:
            if is_invalid_resume(error):  # A person's answer to a middleware's question, and no failed call.
                raise
            self.error = for_clients(error) if is_served() else error
            if self.job.options["on_error"] == "raise" or not self._can_do_without(call):
                # A server logs the whole chain of causes, and the original error may quote an API key.
                raise self.error from (error.__cause__ if self.error is error else None)
            logger.warning("A call in round %d failed: %r", call.round, describe(error))
            outcome["error"] = describe(error)
        if call.role == "second_opinion" and self.job.has_tools:
            outcome["waited"] = True
        outcome["seconds"] = seconds_since(started)
        return outcome

    def _can_do_without(self, call: Call) -> bool:
        """Whether an earlier round, another chain or the call beside this one may give the answer."""
        another_call_runs = self.number is not None or call.role == "second_opinion"
        return call.standing is not None or another_call_runs or self._opens_with_an_opinion(self.job.options)

    def _opens_with_an_opinion(self, options: VoteOptions) -> bool:
        is_alone = self.number is None and not self.job.has_tools
        return is_alone and not self.facts and wants_second_opinion(options)

    def _needs_copy_check(self, re_ask: str | None) -> bool:
        """With a second opinion, every round is checked. In a vote or with tools, only the first is."""
        if wants_second_opinion(self.job.options):
            return True
        return re_ask is None and (self.number is not None or self.job.has_tools)

    def _learn_from(self, fact: Fact) -> None:
        if not is_review(fact):
            self._note_first_reply(fact)
            remember(fact, self.job)

    def _note_first_reply(self, round_: StoredRound) -> None:
        if self.job.first_reply is not None or round_["round"] > 1 or is_blind(round_):
            return
        if self.job.models.turn_of(self.number or 1) == 0:
            self.job.first_reply = round_.get("reply")

    def _round_number(self, role: Role) -> int:
        return len(self.course.own) + 1 if role == "main" else 1

    def _log_name(self, role: Role, round_: int) -> str:
        return f"{self.number or 1}/{round_}/{role}"


def in_the_form_of(first: StoredRound | None, new: StoredRound) -> StoredRound:
    """If the first reply is bare JSON, the user's program may parse it. So a later one loses its fence."""
    if first is None or "```" not in (new["answer"] or ""):
        return new
    is_json = new["reading"].get("form") == "json"
    return without_fence(new) if is_json and bare_json(first["answer"] or "") is not None else new


def split_draft(messages: Sequence[BaseMessage]) -> tuple[list[BaseMessage], Outcome]:
    """The question, and its last message as an unpaid round."""
    *question, draft = messages
    if not question or not isinstance(draft, AIMessage):
        raise ValueError("draft=True needs a question, followed by an AI message as the draft.")
    return question, {"role": "main", "reply": store(draft), "seconds": 0.0, "is_draft": True}


def is_served() -> bool:
    try:
        return bool(getattr(get_runtime(), "server_info", None))
    except RuntimeError:  # There is no graph.
        return False
