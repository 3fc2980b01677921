"""The paper's tables and figures for one run, and what the paper leaves out. Rates run from 0 to 1."""

from collections.abc import Callable
from math import ceil, floor
from statistics import fmean
from typing import Any

from think_twice.core.options import MOST_CHAINS
from think_twice.evaluation.analysis.replay import Chains, Recording, Rounds, samples_by_question
from think_twice.evaluation.analysis.statistics import ByQuestion, average, difference, minus
from think_twice.evaluation.analysis.votes import expected
from think_twice.evaluation.results import WORDS, Result

Json = dict[str, Any]
TRAJECTORIES = ("C-C", "C-I", "I-C", "I-I")


def analyse(chains: Chains, rounds: int, recording: Recording) -> Json:
    """The figures of one benchmark's chains, or the global average of several."""
    reached = [
        {chain: each[:n] for chain, each in chains.items() if len(each) >= n} for n in range(1, rounds + 1)
    ]
    return {
        "questions": len(samples_by_question(chains)),
        "rounds": [_round(number, part, recording) for number, part in enumerate(reached, 1) if part],
    }


def _round(number: int, chains: Chains, recording: Recording) -> Json:
    """`chains` end with this round. A failed call left no round, so it is in no figure."""
    samples = samples_by_question(chains)

    def each(measure: Callable[[Any], float]) -> ByQuestion:
        return {question: fmean(map(measure, some)) for question, some in samples.items()}

    spent = average(each(lambda results: results[-1]["spent_tokens"])) or 0
    is_counted = all("unread" in results[-1] for results in chains.values())
    figures: Json = {
        "round": number,
        "replies": len(chains),
        "pass_at_1": average(each(lambda results: results[-1]["correct"])),
        "kept_accuracy": average(each(_is_kept_correct)),
        "mean_output_tokens": average(each(lambda results: results[-1]["output_tokens"])),
        "cumulative_output_tokens": spent,
        "truncation_rate": average(each(lambda results: results[-1]["status"] == "truncated")),
        "unread": sum(results[-1]["unread"] for results in chains.values()) if is_counted else None,
        "unread_rate": average(each(lambda results: results[-1]["unread"])) if is_counted else None,
        "words": _words([results[-1] for results in chains.values()]),
    }
    if number == 1:
        return figures
    steps = {name: [r[-2:] for r in chains.values() if _trajectory(*r[-2:]) == name] for name in TRAJECTORIES}
    price = average(each(lambda results: results[0]["output_tokens"]))
    vote = _vote(chains, max(spent / price, 1) if price else 1, recording)
    return figures | {
        "gain": difference(each(lambda results: results[-1]["correct"] - results[0]["correct"])),
        "kept_gain": difference(each(lambda results: _is_kept_correct(results) - results[0]["correct"])),
        "fix_rate": _share(len(steps["I-C"]), len(steps["I-I"])),
        "break_rate": _share(len(steps["C-I"]), len(steps["C-C"])),
        "vote_at_equal_tokens": average(vote),
        "vote_gain": difference(minus(vote, each(lambda results: results[0]["correct"]))),
        "trajectories": {name: _before_and_after(pairs) for name, pairs in steps.items()},
    }


def _is_kept_correct(results: list[Result]) -> bool:
    standing = results[-1]["standing"]
    has_ended = any(each["standing"] is None and each["status"] == "refused" for each in results)
    return standing is not None and results[standing]["correct"] and not has_ended


def _trajectory(before: Result, after: Result) -> str:
    return "-".join("C" if result["correct"] else "I" for result in (before, after))


def _share(some: int, others: int) -> float | None:
    return some / (some + others) if some + others else None


def _before_and_after(pairs: list[Any]) -> Json:
    sides = [[pair[side] for pair in pairs] for side in (0, 1)]
    lengths = [fmean(result["output_tokens"] for result in side) if side else None for side in sides]
    return {"count": len(pairs), "mean_output_tokens": lengths, "words": list(map(_words, sides))}


def _words(results: list[Result]) -> dict[str, float] | None:
    """Means over the replies that show their reasoning. `None` unless most of them do."""
    shown = [result["words"] for result in results if result["words"] is not None]
    if not shown or 2 * len(shown) < len(results):
        return None
    return {word: sum(counts[word] for counts in shown) / len(shown) for word in WORDS}


def _vote(chains: Chains, size: float, recording: Recording) -> ByQuestion:
    """The accuracy of a majority of `size` first rounds, interpolated. Empty if there are fewer."""
    samples = samples_by_question({chain: results[:1] for chain, results in chains.items()})
    if ceil(size) > min(MOST_CHAINS, *map(len, samples.values())):
        return {}
    fewer, more = (
        recording.options({"max_rounds": 1, "max_chains": count, "lead": count})
        for count in (floor(size), ceil(size))
    )
    accuracy = {}
    for question, each in samples.items():
        rounds = Rounds(each, recording)
        low, high = (expected(rounds, options, len(samples)).correct for options in (fewer, more))
        accuracy[question] = low + (size % 1) * (high - low)
    return accuracy
