"""A summary as tables, for the terminal and the page."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.analysis.statistics import Difference
from think_twice.evaluation.report.comparison import described
from think_twice.evaluation.report.sentences import as_arguments, is_chosen, is_one_call, money, seconds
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
_NO_LABEL = "(no label)"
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
    note = "Tokens are output tokens for a question."
    if voted := [each for each in rounds if each.get("vote_gain")]:
        last = voted[-1]
        scores = [_percent(last["vote_at_equal_tokens"]), _interval(last["vote_gain"])]
        rows.append(["Vote", *scores, _count(last["cumulative_output_tokens"])])
        note += " The vote is a majority of as many single calls as its tokens would buy."
    if len(rows) == 1:  # There is nothing to gain over.
        label, right, _, tokens = rows[0]
        return Table(name, ["", "Right", "Tokens"], [[label, right, tokens]], note)
    return Table(name, ["", "Right", _GAIN, "Tokens"], rows, f"Gain is in points, over one call. {note}")


def settings_table(found: Json, *, everything: bool = False) -> Table:
    settings = _listed(found, everything)
    is_comparison = len(found["models"]) > 1
    cells: dict[str, Callable[[Json], str]] = {"Right": lambda each: _percent(each["accuracy"])}
    notes = ["* is the recommended setting."]
    if found["cost_in"] == "dollars":
        cells["Cost"] = money
        notes.append("Cost is for 1,000 questions.")
    if not is_comparison:
        cells["Tokens"] = lambda each: _count(each["tokens"])
        notes.append("Output tokens and seconds are means for a question.")
    elif found["cost_in"] == "tokens":
        cells["Tokens"] = lambda each: _count(each["cost"])
        notes.append("Tokens, input included, are a mean for a question.")
    cells["Seconds"] = lambda each: seconds(each["seconds"])

    if not everything and is_comparison:
        notes.append("Shown are each model alone, and each setting that beats all the cheaper ones.")
    elif not everything:
        notes.append(
            "Shown are the default loop, with and without a second opinion, and each setting that beats "
            "all the cheaper or all the quicker ones."
        )
    if len(settings) < len(found["settings"]):
        notes.append("recommend --all lists the others.")
    rows = [[name, *(cell(each) for cell in cells.values())] for name, each in settings.items()]
    return Table(
        f"{len(rows)} of {len(found['settings'])} settings", ["Setting", *cells], rows, " ".join(notes)
    )


def accepted_table(found: Json, *, everything: bool = False) -> Table:
    settings = _listed(found, everything)
    if len(found["models"]) > 1:
        # A second opinion seldom gains accuracy, so only this table shows its worth.
        settings |= {
            name: each
            for name, each in _listed(found, everything=True).items()
            if each["model"] == found["chosen"]["model"]
            and each["max_chains"] == 1
            and not each["escalate_to"]
        }
    rows = [
        [name, _percent(each["accepted"]["share"]), _share_and_interval(each["accepted"])]
        for name, each in settings.items()
        if each["accepted"]["share"]
    ]
    note = (
        "An answer is accepted if it is unanimous or settled, and no field of it is disputed. batch marks "
        "the others for a check. A setting without independent answers accepts none, and is left out."
    )
    return Table("Accepted answers", ["Setting", "Accepted", "Wrong among them (95% interval)"], rows, note)


def labels_table(found: Json) -> Table:
    rows = []
    for label, each in found["by_label"].items():
        mistakes = {other: count for other, count in each["given"].items() if other != label}
        mistakes[_NO_LABEL] = each["no_label"]
        commonest = max(mistakes, key=mistakes.__getitem__)
        taken_for = f"{commonest} ({_questions(mistakes[commonest])})" if mistakes[commonest] else ""
        rates = [_percent(each["precision"]), _percent(each["recall"])]
        rows.append([label, _count(each["questions"]), *rates, taken_for])
    note = (
        "Precision: when this label was given, how often it was right. "
        "Recall: when this label was right, how often it was given."
    )
    columns = ["Label", "Questions", "Precision", "Recall", "Most often taken for"]
    return Table("Each label, under the recommended setting", columns, rows, note)


def confusion_table(found: Json) -> Table:
    rows = [
        [label, *map(_questions, [*each["given"].values(), each["no_label"]])]
        for label, each in found["by_label"].items()
    ]
    note = "Each row counts the questions with one right label, by the label that they got."
    return Table("Confusion matrix", ["Right label", *found["by_label"], _NO_LABEL], rows, note)


def models_table(found: Json) -> Table:
    def rates(price: Json | None) -> str:
        return f"${price['input']:g}, ${price['output']:g}" if price else "none"

    rows = [
        [
            each["model"],
            rates(each["price"]),
            *map(_count, (each["replies"], each["unread"], each["cut_off"])),
        ]
        for each in found["models"]
    ]
    note = "Prices are for a million tokens of input, and of output."
    return Table("Models", ["Model", "Price", "Replies", "Unread", "Cut off"], rows, note)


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
    arguments = found["by_agreement"]["arguments"]
    labels = found["by_agreement"]["labels"]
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
    if len(found["models"]) > 1:
        return {
            "* " * is_chosen(each, found) + described(each): each
            for each in found["settings"]
            if everything or is_chosen(each, found) or each["on_cost_frontier"] or is_one_call(each)
        }
    loops = [each for each in found["settings"] if each["max_chains"] == 1]
    default = max((each["max_rounds"] for each in loops), key=lambda limit: inf if limit == "auto" else limit)
    wanted = [{"max_rounds": default}, {"max_rounds": default, "second_opinion": True}]
    listed = {}
    for each in found["settings"]:
        is_best = each["on_cost_frontier"] or each["on_latency_frontier"]
        if everything or is_chosen(each, found) or is_best or each["arguments"] in wanted:
            name = as_arguments(each["arguments"]).removesuffix(", parallel=None")
            listed["* " * is_chosen(each, found) + name] = each
    return listed


def _share_and_interval(accepted: Json) -> str:
    return f"{accepted['wrong']:.1%} ({100 * accepted['low']:.1f} to {100 * accepted['high']:.1f})"


def _questions(count: float) -> str:
    """With several samples, a question may count in part."""
    return f"{count:,.1f}".removesuffix(".0")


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
