"""Which reply to return. The user never saw the drafts, so it must stand alone."""

from collections.abc import Sequence
from typing import Literal, cast

from think_twice.core.records import Round, WorkingRound, last_complete
from think_twice.rules.comparing import Comparer, compared_text
from think_twice.text.json_text import bare_json

LaterReply = Literal["answer", "refers_back", "restates", "remark", "patch", "endorses"]
_OF_THE_ANSWER = ("answer", "key", "verified", "feedback", "validated")


def kind_of(new: WorkingRound, standing: WorkingRound, question: str, comparer: Comparer) -> LaterReply:
    """Whether a later reply is an answer, or only talk about the standing one."""
    has_lost_key = comparer.by == "key" and standing["key"] and comparer.key(compared_text(new)) is None
    return "remark" if has_lost_key and new.get("form") != "call" else "answer"


def weighed(
    new: WorkingRound, kind: LaterReply, earlier: Sequence[WorkingRound], comparer: Comparer
) -> WorkingRound:
    """`new` as it counts, once it is compared and verified: as itself, as a repeat, or as a dissent."""
    standing = last_complete(earlier)
    if standing is None or new["verified"]:
        return new
    is_outranked = new.get("fallback", False) and has_main_answer(earlier)
    if new["agrees"]:
        keeps_form = _is_bare(standing["answer"] or "") and not _is_bare(new["answer"] or "")
        return repeating(new, standing) if kind != "answer" or is_outranked or keeps_form else new
    if is_outranked:
        return {**new, "status": "dissent"}
    if kind == "refers_back" and comparer.by != "agree":  # It may have gone back to an older answer.
        older = [each for each in earlier if each["status"] == "complete" and not each.get("form")]
        if same := [each for each in older if comparer.same(compared_text(each), compared_text(new))]:
            return repeating(new, same[-1])
    return new


def repeating(new: WorkingRound, earlier: WorkingRound) -> WorkingRound:
    """`new`, with the answer of a round that it agrees with in place of its own words."""
    own = {name: value for name, value in new.items() if name not in _OF_THE_ANSWER}
    answer = {name: value for name, value in earlier.items() if name in _OF_THE_ANSWER}
    return cast(WorkingRound, own | answer | {"said": new["answer"] or ""})


def has_main_answer(rounds: Sequence[Round]) -> bool:
    return any(round_["status"] == "complete" and not round_.get("fallback") for round_ in rounds)


def answer_to_return(rounds: Sequence[Round], *, is_accepted: bool = False) -> str | None:
    """The standing answer, and after it a patch that the model never worked in."""
    standing = last_complete(rounds)
    if standing is None or (standing.get("form") == "call" and rounds[-1]["status"] == "tool_call"):
        return None
    answer = standing["answer"] or ""
    patches = [each for each in rounds if each["status"] == "patch" and each["round"] > standing["round"]]
    if not patches or patches[-1].get("fallback") or is_accepted:
        return answer
    return f"{answer}\n\n{patches[-1]['answer']}"


def _is_bare(answer: str) -> bool:
    """JSON or a one-word label with nothing around it, which a program may take as it is."""
    return answer.replace("-", "_").isidentifier() or bare_json(answer) is not None
