"""The paper's tables and figures for one run, and what the paper leaves out. Rates run from 0 to 1."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil, floor
from statistics import fmean
from typing import Any, NamedTuple

from think_twice.core.options import MOST_CHAINS, VoteOptions
from think_twice.evaluation.analysis.candidates import Candidate
from think_twice.evaluation.analysis.expectation import Replays
from think_twice.evaluation.analysis.prices import UNKNOWN
from think_twice.evaluation.analysis.replay import Recording, ReplayedChain, Sample, is_correct
from think_twice.evaluation.analysis.settings import Setting
from think_twice.evaluation.analysis.statistics import ByQuestion, average, difference, minus
from think_twice.evaluation.results import WORDS, QuestionId, Result
from think_twice.rules.rounds import tokens_written

Json = dict[str, Any]
TRAJECTORIES = ("C-C", "C-I", "I-C", "I-I")


class _Progress(NamedTuple):
    """A chain after some round."""

    first: Result
    previous: Result
    last: Result
    is_kept_correct: bool
    """Whether the reply that the loop would return by then is right."""
    tokens: int
    """What the loop would have written by then, the reader's tokens too."""


def analyse(recording: Recording, benchmark: str | None = None) -> Json:
    """The figures of one benchmark, or the global average of them all."""
    numbers = range(1, recording.folder.plan["rounds"] + 1)
    reached = {number: recording.reaching(number, benchmark) for number in numbers}
    return {
        "questions": len(recording.reaching(0, benchmark)),
        "rounds": [_round(number, samples, recording) for number, samples in reached.items() if samples],
    }


def _round(number: int, samples: Mapping[QuestionId, Sequence[Sample]], recording: Recording) -> Json:
    """A failed call left no round, so it is in no figure."""
    options = recording.options({"max_rounds": number, "converge_after": None})
    by_question = {
        question: [_progress(sample, number, options) for sample in some]
        for question, some in samples.items()
    }
    chains = [chain for some in by_question.values() for chain in some]

    def each(measure: Callable[[_Progress], float]) -> ByQuestion:
        return {question: fmean(map(measure, some)) for question, some in by_question.items()}

    spent = average(each(lambda chain: chain.tokens)) or 0
    is_counted = all("unread" in chain.last for chain in chains)
    figures: Json = {
        "round": number,
        "replies": len(chains),
        "pass_at_1": average(each(lambda chain: chain.last["correct"])),
        "kept_accuracy": average(each(lambda chain: chain.is_kept_correct)),
        "mean_output_tokens": average(each(lambda chain: chain.last["output_tokens"])),
        "cumulative_output_tokens": spent,
        "truncation_rate": average(each(lambda chain: chain.last["status"] == "truncated")),
        "unread": sum(chain.last["unread"] for chain in chains) if is_counted else None,
        "unread_rate": average(each(lambda chain: chain.last["unread"])) if is_counted else None,
        "words": _words([chain.last for chain in chains]),
    }
    if number == 1:
        return figures

    pairs = [(chain.previous, chain.last) for chain in chains]
    steps = {name: [pair for pair in pairs if _trajectory(*pair) == name] for name in TRAJECTORIES}
    one_call = average(each(lambda chain: chain.first["output_tokens"]))
    vote = _vote(samples, max(spent / one_call, 1) if one_call else 1, recording)
    return figures | {
        "gain": difference(each(lambda chain: chain.last["correct"] - chain.first["correct"])),
        "kept_gain": difference(each(lambda chain: chain.is_kept_correct - chain.first["correct"])),
        "fix_rate": _share(len(steps["I-C"]), len(steps["I-I"])),
        "break_rate": _share(len(steps["C-I"]), len(steps["C-C"])),
        "vote_at_equal_tokens": average(vote),
        "vote_gain": difference(minus(vote, each(lambda chain: chain.first["correct"]))),
        "trajectories": {name: _before_and_after(pairs) for name, pairs in steps.items()},
    }


def _progress(sample: Sample, number: int, options: VoteOptions) -> _Progress:
    course = ReplayedChain(options, sample.rounds).replayed().course
    return _Progress(
        first=sample.results[0],
        previous=sample.results[max(number - 2, 0)],
        last=sample.results[number - 1],
        is_kept_correct=is_correct(course.answer),
        tokens=tokens_written(course.rounds),
    )


def _trajectory(before: Result, after: Result) -> str:
    return "-".join("C" if result["correct"] else "I" for result in (before, after))


def _share(some: int, others: int) -> float | None:
    return some / (some + others) if some + others else None


def _before_and_after(pairs: list[tuple[Result, Result]]) -> Json:
    sides = [[pair[side] for pair in pairs] for side in (0, 1)]
    lengths = [fmean(result["output_tokens"] for result in side) if side else None for side in sides]
    return {"count": len(pairs), "mean_output_tokens": lengths, "words": list(map(_words, sides))}


def _words(results: list[Result]) -> dict[str, float] | None:
    """Means over the replies that show their reasoning. `None` unless most of them do."""
    shown = [result["words"] for result in results if result["words"] is not None]
    if not shown or 2 * len(shown) < len(results):
        return None
    return {word: sum(counts[word] for counts in shown) / len(shown) for word in WORDS}


def _vote(samples: Mapping[QuestionId, Sequence[Sample]], size: float, recording: Recording) -> ByQuestion:
    """The accuracy of a majority of `size` first rounds, interpolated. Empty if there are fewer."""
    if ceil(size) > min(MOST_CHAINS, *map(len, samples.values())):
        return {}
    settings = [Setting(1, max_chains=count, lead=count) for count in (floor(size), ceil(size))]
    options = {setting: recording.options(setting.arguments(())) for setting in settings}
    unpriced = [Candidate("", recording, UNKNOWN, UNKNOWN)]
    accuracy = {}
    for question, each in samples.items():
        replays = Replays(unpriced, [each], len(samples))
        low, high = (replays.expected(setting, options[setting]).correct for setting in settings)
        accuracy[question] = low + (size % 1) * (high - low)
    return accuracy
