"""What a setting would have done with a question. A vote is the product's own poll, on a simulated clock."""

from collections import Counter
from heapq import heappop, heappush
from statistics import fmean
from typing import Any, NamedTuple

from think_twice.core.options import VoteOptions, votes
from think_twice.core.records import Agreement, standing_round
from think_twice.core.waiting import run
from think_twice.engine.vote import group_of
from think_twice.evaluation.analysis.replay import Replayed, Rounds
from think_twice.rules.agreement import chain_agreement
from think_twice.rules.policy import spending
from think_twice.rules.voting import Ended, Poll

# A large run tries fewer orders of each question's samples, so that its replay stays quick.
_CHAINS_PER_SETTING = 8000
_USUAL_CHAINS_IN_A_VOTE = 4

_Run = tuple[Any, Agreement, float, float]
"""The round that is returned, its label, and the tokens and seconds spent."""


class Outcome(NamedTuple):
    correct: float
    tokens: float
    seconds: float
    endings: Counter[tuple[Agreement, bool]]
    """How often each label came with a right answer, and with a wrong one."""


def expected(rounds: Rounds, options: VoteOptions, questions: int) -> Outcome:
    """Each sample comes first in turn, or evenly spaced ones do."""
    replay, orders = _chain, rounds.count
    if votes(options):
        chains = questions * max(options["parallel"] or 0, _USUAL_CHAINS_IN_A_VOTE)
        replay, orders = _vote, min(orders, max(_CHAINS_PER_SETTING // chains, 1))
    runs = [replay(rounds, turn * rounds.count // orders, options) for turn in range(orders)]
    answers, labels, tokens, seconds = zip(*runs, strict=True)
    grades = [bool(answer and answer["correct"]) for answer in answers]
    return Outcome(fmean(grades), fmean(tokens), fmean(seconds), Counter(zip(labels, grades, strict=True)))


def _chain(recorded: Rounds, first: int, options: VoteOptions) -> _Run:
    rounds, reason, _ = recorded.chain(first, options)
    return standing_round(rounds), chain_agreement(rounds, reason, options), *spending(rounds)


def _vote(recorded: Rounds, first: int, options: VoteOptions) -> _Run:
    """Each chain turns out as the next sample did, and takes as long."""
    poll, chains = Poll(options), dict[int, Replayed]()
    due: list[tuple[float, int, bool]] = []
    while not poll.stop_reason():
        for number in poll.start():
            sample, halts = (first + number - 1) % recorded.count, poll.is_opening
            chains[number] = recorded.chain(sample, options, chains.get(number), halts=halts)
            heappush(due, (poll.running[number] + spending(chains[number].rounds)[1], number, halts))
        _, number, halts = heappop(due)
        rounds, ending, _ = chains[number]
        group = (answer := standing_round(rounds)) and run(group_of(answer, poll, recorded.kind))
        poll.finish(number, Ended(rounds, ending), group or None, is_halted=halts)
    cancelled = sum(chains[n].tokens_after(poll.seconds - start) for n, start in poll.running.items())
    winner = poll.winner()
    return poll.answers.get(winner or 0), poll.agreement(winner), poll.tokens() + cancelled, poll.seconds
