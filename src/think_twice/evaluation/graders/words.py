"""Grade a chosen letter, or a short text."""

import re
import unicodedata

from think_twice.answers import final_boxes, stated_value
from think_twice.notation import normalise, undecorate

_ONE_LETTER = r"\(?([A-J])(?![\w'’]| (?!because)[a-z]{2})(?!\W{0,4}(?:,|/|&|and|or)\W{0,4}[A-J]\b)"
_BOXED_LETTER = re.compile(r"(?i:option ?|choice ?)?" + _ONE_LETTER)
_STATED_LETTER = re.compile(
    r"(?i:(?<!previous )\b(?:answer|(?:correct|best|right) (?:option|choice))\b\W{0,6}(?:is\b\W{0,6})?"
    r"(?:option |choice )?)\W{0,3}" + _ONE_LETTER
)
_ANSWER_LINE = re.compile(r"^\W{0,6}(?:final )?answer\**:\**(.+)$", re.I | re.M)
_TEXT_COMMAND = re.compile(r"\\(?:text\w{0,2}|mathrm)\{([^{}]*)\}")


def stated_letter(answer: str) -> str | None:
    """The one option that the answer settles on last."""
    statements = list(_STATED_LETTER.finditer(answer))
    boxes = final_boxes(answer)
    if statements and (not boxes or statements[-1].start() > answer.rfind(boxes[-1])):
        return statements[-1][1]
    value = ", ".join(boxes) or stated_value(answer) or ""
    found = _BOXED_LETTER.match(normalise(value)[1]) or (statements[-1] if statements else None)
    return found[1] if found else None


def same_words(reference: str, answer: str) -> bool:
    stated = [*_ANSWER_LINE.findall(answer)[-1:], *final_boxes(answer)[-1:], stated_value(answer) or answer]
    return _plain(stated[0]) == _plain(reference)


def _plain(text: str) -> str:
    text = ", ".join(final_boxes(text)) or text
    text = undecorate(_TEXT_COMMAND.sub(r"\1", text)).replace("’", "'").strip('"“”')
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
