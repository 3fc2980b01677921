"""Recognise an option that the reader copied out together with its text."""

import re

from think_twice.text.words import caseless

_LABEL = re.compile(r"(?<![^\s*(])\(?(?P<letter>[A-J])[.):]\**\s")
_OPENING = re.compile(r"(?:[^\n]{0,30}(?:answer|option)(?: is)?:?)?[\s*]*", re.I)
_COMPARED = 40  # Letters and digits of an option's text. A reply often goes on to explain the option.


def as_option_letter(copy: str, question: str) -> str:
    """The letter of a copy such as "B. Paris", if the question lists that very option. Otherwise the copy.

    Without the question, nothing could tell it from a name such as "B. Obama".
    """
    labels = list(_LABEL.finditer(copy))
    if len(labels) != 1 or not _OPENING.fullmatch(copy, 0, labels[0].start()):
        return copy
    letter = labels[0]["letter"]
    listed = _options_in(question).get(letter)
    return letter if listed and _squeezed(copy[labels[0].end() :]).startswith(listed) else copy


def _options_in(question: str) -> dict[str, str]:
    """How each option's text begins, in the last list of two or more that starts at A."""
    options: dict[str, str] = {}
    _, *pieces = _LABEL.split(question)
    for letter, text in zip(pieces[::2], pieces[1::2], strict=True):
        if letter == "A":
            options = {}
        if ord(letter) == ord("A") + len(options):
            options[letter] = _squeezed(text.strip().partition("\n")[0])[:_COMPARED]
    return options if len(options) > 1 else {}


def _squeezed(text: str) -> str:
    return "".join(filter(str.isalnum, caseless(text)))
