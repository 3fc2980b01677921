"""Replay every setting on the questions that all the runs have finished."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from statistics import median_low

from think_twice.evaluation.analysis.candidates import Candidate
from think_twice.evaluation.analysis.expectation import Ending, Expectation, Replays
from think_twice.evaluation.analysis.matching import common_questions
from think_twice.evaluation.analysis.replay import Recording, Sample
from think_twice.evaluation.analysis.settings import (
    Extent,
    Setting,
    settings_of_one_model,
    settings_of_several,
)
from think_twice.evaluation.analysis.statistics import Difference, difference, minus, weights
from think_twice.evaluation.results import QuestionId

_DIGITS = 12  # So that the rounding in a long sum never tells two equal settings apart.

SamplesOfEach = Sequence[Sequence[Sample]]
"""A question's samples, for each run."""


@dataclass(eq=False)
class Trial:
    """One setting, and what came of it. Its figures are means for a question."""

    setting: Setting
    expectations: Mapping[QuestionId, Expectation]
    weights: Mapping[QuestionId, float]
    """The questions that count, and each one's part in a mean."""

    def on(self, weights: Mapping[QuestionId, float]) -> "Trial":
        return Trial(self.setting, self.expectations, weights)

    @cached_property
    def accuracy(self) -> float:
        return self._mean(lambda each: each.correct)

    @cached_property
    def input_tokens(self) -> float:
        return self._mean(lambda each: each.bill.input_tokens)

    @cached_property
    def output_tokens(self) -> float:
        return self._mean(lambda each: each.bill.output_tokens)

    @cached_property
    def dollars(self) -> float:
        """Not a number, if one of its models has no price."""
        return self._mean(lambda each: each.bill.dollars)

    @cached_property
    def seconds(self) -> float:
        return self._mean(lambda each: each.seconds)

    @cached_property
    def endings(self) -> dict[Ending, float]:
        """The share of all answers that end in each way."""
        shares: dict[Ending, float] = defaultdict(float)
        for question, weight in self.weights.items():
            endings = self.expectations[question].endings
            for ending in endings:
                shares[ending] += weight / len(endings)
        return shares

    def share(self, is_counted: Callable[[Ending], bool]) -> float:
        return round(sum(share for ending, share in self.endings.items() if is_counted(ending)), _DIGITS)

    def gain_over(self, other: "Trial", confidence: float = 0.95) -> Difference | None:
        return difference(minus(self._grades(), other._grades()), confidence)

    def _grades(self) -> dict[QuestionId, float]:
        return {question: self.expectations[question].correct for question in self.weights}

    def _mean(self, measure: Callable[[Expectation], float]) -> float:
        parts = [weight * measure(self.expectations[question]) for question, weight in self.weights.items()]
        return float(f"{fsum(parts):.{_DIGITS}g}")


def finished_questions(recordings: Sequence[Recording]) -> dict[QuestionId, SamplesOfEach]:
    """By their ids in the first run."""
    finished = list(map(_finished, recordings))
    return {
        ids[0]: [samples[id_] for samples, id_ in zip(finished, ids, strict=True)]
        for ids in common_questions([each.folder for each in recordings])
        if all(id_ in samples for samples, id_ in zip(finished, ids, strict=True))
    }


def replay_all(candidates: Sequence[Candidate], questions: Mapping[QuestionId, SamplesOfEach]) -> list[Trial]:
    extents = [
        Extent(candidate.folder.plan["rounds"], min(len(samples[model]) for samples in questions.values()))
        for model, candidate in enumerate(candidates)
    ]
    if len(candidates) == 1:
        settings = list(settings_of_one_model(*extents))
    else:
        settings = list(settings_of_several(extents, can_mix=can_mix(candidates)))

    names = [candidate.name for candidate in candidates]
    options = {
        setting: candidates[setting.model].recording.options(setting.arguments(names))
        for setting in sorted(settings, key=lambda setting: -setting.max_chains)
    }
    expectations: dict[Setting, dict[QuestionId, Expectation]] = {setting: {} for setting in settings}
    for question, samples in questions.items():
        replays = Replays(candidates, samples, len(questions))
        for setting, its_options in options.items():
            expectations[setting][question] = replays.expected(setting, its_options)
    parts = weights(questions)
    return [Trial(setting, expectations[setting], parts) for setting in settings]


def can_mix(candidates: Sequence[Candidate]) -> bool:
    """The user's `agree` has compared only the answers within each run."""
    return "agree" not in candidates[0].identity.get("functions", {})


def _finished(recording: Recording) -> dict[QuestionId, list[Sample]]:
    """The chains with all their rounds. A question with few of those would rule out the larger votes."""
    samples = recording.reaching(recording.folder.plan["rounds"])
    usual = {
        name: median_low(len(each) for question, each in samples.items() if question[0] == name)
        for name in {name for name, _ in samples}
    }
    return {question: each for question, each in samples.items() if len(each) >= usual[question[0]]}
