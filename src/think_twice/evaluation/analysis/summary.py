"""All of a run's figures, as summary.json holds them."""

from think_twice.evaluation.analysis.choice import Wishes
from think_twice.evaluation.analysis.recommend import recommend
from think_twice.evaluation.analysis.replay import Recording
from think_twice.evaluation.analysis.rounds import Json, analyse
from think_twice.evaluation.analysis.statistics import Difference

_SMALL_GAIN = 0.02


def summarise(recording: Recording, wishes: Wishes) -> Json:
    plan = recording.folder.plan
    benchmarks = {name: analyse(recording, name) for name in plan["datasets"]}
    overall = analyse(recording) if len(benchmarks) > 1 else dict(*benchmarks.values())
    # An average over fewer benchmarks in a later round would look like a change in accuracy.
    reached = min((len(each["rounds"]) for each in benchmarks.values() if each["rounds"]), default=0)
    overall["rounds"] = overall["rounds"][:reached]
    return {
        "model": plan["settings"]["model"],
        "verdict": _verdict(overall["rounds"]),
        "missing_rounds": recording.missing_rounds(),
        "tokens_are_estimated": any(result["estimated"] for result in recording.results()),
        "benchmarks": benchmarks,
        "average": overall,
        "recommendation": recommend([recording], wishes),
    }


def _verdict(rounds: list[Json]) -> dict[str, str]:
    """Judges the answer that Think Twice would return after the last round, against round 1's."""
    if len(rounds) < 2:
        return {"headline": "Not enough data", "detail": "No chain has a second round to compare."}
    first = rounds[0]
    last = rounds[-1]
    gain: Difference = last["kept_gain"]
    cost = last["cumulative_output_tokens"] / max(first["mean_output_tokens"], 1)
    detail = (
        f"After {last['round']} rounds, accuracy changes by {points(gain)} on {gain['questions']} questions, "
        f"for {cost:.1f} times the tokens of one call."
    )
    if gain["is_beyond_noise"]:
        headline = "Re-asking helps" if gain["mean"] > 0 else "Re-asking harms"
    elif max(gain["high"], -gain["low"]) < _SMALL_GAIN:
        headline = "Re-asking makes no useful difference"
    else:
        headline = "Not enough data"
        detail = f"{detail} That could be chance: add questions or samples."
    if last["vote_at_equal_tokens"] is not None:
        detail += (
            f" Spending those tokens on a vote of single calls changes it by {points(last['vote_gain'])}."
        )
    return {"headline": headline, "detail": detail}


def points(gain: Difference) -> str:
    mean, low, high = (100 * value for value in (gain["mean"], gain["low"], gain["high"]))
    return f"{mean:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
