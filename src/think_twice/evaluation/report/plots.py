"""The report's plots, each as the address of an inline SVG image."""

import base64
import warnings
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from think_twice.evaluation.analysis.rounds import TRAJECTORIES, Json
from think_twice.evaluation.report.figures import sections
from think_twice.evaluation.results import WORDS

_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "axes.prop_cycle": "cycler(color=['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#333333', '#e69f00'])",
    "font.family": "sans-serif",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "think-twice",
    "text.parse_math": False,  # A benchmark's name is text, even with dollar signs.
}


def draw(summary: Json) -> dict[str, str]:
    rounds, plots = summary["average"]["rounds"], {}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, in its own fonts.
        if rounds:
            plots["rounds"] = _by_round(summary)
        if len(rounds) > 1:
            plots["lengths"] = _lengths(rounds[1]["trajectories"])
        if len(rounds) > 1 and rounds[0]["words"] and rounds[1]["words"]:
            plots["words"] = _words(rounds)
        if summary["recommendation"]:
            plots["frontier"] = _frontier(summary["recommendation"])
        return {name: _address(figure) for name, figure in plots.items()}


def _by_round(summary: Json) -> Figure:
    figure, (accuracy, length) = _figure(2)
    for _, rounds in sections(summary):
        numbers = [each["round"] for each in rounds]
        accuracy.plot(numbers, [100 * each["pass_at_1"] for each in rounds], marker="o")
        length.plot(numbers, [each["mean_output_tokens"] for each in rounds], marker="o")
    accuracy.set(title="pass@1 (%)", xlabel="Round")
    length.set(title="Output tokens in a round", xlabel="Round", ylim=(0, 1.1 * length.get_ylim()[1]))
    length.legend(length.lines, [name for name, _ in sections(summary)])
    for axes in (accuracy, length):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def _lengths(steps: Json) -> Figure:
    figure, (axes,) = _figure(1)
    labels = [f"{name} ({steps[name]['count']:,} chains)" for name in TRAJECTORIES]
    _paired_bars(axes, labels, [steps[name]["mean_output_tokens"] for name in TRAJECTORIES])
    axes.set(title="Output tokens by trajectory")
    axes.legend()
    return figure


def _words(rounds: list[Json]) -> Figure:
    panels = {"All": [each["words"] for each in rounds[:2]]}
    panels |= {name: step["words"] for name, step in rounds[1]["trajectories"].items() if all(step["words"])}
    figure, all_axes = _figure(len(panels), sharey=True)
    for axes, (name, sides) in zip(all_axes, panels.items(), strict=True):
        _paired_bars(axes, list(WORDS), [[side[word] for side in sides] for word in WORDS])
        axes.set(title=name)
        axes.tick_params("x", rotation=45)
    all_axes[0].set(ylabel="Mean count")
    all_axes[0].legend()
    return figure


def _frontier(recommendation: Json) -> Figure:
    figure, all_axes = _figure(2, sharey=True)
    costs = [("tokens", "on_token_frontier", "Output tokens")]
    costs += [("sequential_tokens", "on_latency_frontier", "Output tokens in turn (latency)")]
    for axes, (cost, mark, label) in zip(all_axes, costs, strict=True):
        settings = sorted(recommendation["settings"], key=lambda each: each[cost])
        layers: list[tuple[str, list[Json], str, Json]] = [
            ("One chain", [each for each in settings if each["max_chains"] == 1], ".", {}),
            ("Ensemble", [each for each in settings if each["max_chains"] > 1], ".", {}),
            ("Frontier", [each for each in settings if each[mark]], "-", {"drawstyle": "steps-post"}),
            ("Recommended", [e for e in settings if e["code"] == recommendation["code"]], "k*", {"ms": 13}),
        ]
        for name, chosen, style, extra in layers:
            accuracies = [100 * each["accuracy"] for each in chosen]
            axes.plot(
                [each[cost] for each in chosen], accuracies, style, label=name if chosen else "", **extra
            )
        axes.set(xlabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(5))
    all_axes[0].set(ylabel="Accuracy (%)")
    all_axes[0].legend()
    return figure


def _paired_bars(axes: Any, labels: list[str], pairs: list[list[float | None]]) -> None:
    for side, shift in enumerate((-0.2, 0.2)):
        places = [index + shift for index in range(len(labels))]
        axes.bar(places, [pair[side] or 0 for pair in pairs], 0.4, label=f"Round {side + 1}")
    axes.set_xticks(range(len(labels)), labels)


def _figure(columns: int, **options: Any) -> tuple[Figure, Any]:
    figure = Figure((9, 3.2), layout="constrained")
    return figure, figure.subplots(1, columns, squeeze=False, **options)[0]


def _address(figure: Figure) -> str:
    image = BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
