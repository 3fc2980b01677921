"""A chain's record: its answer, and how far its rounds agree on it."""

from collections.abc import Sequence

from think_twice.core.options import Options
from think_twice.core.records import (
    Agreement,
    Record,
    StopReason,
    WorkingRound,
    last_complete,
    published,
    total_usage,
)
from think_twice.rules.comparing import Comparer
from think_twice.rules.returning import answer_to_return
from think_twice.rules.stopping import streak


def make_record(rounds: Sequence[WorkingRound], reason: StopReason, options: Options) -> Record:
    answer = None if reason == "cancelled" else answer_to_return(rounds, is_accepted=reason == "accepted")
    standing = None if answer is None else last_complete(rounds)
    return {
        "answer": answer,
        "key": standing["key"] if standing else None,
        "agreement": _agreement(rounds, standing, reason, options) if standing else "unknown",
        "stop_reason": reason,
        "verified": standing["verified"] if standing else None,
        "usage": total_usage(rounds),
        "rounds": [published(round_) for round_ in rounds],
    }


def _agreement(
    rounds: Sequence[WorkingRound], standing: WorkingRound, reason: StopReason, options: Options
) -> Agreement:
    doubts = [each for each in rounds if each["status"] in ("remark", "patch", "tool_call")]
    if doubts and doubts[-1]["round"] > standing["round"]:  # No whole answer came after it.
        return "settled" if reason == "accepted" else "split"
    first, *later = (each for each in rounds if each["status"] in ("complete", "dissent"))
    if not later:
        return "unknown"
    if all(each["agrees"] for each in later) and not any(each["status"] == "patch" for each in doubts):
        return "unanimous"
    has_no_rule = options["converge_after"] is None and not options["verify"]
    if reason in ("converged", "verified", "accepted") or (has_no_rule and streak(rounds) >= 2):
        return "settled"
    keys = [each["key"] for each in (first, *later)]
    comparer = Comparer.of(options)
    differs = (
        not each["agrees"] and (each["answer"] is None or comparer.can_tell(*keys[n : n + 2]))
        for n, each in enumerate(later)
    )
    return "split" if any(differs) else "unknown"
