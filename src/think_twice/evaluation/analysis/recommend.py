"""Replay a run under every setting, and choose one."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from think_twice.core.options import AUTO_ROUNDS, Options, check_options
from think_twice.evaluation.analysis.replay import (
    Chains,
    Outcome,
    expected_outcome,
    replay_chain,
    samples_by_question,
)
from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.analysis.statistics import (
    FEWEST_QUESTIONS,
    ByQuestion,
    average,
    difference,
    minus,
)

Questions = list[tuple[str, str]]
FOLDS = 5
_CHAINS = (2, 3, 4, 6, 8, 16, 32)
_LEADS = (2, 3, 4)
# The best of many settings beats the cheapest by luck too often at 95%.
_CONFIDENCE_TO_SPEND = 0.99


class Setting(NamedTuple):
    max_rounds: Any
    converge_after: Any = "auto"
    max_chains: int = 1
    lead: int = 2

    def options(self) -> Options:
        return check_options({"max_rounds": self.max_rounds, "converge_after": self.converge_after})

    def arguments(self) -> dict[str, Any]:
        """Those that differ from the defaults."""
        vote = {"max_chains": self.max_chains, "lead": self.lead} if self.max_chains > 1 else {}
        loop = {"max_rounds": self.max_rounds, "converge_after": self.converge_after}
        return vote | {name: value for name, value in loop.items() if value != "auto"}

    def code(self) -> str:
        arguments = "".join(f", {name}={value!r}" for name, value in self.arguments().items())
        return f"create_think_twice{'_ensemble' * (self.max_chains > 1)}(model{arguments})"


@dataclass(frozen=True)
class Trial:
    setting: Setting
    outcomes: dict[tuple[str, str], Outcome]

    def each(self, measure: str, questions: Questions) -> ByQuestion:
        return {question: getattr(self.outcomes[question], measure) for question in questions}

    def mean(self, measure: str, questions: Questions) -> float:
        return average(self.each(measure, questions)) or 0


def recommend(chains: Chains, rounds: int, budget: int | None = None) -> Json | None:
    """`None` if no question has finished all its chains."""
    samples = {
        question: each
        for question, each in samples_by_question(chains).items()
        if all(len(results) == rounds for results in each)
    }
    if not samples:
        return None
    questions, trials = list(samples), []
    for loop in _loops(rounds):
        options = loop.options()
        replayed = {q: [replay_chain(results, options) for results in each] for q, each in samples.items()}
        for size, lead in _votes(min(map(len, samples.values()))):
            outcomes = {q: expected_outcome(each, size, lead, options) for q, each in replayed.items()}
            trials.append(Trial(loop._replace(max_chains=size, lead=lead), outcomes))

    affordable = [each for each in trials if budget is None or each.mean("tokens", questions) <= budget]
    if not affordable:
        raise ValueError(
            f"One round takes {trials[0].mean('tokens', questions):,.0f} tokens. Raise --budget."
        )
    return {
        "code": _choose(affordable, questions).setting.code(),
        "budget": budget,
        "questions": len(questions),
        "held_out": _held_out(affordable, questions) if len(questions) >= FEWEST_QUESTIONS else None,
        "settings": _with_frontiers([_figures(each, questions) for each in trials]),
    }


def _loops(rounds: int) -> Iterator[Setting]:
    """One call comes first. Of settings that act alike on these rounds, the plainest is chosen."""
    for limit in range(1, rounds + 1):
        if limit == AUTO_ROUNDS:
            yield Setting("auto")
        yield Setting(limit)
        yield from (Setting(limit, streak) for streak in ([*range(2, limit), None] if limit > 2 else []))


def _votes(samples: int) -> Iterator[tuple[int, int]]:
    yield 1, 2
    for size in sorted({size for size in (*_CHAINS, min(samples, _CHAINS[-1])) if 2 <= size <= samples}):
        yield from ((size, lead) for lead in _LEADS if lead <= size)


def _choose(trials: list[Trial], questions: Questions) -> Trial:
    """The cheapest setting on the frontier that its most accurate does not beat by more than the noise."""
    points = [(each.mean("tokens", questions), each.mean("correct", questions)) for each in trials]
    frontier = [trials[index] for index in _frontier(points)]
    best = frontier[-1].each("correct", questions)

    def is_beaten(trial: Trial) -> bool:
        confidence = _CONFIDENCE_TO_SPEND if trial is frontier[0] else 0.95
        gap = difference(minus(best, trial.each("correct", questions)), confidence)
        return bool(gap and gap["is_beyond_noise"])

    return next(trial for trial in frontier if not is_beaten(trial))


def _frontier(points: list[tuple[float, float]]) -> Iterator[int]:
    """The positions of the (cost, accuracy) points that beat all that cost no more, cheapest first."""
    best = -1.0
    for index in sorted(range(len(points)), key=lambda each: (points[each][0], -points[each][1])):
        if points[index][1] > best + 1e-9:
            best = points[index][1]
            yield index


def _held_out(trials: list[Trial], questions: Questions) -> Json:
    """Score each question under the setting that was chosen without it."""
    shuffled = sorted(random.Random(0).sample(questions, len(questions)), key=lambda question: question[0])
    outcomes: dict[tuple[str, str], Outcome] = {}
    for fold in range(FOLDS):
        chosen = _choose(trials, [each for index, each in enumerate(shuffled) if index % FOLDS != fold])
        outcomes |= {question: chosen.outcomes[question] for question in shuffled[fold::FOLDS]}
    scored, one_call = Trial(trials[0].setting, outcomes), trials[0]
    return {
        "accuracy": scored.mean("correct", questions),
        "tokens": scored.mean("tokens", questions),
        "gain": difference(minus(scored.each("correct", questions), one_call.each("correct", questions))),
    }


def _figures(trial: Trial, questions: Questions) -> Json:
    means = {measure: trial.mean(measure, questions) for measure in Outcome._fields}
    return {
        "code": trial.setting.code(),
        **trial.setting._asdict(),
        "accuracy": means.pop("correct"),
        **means,
    }


def _with_frontiers(settings: list[Json]) -> list[Json]:
    for cost, mark in (("tokens", "on_token_frontier"), ("sequential_tokens", "on_latency_frontier")):
        frontier = set(_frontier([(each[cost], each["accuracy"]) for each in settings]))
        settings = [each | {mark: index in frontier} for index, each in enumerate(settings)]
    return sorted(settings, key=lambda each: each["tokens"])
