"""Count and list the words of a text, in scripts with spaces and without."""

import math
import re
import unicodedata

_IDEOGRAPHS = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_HIRAGANA = "\u3041-\u309f"
_KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff"
_THAI_LAO_BURMESE_KHMER = "\u0e01-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
UNSPACED = _IDEOGRAPHS + _HIRAGANA + _KATAKANA + _THAI_LAO_BURMESE_KHMER
"""The letters of the scripts that put no space between words, for a character class."""

# Only a dictionary could find the words of these scripts, so their usual length stands in for one.
_CHARACTERS_IN_A_WORD = (
    (re.compile(f"[{_IDEOGRAPHS}{_HIRAGANA}]+"), 2),
    (re.compile(f"[{_KATAKANA}{_THAI_LAO_BURMESE_KHMER}]+"), 5),
)
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
# `\w` leaves out accents and vowel signs, and would cut a Hindi or Arabic word at each of them.
_MARKS = "".join(chr(code) for code in range(0x300, 0xE00) if unicodedata.category(chr(code))[0] == "M")
_WORD = re.compile(rf"[\w{_MARKS}]+")


def word_count(text: str) -> int:
    """How many words `text` has. In a script without spaces, that is an estimate."""
    if text.isascii():
        return _spaced_words(text)
    count = _spaced_words(_UNSPACED_RUN.sub(" ", text))
    for script, length in _CHARACTERS_IN_A_WORD:
        count += sum(math.ceil(len(run) / length) for run in script.findall(text))
    return count


def _spaced_words(text: str) -> int:
    return sum(1 for token in text.split() if _WORD.search(token))


def words_in(text: str) -> list[str]:
    """The caseless words of `text`. In a script without spaces, each pair of neighbours counts as a word."""
    text = caseless(text)
    words: list[str] = _WORD.findall(_UNSPACED_RUN.sub(" ", text))
    for run in _UNSPACED_RUN.findall(text):
        words += [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
    return words


def caseless(text: str) -> str:
    """One form for all the cases and encodings of a text, by Unicode's caseless matching."""
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFKD", text).casefold()
    # Turkish has an i with a dot and one without, in both cases. Here all four count as one letter.
    folded = folded.replace("i\u0307", "i").replace("ı", "i")
    return unicodedata.normalize("NFKC", folded)
