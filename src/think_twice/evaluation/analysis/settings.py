"""The settings that some runs' rounds and samples allow a replay of."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import Any, Literal, NamedTuple

from think_twice.core.options import AUTO_ROUNDS

_MOST_CALLS = 32
_CHAINS = (2, 3, 4, 8, 16)
_LEADS = (2, 3, 4)
_FEWEST_IN_A_PART_RACE = 4
_FEWEST_MODELS_IN_A_VOTE = 3


class Setting(NamedTuple):
    """A model is given by its position among the runs."""

    max_rounds: int | Literal["auto"]
    converge_after: int | Literal["auto"] | None = "auto"
    max_chains: int = 1
    lead: int = 2
    parallel: int | None = None
    model: int = 0
    opinions: tuple[int, ...] = ()
    """Who gives a second opinion. It may be the model itself, and several make a vote."""
    strong: int | None = None

    @property
    def models(self) -> list[int]:
        """The main one comes first."""
        named = [self.model, *self.opinions, self.strong]
        return [each for each in dict.fromkeys(named) if each is not None]

    @property
    def is_one_call(self) -> bool:
        return self == Setting(1, model=self.model)

    def arguments(self, names: Sequence[object]) -> dict[str, Any]:
        """As the graph takes them, with one of `names` for each other model."""
        arguments: dict[str, Any] = {"max_rounds": self.max_rounds}
        if self.converge_after != "auto":
            arguments["converge_after"] = self.converge_after
        if len(self.opinions) > 1:  # The list sets the number of chains.
            arguments["second_opinion"] = [names[each] for each in self.opinions]
        elif self.opinions:
            arguments["second_opinion"] = self.opinions == (self.model,) or names[self.opinions[0]]
        elif self.max_chains > 1:
            arguments |= {"max_chains": self.max_chains, "lead": self.lead, "parallel": self.parallel}
        if self.strong is not None:
            arguments["escalate_to"] = names[self.strong]
        return arguments


class Extent(NamedTuple):
    """What one run has for every question."""

    rounds: int
    samples: int


def settings_of_one_model(extent: Extent) -> Iterator[Setting]:
    """One call comes first. Of settings that act alike on a run, the earliest is chosen."""
    for limit in range(1, extent.rounds + 1):
        loop = _loop(limit)
        yield loop
        if limit == AUTO_ROUNDS:  # It differs from "auto" on prose.
            yield Setting(limit)
        if limit > 2:
            yield from (Setting(limit, streak) for streak in [*range(2, limit), None])
        if extent.samples > 1 and (limit <= AUTO_ROUNDS or limit == extent.rounds):
            yield loop._replace(opinions=(0,))
            yield from _votes(loop, min(extent.samples, _MOST_CALLS // limit))


def settings_of_several(extents: Sequence[Extent], *, can_mix: bool) -> Iterator[Setting]:
    """The simplest come first. Without `can_mix`, one run's answers cannot be compared with another's."""
    models = range(len(extents))
    loops = [
        _loop(limit)._replace(model=model) for model in models for limit in sorted({1, extents[model].rounds})
    ]
    yield from loops

    def opinions_on(model: int) -> list[int]:
        own = [model] if extents[model].samples > 1 else []
        return [*own, *(other for other in models if other != model and can_mix)]

    for loop in loops:
        yield from (loop._replace(opinions=(other,)) for other in opinions_on(loop.model))
    if not can_mix:
        return
    for model, strong in permutations(models, 2):
        for other in opinions_on(model):
            if other != strong:
                yield Setting(1, model=model, opinions=(other,), strong=strong)
    for size in sorted({_FEWEST_MODELS_IN_A_VOTE, max(len(models), _FEWEST_MODELS_IN_A_VOTE)}):
        for model, *others in combinations(models, size):
            yield Setting(1, max_chains=size, model=model, opinions=tuple(others))


def _loop(limit: int) -> Setting:
    return Setting("auto" if limit == AUTO_ROUNDS else limit)


def _votes(loop: Setting, most: int) -> Iterator[Setting]:
    for size in sorted({size for size in (*_CHAINS, most) if 2 <= size <= most}):
        widths: list[int | None] = [None]
        if size // 2 >= _FEWEST_IN_A_PART_RACE:
            widths.append(size // 2)
        if size > 2:  # Two chains start together anyway.
            widths.append(size)
        for lead in (lead for lead in _LEADS if lead <= size // 2 + 1):  # A majority settles any vote.
            yield from (loop._replace(max_chains=size, lead=lead, parallel=width) for width in widths)
