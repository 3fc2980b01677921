"""Grade a chosen letter, or a short text."""

import re
import unicodedata

from think_twice.conclusions.answers import answer_key
from think_twice.conclusions.figures import QUALIFIES
from think_twice.conclusions.finding import find_conclusion
from think_twice.evaluation.datasets.dates import dates_in
from think_twice.text.notation import undecorate

_TEXT_COMMAND = re.compile(r"\\(?:text\w{0,2}|mathrm)\{([^{}]*)\}")
_LETTERS = re.compile(r"[A-Z](?:[,;] ?[A-Z])*")
_LETTER_THEN_WORDS = re.compile(r"\(([a-j])\)(?: [a-z]{2,})+")


def given_letters(answer: str) -> str:
    """The options that a reply picks. Empty if none can be read."""
    key = (answer_key(answer) or "").upper()
    if _LETTERS.fullmatch(key):
        return key
    found = _LETTER_THEN_WORDS.fullmatch(", ".join(find_conclusion(answer).parts))
    return found[1].upper() if found and not QUALIFIES.search(found[0]) else ""


def same_words(reference: str, answer: str) -> bool | None:
    """`None` if the reply gives no short answer, or if the order of a day and a month would decide."""
    expected = _plain(reference)
    given = _plain(", ".join(find_conclusion(answer).parts) or answer)
    if expected in (given, _plain(answer)):  # A reference may be a sentence, or a piece of JSON.
        return _is_starred(expected, reference) == _is_starred(expected, answer)
    days = dates_in(expected)
    given_days = dates_in(given)
    if set(days) & set(given_days):
        return days == given_days or None
    return None if answer_key(answer) is None else False


def _is_starred(value: str, text: str) -> bool:
    """As in A*, where the star closes no emphasis."""
    lines = (line.strip().removeprefix("* ") for line in text.casefold().splitlines())
    return any(f"{value}*" in line and line.count("*") % 2 for line in lines)


def _plain(text: str) -> str:
    text = undecorate(_TEXT_COMMAND.sub(r"\1", text)).replace("’", "'")
    text = text.lstrip("*`'\"“ ").rstrip("*`'\"”. ")
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
