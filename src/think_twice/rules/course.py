"""What a chain's rounds add up to: which replies agree, which one stands, and which is shown next."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from think_twice.core.records import Role, Status
from think_twice.rules.comparing import compare, is_long_enough, is_whole, keeps_form, was_misread
from think_twice.rules.copies import is_copy
from think_twice.rules.rounds import Fact, Review, StoredRound, compared_text, has_value, is_blind, is_review
from think_twice.text.grounding import is_drawn_from


class Judged(NamedTuple):
    """A round, and what it meant after the rounds before it."""

    round: StoredRound
    status: Status
    """The round's own, unless it turned out to be a `remark`, a `dissent` or a `copy`."""
    group: int | None = None
    """Replies with the same answer share this number. `None` if it gave none, or cannot be compared."""


class Course(NamedTuple):
    """A chain so far. It is never changed: `after` gives the course with one more fact."""

    judged: tuple[Judged, ...] = ()
    standing: Judged | None = None
    """The reply that is returned if the run ends here."""
    shown: StoredRound | None = None
    """The reply that the next re-ask shows."""
    review: Review | None = None
    """A person's decision, if they have made one since the latest round."""

    @classmethod
    def of(cls, facts: Iterable[Fact]) -> Self:
        course = cls()
        for fact in facts:
            course = course.after(fact)
        return course

    def after(self, fact: Fact) -> Self:
        return self._after_review(fact) if is_review(fact) else self._after_round(fact)

    @property
    def rounds(self) -> list[StoredRound]:
        return [each.round for each in self.judged]

    @property
    def answer(self) -> StoredRound | None:
        return self.standing.round if self.standing else None

    @property
    def own(self) -> list[Judged]:
        """The main model's rounds, without a second opinion or an escalation."""
        return [each for each in self.judged if not is_blind(each.round)]

    def asked_as(self, role: Role) -> Judged | None:
        for each in self.judged:
            if each.round.get("role") == role:
                return each
        return None

    def backers(self) -> list[Judged]:
        """The replies with the standing answer, the standing one included."""
        if self.standing is None or self.standing.group is None:
            return []
        return [each for each in self.judged if each.group == self.standing.group]

    def streak(self) -> int:
        """How many of the main model's latest answers, in a row, are the standing one."""
        if self.standing is None or self.standing.group is None:
            return 0
        count = 0
        for each in reversed(self.own):
            if each.status != "complete":
                continue
            if each.group != self.standing.group:
                break
            count += 1
        return count

    def has_kept_its_answer(self) -> bool:
        """Whether every reply that was read gave the standing answer, and no person changed it."""
        group = self.standing.group if self.standing else None
        replies = [each for each in self.judged if "reading" in each.round and each.status != "copy"]
        return all(each.group == group and "replaced" not in each.round for each in replies)

    def first_answer(self) -> StoredRound | None:
        """The reply that the chain began from."""
        return next((each.round for each in self.judged if each.status == "complete"), None)

    def as_copy(self) -> Self:
        """The chain without an answer, because it began from a copy of another chain's reply."""
        first = self.first_answer()
        return type(self)(
            tuple(Judged(each.round, "copy" if each.round is first else each.status) for each in self.judged)
        )

    def under_review(self) -> Judged | None:
        """The round that a person's edit corrects: the main model's latest with the standing answer."""
        own_backers = [each for each in self.backers() if not is_blind(each.round)]
        return own_backers[-1] if own_backers else self.standing

    def _after_round(self, new: StoredRound) -> Self:
        if new["status"] != "complete":
            is_dissent = new["status"] == "tool_call" and self._is_outranked(new)
            return self._keeping(Judged(new, "dissent" if is_dissent else new["status"]))
        if self.standing is None:
            return self._after_first_answer(new)
        if self._is_copy(new):
            return self._keeping(Judged(new, "copy"))
        if new["verified"]:
            return self._replacing(Judged(new, "complete", self._new_group()))
        match new.get("role"):
            case "second_opinion":
                return self._after_opinion(new, self.standing)
            case "escalation":
                return self._after_escalation(new, self.standing)
        return self._after_re_ask(new, self.standing)

    def _after_first_answer(self, new: StoredRound) -> Self:
        if self.judged and self.judged[-1].status in ("refused", "tool_call"):
            # The refusal or the call is what one plain call would have given, so no opinion replaces it.
            return self._keeping(Judged(new, "complete"))
        group = None if new["reading"]["kind"] == "no answer" else self._new_group()
        return self._replacing(Judged(new, "complete", group))

    def _after_opinion(self, new: StoredRound, standing: Judged) -> Self:
        """An opinion is only compared, unless it has a declared key that the main model left out."""
        judged = Judged(new, "complete", self._group_of(new, standing))
        reading = standing.round["reading"]
        lacks_declared_key = reading["kind"] == "no answer" and reading["source"] == "declaration"
        has_no_verifier = standing.round["verified"] is None
        if lacks_declared_key and has_no_verifier and has_value(new) and keeps_form(new, standing.round):
            return self._replacing(judged)
        return self._keeping(judged)

    def _after_escalation(self, new: StoredRound, standing: Judged) -> Self:
        """The strong model's reply is returned if it is whole."""
        group = self._group_of(new, standing)
        if not is_whole(new, standing.round):
            return self._keeping(Judged(new, "complete", group))
        return self._replacing(Judged(new, "complete", self._new_group() if group is None else group))

    def _after_re_ask(self, new: StoredRound, standing: Judged) -> Self:
        """A whole reply replaces the standing one if its answer differs, or if that one may be revised."""
        comparison = compare(standing.round, new)
        is_whole_reply = is_whole(new, standing.round) or _is_unread_revision(new, standing.round)
        if comparison == "same":
            return self._after_repeat(Judged(new, "complete", standing.group), is_whole_reply)
        if _is_remark(new, standing.round) or self._drifts_from_the_first_form(new):
            return self._keeping(Judged(new, "remark"))

        is_change = comparison == "different" or _may_be_revised(standing.round)
        if not (is_whole_reply and is_change):
            course = self._keeping(Judged(new, "complete"))
            return course._replace(shown=new) if is_whole_reply and not self._is_outranked(new) else course

        group = self._group_of(new, standing)
        judged = Judged(new, "complete", self._new_group() if group is None else group)
        if self._is_outranked(new):
            return self._keeping(judged._replace(status="dissent"))
        earlier = (each for each in self.own if each.status == "complete" and each.group == judged.group)
        return self._replacing(judged)._replace(standing=next(earlier, judged))

    def _after_repeat(self, new: Judged, is_whole_reply: bool) -> Self:
        """A repeat leaves the standing reply in place, unless that is an opinion and the repeat is whole."""
        if not is_whole_reply:
            return self._keeping(new)
        if self.standing and is_blind(self.standing.round):
            return self._replacing(new)
        return type(self)((*self.judged, new), self.standing, shown=new.round)

    def _after_review(self, review: Review) -> Self:
        if "edit" not in review:
            return self._replace(review=review)
        corrected = self.under_review()
        edit = Judged(review["edit"], "complete", self._new_group())
        judged = tuple(edit if each is corrected else each for each in self.judged)
        return type(self)(judged, standing=edit, shown=edit.round, review=review)

    def _group_of(self, new: StoredRound, standing: Judged) -> int | None:
        """That of an earlier reply with the same answer, or a new one if it is known to differ."""
        for each in self.judged:
            if each.group is not None and compare(each.round, new) == "same":
                return each.group
        is_first_value = standing.group is None and has_value(new)
        if is_first_value or compare(standing.round, new) == "different":
            return self._new_group()
        return None

    def _is_copy(self, new: StoredRound) -> bool:
        """Checked only if one of the two replies is blind, as re-asks never count as independent."""
        originals = [each.round for each in self.judged if each.status != "copy"]
        rivals = originals if is_blind(new) else list(filter(is_blind, originals))
        return bool(rivals) and is_copy(new, rivals)

    def _drifts_from_the_first_form(self, new: StoredRound) -> bool:
        """Checked against the first reply, so that a number cannot become a formula, and then words."""
        first = next(each.round for each in self.judged if "reading" in each.round)
        return has_value(first) and new["reading"]["kind"] == "value" and not keeps_form(new, first)

    def _new_group(self) -> int:
        return 1 + max((each.group or 0 for each in self.judged), default=0)

    def _is_outranked(self, new: StoredRound) -> bool:
        """A fallback model may confirm the main model's answer, but not replace it."""
        return "fallback" in new and self.standing is not None and "fallback" not in self.standing.round

    def _keeping(self, new: Judged) -> Self:
        """With one more round, after which the same reply stands."""
        return type(self)((*self.judged, new), self.standing, self.shown)

    def _replacing(self, new: Judged) -> Self:
        """With one more round, which now stands."""
        return type(self)((*self.judged, new), standing=new, shown=new.round)


