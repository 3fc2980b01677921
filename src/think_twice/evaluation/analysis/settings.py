"""The settings that a run's rounds and samples allow a replay of."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from think_twice.core.options import AUTO_ROUNDS

_MOST_CALLS = 32
_CHAINS = (2, 3, 4, 8, 16)
_LEADS = (2, 3, 4)
_FEWEST_IN_A_PART_RACE = 4


class Setting(NamedTuple):
    max_rounds: Any
    converge_after: Any = "auto"
    max_chains: int = 1
    lead: int = 2
    parallel: int | None = None
    second_opinion: bool = False

    def arguments(self) -> dict[str, Any]:
        """As the graph takes them."""
        arguments = {"max_rounds": self.max_rounds}
        if self.converge_after != "auto":
            arguments["converge_after"] = self.converge_after
        if self.second_opinion:
            arguments["second_opinion"] = True
        if self.max_chains > 1:
            arguments |= {"max_chains": self.max_chains, "lead": self.lead, "parallel": self.parallel}
        return arguments


ONE_CALL = Setting(1)


def settings(rounds: int, samples: int) -> Iterator[Setting]:
    """One call comes first. Of settings that act alike on a run, the earliest is chosen."""
    for limit in range(1, rounds + 1):
        loop = Setting("auto" if limit == AUTO_ROUNDS else limit)
        yield loop
        if limit == AUTO_ROUNDS:  # It differs from "auto" on prose.
            yield Setting(limit)
        if limit > 2:
            yield from (Setting(limit, streak) for streak in [*range(2, limit), None])
        if samples > 1 and (limit <= AUTO_ROUNDS or limit == rounds):
            yield loop._replace(second_opinion=True)
            yield from _votes(loop, min(samples, _MOST_CALLS // limit))


def _votes(loop: Setting, most: int) -> Iterator[Setting]:
    for size in sorted({size for size in (*_CHAINS, most) if 2 <= size <= most}):
        widths: list[int | None] = [None]
        if size // 2 >= _FEWEST_IN_A_PART_RACE:
            widths.append(size // 2)
        if size > 2:  # Two chains start together anyway.
            widths.append(size)
        for lead in (lead for lead in _LEADS if lead <= size // 2 + 1):  # A majority settles any vote.
            yield from (loop._replace(max_chains=size, lead=lead, parallel=width) for width in widths)
