"""Run the chains of a vote: start those that the poll wants, count each as it ends, and cancel the rest."""

from itertools import count
from typing import NamedTuple

from langchain_core import exceptions

from think_twice.core.errors import failure_kind
from think_twice.core.limits import lowered
from think_twice.core.options import VoteOptions
from think_twice.core.racing import Race
from think_twice.core.records import Record, StopReason
from think_twice.core.waiting import Waiting
from think_twice.engine.chain import Chain, in_the_form_of
from think_twice.engine.consulting import users_agreement
from think_twice.engine.job import Job
from think_twice.rules.course import Course
from think_twice.rules.reporting import returned_reply
from think_twice.rules.rounds import StoredReply, StoredRound
from think_twice.rules.tally import Ended, Group
from think_twice.rules.voting import Poll, Verdict

# After one of these, every other chain of that model would fail in the same way.
_HOPELESS = (
    exceptions.ContextOverflowError,
    exceptions.ModelAuthenticationError,
    exceptions.ModelNotFoundError,
    exceptions.ModelPermissionDeniedError,
)


class Result(NamedTuple):
    record: Record
    reply: StoredReply | None
    chains: dict[int, Ended]
    error: Exception | None
    """The latest failure that was not raised."""


class _Stop(NamedTuple):
    """How a chain's work ended."""

    reason: StopReason
    is_halted: bool
    """It stopped after its first answer, and may have to go on."""


class Vote:
    def __init__(self, job: Job, *, opens_alone: bool) -> None:
        self.job = job
        self.poll = Poll(job.options, 1 + len(job.models.others), opens_alone=opens_alone)
        self.chains: dict[int, Chain] = {}
        self.error: Exception | None = None
        self._race = Race[_Stop]()
        self._unstarted: dict[int, Waiting[_Stop]] = {}
        self._chain_options: VoteOptions = job.options | {"second_opinion": False, "escalate_to": None}

    def run(self) -> Waiting[Result]:
        try:
            reason = yield from self._race.run(self._until_decided())
        finally:
            for (
                chain
            ) in self.chains.values():  # A loser's thread may go on until after the stream has closed.
                chain.events.abandon("cancelled")
        verdict = self.poll.verdict(reason)
        cancelled = yield from self._count_losers()
        if self.job.models.strong and self.poll.wants_escalation(verdict):
            verdict = yield from self._escalate(verdict)

        record = self.poll.record(verdict, cancelled)
        if verdict.winner is None:
            return Result(record, self._reply_without_answer(reason), self.poll.chains, self.error)
        answers = self.poll.tally.answers
        returned = in_the_form_of(answers[min(answers)], answers[verdict.winner])
        record["answer"] = returned["answer"]
        return Result(record, returned["reply"], self.poll.chains, self.error)

    def _until_decided(self) -> Waiting[StopReason]:
        for position in count():
            if reason := self.poll.stop_reason():
                return reason
            for number in self.poll.start():
                self._unstarted[number] = self._work_of(number)
            number, stop = yield from self._next_finisher(position)
            yield from self._count(number, stop)
        raise AssertionError("`count` never ends.")

    def _work_of(self, number: int) -> Waiting[_Stop]:
        """The chain's budget and its halting are settled now, though its work may start later."""
        chain = self.chains.setdefault(number, Chain(self.job, number))
        options = lowered(self._chain_options, self.poll.budget_per_chain())
        is_halted = self.poll.is_opening

        def work() -> Waiting[_Stop]:
            reason = yield from chain.run(options, first_round_only=is_halted)
            return _Stop(reason, is_halted)

        return work()

    def _next_finisher(self, position: int) -> Waiting[tuple[int, _Stop]]:
        """The order is saved, because in another order a resumed vote could have another winner."""
        saved = self.job.steps.get(f"finisher/{position}")
        if saved in self._unstarted:
            return saved, (yield from self._unstarted.pop(saved))
        entrants = self._unstarted
        self._unstarted = {}
        number, stop = yield from self._race.next_finisher(entrants)
        yield from self.job.steps.put(f"finisher/{position}", number)
        return number, stop

    def _count(self, number: int, stop: _Stop) -> Waiting[None]:
        chain = self.chains[number]
        answer = chain.course.answer
        if answer is None and chain.error:
            self.error = chain.error
            is_the_only_model = self.poll.models == 1 and not self.job.models.strong
            if failure_kind(chain.error) in _HOPELESS and is_the_only_model and not self.poll.groups:
                yield from self.job.steps.discard()
                raise chain.error
        group = (yield from self._group_for(answer)) if answer else None
        self.poll.finish(number, Ended(chain.course, stop.reason), group, is_halted=stop.is_halted)

    def _group_for(self, answer: StoredRound) -> Waiting[Group | None]:
        tally = self.poll.tally
        agree = self.job.options["agree"]
        if agree is None:
            return tally.group_for(answer)
        for group in tally.groups:
            if (yield from users_agreement(agree, tally.voice(group), answer, self.job)):
                return group
        return None

    def _count_losers(self) -> Waiting[int]:
        """Add the chains that were still running. Gives how many were in the middle of a call."""
        numbers = [*self.poll.running, *self.poll.halted]
        if not numbers:
            return 0
        saved = self.job.steps.get("cancelled")  # A resumed vote does not run these chains again.
        if saved is None:
            chains = [self.chains[number] for number in numbers]
            saved = {
                "facts": [list(chain.facts) for chain in chains],
                "calls": sum(chain.is_in_a_call for chain in chains),
            }
            yield from self.job.steps.put("cancelled", saved)
        for number, facts in zip(numbers, saved["facts"], strict=False):
            self.poll.chains[number] = Ended(Course.of(facts), "cancelled")
        return int(saved["calls"])

    def _escalate(self, so_far: Verdict) -> Waiting[Verdict]:
        """The strong model answers as one more chain."""
        number = len(self.poll.chains) + 1
        chain = Chain(self.job, number)
        yield from chain.take_round("escalation")
        answer = chain.course.answer
        group = (yield from self._group_for(answer)) if answer else None
        return self.poll.escalated(so_far, number, chain.course, group)

    def _reply_without_answer(self, reason: StopReason) -> StoredReply | None:
        """The refusal or the tool call that ended the vote. The main model's comes first."""
        numbers = [
            number
            for number, chain in self.poll.chains.items()
            if chain.reason == reason and chain.course.standing is None
        ]
        if not numbers:
            return None
        first = min(numbers, key=lambda number: (self.job.models.turn_of(number), number))
        return returned_reply(self.poll.chains[first].course, reason)
