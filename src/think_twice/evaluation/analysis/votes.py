"""What a setting would have done with a question. A vote is the product's own poll, on a simulated clock."""

from collections import Counter
from collections.abc import Hashable, Sequence
from heapq import heappop, heappush
from statistics import fmean
from typing import NamedTuple

from think_twice.core.options import VoteOptions, chain_limit, votes
from think_twice.core.records import Agreement
from think_twice.evaluation.analysis.replay import Replayed, Replays, Sample, is_correct
from think_twice.rules.agreement import chain_agreement
from think_twice.rules.rounds import seconds_waited, tokens_written
from think_twice.rules.tally import Ended
from think_twice.rules.voting import Poll

# A large run tries fewer orders of each question's samples, so that its replay stays quick.
_CHAINS_PER_SETTING = 8000
_USUAL_CHAINS_IN_A_VOTE = 4


class _Answer(NamedTuple):
    """What came of a question in one order of its samples."""

    is_correct: bool
    agreement: Agreement
    tokens: float
    seconds: float


class _Vote(NamedTuple):
    answer: _Answer
    started: int
    limit: int
    """How many chains it started, and how many it was allowed."""


class Expectation(NamedTuple):
    """The means over the orders of a question's samples."""

    correct: float
    tokens: float
    seconds: float
    endings: Counter[tuple[Agreement, bool]]
    """How often each label came with a right answer, and with a wrong one."""


class Trials:
    """Tries settings on one question."""

    def __init__(self, samples: Sequence[Sample], questions: int) -> None:
        """`questions` is how many the run has."""
        self._replays = Replays(samples)
        self._questions = questions
        self._votes: dict[Hashable, _Vote] = {}

    def expected(self, options: VoteOptions) -> Expectation:
        """Each sample comes first in turn, or evenly spaced ones do."""
        samples = len(self._replays.samples)
        if votes(options):
            chains = self._questions * max(options["parallel"] or 0, _USUAL_CHAINS_IN_A_VOTE)
            orders = min(samples, max(_CHAINS_PER_SETTING // chains, 1))
            answers = [self._vote(turn * samples // orders, options) for turn in range(orders)]
        else:
            answers = [_chain(self._replays, first, options) for first in range(samples)]
        return Expectation(
            correct=fmean([answer.is_correct for answer in answers]),
            tokens=fmean([answer.tokens for answer in answers]),
            seconds=fmean([answer.seconds for answer in answers]),
            endings=Counter((answer.agreement, answer.is_correct) for answer in answers),
        )

    def _vote(self, first: int, options: VoteOptions) -> _Answer:
        """A vote goes the same way under any limit that it does not reach, so try the largest first."""
        name = (first, options["max_rounds"], options["converge_after"], options["lead"], options["parallel"])
        known = self._votes.get(name)
        if known is None or not known.started <= chain_limit(options) <= known.limit:
            known = self._votes[name] = _vote(self._replays, first, options)
        return known.answer


def _chain(replays: Replays, first: int, options: VoteOptions) -> _Answer:
    course, reason = replays.chain(first, options)
    agreement = chain_agreement(course, reason, options)
    rounds = course.rounds
    return _Answer(is_correct(course.answer), agreement, tokens_written(rounds), seconds_waited(rounds))


def _vote(replays: Replays, first: int, options: VoteOptions) -> _Vote:
    """Each chain turns out as the next sample did, and takes as long."""
    poll = Poll(options)
    chains: dict[int, Replayed] = {}
    due: list[tuple[float, int, bool]] = []
    while not (reason := poll.stop_reason()):
        for number in poll.start():
            sample = (first + number - 1) % len(replays.samples)
            chains[number] = replays.chain(sample, options, in_a_vote=True, halts=poll.is_opening)
            ends_at = poll.running[number] + seconds_waited(chains[number].course.rounds)
            heappush(due, (ends_at, number, poll.is_opening))
        _, number, is_halted = heappop(due)
        answer = chains[number].course.answer
        group = poll.tally.group_for(answer) if answer else None
        poll.finish(number, Ended(*chains[number]), group, is_halted=is_halted)

    cancelled = sum(chains[n].tokens_after(poll.seconds - start) for n, start in poll.running.items())
    verdict = poll.verdict(reason)
    returned = poll.tally.answers[verdict.winner] if verdict.winner else None
    outcome = _Answer(is_correct(returned), verdict.agreement, poll.tokens() + cancelled, poll.seconds)
    return _Vote(outcome, started=len(chains), limit=chain_limit(options))
