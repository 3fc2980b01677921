"""What a vote would have done with replayed chains: the product's own poll, on a simulated clock."""

from collections.abc import Hashable, Iterator, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from think_twice.core.options import VoteOptions, votes
from think_twice.core.records import Agreement
from think_twice.evaluation.analysis.replay import Replayed
from think_twice.rules.voting import Poll, VoteEnd

# A large run tries fewer orders of each question's samples, so that its replay stays quick.
_CHAINS_PER_SETTING = 8000
_USUAL_CHAINS_IN_A_VOTE = 4

_Step = tuple[VoteEnd | None, list[int]]
"""Why the vote is over, or else the chains that start now."""


class Outcome(NamedTuple):
    correct: float
    tokens: float
    seconds: float


class Replay:
    """One setting. Each method takes a question's chains, replayed under this setting's loop."""

    def __init__(self, options: VoteOptions, questions: int) -> None:
        self.options = options
        chains = max(options["parallel"] or 0, _USUAL_CHAINS_IN_A_VOTE)
        self._most_orders = max(_CHAINS_PER_SETTING // (questions * chains), 1)
        self._known_steps: dict[Hashable, _Step] = {}

    def expected(self, chains: Sequence[Replayed]) -> Outcome:
        if votes(self.options):
            outcomes = list(map(self._outcome, self._orders(chains)))
        else:
            outcomes = [Outcome(chain.correct, chain.tokens, chain.seconds) for chain in chains]
        return Outcome(*(sum(column) / len(outcomes) for column in zip(*outcomes, strict=True)))

    def agreements(self, chains: Sequence[Replayed]) -> list[tuple[Agreement, bool]]:
        """The `agreement` of each answer that `expected` counts, and whether that answer is right."""
        if not votes(self.options):
            return [(chain.record["agreement"], chain.correct) for chain in chains]
        found = []
        for order in self._orders(chains):
            poll, reason = self._vote(order)
            found.append((poll.record(reason, {})["agreement"], _is_won(poll, reason, order)))
        return found

    def _orders(self, chains: Sequence[Replayed]) -> Iterator[list[Replayed]]:
        """Each sample comes first in turn, or evenly spaced ones do."""
        count = min(len(chains), self._most_orders)
        for turn in range(count):
            first = turn * len(chains) // count
            yield [*chains[first:], *chains[:first]]

    def _outcome(self, order: Sequence[Replayed]) -> Outcome:
        poll, reason = self._vote(order)
        cancelled = sum(order[n - 1].tokens_after(poll.seconds - start) for n, start in poll.running.items())
        return Outcome(_is_won(poll, reason, order), poll.tokens() + cancelled, poll.seconds)

    def _vote(self, order: Sequence[Replayed]) -> tuple[Poll, VoteEnd]:
        """Chain n turns out as the nth of `order` did, and takes as long."""
        poll, known_steps = Poll(self.options), self._known_steps
        due: list[tuple[float, int]] = []
        keyless: tuple[str, ...] = ()
        while True:
            reason, started = _step(poll, keyless, known_steps)
            if reason:
                return poll, reason
            for number in started:
                heappush(due, (poll.seconds + order[number - 1].seconds, number))
            _, number = heappop(due)
            chain = order[number - 1]
            poll.finish(number, chain.record, (_agree(chain, order[group[0] - 1]) for group in poll.groups))
            if chain.record["key"] is None:
                keyless = tuple(sorted([*keyless, "prose" if chain.answer else chain.reason]))
            if chain.has_fallback:  # Its vote counts for less, so equal counts no longer mean equal steps.
                known_steps = {}


def _step(poll: Poll, keyless: tuple[str, ...], known: dict[Hashable, _Step]) -> _Step:
    """Asking the poll is most of a replay's work, and it always takes the same step at the same counts."""
    counts = (keyless, len(poll.running), *sorted(map(len, poll.groups)))
    if step := known.get(counts):
        for number in step[1]:
            poll.running[number] = poll.seconds
        return step
    reason = poll.stop_reason()
    return known.setdefault(counts, (reason, [] if reason else poll.start()))


def _agree(a: Replayed, b: Replayed) -> bool:
    return a.answer is not None and b.answer is not None and a.answer.matches(b.answer)


def _is_won(poll: Poll, reason: VoteEnd, order: Sequence[Replayed]) -> bool:
    """Whether the vote returns a right answer. The poll need pick only among answers of both grades."""
    is_led = reason == "converged" and not any(order[number - 1].has_fallback for number in poll.chains)
    contenders = [max(poll.groups, key=len)] if is_led else poll.groups
    grades = {order[number - 1].correct for group in contenders for number in group}
    if len(grades) == 1 and reason != "tool_call":
        return grades.pop()
    ending, winners = (reason, *sorted(tuple(sorted(group)) for group in poll.groups)), order[0].winners
    if ending not in winners:
        winners[ending] = poll.winner()
    winner = winners[ending]
    return winner is not None and order[winner - 1].correct
