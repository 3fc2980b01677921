"""Grade a chosen letter, or a short text."""

import re
import unicodedata

from think_twice.text.answers import answer_key
from think_twice.text.conclusions import find_conclusion
from think_twice.text.figures import QUALIFIES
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


def same_words(reference: str, answer: str) -> bool:
    """The whole reply counts too, as a reference may be a sentence or a piece of JSON."""
    return _plain(reference) in (_plain(", ".join(find_conclusion(answer).parts) or answer), _plain(answer))


def _plain(text: str) -> str:
    text = undecorate(_TEXT_COMMAND.sub(r"\1", text)).replace("’", "'")
    text = text.lstrip("*`'\"“ ").rstrip("*`'\"”. ")
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