NO_ROUNDS = Course()


def _is_remark(new: StoredRound, standing: StoredRound) -> bool:
    """Whether a re-asked reply is talk about the answer, or only a part of one."""
    match new["reading"]["kind"]:
        case "no answer":
            return standing["reading"]["kind"] != "no answer"
        case "unread":  # Its form is not known, except that JSON or code would have been read by a rule.
            drops_a_block = standing["reading"].get("form") in ("json", "code")
            return drops_a_block or not is_long_enough(new, standing) or _drops_the_value(new, standing)
    return not is_whole(new, standing)


def _drops_the_value(new: StoredRound, standing: StoredRound) -> bool:
    """The reader found no answer in it that it could copy, and it never mentions the standing one."""
    key = standing["reading"]["key"]
    if key is None or standing["verified"] is False or not was_misread(new):
        return False
    return not is_drawn_from(key, compared_text(new))


def _is_unread_revision(new: StoredRound, standing: StoredRound) -> bool:
    """A verifier's feedback must follow the latest attempt, even one that nobody could read."""
    return standing["verified"] is False and new["reading"]["kind"] == "unread"


def _may_be_revised(standing: StoredRound) -> bool:
    """Whether any whole reply replaces it: it is an essay, it gave no answer, or the verifier rejected it."""
    return standing["reading"]["kind"] in ("long", "no answer") or standing["verified"] is False
