"""Run the chains of a vote: start those that the poll wants, count each as it ends, and cancel the rest."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from langchain_core import exceptions
from langgraph.errors import GraphBubbleUp

from think_twice.core.errors import failure_kind
from think_twice.core.limits import lowered
from think_twice.core.options import VoteOptions
from think_twice.core.racing import Race
from think_twice.core.records import last_complete
from think_twice.core.waiting import Waiting, is_blocking
from think_twice.ensemble.chain import Chain, Job, Outcome
from think_twice.loop.judging import Judge
from think_twice.rules.agreement import make_record
from think_twice.rules.voting import Poll

# Every other chain would fail in the same way.
_HOPELESS = (
    exceptions.ContextOverflowError,
    exceptions.ModelAuthenticationError,
    exceptions.ModelNotFoundError,
    exceptions.ModelPermissionDeniedError,
)


class Vote:
    def __init__(self, job: Job, options: VoteOptions, limits: dict[str, Any], *, opens_alone: bool) -> None:
        self.job, self.limits = job, limits
        self.poll = Poll(lowered(options, limits), opens_alone)
        self.race = Race[Outcome]()
        self.chains: dict[int, Chain] = {}
        self.outcomes: dict[int, Outcome] = {}
        self.error: Exception | None = None
        """The latest failure that left a chain without an answer."""
        self._unstarted: dict[int, Waiting[Outcome]] = {}

    def run(self, finished: Sequence[tuple[int, Any, Any]] = ()) -> Waiting[Outcome]:
        for number, record, reply in finished:
            yield from self._count(number, Outcome(record, reply))
        try:
            for place in count():
                if reason := self.poll.stop_reason():
                    break
                yield from self._line_up()
                yield from self._count(*(yield from self._next_finisher(place)))
        except GraphBubbleUp:
            yield from self._let_the_others_pause()
            raise
        finally:
            yield from self.race.call_off()
        assert reason is not None
        record = self.poll.record(reason, *(yield from self._losers()))
        return Outcome(record, self._reply(reason))

    def _line_up(self) -> Waiting[None]:
        numbers = self.poll.start()
        # A task's request closes when it is cancelled. A thread has to notice by itself, as tokens arrive.
        watches_tokens = self.poll.options["parallel"] and (yield from is_blocking())
        for number in numbers:
            self.chains[number] = chain = Chain(self.job, number, self.race.is_over)
            chain.is_over = self.race.is_over if watches_tokens else None
            self._unstarted[number] = chain.run(self.limits | self.poll.budget_per_chain())

    def _next_finisher(self, place: int) -> Waiting[tuple[int, Outcome]]:
        """The order is saved: in another, a resumed vote could have another winner."""
        if (number := self.job.page.get(f"finisher/{place}")) in self._unstarted:
            return number, (yield from self._unstarted.pop(number))
        entrants, self._unstarted = self._unstarted, {}
        number, outcome = yield from self.race.next_finisher(entrants)
        yield from self.job.page.put(f"finisher/{place}", number)
        if outcome.reply is None and (error := self.chains[number].error):
            self.error = error
            if failure_kind(error) in _HOPELESS and not self.poll.groups:
                yield from self.job.page.tear_out()
                raise error
        return number, outcome

    def _count(self, number: int, outcome: Outcome) -> Waiting[None]:
        self.outcomes[number] = outcome
        judge = Judge(self.poll.options, self.job.messages, Chain(self.job, number), self.job.config)
        agreements: list[bool] = []
        for first, *_ in self.poll.groups:
            if outcome.record["answer"] is not None and not any(agreements):
                answers = self._answer(first), self._answer(number)
                agreements.append((yield from judge.same(*answers, f"chain {first}")))
        self.poll.finish(number, outcome.record, agreements)

    def _answer(self, number: int) -> dict[str, Any]:
        record, reply = self.outcomes[number]
        return {**(last_complete(record["rounds"]) or {}), "validated": reply and reply.get("validated")}

    def _let_the_others_pause(self) -> Waiting[None]:
        """Their calls are being paid for, and a resumed run would have to repeat them."""
        while self.race:
            with suppress(Exception):
                yield from self.race.next_finisher({})

    def _losers(self) -> Waiting[tuple[dict[int, Any], int]]:
        """The records of the chains that were still running, and how many were in the middle of a call."""
        if not self.poll.running:
            return {}, 0
        if (saved := self.job.page.get("losers")) is None:
            chains = [self.chains[number] for number in self.poll.running]
            records = [make_record(each.rounds, "cancelled", self.poll.options) for each in chains]
            saved = [records, sum(each.calls_begun > len(each.rounds) for each in chains)]
            yield from self.job.page.put("losers", saved)
        return dict(zip(self.poll.running, saved[0], strict=True)), saved[1]

    def _reply(self, reason: str) -> Any:
        if winner := self.poll.winner():
            return self.outcomes[winner].reply
        # A refusal or a tool call leaves a message without an answer.
        unanswered = [each for _, each in sorted(self.outcomes.items()) if each.record["answer"] is None]
        return next((each.reply for each in unanswered if each.record["stop_reason"] == reason), None)
