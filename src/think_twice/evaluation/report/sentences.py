"""A summary in plain sentences, which the terminal and the page both show."""

from collections.abc import Iterator, Mapping, Sequence
from math import floor, log10
from typing import Any

from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.analysis.statistics import FEWEST_QUESTIONS
from think_twice.evaluation.analysis.summary import points

_OFTEN_CUT = 0.2
_MUCH_CHEAPER = 0.8
_ONE_CALL = {"max_rounds": 1}


def headline(summary: Json) -> str:
    found = summary["recommendation"]
    if not found:
        return "The run has not gone far enough to recommend a setting."
    return doubt(found) + _advice(found)


def doubt(found: Json) -> str:
    """What a headline must say first, if anything."""
    models = [each for each in found["models"] if each["could_change_the_choice"]]
    if not models:
        return ""
    counts = [
        f"{each['unread'] + each['cut_off']:,} of {each['replies']:,}"
        + (f" from {each['model']}" if len(found["models"]) > 1 else "")
        for each in models
    ]
    return f"Unread or cut-off replies ({listed(counts)}) could change this choice. "


def _advice(found: Json) -> str:
    chosen = found["chosen"]
    one_call = found["one_call"]
    score = f"{chosen['accuracy']:.1%}"
    if not is_one_call(chosen):
        return (
            f"Use {in_words(chosen)}: it gets {score} right where one call gets {one_call['accuracy']:.1%}, "
            f"for {chosen['tokens'] / max(one_call['tokens'], 1):.1f} times the tokens."
        )
    if len(found["settings"]) == 1:
        return f"One call gets {score} right. This run has no other setting to compare it with."
    if found["questions"] < FEWEST_QUESTIONS:
        return f"One call gets {score} right, but there are too few questions to compare settings."
    scope = " within your limits" if found["budget"] or found["seconds"] else ""
    return f"Stay with one call: it gets {score} right, and no setting{scope} is clearly better."


def reasons(found: Json) -> Iterator[str]:
    """What the recommended setting gains and costs, and how far to trust that."""
    chosen = found["chosen"]
    best = found["most_accurate"]
    count = found["questions"]
    if not is_one_call(chosen):
        yield f"The difference is {points(chosen['gain'])} on {counted(count, 'question')}."
        yield f"The setting takes {_cost(chosen)} a question, and one call {_cost(found['one_call'])}."
        yield from accepted(chosen)
        if found["held_out"]:
            yield luck(found)
        if not found["seconds"] and chosen["max_chains"] > 2 and not chosen["parallel"]:
            yield "For a shorter wait, give the recommend command a limit with --seconds."
    elif count >= FEWEST_QUESTIONS:
        yield f"It takes {_cost(chosen)} a question."
        if not is_one_call(best):
            yield (
                f"The most accurate setting, {in_words(best)}, gains {points(best['gain'])} on {count:,} "
                "questions. As the best of several, it may have been lucky. More questions would tell."
            )
    if chosen["dollars"] is not None:
        beside = "" if is_one_call(chosen) else f", and {money(found['one_call'])} with one call each"
        yield f"At these prices, 1,000 questions cost {money(chosen)}{beside}."
    if found["tolerance"] is not None:
        yield f"It is the cheapest within {counted(found['tolerance'], 'point')} of the most accurate."
    elif count < FEWEST_QUESTIONS:
        yield (
            f"Comparing settings takes at least {FEWEST_QUESTIONS} questions, and this run has finished "
            f"{count}. So the choice is simply the cheapest."
        )
    yield from limits(found)


def limits(found: Json) -> Iterator[str]:
    given = [f"{found['budget']:,} tokens"] if found["budget"] else []
    given += [f"{found['seconds']:g} seconds"] if found["seconds"] else []
    if given:
        yield f"Only settings that average at most {' and '.join(given)} a question were considered."


def caveats(summary: Json) -> Iterator[str]:
    if missing := summary["missing_rounds"]:
        yield (
            f"The run is unfinished, with {counted(missing, 'round')} to go. No figure counts them, so "
            "scores may cover different replies. Each gain compares like with like. "
            "Run the same evaluation again to finish it."
        )
    if any(each["truncation_rate"] > _OFTEN_CUT for each in summary["average"]["rounds"]):
        yield "Many replies were cut off, so these figures partly measure the limit. Raise --max-tokens."
    for name, benchmark in summary["benchmarks"].items():
        if unread := sum(each["unread"] or 0 for each in benchmark["rounds"]):
            replies = sum(each["replies"] for each in benchmark["rounds"])
            yield (
                f"No answer could be read from {unread:,} of the {replies:,} replies to {name}. They score "
                'nothing, but may be right. results.jsonl marks them "unread".'
            )
        if benchmark["rounds"] and not any(each["kept_accuracy"] for each in benchmark["rounds"]):
            yield (
                f"No answer to {name} was graded right. Compare replies.jsonl with questions.jsonl: "
                "the prompt may not ask for the form that the right answers have."
            )
    if summary["tokens_are_estimated"]:
        yield "The provider did not report usage for some rounds, so their tokens are estimated from length."


def in_words(setting: Json) -> str:
    limit = setting["max_rounds"]
    chains = setting["max_chains"]
    if limit == "auto":
        rounds = "the default rounds"
    else:
        rounds = f"{'' if limit == 2 or setting['converge_after'] is None else 'up to '}{limit} rounds"
    if setting["second_opinion"]:
        return f"{'one call' if limit == 1 else rounds} with a second opinion"
    if chains == 1:
        return "one call" if limit == 1 else rounds
    voters = "calls" if limit == 1 else f"chains with {rounds} each"
    return f"a {'race' if setting['parallel'] else 'vote'} of {'up to ' * (chains > 2)}{chains} {voters}"


def is_one_call(setting: Json) -> bool:
    return bool(setting["arguments"] == _ONE_CALL)


def is_chosen(setting: Json, found: Json) -> bool:
    return all(setting[name] == found["chosen"][name] for name in ("model", "arguments"))


def accepted(setting: Json) -> Iterator[str]:
    figures = setting["accepted"]
    if figures["share"]:
        yield (
            f"The recommended setting accepts {figures['share']:.1%} of the answers without a check, and "
            f"{figures['wrong']:.1%} of those are wrong "
            f"(95% interval {figures['low']:.1%} to {figures['high']:.1%})."
        )


def money(setting: Json) -> str:
    """What 1,000 questions cost."""
    return dollars(1000 * setting["dollars"])


def dollars(amount: float) -> str:
    """Whole cents, or two digits of a smaller sum."""
    places = max(1 - floor(log10(amount)), 2) if amount else 2
    return f"${amount:,.{places}f}"


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def as_arguments(arguments: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in arguments.items())


def seconds(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'s' * (count != 1)}"


def luck(found: Json) -> str:
    shortfall = 100 * (found["chosen"]["accuracy"] - found["held_out"]["accuracy"])
    change = f"{shortfall:.1f} points lower" if shortfall >= 0.05 else "no lower"
    if shortfall >= 0.05 and found["held_out"]["cost"] < _MUCH_CHEAPER * found["chosen"]["cost"]:
        change += ", partly because fewer questions led to cheaper choices"
    return (
        "The setting was chosen on these same questions, which can flatter it. As a check, we chose "
        f"again on some of the questions and scored that choice on the rest. The score was {change}."
    )


def _cost(setting: Json) -> str:
    return f"{setting['tokens']:,.0f} tokens and {seconds(setting['seconds'])} seconds"
