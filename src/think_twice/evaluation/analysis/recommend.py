"""Replay a run under every setting, and choose one."""

import random
from collections.abc import Iterator, Mapping
from statistics import median_low
from typing import NamedTuple, get_args

from think_twice.core.records import Agreement
from think_twice.evaluation.analysis.program import program
from think_twice.evaluation.analysis.replay import Chains, Recording, Rounds, Samples, samples_by_question
from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.analysis.settings import ONE_CALL, Setting, settings
from think_twice.evaluation.analysis.statistics import (
    FEWEST_QUESTIONS,
    ByQuestion,
    Difference,
    average,
    difference,
    minus,
)
from think_twice.evaluation.analysis.votes import Outcome, expected

Question = tuple[str, str]
Questions = list[Question]
FOLDS = 5
# The best of many settings beats the cheapest by luck too often at 95%.
_CONFIDENCE_TO_SPEND = 0.99


class Trial(NamedTuple):
    setting: Setting
    outcomes: dict[Question, Outcome]

    def each(self, measure: str, questions: Questions) -> ByQuestion:
        return {question: getattr(self.outcomes[question], measure) for question in questions}

    def mean(self, measure: str, questions: Questions) -> float:
        return average(self.each(measure, questions)) or 0

    def gain_over(self, other: "Trial", questions: Questions, confidence: float = 0.95) -> Difference | None:
        changes = minus(self.each("correct", questions), other.each("correct", questions))
        return difference(changes, confidence)


def recommend(chains: Chains, recording: Recording, budget: int | None, seconds: float | None) -> Json | None:
    """`None` if no chain has all its rounds. The limits are on a question's mean tokens and time."""
    rounds = recording.folder.plan["rounds"]
    samples = _finished(chains, rounds)
    if not samples:
        return None
    questions, trials = list(samples), _replay_all(samples, rounds, recording)
    one_call, allowed = trials[0], _within(budget, seconds, trials, questions)
    chosen = _choose(allowed, questions)
    # One call has no agreement to report, so show what the next cheapest setting would tell.
    labelled = chosen if chosen is not one_call else _cheapest(trials[1:], questions)
    return {
        "code": program(recording.folder, chosen.setting),
        "budget": budget,
        "seconds": seconds,
        "questions": len(questions),
        "chosen": _figures(chosen, one_call, questions),
        "one_call": _figures(one_call, one_call, questions),
        "most_accurate": _figures(_token_frontier(allowed, questions)[-1], one_call, questions),
        "held_out": _held_out(allowed, one_call, questions) if len(questions) >= FEWEST_QUESTIONS else None,
        "by_agreement": labelled and _figures(labelled, one_call, questions),
        "settings": _with_frontiers([_figures(each, one_call, questions) for each in trials]),
    }


def _finished(chains: Chains, rounds: int) -> dict[Question, Samples]:
    """The chains with all their rounds. A question with few of those would rule out the larger votes."""
    samples = samples_by_question({chain: each for chain, each in chains.items() if len(each) == rounds})
    usual = {
        name: median_low(len(each) for question, each in samples.items() if question[0] == name)
        for name in {name for name, _ in samples}
    }
    return {question: each for question, each in samples.items() if len(each) >= usual[question[0]]}


def _replay_all(samples: Mapping[Question, Samples], rounds: int, recording: Recording) -> list[Trial]:
    trials = [Trial(setting, {}) for setting in settings(rounds, min(map(len, samples.values())))]
    options = [recording.options(trial.setting.arguments()) for trial in trials]
    for question, each in samples.items():
        recorded = Rounds(each, recording)
        for trial, its_options in zip(trials, options, strict=True):
            trial.outcomes[question] = expected(recorded, its_options, len(samples))
    return trials


