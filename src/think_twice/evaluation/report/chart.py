"""Where to draw each setting, by accuracy and cost.

Places are percentages of the chart, so that it fits any screen while its text keeps its size.
"""

from math import ceil, floor, log2

from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.report.sentences import as_arguments

_ACCURACY_STEPS = (1, 2, 5, 10, 20)
_MOST_STEPS = 5
_MARGIN = 4


def chart(found: Json, cost: str) -> Json:
    """`cost` is `tokens` or `seconds`. It is drawn in doublings of one call's."""
    settings, unit = found["settings"], found["one_call"][cost]
    doublings = [log2(each[cost] / unit) if each[cost] and unit else 0 for each in settings]
    percents = [100 * each["accuracy"] for each in settings]
    across, up = _doubling_ticks(doublings), _percent_ticks(percents)
    left, right = min(*doublings, across[0]), max(*doublings, across[-1])

    def x(doubling: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * (doubling - left) / (right - left), 2)

    def y(percent: float) -> float:
        return round(100 * (up[-1] - percent) / (up[-1] - up[0]), 2)

    dots = []
    for each, doubling, percent in zip(settings, doublings, percents, strict=True):
        kind, label = _kind(each), ""
        if each["arguments"] == found["chosen"]["arguments"]:
            kind, label = "chosen", "Recommended"
        if each["arguments"] == found["one_call"]["arguments"]:
            label = "One call"
        title = f"{as_arguments(each['arguments'])}: {percent:.1f}%"
        dots.append({"x": x(doubling), "y": y(percent), "title": title, "kind": kind, "label": label})
    return {
        "x_ticks": {f"{2**tick:g}×": x(tick) for tick in across},
        "y_ticks": {f"{tick}%": y(tick) for tick in up},
        "dots": sorted(dots, key=lambda dot: bool(dot["label"])),  # Labels go on top.
    }


def _kind(setting: Json) -> str:
    return "race" if setting["parallel"] else "vote" if setting["max_chains"] > 1 else "chain"


def _doubling_ticks(doublings: list[float]) -> range:
    low, high = ceil(min(doublings)), max(floor(max(doublings)), 1)
    return range(low, high + 1, ceil((high - low) / (_MOST_STEPS + 1)))


def _percent_ticks(percents: list[float]) -> range:
    """Round figures, with a little room above and below every dot."""
    low, high = max(min(percents) - 1, 0), min(max(percents) + 1, 100)
    step = next(step for step in _ACCURACY_STEPS if ceil(high / step) - floor(low / step) <= _MOST_STEPS)
    return range(step * floor(low / step), step * ceil(high / step) + 1, step)
