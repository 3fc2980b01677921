"""A summary as tables and sentences, which the terminal and the report both show."""

from collections.abc import Iterator
from typing import NamedTuple

from think_twice.evaluation.analysis.recommend import FOLDS
from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.analysis.statistics import FEWEST_QUESTIONS, Difference
from think_twice.evaluation.analysis.verdict import HARMS, points
from think_twice.evaluation.results import WORDS

HIDDEN = "The provider hides the reasoning, or the model writes none, so words cannot be counted."
_OFTEN_CUT = 0.2


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]
    note: str


def sections(summary: Json) -> list[tuple[str, list[Json]]]:
    """Each benchmark's rounds, then their average if there are several."""
    named = [(name, each["rounds"]) for name, each in summary["benchmarks"].items()]
    return [*named, ("Average", summary["average"]["rounds"])] if len(named) > 1 else named


def caveats(summary: Json) -> Iterator[str]:
    if missing := summary["missing_rounds"]:
        yield (
            f"The run is unfinished: {missing:,} rounds are missing, and no figure counts them as wrong. "
            "Later rounds may cover fewer questions, so compare rounds by their gain, which is paired."
        )
    if any(each["truncation_rate"] > _OFTEN_CUT for each in summary["average"]["rounds"]):
        yield "Many replies were cut off, so these figures partly measure the limit. Raise --max-tokens."
    if summary["tokens_are_estimated"]:
        yield "The provider did not report usage for some rounds, so their tokens are estimated from length."


def accuracy_table(name: str, rounds: list[Json]) -> Table:
    columns = ["Round", "pass@1", "Gain [95%]", "Kept", "Vote", "Fix", "Break", "Cut", "Tokens"]
    rates = ("kept_accuracy", "vote_at_equal_tokens", "fix_rate", "break_rate", "truncation_rate")
    rows = [
        [
            str(each["round"]),
            _percent(each["pass_at_1"]),
            _interval(each.get("gain")),
            *(_percent(each.get(rate)) for rate in rates),
            _count(each["mean_output_tokens"]),
        ]
        for each in rounds
    ]
    note = (
        "In percent. pass@1 counts a cut-off reply as wrong, as the paper does, and Gain is its change since "
        "round 1. Kept takes the last complete answer instead, as Think Twice does. Vote is a majority of "
        "round-1 samples at equal tokens, where there are enough. Fix and Break are the shares of wrong and "
        "of right answers that the round turned. Cut is the share of replies that were cut off."
    )
    return Table(name, columns, rows, note)


def words_table(name: str, rounds: list[Json]) -> Table:
    rows = [[str(each["round"]), *(_words(word, each["words"]) for word in WORDS)] for each in rounds]
    is_shown = any(each["words"] for each in rounds)
    return Table(name, ["Round", *WORDS], rows * is_shown, "Mean count in a reply." if is_shown else HIDDEN)


def trajectory_table(name: str, rounds: list[Json]) -> Table:
    words = WORDS if any(each["words"] for each in rounds) else ()
    rows = [
        [
            f"{each['round'] - 1}→{each['round']} {trajectory}",
            _count(step["count"]),
            "→".join(map(_count, step["mean_output_tokens"])),
            *("→".join(_words(word, side) for side in step["words"]) for word in words),
        ]
        for each in rounds[1:]
        for trajectory, step in each["trajectories"].items()
        if step["count"]
    ]
    note = "Means before and after a round. C is correct and I incorrect, so I-C is a fixed answer."
    return Table(name, ["Step", "Chains", "Tokens", *words], rows, note)


def settings_table(recommendation: Json, *, everything: bool = False) -> Table:
    rows = []
    for each in recommendation["settings"]:
        marks = "T" * each["on_token_frontier"] + "L" * each["on_latency_frontier"]
        marks += "*" * (each["code"] == recommendation["code"])
        vote = f"{each['max_chains']}, lead {each['lead']}" if each["max_chains"] > 1 else "1"
        setting = [str(each["max_rounds"]), str(each["converge_after"]), vote]
        costs = [_count(each["tokens"]), _count(each["sequential_tokens"]), f"{each['seconds']:.1f}"]
        if marks or everything:
            rows.append([marks, *setting, _percent(each["accuracy"]), *costs])
    columns = ["", "Rounds", "Converge", "Chains", "Accuracy", "Tokens", "In turn", "Seconds"]
    note = (
        "Per question. In turn counts the tokens that are written one after another, which sets the latency. "
        "T and L mark the frontiers for tokens and latency, and * the recommendation. "
        "The best of these accuracies are flattered by the search."
    )
    return Table(f"{len(rows)} of {len(recommendation['settings'])} settings", columns, rows, note)


def advice(summary: Json) -> Iterator[str]:
    """Why the recommended setting is that one."""
    recommendation = summary["recommendation"]
    chosen = next(each for each in recommendation["settings"] if each["code"] == recommendation["code"])
    rounds = summary["average"]["rounds"][1:]
    harmed = [
        each for each in rounds if each["kept_gain"]["is_beyond_noise"] and each["kept_gain"]["mean"] < 0
    ]
    if harmed:
        first = harmed[0]
        yield f"{HARMS} here: by round {first['round']}, accuracy changes by {points(first['kept_gain'])}."
    if chosen["max_rounds"] == 1 and rounds and recommendation["held_out"] and not recommendation["budget"]:
        yield "Do not re-ask: whatever that adds to this setting is within the noise."
    if budget := recommendation["budget"]:
        yield f"Only settings that average at most {budget:,} tokens a question were considered."
    if held_out := recommendation["held_out"]:
        yield (
            f"Chosen on some of the {recommendation['questions']} questions and scored on the others "
            f"({FOLDS} folds), the choice scores {_percent(held_out['accuracy'])}% for "
            f"{_count(held_out['tokens'])} tokens."
        )
        if held_out["tokens"] > recommendation["settings"][0]["tokens"]:
            yield f"Against one call, that is {points(held_out['gain'])}."
    else:
        yield f"Not enough data: with under {FEWEST_QUESTIONS} questions, the cheapest setting is the choice."


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{100 * rate:.1f}"


def _count(number: float) -> str:
    return f"{number:,.0f}"


def _interval(gain: Difference | None) -> str:
    return f"{100 * gain['mean']:+.1f} [{100 * gain['low']:+.1f}, {100 * gain['high']:+.1f}]" if gain else "-"


def _words(word: str, counts: dict[str, float] | None) -> str:
    return f"{counts[word]:.1f}" if counts else "hidden"
