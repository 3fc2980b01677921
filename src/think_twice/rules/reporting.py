"""A run's record, as the user gets it."""

from collections.abc import Sequence
from typing import cast

from think_twice.core.options import Options, key_paths
from think_twice.core.records import Agreement, Record, Round, RoundFacts, Status, StopReason, total_usage
from think_twice.rules.agreement import chain_agreement, field_disputes
from think_twice.rules.course import Course
from think_twice.rules.rounds import StoredReply, StoredRound, key_of

_NOT_PUBLIC = StoredRound.__annotations__.keys() - RoundFacts.__annotations__.keys()


def chain_record(course: Course, reason: StopReason, options: Options) -> Record:
    returned = None if reason == "cancelled" else course.answer
    agreement = chain_agreement(course, reason, options)
    record = record_of(returned, _rivals(course), course.rounds, agreement, reason, options)
    record["rounds"] = [published(each.round, each.status) for each in course.judged]
    return record


def record_of(
    returned: StoredRound | None,
    others: Sequence[StoredRound],
    paid: Sequence[StoredRound],
    agreement: Agreement,
    reason: StopReason,
    options: Options,
) -> Record:
    """What every record has. An object's fields are checked against `others`."""
    disputed, unchecked = field_disputes(returned, others, key_paths(options)) if returned else ([], [])
    return {
        "answer": returned["answer"] if returned else None,
        "key": key_of(returned) if returned else None,
        "agreement": agreement,
        "stop_reason": reason,
        "verified": returned["verified"] if returned else None,
        "disputed": disputed,
        "unchecked": unchecked,
        "usage": total_usage(paid),
    }


def published(round_: StoredRound, status: Status | None = None) -> Round:
    public = {name: value for name, value in round_.items() if name not in _NOT_PUBLIC}
    public["key"] = key_of(round_)
    public["status"] = status or round_["status"]
    return cast(Round, public)


def returned_reply(course: Course, reason: StopReason) -> StoredReply | None:
    """The standing answer or, without one, the refusal or the tool call that ended the chain."""
    round_ = course.answer or next((each.round for each in course.judged if each.status == reason), None)
    return round_.get("reply") if round_ else None


def _rivals(course: Course) -> list[StoredRound]:
    """The independent answers or, if there is none, the other rounds' answers."""
    if course.standing is None:
        return []
    others = [
        each.round
        for each in course.judged
        if each is not course.standing and each.status in ("complete", "dissent")
    ]
    own_role = course.standing.round.get("role")
    return [each for each in others if each.get("role") != own_role] or others
