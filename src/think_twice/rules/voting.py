"""The vote over independent chains: when it is settled, and who wins."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from think_twice.core.options import Options
from think_twice.core.records import Record, last_complete
from think_twice.rules.stopping import compares_by_key, over_budget

VoteEnd = Literal["converged", "verified", "incomparable", "max_chains", "budget", "refused", "tool_call"]
Groups = list[list[int]]
"""The positions of the chains that agree with each other."""


def place(groups: Groups, chain: int, agreements: Iterable[bool]) -> Groups:
    """Put a chain in the first group that it agrees with, or in a new one."""
    index = next((index for index, agrees in enumerate(agreements) if agrees), len(groups))
    return [*groups[:index], [*[*groups, []][index], chain], *groups[index + 1 :]]


def key_of(chain: Record) -> str | None:
    last = last_complete(chain["rounds"])
    return last["key"] if last else None


def seconds_of(wave: Sequence[Record]) -> float:
    return max(sum(round_["seconds"] for round_ in chain["rounds"]) for chain in wave)


@dataclass(frozen=True)
class Poll:
    chains: Sequence[Record]
    groups: Groups
    seconds: float
    max_chains: int
    lead: int
    options: Options

    def stop_reason(self) -> VoteEnd | None:
        """Why no more chains start, or `None` if more do."""
        voters = [self.chains[index] for group in self.groups for index in group]
        if any(chain["verified"] for chain in voters):
            return "verified"
        for chain in () if voters else self.chains:
            if chain["stop_reason"] in ("refused", "tool_call"):
                return chain["stop_reason"]
        if self._margin() >= self.lead and not self.options["verify"]:
            return "converged"
        if self._is_mostly_prose():
            return "incomparable"
        if len(self.chains) >= self.max_chains:
            return "max_chains"
        return "budget" if over_budget(self.tokens(), self.seconds, self.options) else None

    def next_wave(self) -> int:
        """The fewest further chains that could settle the vote."""
        needed = 1 if self.options["verify"] else self.lead - self._margin()
        return min(needed, self.max_chains - len(self.chains))

    def budget_per_chain(self) -> dict[str, float]:
        """An equal share of what is left, so that nothing depends on which chain is faster."""
        shares: dict[str, float] = {}
        if tokens := self.options["token_budget"]:
            shares["token_budget"] = max(1, (tokens - self.tokens()) // self.next_wave())
        if seconds := self.options["time_budget"]:
            shares["time_budget"] = seconds - self.seconds
        return shares

    def winner(self) -> int | None:
        """The chain whose reply is returned. Among equals that is the shortest, which is right more often."""
        is_prose = self._is_mostly_prose()

        def rank(index: int, votes: int) -> tuple[int, ...]:
            chain = self.chains[index]
            is_odd_one_out = is_prose and key_of(chain) is not None  # "I do not know." would be the shortest.
            return not chain["verified"], -votes, is_odd_one_out, chain["usage"]["output_tokens"], index

        ranked = [rank(index, len(group)) for group in self.groups for index in group]
        return min(ranked)[-1] if ranked else None

    def _is_mostly_prose(self) -> bool:
        keys = [key_of(self.chains[index]) for group in self.groups for index in group]
        return compares_by_key(self.options) and keys.count(None) > max(len(keys) / 2, 1)

    def _margin(self) -> int:
        largest, second, *_ = [*sorted(map(len, self.groups), reverse=True), 0, 0]
        return largest - second

    def tokens(self) -> int:
        return sum(chain["usage"]["output_tokens"] for chain in self.chains)
