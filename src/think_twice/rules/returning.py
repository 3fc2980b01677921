"""Which reply to return. The user never saw the drafts, so it must stand alone."""

import re
from collections.abc import Sequence
from typing import Any, cast

from think_twice.core.records import Round, WorkingRound, last_complete
from think_twice.rules.comparing import Comparer, compared_text
from think_twice.text.answers import is_json, is_sentence, json_value
from think_twice.text.later import LaterReply, classify

_TOOL_NAME = re.compile(r'"name": ?("[^"]+"),\s*"arg')
_OF_THE_ANSWER = ("answer", "key", "verified", "feedback", "validated")


def kind_of(new: WorkingRound, standing: WorkingRound, question: str, comparer: Comparer) -> LaterReply:
    """Whether a later reply is an answer, or only talk about the standing one."""
    text, before = new["answer"] or "", standing["answer"] or ""
    if new.get("form") == "call":
        return "answer"
    if standing.get("form") == "call":  # Only a repeated call confirms, and any other text replaces it.
        is_a_copy = not new.get("form") and bool(
            set(_TOOL_NAME.findall(text)) & set(_TOOL_NAME.findall(before))
        )
        return "remark" if is_a_copy or classify(text, before, question) == "endorses" else "answer"
    if text == before:
        return "answer"
    if is_json(before) and is_json(text) and (kind := _kind_of_fields(text, before, question)):
        return kind
    kind = classify(text, before, question)
    if kind not in ("answer", "refers_back"):
        return kind
    # Whoever parses the answer, the user's program or their key, must find something in this one too.
    has_lost_json = _is_bare_json(before) and not is_json(text)
    has_lost_key = comparer.by == "key" and standing["key"] and comparer.key(compared_text(new)) is None
    return "remark" if has_lost_json or has_lost_key else kind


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
    if not patches or patches[-1].get("fallback") or is_accepted or is_json(answer):
        return answer
    return f"{answer}\n\n{patches[-1]['answer']}"


def _kind_of_fields(new: str, old: str, question: str) -> LaterReply | None:
    """A model that must fill a schema puts its remark in a field. `None` if no field is such talk."""
    changes = [pair for pair in _leaves(json_value(new), json_value(old)) if pair[0] != pair[1]]
    kinds = {
        classify(after, before, question) if _are_words(after, before) else "answer"
        for after, before in changes
    }
    if kinds and kinds <= {"endorses", "restates"}:
        return "endorses"
    if kinds & {"endorses", "patch"} or kinds == {"remark"}:
        return "remark"
    return "refers_back" if kinds & {"refers_back", "restates"} else None


def _leaves(new: Any, old: Any) -> list[tuple[Any, Any]]:
    if isinstance(new, dict) and isinstance(old, dict):
        return [pair for name in new | old for pair in _leaves(new.get(name), old.get(name))]
    return [(new, old)]


def _are_words(after: Any, before: Any) -> bool:
    """Two labels are just values, even "pending" and "confirmed"."""
    texts = isinstance(after, str) and isinstance(before, str) and after.strip()
    return bool(texts and (is_sentence(after) or is_sentence(before)))


def _is_bare_json(answer: str) -> bool:
    return answer.startswith(("{", "[")) and is_json(answer)


def _is_bare(answer: str) -> bool:
    """JSON or a one-word label with nothing around it, which a program may take as it is."""
    return answer.replace("-", "_").isidentifier() or _is_bare_json(answer)
