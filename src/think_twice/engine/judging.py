"""Judge a new round: whether it is an answer, which earlier one it repeats, and which reply now stands."""

from collections.abc import Sequence
from typing import Any

from think_twice.core.errors import AnswerRejected
from think_twice.core.options import Verify
from think_twice.core.records import WorkingRound, is_blind, main_rounds, standing_round
from think_twice.core.waiting import Waiting, call
from think_twice.engine.job import Job
from think_twice.engine.kinds import Text, first_to_agree
from think_twice.engine.replies import escaped


def judge(new: WorkingRound, earlier: Sequence[WorkingRound], kind: Text) -> Waiting[None]:
    """Fill in the `key`, `verified`, `group` and `standing` of `new`, and perhaps change its `status`."""
    standing, index = standing_round(earlier), len(earlier)
    new["standing"] = earlier[-1]["standing"] if earlier else None
    is_outranked = "fallback" in new and standing is not None and "fallback" not in standing
    if new["status"] == "tool_call" and is_outranked:
        new["status"] = "dissent"
    if new["status"] != "complete":
        return
    yield from kind.give_key(new)
    if standing is None and earlier and earlier[-1]["status"] in ("refused", "tool_call"):
        return  # That is what one plain call would have given.
    is_opinion = new.get("role") == "second_opinion"
    if standing is None or not is_opinion:
        yield from verify(new, kind.job)
    if standing is None or new["verified"]:
        new["group"] = new["standing"] = index
        return

    agrees = yield from kind.agree(standing, new)
    if not agrees and not is_blind(new) and not kind.is_whole(new, standing):
        new["status"] = "remark"
        return
    fills_a_gap = new["key"] is not None and standing.get("no_key") == "no answer"
    if agrees:
        new["group"] = standing["group"]
    elif agrees is False or fills_a_gap or _is_revision(new, standing, earlier):
        new["group"] = yield from _group_of(new, standing, earlier, kind)

    if new["group"] is None or (is_opinion and (kind.job.options["verify"] or not fills_a_gap)):
        return
    for each in earlier if fills_a_gap and not is_outranked else ():
        each["group"] = each["group"] if each["key"] is not None else None  # No answer differs from none.
    if is_blind(new):
        new["standing"] = index
    elif is_outranked and not agrees:
        new["status"] = "dissent"
    else:  # The main model's earliest reply with this answer is the one that stands.
        repeated = (
            n for n, each in enumerate(earlier) if _is_own_answer(each) and each["group"] == new["group"]
        )
        new["standing"] = new["standing"] if agrees and _is_own_answer(standing) else next(repeated, index)


def verify(round_: WorkingRound, job: Job) -> Waiting[None]:
    if function := job.options["verify"]:
        answer, place = round_["answer"] or "", f"{round_['place']}/verify"
        round_ |= yield from job.consult(place, answer, lambda: _verdict(function, answer, job))


def _verdict(function: Verify, answer: str, job: Job) -> Waiting[Any]:
    try:
        return {"verified": bool((yield from call(function, answer, job.question)))}
    except AnswerRejected as rejection:
        return {"verified": False, "feedback": escaped(str(rejection))}


def _is_own_answer(round_: WorkingRound) -> bool:
    return round_["status"] == "complete" and not is_blind(round_)


def _is_revision(new: WorkingRound, standing: WorkingRound, earlier: Sequence[WorkingRound]) -> bool:
    """Whether a reply that cannot be compared was asked for as a replacement."""
    if new.get("role") == "second_opinion" or (new.get("no_key") == "no answer" and standing["key"]):
        return False
    if is_blind(new) or standing["verified"] is False:
        return True
    was_asked_for_whole = main_rounds(earlier)[-1]["status"] == "remark"
    return was_asked_for_whole and "reader" in new and "error" not in new["reader"]


def _group_of(
    new: WorkingRound, standing: WorkingRound, earlier: Sequence[WorkingRound], kind: Text
) -> Waiting[int | None]:
    """That of an earlier answer which `new` goes back to or comes round to, or else a new one."""
    others = [each for each in earlier if each["group"] not in (None, standing["group"])]
    rivals = [*{each["group"]: each for each in others if kind.compares_for_free or is_blind(each)}.values()]
    found = yield from first_to_agree(kind, rivals, new)
    return len(earlier) if found is None else rivals[found]["group"]
