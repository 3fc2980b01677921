"""Grade a chosen letter, or a short text."""

import re
import unicodedata

from think_twice.text.answers import final_boxes, stated_value
from think_twice.text.notation import normalise, undecorate

_NOT_ONE_OF_SEVERAL = r"(?!\W{0,4}(?:,|/|&|and|or)\W{0,4}[A-J]\b)"
# "A" and "I" may begin a sentence instead.
_ONE_LETTER = r"\(?(?![AI] (?!because|since|is\b)[a-z]{2})([A-J])(?![\w'’])" + _NOT_ONE_OF_SEVERAL
_OPENING_LETTER = re.compile(r"(?i:option ?|choice ?)?" + _ONE_LETTER)
_STATED_LETTER = re.compile(
    r"(?i:(?<!previous )\b(?:answer|(?:correct|best|right) (?:option|choice))\W{0,3}(?: is\b|:)\W{0,6}"
    r"(?:option |choice )?)\W{0,3}" + _ONE_LETTER
)
_ANSWER_LINE = re.compile(r"^[^\w\n]{0,6}(?:final )?answer\**:[\s*]{0,8}(\S.*)", re.I | re.M)
_TEXT_COMMAND = re.compile(r"\\(?:text\w{0,2}|mathrm)\{([^{}]*)\}")


def stated_letter(answer: str) -> str | None:
    """The one option that the answer settles on. A box or an `Answer:` line outranks a passing sentence."""
    for value in _explicit_values(answer):
        value = normalise(value.strip("*`' "))[1]
        if found := _OPENING_LETTER.match(value.upper() if len(value) == 1 else value):
            return found[1]
    if letters := _STATED_LETTER.findall(answer):
        return str(letters[-1])
    found = _OPENING_LETTER.match(normalise(stated_value(answer) or "")[1])
    return found[1] if found else None


def same_words(reference: str, answer: str) -> bool:
    stated = [*_explicit_values(answer), stated_value(answer) or answer]
    return _plain(stated[0]) == _plain(reference)


def _explicit_values(answer: str) -> list[str]:
    """The last `Answer:` line and the last box, the later one first."""
    found = [(line.start(), line[1]) for line in _ANSWER_LINE.finditer(answer)][-1:]
    if boxes := final_boxes(answer):
        found.append((max(answer.rfind("\\boxed"), answer.rfind("\\fbox")), ", ".join(boxes)))
    return [value for _, value in sorted(found, reverse=True)]


def _plain(text: str) -> str:
    text = undecorate(_TEXT_COMMAND.sub(r"\1", text)).replace("’", "'")
    text = text.lstrip("*`'\"“ ").rstrip("*`'\"”. ")
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
