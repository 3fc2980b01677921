"""Grade a chosen letter, or a short text."""

import re
import unicodedata

from think_twice.text.answers import answer_key
from think_twice.text.conclusions import find_conclusion
from think_twice.text.notation import undecorate

_TEXT_COMMAND = re.compile(r"\\(?:text\w{0,2}|mathrm)\{([^{}]*)\}")


def same_letter(reference: str, answer: str) -> bool:
    return (answer_key(answer) or "").upper() == reference


def same_words(reference: str, answer: str) -> bool:
    """The whole reply counts too, as a reference may be a sentence or a piece of JSON."""
    return _plain(reference) in (_plain(", ".join(find_conclusion(answer).parts) or answer), _plain(answer))


def _plain(text: str) -> str:
    text = undecorate(_TEXT_COMMAND.sub(r"\1", text)).replace("’", "'")
    text = text.lstrip("*`'\"“ ").rstrip("*`'\"”. ")
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
