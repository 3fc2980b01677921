"""From a chain's course so far: what to do next, or why to stop."""

from collections.abc import Sequence
from typing import Literal, get_args

from typing_extensions import TypeIs

from think_twice.core.options import Options, round_limit
from think_twice.core.records import Role, StopReason
from think_twice.rules.course import Course, Judged
from think_twice.rules.rounds import StoredRound, has_value, is_blind, seconds_waited, tokens_written

Action = Role | Literal["review"]
"""Ask a model in this role, or ask a person."""

# On recorded chains, an early agreement was often wrong after a first round this long, and never below it.
LONG_ROUND_TOKENS = 4000

_STOP_REASONS = frozenset(get_args(StopReason))


def next_step(course: Course, options: Options) -> Action | StopReason:
    """The first rule that applies decides."""
    if not course.judged:
        return "main"
    step = (
        _stop_if_final(course)
        or _stop_if_incomparable(course, options)
        or _missing_opinion(course, options)
        or _stop_if_verified(course)
        or _stop_after_opinion(course, options)
        or _escalation(options)
        or _stop_the_loop(course, options)
        or "main"
    )
    if step not in ("main", "escalation"):
        return step
    if is_over_budget(course.rounds, options):
        return "budget"
    is_unreviewed = options["review"] and course.standing is not None and course.review is None
    return "review" if is_unreviewed else step


def is_stop(step: Action | StopReason) -> TypeIs[StopReason]:
    return step in _STOP_REASONS


def is_worth_reading(new: StoredRound, course: Course, options: Options, *, in_a_vote: bool) -> bool:
    """Whether paying the reader for this reply could change what happens next, or the label."""
    if new.get("role") == "second_opinion":
        return _stop_if_final(course) is None and _stop_if_incomparable(course, options) is None
    if course.standing is None and wants_second_opinion(options):
        return True
    if new["verified"]:
        return False
    if in_a_vote or course.standing is not None:
        return True
    # A first answer needs no reading if no other will follow, or if any other will replace it.
    return new["round"] < round_limit(options) and new["verified"] is None


def wants_second_opinion(options: Options) -> bool:
    return bool(options["second_opinion"] or options["escalate_to"])


def is_over_budget(rounds: Sequence[StoredRound], options: Options) -> bool:
    if options["token_budget"] is None and options["time_budget"] is None:
        return False
    return exceeds_budget(tokens_written(rounds), seconds_waited(rounds), options)


def exceeds_budget(tokens: int, seconds: float, options: Options) -> bool:
    if options["token_budget"] is not None and tokens >= options["token_budget"]:
        return True
    return options["time_budget"] is not None and seconds >= options["time_budget"]


def _stop_if_final(course: Course) -> StopReason | None:
    """Nothing follows a person's acceptance, an escalation, or a first reply that refuses or calls a tool."""
    if course.review and course.review["action"] == "accept":
        return "accepted"
    last = course.judged[-1]
    if last.round.get("role") == "escalation":
        return "escalated" if last is course.standing else _failure(last) or "max_rounds"
    if course.standing is None:
        status = course.own[-1].status
        if status == "refused" or status == "tool_call":
            return status
    return None


def _stop_if_incomparable(course: Course, options: Options) -> StopReason | None:
    """An essay, a question back or a picture gives nothing to compare, so no later reply is paid for."""
    answer = course.answer
    if answer is None or answer["verified"]:
        return None
    if not answer["answer"]:  # A picture cannot even be shown to the model again.
        return "incomparable"
    kind = answer["reading"]["kind"]
    if kind not in ("long", "no answer") or is_blind(answer) or _has_own_standard(options):
        return None
    if kind == "no answer" and options["escalate_to"]:
        return None
    wants_revisions = options["max_rounds"] != "auto" and not wants_second_opinion(options)
    return None if wants_revisions else "incomparable"


def _missing_opinion(course: Course, options: Options) -> Action | None:
    """Most opinions are asked beside round 1. One that had to wait for an answer is asked now."""
    if not wants_second_opinion(options) or course.standing is None or course.asked_as("second_opinion"):
        return None
    return None if is_over_budget(course.rounds, options) else "second_opinion"


def _stop_if_verified(course: Course) -> StopReason | None:
    return "verified" if course.answer and course.answer["verified"] else None


def _stop_after_opinion(course: Course, options: Options) -> StopReason | None:
    """The run ends if the opinion agrees or cannot be compared. It goes on if the two differ."""
    opinion = course.asked_as("second_opinion")
    standing = course.standing
    if opinion is None or opinion.status != "complete" or standing is None:
        return None
    if standing.round["verified"] is False:
        return None

    is_standing_in = opinion is standing
    if not is_standing_in and opinion.group is not None and standing.group is not None:
        if opinion.group != standing.group:
            return None
        return "converged" if has_value(standing.round) else "incomparable"

    kinds = (standing.round["reading"]["kind"], opinion.round["reading"]["kind"])
    if options["escalate_to"] and (is_standing_in or "no answer" in kinds):
        return None
    if not has_value(standing.round) and _has_own_standard(options):
        return None
    return _failure(course.own[-1]) or "incomparable"


def _escalation(options: Options) -> Action | None:
    """The strong model takes the place of the loop."""
    return "escalation" if options["escalate_to"] else None


def _stop_the_loop(course: Course, options: Options) -> StopReason | None:
    own = course.own
    # Where round 1 and the opinion beside it both failed, one more call is made, whose error is raised.
    both_failed = course.standing is None and course.asked_as("second_opinion") is not None
    failure = _failure(own[-1])
    if failure and not both_failed:
        return failure
    if _has_converged(course, options):
        return "converged"
    if len(own) >= round_limit(options):
        return "max_rounds"
    return _stop_if_futile(own, course.answer, options) if len(own) > 1 else None


def _has_converged(course: Course, options: Options) -> bool:
    needed = options["converge_after"]
    if needed is None or options["verify"] or course.judged[-1].status != "complete":
        return False
    if needed == "auto":
        first = course.judged[0].round
        effort = first.get("draft_tokens", first["output_tokens"])
        needed = 3 if effort > LONG_ROUND_TOKENS else 2
    return course.streak() >= needed


def _stop_if_futile(own: Sequence[Judged], answer: StoredRound | None, options: Options) -> StopReason | None:
    """Two rounds are enough to show that a model gives no answer, or none that could be returned."""
    is_auto = options["max_rounds"] == "auto"
    if answer is None:
        return "max_rounds" if is_auto else None
    if own[-1].status == "complete" and own[-1].group is None and not options["verify"]:
        runs_every_round = options["converge_after"] is None
        cannot_be_read = answer["reading"]["kind"] == "unread" and not runs_every_round
        return "incomparable" if is_auto or cannot_be_read else None
    only_talks = all(each.status in ("remark", "dissent", "copy") for each in own[-2:])
    return "max_rounds" if is_auto and only_talks else None


def _has_own_standard(options: Options) -> bool:
    """Whether the user has said what a good answer is, so that even an essay may be improved on."""
    return any(options.get(name) for name in ("key", "labels", "verify", "agree", "review"))


def _failure(round_: Judged) -> StopReason | None:
    status = round_.status
    if status == "refused" or status == "tool_call" or status == "error":
        return status
    return None
