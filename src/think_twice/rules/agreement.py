"""How far to trust a chain's answer. Only independent answers that were read and compared earn trust."""

from collections.abc import Sequence

from think_twice.core.options import Options, says_what_counts
from think_twice.core.records import Agreement, StopReason
from think_twice.rules.comparing import compare
from think_twice.rules.course import Course, Judged
from think_twice.rules.fields import differences, is_explanation
from think_twice.rules.rounds import StoredRound, compared_text, has_value, is_blind
from think_twice.text.json_text import object_in


def chain_agreement(course: Course, reason: StopReason, options: Options) -> Agreement:
    standing = course.standing
    if standing is None or reason == "cancelled":
        return "unknown"
    if standing.round["verified"] is False or _ends_without_an_answer(course, standing):
        return "settled" if reason == "accepted" else "split"

    is_disputed = any(_disputes(each, standing) for each in course.judged)
    if is_disputed and (standing.round["verified"] or reason == "accepted"):
        return "settled"

    backers = [each.round for each in course.backers()]
    if differ_in_long_text(standing.round, backers, options):
        return "unknown"
    is_matched = has_value(standing.round) and len(backers) > 1 and any(map(is_blind, backers))
    if is_matched:
        was_edited = any("replaced" in each for each in backers)  # A person's answer is no blind sample.
        return (
            "settled" if is_disputed or was_edited else undisputed_agreement(_other_replies(course, standing))
        )
    if not is_disputed:
        return "repeated" if course.streak() > 1 else "unknown"
    if _has_stopped_changing(course, reason, options) and not _opinion_dissents(course, standing):
        return "repeated"
    return "split" if has_value(standing.round) else "unknown"


def undisputed_agreement(other_replies: Sequence[StoredRound]) -> Agreement:
    """The label of independent answers that are equal, where no other reply is known to differ."""
    kinds = {each["reading"]["kind"] for each in other_replies}
    if not kinds:
        return "unanimous"
    # A reply that could not be compared may hold another answer.
    return "settled" if kinds == {"no answer"} else "unknown"


def differ_in_long_text(returned: StoredRound, backers: Sequence[StoredRound], options: Options) -> bool:
    """Whether objects that agree in their short fields differ in long text, which nothing compared.

    An explanation may be worded in any way. So may all that the user's `key` or `agree` leaves out.
    """
    if returned["reading"].get("form") != "json" or says_what_counts(options):
        return False
    _, unchecked = field_disputes(returned, backers, named=())
    return not all(map(is_explanation, unchecked))


def field_disputes(
    returned: StoredRound, others: Sequence[StoredRound], named: Sequence[str]
) -> tuple[list[str], list[str]]:
    """If the answer is an object: the fields that others dispute, and those where only long text differs."""
    texts = {compared_text(each) for each in others} - {compared_text(returned)}
    value = object_in(compared_text(returned)) if texts else None
    if value is None:
        return [], []
    rivals = (rival for rival in map(object_in, texts) if rival is not None)
    return differences(value, rivals, named)


def _ends_without_an_answer(course: Course, standing: Judged) -> bool:
    """Whether the main model's last word was a remark or a tool call. It may have changed its mind."""
    heard = [each for each in course.own if each.status in ("complete", "remark", "tool_call")]
    return bool(heard) and heard[-1].status != "complete" and not is_blind(standing.round)


def _disputes(other: Judged, standing: Judged) -> bool:
    if other.round.get("role") == "second_opinion" and other.status == "tool_call":
        return True
    return other.group not in (None, standing.group)


def _other_replies(course: Course, standing: Judged) -> list[StoredRound]:
    replies = [each for each in course.judged if "reading" in each.round and each.status != "copy"]
    return [each.round for each in replies if each.group != standing.group]


def _has_stopped_changing(course: Course, reason: StopReason, options: Options) -> bool:
    runs_every_round = options["converge_after"] is None
    return reason == "converged" or (runs_every_round and course.streak() > 1)


def _opinion_dissents(course: Course, standing: Judged) -> bool:
    opinion = course.asked_as("second_opinion")
    if opinion is None or not _disputes(opinion, standing):
        return False
    # A person's edit has a group of its own, even if it gives the opinion's answer.
    return opinion.status != "complete" or compare(opinion.round, standing.round) != "same"
