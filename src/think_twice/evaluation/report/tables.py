"""A summary as tables, for the terminal and the page."""

from math import inf
from typing import NamedTuple

from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.analysis.statistics import Difference
from think_twice.evaluation.report.sentences import as_arguments, seconds
from think_twice.evaluation.results import WORDS

_HIDDEN = "The provider hides the reasoning, or the model writes none, so words cannot be counted."
_CHANGES = {"C-C": "stayed right", "C-I": "turned wrong", "I-C": "turned right", "I-I": "stayed wrong"}
_AGREEMENTS = {
    "unanimous": "independent answers were all the same",
    "settled": "the answers differed, and then one prevailed",
    "repeated": "the model was shown its answer, and gave it again",
    "split": "the answers were still in dispute at the end",
    "unknown": "there were no two answers to compare",
}
_GAIN = "Gain (95% interval)"


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]
    note: str


def sections(summary: Json) -> list[tuple[str, list[Json]]]:
    """Each benchmark's rounds, then their average if there are several. None is empty."""
    named = [(name, each["rounds"]) for name, each in summary["benchmarks"].items()]
    named += [("Average", summary["average"]["rounds"])] if len(named) > 1 else []
    return [(name, rounds) for name, rounds in named if rounds]


def rounds_table(name: str, rounds: list[Json]) -> Table:
    rows = []
    for each in rounds:
        label = "One call" if each["round"] == 1 else f"{each['round']} rounds"
        tokens = _count(each["cumulative_output_tokens"])
        rows.append([label, _percent(each["kept_accuracy"]), _interval(each.get("kept_gain")), tokens])
    note = "Gain is in points, over one call. Tokens are output tokens for a question."
    if voted := [each for each in rounds if each.get("vote_gain")]:
        last = voted[-1]
        scores = [_percent(last["vote_at_equal_tokens"]), _interval(last["vote_gain"])]
        rows.append(["Vote", *scores, _count(last["cumulative_output_tokens"])])
        note += " The vote is a majority of as many single calls as its tokens would buy."
    return Table(name, ["", "Right", _GAIN, "Tokens"], rows, note)


def settings_table(found: Json, *, everything: bool = False) -> Table:
    rows = [
        [name, _percent(each["accuracy"]), _count(each["tokens"]), seconds(each["seconds"])]
        for name, each in _listed(found, everything).items()
    ]
    note = "* is the recommended setting. Output tokens and seconds are means for a question."
    if not everything:
        note += " Each of these is more accurate than every cheaper setting, or than every quicker one, "
        note += "or is the default loop, with or without a second opinion."
    title = f"{len(rows)} of {len(found['settings'])} settings"
    return Table(title, ["Setting", "Right", "Tokens", "Seconds"], rows, note)


def wrong_answers_table(found: Json, *, everything: bool = False) -> Table:
    rows = [
        [name, *(_percent(each["labels"].get(label, {}).get("wrong")) for label in _AGREEMENTS)]
        for name, each in _listed(found, everything).items()
    ]
    note = (
        "The share of all answers that are wrong and have that label. Trust a label, and these get through."
    )
    return Table("Wrong answers under each label", ["Setting", *_AGREEMENTS], rows, note)


def agreement_table(found: Json) -> Table:
    arguments, labels = found["by_agreement"]["arguments"], found["by_agreement"]["labels"]
    rows = [[label, _percent(each["share"]), _percent(each["accuracy"])] for label, each in labels.items()]
    note = " ".join(f"{label.capitalize()}: {_AGREEMENTS[label]}." for label in labels)
    if arguments != found["chosen"]["arguments"]:
        note += " One call has nothing to agree with, so this is the next cheapest setting."
    return Table(f"With {as_arguments(arguments)}", ["Agreement", "Share of answers", "Right"], rows, note)


def paper_table(name: str, rounds: list[Json]) -> Table:
    rates = ("pass_at_1", "fix_rate", "break_rate", "truncation_rate", "unread_rate")
    rows = [
        [
            str(each["round"]),
            *(_percent(each.get(rate)) for rate in rates),
            _count(each["mean_output_tokens"]),
        ]
        for each in rounds
    ]
    note = (
        "pass@1 grades each round alone, as the paper does: a round without an answer is wrong, although "
        "Think Twice would return the answer before it. Fixed is the share of wrong answers that the round "
        "turned right, and Broken the share of right ones that it turned wrong. Unread is the share of "
        "replies in which the grader found no answer."
    )
    return Table(name, ["Round", "pass@1", "Fixed", "Broken", "Cut off", "Unread", "Tokens"], rows, note)


def changes_table(name: str, rounds: list[Json]) -> Table:
    words = WORDS if any(each["words"] for each in rounds) else ()
    rows = [
        [
            f"Round {each['round']} {_CHANGES[trajectory]}",
            _count(step["count"]),
            " → ".join(map(_count, step["mean_output_tokens"])),
            *(" → ".join(_words(word, side) for side in step["words"]) for word in words),
        ]
        for each in rounds[1:]
        for trajectory, step in each["trajectories"].items()
        if step["count"]
    ]
    note = "Means for a reply, in the round before and in this one."
    return Table(name, ["", "Chains", "Tokens", *words], rows, note)


def words_table(name: str, rounds: list[Json]) -> Table:
    if not any(each["words"] for each in rounds):
        return Table(name, [], [], _HIDDEN)
    rows = [[str(each["round"]), *(_words(word, each["words"]) for word in WORDS)] for each in rounds]
    return Table(name, ["Round", *WORDS], rows, "How often a reply uses each word, on average.")


def _listed(found: Json, everything: bool) -> dict[str, Json]:
    """The settings worth a row, by their arguments without those that change nothing."""
    loops = [each for each in found["settings"] if each["max_chains"] == 1]
    default = max((each["max_rounds"] for each in loops), key=lambda limit: inf if limit == "auto" else limit)
    wanted = [{"max_rounds": default}, {"max_rounds": default, "second_opinion": True}]
    listed = {}
    for each in found["settings"]:
        arguments, is_chosen = each["arguments"], each["arguments"] == found["chosen"]["arguments"]
        is_best = each["on_token_frontier"] or each["on_latency_frontier"]
        if everything or is_chosen or is_best or arguments in wanted:
            listed["* " * is_chosen + as_arguments(arguments).removesuffix(", parallel=None")] = each
    return listed


def _percent(rate: float | None) -> str:
    return "" if rate is None else f"{rate:.1%}"


def _count(number: float) -> str:
    return f"{number:,.0f}"


def _interval(gain: Difference | None) -> str:
    return (
        f"{100 * gain['mean']:+.1f} ({100 * gain['low']:+.1f} to {100 * gain['high']:+.1f})" if gain else ""
    )


def _words(word: str, counts: dict[str, float] | None) -> str:
    return f"{counts[word]:.1f}" if counts else "hidden"
