"""Tell a sentence from a name, a title or a short list, by its shape alone."""

import re

from think_twice.text.layout import is_indented
from think_twice.text.notation import plain_forms
from think_twice.text.words import word_count

_MOST_CHARACTERS = 200
_MOST_WORDS = 16
_SHORTEST_MAIN_WORD = 4  # Letters. A title leaves shorter words, such as "of" and "the", in lower case.

_MATHS = re.compile(r"\\[a-zA-Z]+|\d+|[^\w\s'][a-zA-Z]\b|\b[a-zA-Z][^\w\s']")
_CLOSING_MARKUP = "*_`\"'”»」) "
_STOPS = (".", "!", "。", "।", "۔", "។", "။")
# A short word before a full stop may be an abbreviation, as in "St. Louis".
_SECOND_SENTENCE = re.compile(r"(?:[^\W\d]{2}[!?]|\b[^\W\dA-Z]{4,}\.)[*_\"”]{0,2}\s+\S|[。।]\s*\w")
_BETWEEN_ITEMS = re.compile(r"[,;、\n]| and | & ")


def is_prose(text: str) -> bool:
    """Whether `text` is a sentence or more."""
    text = plain_forms(text).strip()
    if len(text) > _MOST_CHARACTERS or "```" in text or is_indented(text):
        return True
    if _SECOND_SENTENCE.search(text):
        return True
    ending = text.rstrip(_CLOSING_MARKUP)
    words = _MATHS.sub(" ", text)
    if word_count(words) > _MOST_WORDS:
        return True
    if ending.endswith(("?", "؟")) and word_count(words) > 1:
        return True
    has_a_stop = ending.endswith(_STOPS)
    return any(_is_a_clause(item, has_a_stop) for item in _BETWEEN_ITEMS.split(words))


def is_one_statement(text: str) -> bool:
    """Whether `text` is one short sentence, and neither a question nor an exclamation."""
    is_short = len(text) <= _MOST_CHARACTERS and word_count(text) <= _MOST_WORDS
    has_one_line = "\n" not in text and not _SECOND_SENTENCE.search(text)
    return is_short and has_one_line and not text.rstrip(_CLOSING_MARKUP).endswith(("?", "؟", "!"))


def closes_with(text: str, sentence: str) -> bool:
    """Whether `sentence` is the whole of the last sentence of `text`, and follows others."""
    text = text.strip()
    before = text.removesuffix(sentence.strip())
    return before != text and before.rstrip(" ").endswith(("\n", *_STOPS))


def _is_a_clause(item: str, has_a_stop: bool) -> bool:
    """A name or a title has capitals on its main words. Any other value has few words."""
    main_words = [word for word in item.split() if _is_a_main_word_without_a_capital(word)]
    main_count = word_count(" ".join(main_words))
    if has_a_stop:
        return word_count(item) >= 3 and main_count >= 1
    return word_count(item) >= 5 and main_count >= 3


def _is_a_main_word_without_a_capital(word: str) -> bool:
    return len(word.strip(".!:()" + _CLOSING_MARKUP)) >= _SHORTEST_MAIN_WORD and word == word.lower()
