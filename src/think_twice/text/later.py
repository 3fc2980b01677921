"""What a later reply is: an answer that stands alone, or talk about one that the user never saw.

Taking a remark for an answer loses the user's answer. The opposite mistake costs one round. So a short
reply must show that it is an answer, by its value, its subject or the question, to replace a long one.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from think_twice.text import phrases
from think_twice.text.answers import comparable, is_json, is_sentence
from think_twice.text.code import split_code
from think_twice.text.conclusions import find_conclusion

LaterReply = Literal["answer", "refers_back", "restates", "endorses", "remark", "patch"]

_EDGE = 400  # Characters. A reply speaks of an earlier one as it opens or closes.
_SHORT = 160  # Characters. A reply this short may be a remark in a language that we have no words for.
_LONG = 120  # Characters. A reply this long is more than a value or one plain sentence.
_MAX_READ = 20_000  # Characters of a question or an answer in which words are looked up.
_MAX_NAME_WORDS = 6

# Chinese and Japanese have no spaces, so there each character is a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|\d+(?:[.,]\d+)*|[^\W\d_\u3040-\u30ff\u4e00-\u9fff]+")
_FIGURE = re.compile(r"(?<![\w(^])\d++(?:[.,]\d+)*+(?! (?:steps|lines|cases|tests)|% (?:sure|c))")
_QUOTATION = re.compile(r'"[^"\n]{12,300}"|“[^”\n]{12,300}”')
_NAMES_A_VALUE = re.compile(
    r"\b(?:correct|right|final|actual|new) answer(?: is\b| should be\b|\W{0,2}:)\W*"
    r"(?!unchanged|the same|still|correct|indeed|as |my |the (?:one|previous))\w"
)
_CLOSING_WORD = re.compile(
    r"(?:^|[.:\n]|(?P<subject>(?:\w+ )?\w+)(?: is| was| should be|'s)\b)\W*(?P<word>\w+)\W*\Z"
)
_THE_EARLIER_ONE = re.compile(
    r"\b(?:previous|prior|earlier|original|first|last|my|that|this|above|it|which)\b"
)
_ASKS_FOR_A_REVIEW = re.compile(
    r"\b(?:review|check|proofread|verify|correct|right|errors?|mistakes?|bugs?|feedback)\b"
)
_ELISION = re.compile(
    r"^\W*(?:\.\.\.|…)?\W*(?:rest of|existing code|same as before|remaining \w+ unchanged)|^@@ ", re.I | re.M
)
_ASKS_FOR_WRITING = re.compile(r"(?<!to )\b(?:write|draft|explain|describe|summari[sz]e|translate|compose)\b")
_ASKS_YES_OR_NO = re.compile(
    r"(?:^|[.:?!\n] ?)(?:is|are|was|were|does|did|do|has|have|should|can|will)\b"
    r"(?! you\b| not\b)[^.?\n]{1,300}\?"
)


@dataclass
class _Text:
    text: str

    @cached_property
    def lower(self) -> str:
        text = self.text if len(self.text) <= _MAX_READ else _edges(self.text, _MAX_READ // 2)
        return text.lower().replace("’", "'")

    @cached_property
    def words(self) -> list[str]:
        return _WORD.findall(self.lower)

    @cached_property
    def subject(self) -> set[str]:
        return _subject(self.lower)

    @cached_property
    def source(self) -> str:
        return find_conclusion(self.text).source

    @cached_property
    def code(self) -> str:
        return "\n".join(code for _, code in split_code(self.text)[1])

    @property
    def is_artefact(self) -> bool:
        """Code or JSON, which words about it cannot replace."""
        return self.source in ("json", "code")

    @cached_property
    def has_value(self) -> bool:
        """Whether it comes to a number, a formula or a label, and not to a sentence."""
        return not self.is_artefact and not is_sentence(self.text)

    @cached_property
    def value_words(self) -> list[str]:
        return _WORD.findall(comparable(self.text).value[:_EDGE].lower()) if self.has_value else []


def classify(reply: str, previous: str, question: str) -> LaterReply:
    """What `reply` is, from a model that was asked `question` again and shown its `previous` answer.

    - `answer` stands alone, whether or not it agrees.
    - `refers_back` is a whole answer, the same or another, that mentions the earlier one.
    - `restates` mentions the earlier answer and says it again, where keys cannot show that.
    - `endorses` clearly approves, and gives no answer.
    - `remark` gives neither an answer nor clear approval.
    - `patch` is only a change or an addition.
    """
    new, old, asked = _Text(reply.strip()), _Text(previous.strip()), _Text(question)
    if new.text == old.text or (new.source == "json" and not new.code):
        return "answer"
    talk = _talk(new)
    refers_back = _refers_back(talk, old, asked)
    if _gives_a_label(new, old, asked):
        return "refers_back" if refers_back else "answer"
    if _is_patch(new, old, talk, refers_back):
        return "patch"
    is_about_it = refers_back or _reviews(talk, old, asked)
    if new.is_artefact or _states_a_value(new, talk):
        return "refers_back" if is_about_it else "answer"
    if len(new.text) <= _EDGE and not new.code and not _subject(_without_talk(new.lower)):
        return _judge_bare_talk(new, old, asked, refers_back)
    if is_about_it:
        return _judge_reference(new, old, asked, talk)
    if _can_replace(new, old, asked):
        return "answer"
    # Words alone are no rival to a program or a figure. Beside other text, "Canberra is correct" may be one.
    is_no_rival = (old.is_artefact or _is_figure(old)) and not _has_new_figure(new, old)
    ends_in_approval = _approves(talk) and phrases.APPROVES.search("".join(new.words[-1:]))
    return "endorses" if is_no_rival and ends_in_approval else "remark"


def _edges(text: str, size: int) -> str:
    return text if len(text) <= 2 * size else f"{text[:size]}\n{text[-size:]}"


def _talk(new: _Text) -> str:
    """Where the model would speak for itself: not in code, in a quotation or deep in a long text."""
    prose = _edges(split_code(new.text)[0].strip(), _EDGE)
    return _QUOTATION.sub('""', prose).lower().replace("’", "'")


def _subject(text: str) -> set[str]:
    """The stems of the words that are about something."""
    return {word[:6].removesuffix("s") for word in _WORD.findall(text) if word not in phrases.EMPTY_WORDS}


def _without_talk(text: str) -> str:
    for pattern in (phrases.FINDS_NO_FAULT, phrases.REFERS_BACK, phrases.ASKS_BACK, phrases.APPROVES):
        text = pattern.sub(" ", text)
    return phrases.DOUBTS.sub(" ", text)


def _refers_back(talk: str, old: _Text, asked: _Text) -> bool:
    """A phrase that the question or the earlier answer also uses belongs to the subject."""
    for found in phrases.REFERS_BACK.finditer(talk):
        phrase = " ".join(found[0].removeprefix("my ").removeprefix("the ").split()[:2])
        if phrase not in asked.lower and found[0] not in old.lower:
            return True
    return False


def _approves(talk: str) -> bool:
    talk = phrases.POLITENESS.sub(" ", talk)
    rest, faults_denied = phrases.FINDS_NO_FAULT.subn(" ", talk)
    has_doubts = phrases.DOUBTS.search(rest) or rest.rstrip().endswith(("?", "？"))
    return bool(faults_denied or phrases.APPROVES.search(talk)) and not has_doubts


def _reviews(talk: str, old: _Text, asked: _Text) -> bool:
    """As in "That's right. It is Canberra.", unless a review is what the user asked for."""
    opening, *rest = re.split(r"[.!:;,—\n]", talk[:_SHORT], maxsplit=1)
    names_what_follows = re.search(r"(?:correct|right) \w+(?: is)?\W*$|good |\byes$", opening)
    agrees_at_once = (
        rest and _approves(opening) and not _subject(_without_talk(opening)) and not names_what_follows
    )
    said = _subject(_without_talk(talk))
    if (
        old.has_value
        and said
        and said == _subject(" ".join(old.value_words)) != _subject(talk)
        and _approves(talk)
    ):
        return True  # As in "Billing is correct."
    if not agrees_at_once and not (phrases.REVIEWS.search(talk) and not phrases.REVIEWS.search(old.lower)):
        return False
    is_wanted = _ASKS_FOR_A_REVIEW.search(asked.lower) or _asks_yes_or_no(asked)
    return not is_wanted or old.is_artefact or _is_figure(old)


def _asks_yes_or_no(asked: _Text) -> bool:
    return bool(_ASKS_YES_OR_NO.search(asked.lower))


def _offers(asked: _Text, label: str) -> bool:
    """Whether the question lists `label` as a possible answer."""
    if not label or label not in asked.lower:
        return False
    before = r"""(?:\bor |/ ?|\| ?|["'`*\[]|^[-*\d.) ]{0,5}|\b(?:reply|say|answer|with|as):? )"""
    after = r"(?: or\b| ?[/|]|, \w+(?:,| or\b))"
    label = re.escape(label)
    return bool(re.search(rf"{before}{label}\b|\b{label}{after}|\w, {label}(?:[,.]|$)", asked.lower, re.M))


def _gives_a_label(new: _Text, old: _Text, asked: _Text) -> bool:
    """Whether the reply comes to a label that the task calls for, even if that sounds like approval."""
    if old.is_artefact:
        return False
    is_bare = new.source == "whole" and 0 < len(new.words) <= 3
    if is_bare and _offers(asked, " ".join(new.words)):
        return True
    closing = _CLOSING_WORD.search(new.lower[-_SHORT:])
    if not closing or (label := closing["word"]) not in phrases.VERDICTS:
        return False
    was_yes_or_no = "".join(old.words[:1]) in ("yes", "no")
    was_a_verdict = "".join(old.value_words) in phrases.VERDICTS
    if label in ("yes", "no", "true", "false") and (
        closing["subject"] or not _approves(new.lower[: -len(label) - 1])
    ):
        return was_a_verdict or was_yes_or_no or _offers(asked, label) or _asks_yes_or_no(asked)
    if _THE_EARLIER_ONE.search(closing["subject"] or "") or (label in ("yes", "no") and not is_bare):
        return False
    return _offers(asked, label) or (was_a_verdict and not was_yes_or_no)


def _states_a_value(new: _Text, talk: str) -> bool:
    if _NAMES_A_VALUE.search(talk):
        return True
    if not new.has_value:
        return False
    value = comparable(new.text).value[:_SHORT].lower()
    if new.source == "whole":  # Any few words are a key, so only a figure or a letter shows an answer.
        if phrases.NO_VALUE.fullmatch(value):
            return True
        is_a_letter = len(value) == 1 and value.isalnum()
        return is_a_letter or bool(_FIGURE.search(value) and not phrases.APPROVES.search(talk))
    return len(value) == 1 or not new.value_words or bool(_subject(_without_talk(value)))


def _is_patch(new: _Text, old: _Text, talk: str, refers_back: bool) -> bool:
    talk = phrases.FINDS_NO_FAULT.sub(" ", talk)
    if new.is_artefact and not new.code:
        return False
    if new.code and old.is_artefact:
        is_cut = _ELISION.search(new.code) or "```diff" in new.lower
        if is_cut and not (_ELISION.search(old.text) or "```diff" in old.lower):
            return True
        is_part = len(new.code) < 0.6 * len(old.code or old.text)
        edits = phrases.LEAVES_THE_REST.search(talk) or phrases.EDITS.search(talk)
        return (
            is_part
            and len(talk) <= _EDGE
            and bool(edits)
            and _opening_word(new.code) != _opening_word(old.code or old.text)
        )
    if old.has_value and new.has_value and new.source != "whole":
        return False
    if not old.is_artefact and len(new.text) > max(_SHORT * 2, 0.8 * len(old.text)):
        return False
    if phrases.LEAVES_THE_REST.search(talk) and not phrases.LEAVES_THE_REST.search(old.lower):
        return True
    has_parts = old.is_artefact or (not old.has_value and len(old.text) > max(_LONG, len(new.text)))
    if not has_parts or len(new.text) > 2 * _EDGE:
        return False
    if phrases.ORDERS_AN_ADDITION.search(new.lower):
        return True
    is_a_scrap = len(new.text) < 0.4 * len(old.text) and "\n" in old.text  # Of a letter, a list or a plan.
    if is_a_scrap and phrases.CONTRASTS.search(talk):
        return True
    if order := phrases.ORDERS_AN_EDIT.search(new.lower):
        target = _subject(order[1] or order[2])
        if old.is_artefact or (target & old.subject and len(new.text) < 0.5 * len(old.text)):
            return True
    approves_in_part = phrases.APPROVES.search(talk) and phrases.DOUBTS.search(talk)
    is_about_it = refers_back or approves_in_part or old.is_artefact
    return bool(is_about_it and phrases.EDITS.search(talk) and not phrases.ASKS_BACK.search(talk))


def _opening_word(code: str) -> list[str]:
    return code.lower().split(maxsplit=1)[:1]


def _judge_bare_talk(new: _Text, old: _Text, asked: _Text, refers_back: bool) -> LaterReply:
    """Judge a reply that has no subject of its own."""
    if not _approves(new.lower):
        is_label = 0 < len(new.words) <= 2 and not refers_back and not new.text.endswith(("?", "!"))
        is_courtesy = is_label and new.words[0] in phrases.COURTESIES and new.text != new.words[0]
        is_symbol = not new.words and not old.words
        return (
            "answer"
            if is_symbol or (is_label and not is_courtesy and _can_replace(new, old, asked))
            else "remark"
        )
    # "Yes, that is correct." may answer the user's own question, and then it overturns a "No".
    was_denied = "".join(old.words[:1]) in ("no", "false", "incorrect", "wrong", "invalid")
    could_answer = new.words[0] == "yes" or phrases.APPROVES.search(asked.lower)
    return "remark" if was_denied and could_answer and not refers_back else "endorses"


def _judge_reference(new: _Text, old: _Text, asked: _Text, talk: str) -> LaterReply:
    """Judge a reply that mentions the earlier answer, and says more, though it states no value."""
    said = _subject(_without_talk(new.lower))
    own_words = (_subject(" ".join(old.value_words)) or old.subject) - asked.subject
    rest = phrases.FINDS_NO_FAULT.sub(" ", new.lower)
    keeps_its_sense = set(phrases.DOUBTS.findall(rest)) <= set(phrases.DOUBTS.findall(old.lower))
    keeps_its_sense &= bool(phrases.NEGATES.search(rest)) == bool(phrases.NEGATES.search(old.lower))
    has_new_figure = _has_new_figure(new, old)
    if keeps_its_sense and not has_new_figure and own_words and own_words <= said:
        return "restates"
    if _approves(talk) and _approves(_sentences_about_it(talk)) and not has_new_figure:
        if len(old.text) <= _LONG and not old.is_artefact and _names_another(new, old):
            return "refers_back"
        return "restates" if len(said & old.subject) > 0.5 * len(old.subject) else "endorses"
    if keeps_its_sense and not has_new_figure and said <= old.subject:
        return "restates"
    if old.is_artefact and not new.code:
        return "remark"
    gives_no_figure = _is_figure(old) and not re.search(r"\d", new.text)
    return "remark" if gives_no_figure and len(new.text) <= _EDGE else "refers_back"


def _sentences_about_it(talk: str) -> str:
    """Those that judge the earlier answer. In the others, "good" or "right" is said of something else."""
    first, *others = re.split(r"(?<=[.!:\n])\s", talk)
    about_it = [each for each in others if phrases.REFERS_BACK.search(each) or phrases.REVIEWS.search(each)]
    return " ".join([first, *about_it])


def _names_another(new: _Text, old: _Text) -> bool:
    """Whether a reply that claims to agree goes on to a name or a value that is new."""
    names = re.findall(r"(?<=[a-z:,] )[A-Z]\w+|(?<=: )\w+\W*$|(?<=\*\*)\w+", new.text)
    return bool(_subject(_without_talk(" ".join(names).lower())) - old.subject)


def _has_new_figure(new: _Text, old: _Text) -> bool:
    figures = set(_FIGURE.findall(new.lower))
    return bool(figures - set(old.value_words if _is_figure(old) else old.words))


def _is_figure(text: _Text) -> bool:
    return any(word[0].isdigit() for word in text.value_words)


def _can_replace(new: _Text, old: _Text, asked: _Text) -> bool:
    """Whether a reply with no stated value, and no known phrase, has the shape of an answer."""
    if new.code or len(new.text) > _EDGE:
        return True
    if old.is_artefact:
        is_inline_code = re.search(r"[=(){}]", new.text) and not is_json(old.text)
        return bool(is_inline_code or len(new.text) > _SHORT) and not _approves(new.lower)
    if len(new.text) > _SHORT:
        return True
    shared = new.subject & (asked.subject if _is_figure(old) else old.subject | asked.subject)
    if _is_a_question(new) and not _is_a_question(old):
        return len(new.words) <= _MAX_NAME_WORDS and new.text.istitle()
    if phrases.ASKS_BACK.search(new.lower) and not phrases.ASKS_BACK.search(old.lower):
        return len(shared) > 2
    is_mostly_approval = _approves(new.lower) and not phrases.APPROVES.search(f"{asked.lower} {old.lower}")
    if is_mostly_approval and len(new.text) < 0.6 * len(old.text) and len(shared & asked.subject) < 2:
        return False
    if _FIGURE.search(new.lower) or (shared and len(shared) >= min(2, 0.4 * len(new.subject))):
        return True
    if len(old.text) <= _LONG and old.source != "boxed":
        is_off_the_list = _offers(asked, " ".join(old.value_words)) or (
            _is_figure(old) and old.source != "prose"
        )
        return new.has_value or bool(shared) or not is_off_the_list or _is_a_name(new)
    if _is_figure(old):
        return False
    wants_a_fact = old.has_value or (
        asked.subject & old.subject and not _ASKS_FOR_WRITING.search(asked.lower)
    )
    return len(new.text) > 0.6 * len(old.text) or (bool(wants_a_fact) and _is_a_name(new))


def _is_a_question(text: _Text) -> bool:
    return text.text.endswith(("?", "？", "؟"))


def _is_a_name(new: _Text) -> bool:
    """Whether it is a word, a name or a fragment, and not a sentence in some language."""
    if phrases.APPROVES.search(new.lower) or re.search(r"[。！]", new.text):
        return False
    later_words = new.text.split()[1:]
    is_a_sentence = new.text.endswith((".", "!")) and later_words and all(map(str.islower, later_words))
    return len(new.words) <= 2 * _MAX_NAME_WORDS and not is_a_sentence
