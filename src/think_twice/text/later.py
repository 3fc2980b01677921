"""What a later reply is: an answer that stands alone, or talk about one that the user never saw.

Taking talk for an answer loses the user's answer. The opposite mistake costs one round. So a short reply
must earn its place: it needs the shape of the earlier answer, in whatever language, or a value of its own.
"""

import re
from dataclasses import dataclass
from typing import Literal

from think_twice.text.talk import APPROVES, DOUBTS, EDITS, LOOKS_BACK, Talk, Text, Words, stems

LaterReply = Literal["answer", "refers_back", "restates", "endorses", "remark", "patch"]

_SHORT = 100  # Characters: a value, or one plain sentence.
_LONG = 450  # Characters: more than a remark or a patch takes.
_NAME = 5  # Words.
_RICH = 12  # Words about a subject: more than talk has.

_VERDICTS = Words(
    """yes no true false correct incorrect right wrong left valid invalid accurate inaccurate good bad fine
    agree disagree confirmed unconfirmed pending denied verified unverified ok okay changed unchanged same
    different sound unsound ja nein richtig falsch oui non sí si sim não correcto incorrecto да нет верно
    неверно 是 否 正确 错误 对 错 はい いいえ"""
).whole
_COURTESIES = ("ok", "okay", "sure", "certainly", "thanks", "thank", "sorry", "understood", "noted", "see")
_NO_VALUE = re.compile(r"\b(?:no (?:real )?(?:solution|root)|none\b|impossible|undefined|infinite)")
_CLOSING_WORD = re.compile(
    r"(?:^|[.:\n]|(?P<subject>(?:\w+ )?\w+)(?: is| was| been| be|'s)\b)\W*(?P<word>\w+)\W*\Z"
)
_THE_EARLIER_ONE = re.compile(
    r"\b(?:previous|prior|earlier|original|first|last|my|that|this|above|it|which)\b"
)
_NAMES_A_VALUE = re.compile(
    r"\b(?:correct|right|actual|new) answer(?: is\b| should be\b|\W{0,2}:)\W*(?P<word>\w+)"
)
_SET_APART = re.compile(
    r"(?<=[a-zß-ÿа-я,:—] )[A-ZÀ-ÞА-Я]\w+|(?<=\*\*)\W?\w+|(?<=: )\w+(?=\W*$)|(?:^|(?<=\. ))\w+(?= is )"
)
_QUOTED = re.compile(r"[`\"“„«「] ?([^`\"“”„«»「」\n]{1,80}?) ?[`\"”“»」]")
_ELISION = re.compile(
    r"^\W*(?:\.\.\.|…)?\W*(?:rest of|existing code|same as before)|^@@ |```diff", re.I | re.M
)
_ASKS_YES_OR_NO = re.compile(
    r"(?:^|[.:?!\n] ?)(?:is|are|was|were|does|did|do|has|have|should|can|will)\b(?! you\b)[^.?\n]{1,300}\?"
)


def classify(reply: str, previous: str, question: str) -> LaterReply:
    """What `reply` is, from a model that was asked `question` again and shown its `previous` answer.

    - `answer` stands alone, whether or not it agrees.
    - `refers_back` is a whole answer, the same or another, that may mention the earlier one.
    - `restates` says the earlier answer again, with talk around it, where keys cannot show that.
    - `endorses` clearly approves, and gives no answer.
    - `remark` gives neither an answer nor clear approval.
    - `patch` is only a change or an addition.
    """
    new, old, asked = Text(reply), Text(previous), Text(question)
    if new.text == old.text or (new.source == "json" and new.code == new.text):
        return "answer"
    later = _Later(new, old, asked, Talk(new, old, asked))
    whole: LaterReply = "refers_back" if later.talk.speaks_of_an_answer else "answer"
    if later.gives_a_verdict():
        return "refers_back" if later.talk.looks_back else "answer"
    if later.ends_with_it():
        return "restates"
    is_substantial = "<answer>" in new.text or later.is_all_about_the_subject()
    if later.is_a_patch() and (later.points_at_the_text() or not is_substantial):
        return "patch"
    if is_substantial:
        return "restates" if later.repeats() else whole
    if new.code or later.states_a_value():
        return whole
    if later.repeats():
        return "restates"
    if later.stands_alone():
        return whole
    return "endorses" if later.clearly_approves() else "remark"


