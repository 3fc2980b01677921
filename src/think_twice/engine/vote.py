"""Run the chains of a vote: start those that the poll wants, count each as it ends, and cancel the rest."""

from itertools import count
from typing import NamedTuple

from langchain_core import exceptions

from think_twice.core.errors import failure_kind
from think_twice.core.limits import lowered
from think_twice.core.options import VoteOptions
from think_twice.core.racing import Race
from think_twice.core.records import Agreement, Record, StopReason, WorkingRound, standing_round
from think_twice.core.waiting import Waiting
from think_twice.engine.chain import Chain, returned_reply
from think_twice.engine.job import Job
from think_twice.engine.kinds import Text, first_to_agree, kind_of
from think_twice.engine.replies import StoredReply, keep_json_bare
from think_twice.rules.voting import Ended, Group, Poll

# Every other chain of that model would fail in the same way.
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


class Vote:
    def __init__(self, job: Job, *, opens_alone: bool) -> None:
        self.job, self.kind = job, kind_of(job)
        self.poll = Poll(job.options, 1 + len(job.lineup.others), opens_alone)
        self.race = Race[tuple[StopReason, bool]]()
        self.chains: dict[int, Chain] = {}
        self.error: Exception | None = None
        self._unstarted: dict[int, Waiting[tuple[StopReason, bool]]] = {}
        self._chain_options: VoteOptions = job.options | {"second_opinion": False, "escalate_to": None}

    def run(self) -> Waiting[Result]:
        reason = yield from self.race.run(self._until_decided())
        agreement = self.poll.agreement(winner := self.poll.winner())
        cancelled = yield from self._count_losers()
        is_in_doubt = agreement == "split" or (not self.poll.answers and reason == "max_chains")
        if self.job.lineup.strong and is_in_doubt:
            winner, agreement, reason = (yield from self._escalate()) or (winner, agreement, reason)
        if winner:  # Its reply replaces the first chain's, which is what one plain call would have given.
            first, *_ = (chain.rounds[0] for _, chain in sorted(self.poll.chains.items()) if chain.rounds)
            keep_json_bare(self.poll.answers[winner], first)
        record = self.poll.record(winner, agreement, reason, cancelled)
        return Result(record, self._reply(winner, reason), self.poll.chains, self.error)

    def _until_decided(self) -> Waiting[StopReason]:
        places = count()
        while (reason := self.poll.stop_reason()) is None:
            self._unstarted |= {number: self._chain(number) for number in self.poll.start()}
            yield from self._count(*(yield from self._next_finisher(next(places))))
        return reason

    def _chain(self, number: int) -> Waiting[tuple[StopReason, bool]]:
        chain = self.chains.setdefault(number, Chain(self.job, number))
        options, is_halted = lowered(self._chain_options, self.poll.budget_per_chain()), self.poll.is_opening

        def run() -> Waiting[tuple[StopReason, bool]]:
            return (yield from chain.run(options, first_round_only=is_halted)), is_halted

        return run()

    def _next_finisher(self, place: int) -> Waiting[tuple[int, tuple[StopReason, bool]]]:
        """The order is saved: in another, a resumed vote could have another winner."""
        if (number := self.job.steps.get(f"finisher/{place}")) in self._unstarted:
            return number, (yield from self._unstarted.pop(number))
        entrants, self._unstarted = self._unstarted, {}
        number, ending = yield from self.race.next_finisher(entrants)
        yield from self.job.steps.put(f"finisher/{place}", number)
        return number, ending

    def _count(self, number: int, ending: tuple[StopReason, bool]) -> Waiting[None]:
        chain, (reason, is_halted) = self.chains[number], ending
        answer = standing_round(chain.rounds)
        if answer is None and chain.error:
            self.error = chain.error
            is_the_only_model = self.poll.models == 1 and not self.job.lineup.strong
            if failure_kind(chain.error) in _HOPELESS and is_the_only_model and not self.poll.groups:
                yield from self.job.steps.discard()
                raise chain.error
        group = (yield from group_of(answer, self.poll, self.kind)) if answer else None
        self.poll.finish(number, Ended(chain.rounds, reason), group, is_halted=is_halted)

    def _count_losers(self) -> Waiting[int]:
        """Add the chains that were still running. Gives how many were in the middle of a call."""
        numbers = [*self.poll.running, *self.poll.halted]
        if not numbers:
            return 0
        if (saved := self.job.steps.get("losers")) is None:  # A resumed vote does not run them again.
            chains = [self.chains[number] for number in numbers]
            saved = [[chain.rounds for chain in chains], sum(chain.is_in_a_call for chain in chains)]
            yield from self.job.steps.put("losers", saved)
        self.poll.chains |= {
            n: Ended(rounds, "cancelled") for n, rounds in zip(numbers, saved[0], strict=False)
        }
        return int(saved[1])

    def _escalate(self) -> Waiting[tuple[int, Agreement, StopReason] | None]:
        """The strong model's answer is returned, as one more chain. `None` if it gave none."""
        if self.poll.is_spent():
            return None
        chain = Chain(self.job, number := len(self.poll.chains) + 1)
        answer = yield from chain.strip_reasoning("escalation", (yield from chain.think("escalation")))
        self.poll.chains[number] = Ended(chain.rounds, "escalated")
        if answer["standing"] is None:
            return None
        group = yield from group_of(answer, self.poll, self.kind)
        if answer.get("no_key") == "no answer" and self.poll.answers:
            return None
        agreement: Agreement = "split" if self.poll.answers or answer["verified"] is False else "unknown"
        if answer["verified"] or (group and answer["verified"] is None):
            agreement = "settled"
        self.poll.finish(number, self.poll.chains[number], group)
        return number, agreement, "escalated"

    def _reply(self, winner: int | None, reason: StopReason) -> StoredReply | None:
        """A refusal or a tool call leaves a message without an answer. The main model's comes first."""
        unanswered = [
            n
            for n, chain in self.poll.chains.items()
            if chain.reason == reason and n not in self.poll.answers
        ]
        number = winner or min(unanswered, key=lambda n: (self.job.lineup.turn_of(n), n), default=None)
        return returned_reply(*self.poll.chains[number]) if number else None


def group_of(answer: WorkingRound, poll: Poll, kind: Text) -> Waiting[Group | None]:
    """The group that a chain's answer joins, or `None` if it starts one."""
    firsts = [poll.answers[group[0]] for group in poll.groups]
    if (index := (yield from first_to_agree(kind, firsts, answer))) is not None:
        return poll.groups[index]
    for first in firsts if kind.compares_for_free else ():  # A group without a key abstains.
        yield from kind.read(first)
    return None
