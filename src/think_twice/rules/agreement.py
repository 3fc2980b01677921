"""A run's record: its answer, and how far to trust it. Only independent answers earn trust."""

from collections.abc import Sequence

from think_twice.conclusions.answers import bare_key
from think_twice.core.options import Options, key_paths
from think_twice.core.records import (
    Agreement,
    Record,
    StopReason,
    WorkingRound,
    compared_text,
    is_blind,
    main_rounds,
    published,
    standing_round,
    total_usage,
)
from think_twice.rules.fields import differences
from think_twice.rules.policy import second_opinion_in, streak
from think_twice.text.json_text import object_in


def chain_record(rounds: Sequence[WorkingRound], reason: StopReason, options: Options) -> Record:
    standing = None if reason == "cancelled" else standing_round(rounds)
    others = [each for each in rounds if each is not standing and each["status"] in ("complete", "dissent")]
    independent = [each for each in others if standing and each.get("role") != standing.get("role")]
    agreement = chain_agreement(rounds, reason, options)
    record = record_of(standing, independent or others, rounds, agreement, reason, options)
    record["rounds"] = list(map(published, rounds))
    return record


def record_of(
    returned: WorkingRound | None,
    others: Sequence[WorkingRound],
    paid: Sequence[WorkingRound],
    agreement: Agreement,
    reason: StopReason,
    options: Options,
) -> Record:
    """What every record has. An object's fields are checked against `others`."""
    disputed, unchecked = _disputes(returned, others, options) if returned else ([], [])
    return {
        "answer": returned["answer"] if returned else None,
        "key": shown_key(returned) if returned else None,
        "agreement": agreement,
        "stop_reason": reason,
        "verified": returned["verified"] if returned else None,
        "disputed": disputed,
        "unchecked": unchecked,
        "usage": total_usage(paid),
    }


def shown_key(round_: WorkingRound) -> str | None:
    """A bare value that nobody had to read is its own key."""
    is_unread = round_["key"] is None and round_.get("no_key") in (None, "not read")
    return bare_key(round_["answer"] or "") if is_unread else round_["key"]


def chain_agreement(rounds: Sequence[WorkingRound], reason: StopReason, options: Options) -> Agreement:
    standing = standing_round(rounds)
    if standing is None or reason == "cancelled":
        return "unknown"
    heard = [each for each in main_rounds(rounds) if each["status"] in ("complete", "remark", "tool_call")]
    ends_in_doubt = bool(heard) and heard[-1]["status"] != "complete" and not is_blind(standing)
    if standing["verified"] is False or ends_in_doubt:
        return "settled" if reason == "accepted" else "split"

    opinion = second_opinion_in(rounds)
    wanted_a_tool = opinion is not None and opinion["status"] == "tool_call"
    same = [each for each in rounds if each["group"] == standing["group"]]
    is_matched = len(same) > 1 and any(is_blind(each) for each in same)
    if not wanted_a_tool and all(each["group"] in (None, standing["group"]) for each in rounds):
        return "unanimous" if is_matched else "repeated" if streak(rounds) > 1 else "unknown"
    if is_matched or standing["verified"] or reason == "accepted":
        return "settled"
    has_dissenter = wanted_a_tool or (opinion is not None and opinion["group"] is not None)
    has_stopped_changing = reason == "converged" or (options["converge_after"] is None and streak(rounds) > 1)
    return "repeated" if has_stopped_changing and not has_dissenter else "split"


def _disputes(
    returned: WorkingRound, others: Sequence[WorkingRound], options: Options
) -> tuple[list[str], list[str]]:
    texts = {compared_text(each) for each in others} - {compared_text(returned)}
    if not texts or (value := object_in(compared_text(returned))) is None:
        return [], []
    return differences(
        value, (each for each in map(object_in, texts) if each is not None), key_paths(options)
    )