@dataclass
class _Later:
    new: Text
    old: Text
    asked: Text
    talk: Talk

    def gives_a_verdict(self) -> bool:
        """Whether it comes to a label that the task calls for, even if that sounds like approval."""
        new, old = self.new, self.old
        if old.is_artefact:
            return False
        if 0 < len(new.words) <= 3 and self._is_offered(" ".join(new.words)):
            return True
        closing = _CLOSING_WORD.search(new.lower[-_SHORT:])
        if not closing or (label := closing["word"]) not in _VERDICTS:
            return False
        was_yes_or_no, was_a_verdict = self._opening(old) in ("yes", "no"), "".join(old.value) in _VERDICTS
        if label in ("yes", "no", "true", "false"):
            is_wanted = was_a_verdict or was_yes_or_no or _ASKS_YES_OR_NO.search(self.asked.lower)
            return bool(is_wanted and (closing["subject"] or not self.talk.approves))
        if _THE_EARLIER_ONE.search(closing["subject"] or ""):
            return False
        return self._is_offered(label) or (was_a_verdict and not was_yes_or_no)

    def ends_with_it(self) -> bool:
        """Whether it is the earlier answer word for word, after a lead-in in any language."""
        lead_in = self.new.text.removesuffix(self.old.text[1:])[:-1]  # Its first letter may change case.
        if len(self.old.text) <= 10 or len(lead_in) >= min(len(self.new.text) - 1, _LONG):
            return False
        leads_in = lead_in.rstrip().endswith((":", ",", "：", "、", "，"))
        lead = Text(lead_in)
        return (leads_in or Talk(lead, self.asked).looks_back) and not DOUBTS.found_in(lead.words)

    def points_at_the_text(self) -> bool:
        """Whether it quotes a piece of the earlier answer, or speaks of it, in fewer words than that has."""
        quotes = any(quote in self.old.text for quote in _QUOTED.findall(self.new.text))
        points = quotes or "→" in self.new.text or (self.talk.has(LOOKS_BACK) and self.talk.has(EDITS))
        return points and len(self.new.text) < 1.2 * len(self.old.text)

    def is_all_about_the_subject(self) -> bool:
        """Whether it says so much of its own, or of the question, that stray words are no talk."""
        new, old, asked = self.new, self.old, self.asked.subject
        if old.is_artefact:  # Code that has no fence.
            return (
                not new.code and new.words[:1] == Text(old.code).words[:1] and self._share_on_subject() > 0.4
            )
        repeats_question = len(asked) > 1 and len(asked & new.subject) >= 0.7 * len(asked)
        is_rich = len(new.subject) >= _RICH and len(new.text) > 0.7 * len(old.text)
        is_a_review = self.talk.approves and self.talk.looks_back and len(new.text) <= _LONG
        return repeats_question or (is_rich and not is_a_review and self._share_on_subject() > 0.1)

    def is_a_patch(self) -> bool:
        """Whether it edits an answer that has parts, and leaves most of them out."""
        new, old = self.new, self.old
        if new.code and old.is_artefact:
            if _ELISION.search(new.text[: 20 * _LONG]) and not _ELISION.search(old.text[: 20 * _LONG]):
                return True
            is_a_part = len(new.code) < 0.6 * len(old.code) and new.code.split()[:1] != old.code.split()[:1]
            is_a_scrap = len(new.code) < 0.3 * len(old.code) and Text(new.code).subject <= old.subject
            is_introduced = bool(self.talk.words) and len(new.text) - len(new.code) < _LONG
            return is_a_part and is_introduced and (self.talk.has(EDITS) or is_a_scrap)
        has_parts = old.is_artefact or (not old.value and (old.lines > 2 or len(old.subject) > _NAME))
        if new.code or not has_parts or len(new.text) > _LONG or self._asks_back():
            return False
        keeps_layout = (new.lines > 2) == (old.lines > 2)
        is_rewritten = not old.is_artefact and keeps_layout and (self._keeps_most() or new.lines > 2)
        approves_in_part = self.talk.has(APPROVES) or self.talk.finds_no_fault
        leaves_a_part_out = self.talk.doubts or self.talk.judges_the_others or self._quotes_another()
        edits = self.talk.has(EDITS) or (approves_in_part and leaves_a_part_out)
        if edits and self.points_at_the_text() and not self._keeps_most(0.8):
            return True
        if is_rewritten or not edits or not new.subject:
            return False
        return (
            old.is_artefact or self.talk.looks_back or self.talk.has(APPROVES) or not self._echoes_question()
        )

    def states_a_value(self) -> bool:
        new = self.new
        named = _NAMES_A_VALUE.search(new.lower)
        if named and (
            stems([named["word"]]) or named["word"] in _VERDICTS - {"unchanged", "same", "correct"}
        ):
            return True
        if not new.value:
            return new.source in ("boxed", "stated")
        if new.source == "whole":  # Any few words are a key, so only a figure or a letter shows an answer.
            is_a_letter = len(new.value) == 1 and len(new.value[0]) == 1
            return is_a_letter or (bool(_figures(new.value)) and not self.talk.approves)
        return bool(stems(new.value)) or len(new.value[0]) == 1

    def repeats(self) -> bool:
        """Whether it says the earlier answer again, after some talk or amid it."""
        new, old = self.new, self.old
        if old.is_artefact or self.states_a_value() or (old.value and len(new.text) > _LONG):
            return False  # Then the comparer is the better judge.
        if old.words in (["yes"], ["no"]):
            return self.talk.has(LOOKS_BACK) and self._opening(new) == old.words[0] and not self.talk.approves
        if self.talk.has(EDITS) or _figures(new.words) - _figures(old.words) - _figures(self.asked.words):
            return False
        if DOUBTS.found_in(self.talk.words) - DOUBTS.found_in(old.words):
            return False
        own = (stems(old.value) or old.subject) - self.asked.subject or old.subject
        adds_little = len(new.subject - old.subject - self.asked.subject) <= 2 and not self._names_another()
        keeps_its_sense = DOUBTS.found_in(old.words) <= DOUBTS.found_in(new.words)
        return (
            self.talk.speaks_of_an_answer
            and bool(own)
            and own <= new.subject
            and adds_little
            and keeps_its_sense
        )

    def stands_alone(self) -> bool:
        """Whether a reply with no stated value has the shape of an answer to this question."""
        new, old, talk = self.new, self.old, self.talk
        if len(new.text) > _LONG:
            return not (talk.approves and talk.looks_back and self._share_on_subject() < 0.15)
        if self._asks_back():
            return False
        if old.is_artefact:
            return (
                bool(re.search(r"[=(){}]", new.text))
                and old.source == "code"
                and not talk.speaks_of_an_answer
            )
        is_a_figure = _figures(old.value) and len(stems(old.value) - _figures(old.value)) <= 1
        if is_a_figure and not (old.source == "whole" and len(new.words) == 1 and new.subject):
            has_figure = _figures(new.words) or _NO_VALUE.search(new.lower)
            return bool(has_figure and (not talk.approves or self._names_another())) or (
                self._echoes_question() and not talk.looks_back
            )
        if not new.subject:
            return self._is_a_plain_label()
        is_a_review = (
            talk.approves and talk.looks_back and len(old.text) > _SHORT and not self._share_on_subject()
        )
        if self._keeps_most() or (self._names_another() and not is_a_review):
            return True
        has_lost_its_layout = old.lines > 2 and not old.value and new.lines == 1  # Of a letter or a list.
        if self._is_a_name() and (new.text.istitle() or not talk.approves):
            return not has_lost_its_layout or "?" in self.asked.text or self._share_on_subject() > 0
        if has_lost_its_layout:
            return self._echoes_question() or (
                not talk.speaks_of_an_answer and self._share_on_subject() >= 0.3
            )
        if talk.approves:
            return not talk.looks_back and self._share_on_subject() >= 0.4 and len(new.subject) > 1
        if talk.looks_back:  # It must give what is right, and not only say what was wrong.
            corrects_a_fact = talk.doubts and len(old.text) <= _SHORT and len(new.subject) > 1
            return self._share_on_subject() >= 0.2 or corrects_a_fact
        is_short = len(old.text) <= _SHORT and not self._is_offered(" ".join(old.value))
        return is_short or new.lines > 1 or self._share_on_subject() > 0.1 or len(new.text) > 1.6 * _SHORT

    def clearly_approves(self) -> bool:
        """ "Yes, that is correct." may answer the user's own question, and then it overturns a "No"."""
        talk = self.talk
        refers_to_it = talk.has(LOOKS_BACK) and APPROVES.found_in(talk.words) and not talk.doubts
        if not (talk.approves or refers_to_it or self.new.words in (["yes"], ["yep"], ["indeed"])):
            return False
        if len(self.new.subject) > _NAME and not talk.looks_back:  # A word of praise for something else.
            return False
        was_denied = self._opening(self.old) in ("no", "false", "incorrect", "wrong", "invalid")
        could_answer = was_denied and self._opening(self.new) == "yes" and not talk.looks_back
        has_a_figure = _figures(self.new.words) - _figures(self.old.value) and _figures(self.old.value)
        return not (could_answer or has_a_figure or self.new.text.endswith(("?", "？")))

    def _is_offered(self, label: str) -> bool:
        """Whether the question lists `label` as a possible answer."""
        if not label or label not in self.asked.lower:
            return False
        before = r"""(?:\bor |/ ?|\| ?|["'`*\[]|^[-*\d.) ]{0,5}|\b(?:reply|say|answer|with|as):? )"""
        after = r"(?: or\b| oder\b| ou\b| o\b| ?[/|]|, \w+(?:,| or\b))"
        label = re.escape(label)
        return bool(
            re.search(rf"{before}{label}\b|\b{label}{after}|\w, {label}(?:[,.]|$)", self.asked.lower, re.M)
        )

    def _is_a_plain_label(self) -> bool:
        """Such as "done" or "all" after another short label, or one emoji after another."""
        new, old = self.new, self.old
        if not new.words:
            return bool(new.text and old.text) and not old.words
        is_courtesy = new.words[0] in _COURTESIES and new.text != new.words[0]
        is_talk = self.talk.speaks_of_an_answer or is_courtesy or new.words == ["yes"]
        return len(new.words) <= 2 and len(old.text) <= _SHORT and not _figures(old.value) and not is_talk

    def _is_a_name(self) -> bool:
        """Whether it is a word, a name or a fragment, and not a sentence in some language."""
        text, later_words = self.new.text, self.new.text.split()[1:]
        is_a_sentence = text.endswith((".", "!")) and later_words and all(map(str.islower, later_words))
        is_unspaced = not later_words and not text.isascii() and len(text) > 12
        is_short = len(later_words) < _NAME and not is_unspaced
        return is_short and not (is_a_sentence or self.talk.looks_back or re.search("[。！]", text))

    def _names_another(self) -> bool:
        """Whether it sets apart a name or a label that the earlier answer does not have."""
        named = Text(" ".join(_SET_APART.findall(self.new.text[:_LONG]))).subject
        offered = stems(
            [word for word in set(self.new.words[:_SHORT]) if self.old.value and self._is_offered(word)]
        )
        is_a_fact = bool(self.old.value) or self.old.lines == 1
        topic = set() if self.old.value else self.asked.subject  # A label may well be in the question.
        return is_a_fact and bool((named - topic | offered) - self.old.subject)

    def _quotes_another(self) -> bool:
        """Whether it quotes words that the earlier answer lacks, as an edit in any language does."""
        return any(quote not in self.old.text for quote in _QUOTED.findall(self.new.text))

    def _asks_back(self) -> bool:
        has_question = re.search("[?？؟]", self.new.text) and not re.search("[?？؟]", self.old.lower)
        gives_an_answer = self._keeps_most() or self._echoes_question() or self.new.text.istitle()
        return bool(has_question) and not gives_an_answer

    def _keeps_most(self, share: float = 0.5) -> bool:
        own = self.old.subject
        return len(own) > 3 and len(own & self.new.subject) >= share * len(own)

    def _echoes_question(self) -> bool:
        asked = self.asked.subject
        return len(asked & self.new.subject) >= max(2, min(0.5 * len(asked), 4))

    def _share_on_subject(self) -> float:
        return len(self.new.subject & (self.old.subject | self.asked.subject)) / max(len(self.new.subject), 1)

    @staticmethod
    def _opening(text: Text) -> str:
        return "".join(text.words[:1])


def _figures(words: list[str]) -> set[str]:
    return {word for word in words if word[0].isdigit()}
