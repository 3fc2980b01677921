"""Replay a run under every setting, and choose one."""

import random
from collections.abc import Iterator, Mapping
from statistics import median_low
from typing import NamedTuple, get_args

from think_twice.core.records import Agreement
from think_twice.evaluation.analysis.program import program
from think_twice.evaluation.analysis.replay import Recording, Sample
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
from think_twice.evaluation.analysis.votes import Expectation, Trials
from think_twice.evaluation.results import QuestionId

FOLDS = 5
# The best of many settings beats the cheapest by luck too often at 95%.
_CONFIDENCE_TO_SPEND = 0.99


class Trial(NamedTuple):
    setting: Setting
    outcomes: dict[QuestionId, Expectation]

    def on(self, questions: list[QuestionId]) -> "Trial":
        return Trial(self.setting, {question: self.outcomes[question] for question in questions})

    def each(self, measure: str) -> ByQuestion:
        return {question: getattr(outcome, measure) for question, outcome in self.outcomes.items()}

    def mean(self, measure: str) -> float:
        return average(self.each(measure)) or 0

    def gain_over(self, other: "Trial", confidence: float = 0.95) -> Difference | None:
        return difference(minus(self.each("correct"), other.each("correct")), confidence)


def recommend(recording: Recording, budget: int | None, seconds: float | None) -> Json | None:
    """`None` if no chain has all its rounds. The limits are on a question's mean tokens and time."""
    rounds = recording.folder.plan["rounds"]
    samples = _finished(recording, rounds)
    if not samples:
        return None
    one_call, *others = trials = _replay_all(samples, rounds, recording)
    allowed = _within(budget, seconds, trials)
    chosen = _choose(allowed)
    # One call has no agreement to report, so show what the next cheapest setting would tell.
    labelled = (
        min(others, key=lambda each: each.mean("tokens"), default=None) if chosen is one_call else chosen
    )
    return {
        "code": program(recording.folder, chosen.setting),
        "budget": budget,
        "seconds": seconds,
        "questions": len(samples),
        "chosen": _figures(chosen, one_call),
        "one_call": _figures(one_call, one_call),
        "most_accurate": _figures(_token_frontier(allowed)[-1], one_call),
        "held_out": _held_out(allowed, one_call) if len(samples) >= FEWEST_QUESTIONS else None,
        "by_agreement": labelled and _figures(labelled, one_call),
        "settings": _with_frontiers([_figures(each, one_call) for each in trials]),
    }


def _finished(recording: Recording, rounds: int) -> dict[QuestionId, list[Sample]]:
    """The chains with all their rounds. A question with few of those would rule out the larger votes."""
    samples = recording.reaching(rounds)
    usual = {
        name: median_low(len(each) for question, each in samples.items() if question[0] == name)
        for name in {name for name, _ in samples}
    }
    return {question: each for question, each in samples.items() if len(each) >= usual[question[0]]}


def _replay_all(samples: Mapping[QuestionId, list[Sample]], rounds: int, recording: Recording) -> list[Trial]:
    trials = [Trial(setting, {}) for setting in settings(rounds, min(map(len, samples.values())))]
    largest_first = sorted(trials, key=lambda trial: -trial.setting.max_chains)
    options = [recording.options(trial.setting.arguments()) for trial in largest_first]
    for question, each in samples.items():
        on_question = Trials(each, len(samples))
        for trial, its_options in zip(largest_first, options, strict=True):
            trial.outcomes[question] = on_question.expected(its_options)
    return trials


def _within(budget: int | None, seconds: float | None, trials: list[Trial]) -> list[Trial]:
    if budget and budget < (least := min(each.mean("tokens") for each in trials)):
        raise ValueError(f"One call takes {least:,.0f} tokens. Raise --budget.")
    trials = [each for each in trials if not budget or each.mean("tokens") <= budget]
    if seconds and seconds < (least := min(each.mean("seconds") for each in trials)):
        scope = " within the budget" if budget else ""
        raise ValueError(f"The quickest setting{scope} takes {least:,.2f} seconds. Raise --seconds.")
    return [each for each in trials if not seconds or each.mean("seconds") <= seconds]


def _choose(trials: list[Trial]) -> Trial:
    """The cheapest setting on the frontier that its most accurate does not beat by more than the noise."""
    frontier = _token_frontier(trials)

    def is_beaten(trial: Trial) -> bool:
        gap = frontier[-1].gain_over(trial, _CONFIDENCE_TO_SPEND if trial is frontier[0] else 0.95)
        return bool(gap and gap["is_beyond_noise"])

    return next(trial for trial in frontier if not is_beaten(trial))


def _token_frontier(trials: list[Trial]) -> list[Trial]:
    points = [(each.mean("tokens"), each.mean("correct")) for each in trials]
    return [trials[index] for index in _frontier(points)]


def _frontier(points: list[tuple[float, float]]) -> Iterator[int]:
    """The positions of the (cost, accuracy) points that beat all that cost no more, cheapest first."""
    best = -1.0
    for index in sorted(range(len(points)), key=lambda each: (points[each][0], -points[each][1])):
        if points[index][1] > best + 1e-9:
            best = points[index][1]
            yield index


def _held_out(trials: list[Trial], one_call: Trial) -> Json:
    """Score each question under the setting that was chosen without it."""
    questions = list(one_call.outcomes)
    shuffled = sorted(random.Random(0).sample(questions, len(questions)), key=lambda question: question[0])
    outcomes: dict[QuestionId, Expectation] = {}
    for fold in range(FOLDS):
        rest = [each for index, each in enumerate(shuffled) if index % FOLDS != fold]
        seen = [trial.on(rest) for trial in trials]
        outcomes |= trials[seen.index(_choose(seen))].on(shuffled[fold::FOLDS]).outcomes
    return _scores(Trial(ONE_CALL, outcomes).on(questions), one_call)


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


def _figures(trial: Trial, one_call: Trial) -> Json:
    return {"arguments": trial.setting.arguments(), **trial.setting._asdict(), **_scores(trial, one_call)}


def _scores(trial: Trial, one_call: Trial) -> Json:
    return {
        "accuracy": trial.mean("correct"),
        "gain": trial.gain_over(one_call),
        "tokens": trial.mean("tokens"),
        "seconds": trial.mean("seconds"),
        "labels": _labels(trial),
    }


def _with_frontiers(rows: list[Json]) -> list[Json]:
    for cost, mark in (("tokens", "on_token_frontier"), ("seconds", "on_latency_frontier")):
        frontier = set(_frontier([(each[cost], each["accuracy"]) for each in rows]))
        rows = [each | {mark: index in frontier} for index, each in enumerate(rows)]
    return sorted(rows, key=lambda each: each["tokens"])
