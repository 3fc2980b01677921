"""Choose among the settings that were replayed."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import isclose, isnan
from typing import Literal

from think_twice.evaluation.analysis.expectation import Expectation
from think_twice.evaluation.analysis.prices import Price
from think_twice.evaluation.analysis.statistics import weights
from think_twice.evaluation.analysis.trials import Trial
from think_twice.evaluation.results import QuestionId

FOLDS = 5
DEFAULT_TOLERANCE = 1.0
# The best of many settings beats the cheapest by luck too often at 95%.
_CONFIDENCE_TO_SPEND = 0.99
_ROUNDING = 1e-9
_ALIKE_COSTS = 0.05

CostUnit = Literal["dollars", "tokens"]


@dataclass(frozen=True)
class Wishes:
    """What the user asked of `recommend`."""

    budget: int | None = None
    seconds: float | None = None
    """These two are limits on a question's mean output tokens and time."""
    tolerance: float | None = None
    """The points of accuracy that a cheaper setting may lose."""
    prices: Mapping[str, Price] = field(default_factory=dict)


@dataclass(frozen=True)
class Rule:
    """How a setting is chosen."""

    unit: CostUnit
    tolerance: float | None
    """In points. Without it, the choice is the cheapest setting that is not beaten beyond the noise."""

    def cost(self, trial: Trial) -> float:
        return trial.dollars if self.unit == "dollars" else trial.input_tokens + trial.output_tokens

    def frontier(self, trials: Sequence[Trial]) -> list[Trial]:
        return [trials[index] for index in frontier([(self.cost(each), each.accuracy) for each in trials])]

    def choose(self, trials: Sequence[Trial]) -> Trial:
        worthwhile = self.frontier(trials)
        cheapest = worthwhile[0]
        best = worthwhile[-1]

        def is_good_enough(trial: Trial) -> bool:
            if self.tolerance is not None:
                return best.accuracy - trial.accuracy <= self.tolerance / 100 + _ROUNDING
            gap = best.gain_over(trial, _CONFIDENCE_TO_SPEND if trial is cheapest else 0.95)
            return not (gap and gap["is_beyond_noise"])

        return next(filter(is_good_enough, worthwhile))

    def held_out(self, trials: Sequence[Trial]) -> Trial:
        """Score each question under the setting that was chosen without it."""
        questions = list(trials[0].weights)
        shuffled = sorted(random.Random(0).sample(questions, len(questions)), key=lambda each: each[0])
        expectations: dict[QuestionId, Expectation] = {}
        for fold in range(FOLDS):
            rest = weights([each for index, each in enumerate(shuffled) if index % FOLDS != fold])
            chosen = self.choose([trial.on(rest) for trial in trials])
            expectations |= {question: chosen.expectations[question] for question in shuffled[fold::FOLDS]}
        return Trial(trials[0].setting, expectations, trials[0].weights)

    def could_change(self, trials: Sequence[Trial], model: int) -> bool:
        """Whether the choice would be another, had this model's unread and cut-off replies been right."""
        chosen = self.choose(trials)
        hoped = self.choose([_at_best(each) if each.setting.model == model else each for each in trials])
        has_other_models = set(hoped.setting.models) != set(chosen.setting.models)
        return has_other_models or not isclose(self.cost(hoped), self.cost(chosen), rel_tol=_ALIKE_COSTS)


def rule_for(trials: Sequence[Trial], wishes: Wishes, models: int) -> Rule:
    """Models differ by more than a few hundred questions can prove, so between them noise is no excuse."""
    unit: CostUnit = "tokens" if any(isnan(trial.dollars) for trial in trials) else "dollars"
    if wishes.tolerance is None and models > 1:
        return Rule(unit, DEFAULT_TOLERANCE)
    return Rule(unit, wishes.tolerance)


def within_limits(trials: list[Trial], wishes: Wishes) -> list[Trial]:
    if wishes.budget:
        least = min(each.output_tokens for each in trials)
        if wishes.budget < least:
            raise ValueError(f"One call takes {least:,.0f} tokens. Raise --budget.")
        trials = [each for each in trials if each.output_tokens <= wishes.budget]
    if wishes.seconds:
        least = min(each.seconds for each in trials)
        if wishes.seconds < least:
            scope = " within the budget" if wishes.budget else ""
            raise ValueError(f"The quickest setting{scope} takes {least:,.2f} seconds. Raise --seconds.")
        trials = [each for each in trials if each.seconds <= wishes.seconds]
    return trials


def frontier(points: Sequence[tuple[float, float]]) -> Iterator[int]:
    """The positions of the (cost, accuracy) points that beat all that cost no more, cheapest first."""
    best = -1.0
    for index in sorted(range(len(points)), key=lambda each: (points[each][0], -points[each][1])):
        if points[index][1] > best + _ROUNDING:
            best = points[index][1]
            yield index


def _at_best(trial: Trial) -> Trial:
    if not trial.share(lambda ending: ending.is_unread):
        return trial

    def hoped(each: Expectation) -> Expectation:
        unread = sum(ending.is_unread for ending in each.endings)
        return each._replace(correct=each.correct + unread / len(each.endings)) if unread else each

    expectations = {question: hoped(each) for question, each in trial.expectations.items()}
    return Trial(trial.setting, expectations, trial.weights)
