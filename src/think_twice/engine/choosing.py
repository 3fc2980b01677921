"""Which model each call goes to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

from langchain_core.runnables import Runnable, RunnableSequence

from think_twice.core.options import Model, VoteOptions, chain_limit, round_limit, votes
from think_twice.core.records import Role
from think_twice.models import load_model
from think_twice.models.reading import reader_of
from think_twice.models.sampling import cache_unit, model_name, returns_objects
from think_twice.models.wrappers import AnyRunnable, is_configurable, parts_of
from think_twice.rules.conversation import CacheUnit

FOR_OBJECTS = (
    "Pass the plain model, and write with_think_twice(model).with_structured_output(schema), "
    "or create_think_twice(model, response_format=schema)."
)

# Outside a vote, each role is one independent sample of the question.
_SAMPLE_NUMBERS: dict[Role, int] = {"main": 1, "second_opinion": 2, "escalation": 3}


class NamedModel(NamedTuple):
    """A model, and what every call needs to know about it."""

    runnable: AnyRunnable
    name: str | None
    cache_unit: CacheUnit
    is_configurable: bool = False

    @classmethod
    def of(cls, runnable: AnyRunnable) -> Self:
        return cls(runnable, model_name(runnable), cache_unit(runnable), is_configurable(runnable))


@dataclass(frozen=True)
class Models:
    """All the models of a run."""

    main: Sequence[NamedModel]
    """One for each round. The last one repeats."""
    others: Sequence[NamedModel]
    """Those in `second_opinion`."""
    strong: NamedModel | None
    chosen_reader: AnyRunnable | Literal[False] | None
    keeps_temperature: bool = False
    """An evaluation measures the user's own temperature, so its samples differ only in their seeds."""

    @classmethod
    def of(
        cls, model: Model | Sequence[Model] | None, options: VoteOptions, *, is_vote: bool = False
    ) -> Self:
        """Loads each model string once. Without a `model`, an agent's request supplies it later."""
        loaded: dict[str, AnyRunnable] = {}
        others = options["second_opinion"]
        strong = options["escalate_to"]
        reader = options["reader"]
        models = cls(
            main=[] if model is None else _named(model, loaded),
            others=[] if isinstance(others, bool) else _named(others, loaded),
            strong=None if strong is None else _named(strong, loaded)[0],
            chosen_reader=reader if reader is None or reader is False else _named(reader, loaded)[0].runnable,
        )
        models._refuse_unasked(options, is_vote or votes(options))
        return models

    def led_by(self, model: AnyRunnable) -> Self:
        return replace(self, main=[NamedModel.of(model)])

    @cached_property
    def reader(self) -> AnyRunnable | None:
        if self.chosen_reader is False:
            return None
        return reader_of(self.chosen_reader or self.main[0].runnable)

    @cached_property
    def main_may_change_prompts(self) -> bool:
        """Whether the main model is a pipe or a function, in which a guardrail may take text out."""
        if not self.main:
            return True
        runnable = self.main[0].runnable
        return not parts_of(runnable) or bool(parts_of(runnable, RunnableSequence))

    def turn_of(self, sample: int) -> int:
        """Independent samples take the models in turn. The main model's turn is 0."""
        return (sample - 1) % (1 + len(self.others))

    def pick(self, role: Role, round_: int, chain: int | None) -> NamedModel:
        """The model for one call."""
        turn = self.turn_of(sample_number(role, chain))
        if role == "escalation" and self.strong:
            return self.strong
        if turn:
            return self.others[turn - 1]
        return self.main[min(round_, len(self.main)) - 1]

    def may_repeat(self, model: NamedModel, role: Role, chain: int | None) -> bool:
        """Whether an earlier sample may have gone to the same model."""
        sample = sample_number(role, chain)
        is_its_first_sample = role == "escalation" or sample == self.turn_of(sample) + 1
        return not (is_its_first_sample and self._is_named_once(model))

    def _is_named_once(self, model: NamedModel) -> bool:
        names = [each.name for each in (*self.main, *self.others, self.strong) if each]
        return model.name is not None and names.count(model.name) == 1

    def _refuse_unasked(self, options: VoteOptions, is_vote: bool) -> None:
        rounds = 1 if self.strong and not is_vote else round_limit(options)
        if len(self.main) > rounds:
            raise ValueError(
                f"A list gives one model for each round, and this run has {rounds}, so some of the "
                f"{len(self.main)} models would never be asked. For a vote, list them in second_opinion."
            )
        if is_vote and len(self.others) >= chain_limit(options):
            raise ValueError(
                f"With max_chains={chain_limit(options)}, some models in second_opinion would never be "
                f"asked. Allow at least {1 + len(self.others)} chains."
            )


def sample_number(role: Role, chain: int | None) -> int:
    """Which independent sample of the question a call belongs to. The user's own call is the first."""
    return chain or _SAMPLE_NUMBERS[role]


def _named(given: Model | Sequence[Model], loaded: dict[str, AnyRunnable]) -> list[NamedModel]:
    """`loaded` keeps each model string's model, for the next option that names it."""
    models: list[object] = list(given) if isinstance(given, list | tuple) else [given]
    runnables = []
    for model in models:
        if isinstance(model, str) and model not in loaded:
            loaded[model] = load_model(model)
        runnable = loaded[model] if isinstance(model, str) else model
        if isinstance(runnable, Runnable):
            runnables.append(runnable)
    if not runnables or len(runnables) < len(models):
        raise TypeError(f"model must be a chat model, a model string or a list of these, got {given!r}.")
    if any(map(returns_objects, runnables)):
        raise TypeError(f"The model returns objects or text, and not messages. {FOR_OBJECTS}")
    return list(map(NamedModel.of, runnables))
