"""Two questions about a pair of replies: is their answer the same, and could one stand in for the other?"""

from typing import Literal

from think_twice.rules.rounds import StoredRound, compared_text, is_blind
from think_twice.text.grounding import is_drawn_from
from think_twice.text.json_text import is_same_shape, object_in
from think_twice.text.layout import plain_text
from think_twice.text.sentences import closes_with, is_one_statement
from think_twice.text.values import drops_unit, says_only

Comparison = Literal["same", "different", "cannot tell"]


def compare(earlier: StoredRound, later: StoredRound) -> Comparison:
    before = earlier["reading"]
    after = later["reading"]
    if "like" in before and "like" in after:
        return "same" if before["like"] == after["like"] else "different"
    if before["key"] is not None and after["key"] is not None:
        return _compare_keys(before["key"], after["key"])
    if "no answer" in (before["kind"], after["kind"]):
        return "cannot tell"
    if _is_same_text(earlier, later) or _only_says(earlier, after["key"]):
        return "same"
    if _is_conclusion_of(earlier, later) or _is_conclusion_of(later, earlier):
        return "same"
    if was_misread(earlier) and after["key"] is not None and after["source"] == "rule":
        # We do not know the earlier answer, but it cannot be a value that its reply never mentions.
        return "cannot tell" if is_drawn_from(after["key"], compared_text(earlier)) else "different"
    return "cannot tell"


def is_whole(later: StoredRound, standing: StoredRound) -> bool:
    """Whether `later` is a complete answer, which the user could be given in place of `standing`."""
    if later["reading"]["kind"] not in ("value", "long"):
        return False
    return keeps_form(later, standing) and is_long_enough(later, standing)


def keeps_form(later: StoredRound, standing: StoredRound) -> bool:
    """The user's program may parse the reply, so JSON stays JSON, code stays code and a number a number."""
    form = later["reading"].get("form")
    match standing["reading"].get("form"):
        case "json":
            return form == "json" and _has_same_fields(later, standing)
        case "code":
            return form == "code" and not _is_one_line_of(later, standing)
        case "number":
            return form in ("number", "formula")
        case "option":
            return form == "option"
    return True


def is_long_enough(later: StoredRound, standing: StoredRound) -> bool:
    """A model that is shown its answer may only remark on it, and a weak reader finds a value in anything.

    Remarks are short, so a re-asked reply that needed the reader must be at least half as long. So must any
    that follows an essay or an answer in several parts, as a short value may be only a piece of those.
    """
    if is_blind(later):
        return True
    before = standing["reading"]
    has_several_parts = before["source"] == "reader" and before.get("form") == "formula"
    if later["reading"]["source"] == "reader" or before["kind"] == "long" or has_several_parts:
        return 2 * len(later["answer"] or "") >= len(standing["answer"] or "")
    return True


def was_misread(round_: StoredRound) -> bool:
    """Whether the reader gave a value that is not in the reply. A call that failed does not count."""
    return round_["reading"].get("was_made_up", False)


def _is_one_line_of(later: StoredRound, standing: StoredRound) -> bool:
    """After a longer program, one line of code is the line to change."""
    return "\n" in (standing["reading"]["key"] or "") and "\n" not in (later["reading"]["key"] or "")


def _compare_keys(earlier: str, later: str) -> Comparison:
    if earlier == later:
        return "same"
    return "cannot tell" if drops_unit(earlier, later) else "different"


def _is_same_text(earlier: StoredRound, later: StoredRound) -> bool:
    before = compared_text(earlier)
    after = compared_text(later)
    if not before or not after:  # A picture has no text.
        return False
    return before == after or plain_text(before) == plain_text(after)


def _only_says(round_: StoredRound, key: str | None) -> bool:
    """Whether the whole reply is one sentence, which spells another reply's key."""
    text = compared_text(round_)
    return key is not None and is_one_statement(text) and says_only(text, [key]) is not None


def _is_conclusion_of(brief: StoredRound, worked: StoredRound) -> bool:
    """Whether `brief` is only the sentence that closes `worked`, and from which its answer was read."""
    sentence = compared_text(brief)
    key = worked["reading"]["key"]
    if key is None or not is_one_statement(sentence):
        return False
    return closes_with(compared_text(worked), sentence) and is_drawn_from(key, sentence)


def _has_same_fields(later: StoredRound, standing: StoredRound) -> bool:
    """`{"previous_answer_correct": true}` is JSON too, but is not the object that was asked for."""
    if later["reading"]["source"] == "declaration":
        return True  # The user's schema or `key` has accepted it.
    return is_same_shape(object_in(compared_text(standing)), object_in(compared_text(later)))
