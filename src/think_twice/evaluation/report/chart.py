"""Where to draw each setting, by accuracy and cost.

Places are percentages of the chart, so that it fits any screen while its text keeps its size.
"""

from bisect import bisect_right
from itertools import cycle
from math import ceil, floor, log2, log10
from string import ascii_uppercase

from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.report.comparison import cost_in_words, described
from think_twice.evaluation.report.sentences import as_arguments, dollars, is_chosen, is_one_call

_ACCURACY_STEPS = (1, 2, 5, 10, 20)
_MOST_STEPS = 5
_MARGIN = 4


def chart(found: Json, cost: str) -> Json:
    """One model's settings. `cost` is `tokens` or `seconds`. It is drawn in doublings of one call's."""
    settings = found["settings"]
    unit = found["one_call"][cost]
    doublings = [log2(each[cost] / unit) if each[cost] and unit else 0 for each in settings]
    ticks = {f"{2**tick:g}×": float(tick) for tick in _doubling_ticks(doublings)}

    def dot(setting: Json) -> Json:
        label = "One call" if is_one_call(setting) else "Recommended" * is_chosen(setting, found)
        kind = "chosen" if is_chosen(setting, found) else _kind(setting)
        title = f"{as_arguments(setting['arguments'])}: {setting['accuracy']:.1%}"
        return {"title": title, "kind": kind, "label": label, "letter": ""}

    drawn = _placed(settings, list(map(dot, settings)), doublings, ticks)
    return drawn | {"axis": f"{cost.capitalize()}, as a multiple of one call's", "letters": {}}


def comparison_chart(found: Json) -> Json:
    """Several models' settings, on a scale of ratios. Each model alone is marked with a letter."""
    settings = found["settings"]
    is_money = found["cost_in"] == "dollars"
    costs = [each["cost"] * (1000 if is_money else 1) for each in settings]
    paid = [cost for cost in costs if cost] or [1]
    ticks = {dollars(tick) if is_money else f"{tick:,g}": log2(tick) for tick in _round_amounts(paid)}
    place_of_free = min(ticks.values()) - 2  # A ratio scale has no zero.
    if not all(costs):
        ticks["Free"] = place_of_free
    letters = {each["model"]: letter for each, letter in zip(found["models"], cycle(ascii_uppercase))}

    def dot(setting: Json) -> Json:
        return {
            "title": f"{described(setting)}: {setting['accuracy']:.1%} for {cost_in_words(setting, found)}",
            "kind": "chosen" if is_chosen(setting, found) else _kind(setting),
            "label": "Recommended" * is_chosen(setting, found),
            "letter": letters[setting["model"]] * is_one_call(setting),
        }

    places = [log2(cost) if cost else place_of_free for cost in costs]
    axis = "Cost of 1,000 questions" if is_money else "Tokens for a question, input included"
    return _placed(settings, list(map(dot, settings)), places, ticks) | {"axis": axis, "letters": letters}


def _placed(settings: list[Json], dots: list[Json], places: list[float], ticks: dict[str, float]) -> Json:
    """`places` and `ticks` are along the axis of cost."""
    percents = [100 * each["accuracy"] for each in settings]
    up = _percent_ticks(percents)
    left = min(*places, *ticks.values())
    right = max(*places, *ticks.values())

    def x(place: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * (place - left) / (right - left), 2)

    def y(percent: float) -> float:
        return round(100 * (up[-1] - percent) / (up[-1] - up[0]), 2)

    for dot, place, percent in zip(dots, places, percents, strict=True):
        dot |= {"x": x(place), "y": y(percent)}
    return {
        "x_ticks": {label: x(place) for label, place in ticks.items()},
        "y_ticks": {f"{tick}%": y(tick) for tick in up},
        "dots": sorted(dots, key=lambda dot: (bool(dot["label"]), bool(dot["letter"]))),  # These go on top.
    }


def _round_amounts(amounts: list[float]) -> list[float]:
    """Two or more, such as 2, 5 and 10, that span `amounts`."""
    powers = range(floor(log10(min(amounts))) - 1, ceil(log10(max(amounts))) + 2)
    for digits in ((1, 2, 5), (1, 3), (1,)):
        ladder = [digit * 10.0**power for power in powers for digit in digits]
        start = bisect_right(ladder, min(amounts)) - 1
        spanning = ladder[start : bisect_right(ladder, max(amounts)) + 1]
        if len(spanning) <= _MOST_STEPS + 1:
            break
    return spanning


def _kind(setting: Json) -> str:
    if setting["escalate_to"]:
        return "escalation"
    if isinstance(setting["second_opinion"], str):
        return "opinion"
    return "race" if setting["parallel"] else "vote" if setting["max_chains"] > 1 else "chain"


def _doubling_ticks(doublings: list[float]) -> range:
    low = ceil(min(doublings))
    high = max(floor(max(doublings)), 1)
    return range(low, high + 1, ceil((high - low) / (_MOST_STEPS + 1)))


def _percent_ticks(percents: list[float]) -> range:
    """Round figures, with a little room above and below every dot."""
    low = max(min(percents) - 1, 0)
    high = min(max(percents) + 1, 100)
    step = next(step for step in _ACCURACY_STEPS if ceil(high / step) - floor(low / step) <= _MOST_STEPS)
    return range(step * floor(low / step), step * ceil(high / step) + 1, step)