def _within(
    budget: int | None, seconds: float | None, trials: list[Trial], questions: Questions
) -> list[Trial]:
    if budget:
        least = _cheapest(trials, questions)
        trials = [each for each in trials if each.mean("tokens", questions) <= budget]
        if least and not trials:
            raise ValueError(f"One call takes {least.mean('tokens', questions):,.0f} tokens. Raise --budget.")
    if seconds:
        quickest = min(each.mean("seconds", questions) for each in trials)
        trials = [each for each in trials if each.mean("seconds", questions) <= seconds]
        if not trials:
            scope = " within the budget" if budget else ""
            raise ValueError(f"The quickest setting{scope} takes {quickest:,.2f} seconds. Raise --seconds.")
    return trials


def _cheapest(trials: list[Trial], questions: Questions) -> Trial | None:
    return min(trials, key=lambda each: each.mean("tokens", questions), default=None)


def _choose(trials: list[Trial], questions: Questions) -> Trial:
    """The cheapest setting on the frontier that its most accurate does not beat by more than the noise."""
    frontier = _token_frontier(trials, questions)

    def is_beaten(trial: Trial) -> bool:
        gap = frontier[-1].gain_over(trial, questions, _CONFIDENCE_TO_SPEND if trial is frontier[0] else 0.95)
        return bool(gap and gap["is_beyond_noise"])

    return next(trial for trial in frontier if not is_beaten(trial))


def _token_frontier(trials: list[Trial], questions: Questions) -> list[Trial]:
    points = [(each.mean("tokens", questions), each.mean("correct", questions)) for each in trials]
    return [trials[index] for index in _frontier(points)]


def _frontier(points: list[tuple[float, float]]) -> Iterator[int]:
    """The positions of the (cost, accuracy) points that beat all that cost no more, cheapest first."""
    best = -1.0
    for index in sorted(range(len(points)), key=lambda each: (points[each][0], -points[each][1])):
        if points[index][1] > best + 1e-9:
            best = points[index][1]
            yield index


def _held_out(trials: list[Trial], one_call: Trial, questions: Questions) -> Json:
    """Score each question under the setting that was chosen without it."""
    shuffled = sorted(random.Random(0).sample(questions, len(questions)), key=lambda question: question[0])
    outcomes: dict[Question, Outcome] = {}
    for fold in range(FOLDS):
        chosen = _choose(trials, [each for index, each in enumerate(shuffled) if index % FOLDS != fold])
        outcomes |= {question: chosen.outcomes[question] for question in shuffled[fold::FOLDS]}
    return _scores(Trial(ONE_CALL, outcomes), one_call, questions)


def _labels(trial: Trial) -> Json:
    """Of all answers, the share that has each label, and the share that has it and is wrong."""

    def share(label: Agreement, is_right: bool) -> float:
        counts = {question: outcome.endings for question, outcome in trial.outcomes.items()}
        return average({q: each[label, is_right] / each.total() for q, each in counts.items()}) or 0

    shares = {label: (share(label, True), share(label, False)) for label in get_args(Agreement)}
    return {
        label: {"share": right + wrong, "accuracy": right / (right + wrong), "wrong": wrong}
        for label, (right, wrong) in shares.items()
        if right + wrong
    }


def _figures(trial: Trial, one_call: Trial, questions: Questions) -> Json:
    setting = trial.setting
    return {"arguments": setting.arguments(), **setting._asdict(), **_scores(trial, one_call, questions)}


def _scores(trial: Trial, one_call: Trial, questions: Questions) -> Json:
    return {
        "accuracy": trial.mean("correct", questions),
        "gain": trial.gain_over(one_call, questions),
        "tokens": trial.mean("tokens", questions),
        "seconds": trial.mean("seconds", questions),
        "labels": _labels(trial),
    }


def _with_frontiers(rows: list[Json]) -> list[Json]:
    for cost, mark in (("tokens", "on_token_frontier"), ("seconds", "on_latency_frontier")):
        frontier = set(_frontier([(each[cost], each["accuracy"]) for each in rows]))
        rows = [each | {mark: index in frontier} for index, each in enumerate(rows)]
    return sorted(rows, key=lambda each: each["tokens"])
