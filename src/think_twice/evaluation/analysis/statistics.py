"""Averages and intervals. The question is the unit: samples of one question are not independent."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from math import sqrt
from statistics import fmean
from typing import TypeVar

import numpy as np
from scipy.special import betaincinv, stdtrit
from typing_extensions import TypedDict

Key = TypeVar("Key")
Value = TypeVar("Value")
ByQuestion = Mapping[tuple[str, str], float]
FEWEST_QUESTIONS = 10
_FEWEST_CHANGES = 6  # Five questions that all move one way do so by chance once in sixteen times.


class Difference(TypedDict):
    mean: float
    low: float
    high: float
    questions: int
    is_beyond_noise: bool


def grouped(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def average(values: ByQuestion) -> float | None:
    """The paper's global average, in which every benchmark counts the same."""
    return fmean(map(fmean, _by_benchmark(values))) if values else None


def weights(questions: Collection[tuple[str, str]]) -> dict[tuple[str, str], float]:
    """Each question's part in that average."""
    sizes = Counter(benchmark for benchmark, _ in questions)
    return {question: 1 / (len(sizes) * sizes[question[0]]) for question in questions}


def exact_interval(some: float, among: float) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval for a share of questions. A question may count in part."""
    others = among - some
    low = betaincinv(some, others + 1, 0.025) if some > 1e-9 else 0
    high = betaincinv(some + 1, others, 0.975) if others > 1e-9 else 1
    return float(low), float(high)


def difference(changes: ByQuestion, confidence: float = 0.95) -> Difference | None:
    """The average of paired changes in accuracy, with a t-interval (Welch's, across benchmarks)."""
    if not changes:
        return None
    groups = _by_benchmark(changes)
    variances = [float(np.var(each, ddof=1)) / len(each) if len(each) > 1 else 1.0 for each in groups]
    spread = sum(
        variance**2 / max(len(each) - 1, 1) for variance, each in zip(variances, groups, strict=True)
    )
    freedom = sum(variances) ** 2 / spread if spread else 1
    mean = fmean(map(fmean, groups))
    margin = float(stdtrit(freedom, (1 + confidence) / 2)) * sqrt(sum(variances)) / len(groups)
    is_sparse = sum(abs(change) > 1e-9 for change in changes.values()) < _FEWEST_CHANGES
    if is_sparse:  # Seeing no change in n questions leaves room for one in 3/n of them.
        margin = max(margin, 3 / len(changes))
    return {
        "mean": mean,
        "low": max(mean - margin, -1),
        "high": min(mean + margin, 1),
        "questions": len(changes),
        "is_beyond_noise": abs(mean) > margin and not is_sparse and len(changes) >= FEWEST_QUESTIONS,
    }


def minus(after: ByQuestion, before: ByQuestion) -> ByQuestion:
    return {question: after[question] - before[question] for question in after if question in before}


def _by_benchmark(values: ByQuestion) -> list[list[float]]:
    return list(grouped((benchmark, value) for (benchmark, _), value in values.items()).values())
