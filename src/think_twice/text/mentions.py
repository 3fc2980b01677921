"""Tell a tag that gives a reply its structure from one that the reply only talks about."""

import re

FENCE = re.compile(r"```+|~~~+")
NEARBY = 200
"""Characters that are read on each side of a tag. The bound keeps the work linear."""

_AFTER_A_WORD = re.compile(r"(?:[^\W\d]|,) $|[(/]$")
_SENTENCE_GOES_ON = re.compile(r" [a-z(]|[.,;:)?!](?:\s|$)")


def fences_in(text: str) -> list[int]:
    """Where each one starts."""
    if "```" not in text and "~~~" not in text:  # Many times quicker than the pattern, on long reasoning.
        return []
    return [fence.start() for fence in FENCE.finditer(text)]


def line_before(text: str, position: int, earliest: int = 0) -> str:
    return text[max(earliest, position - NEARBY) : position].rpartition("\n")[2]


def line_after(text: str, position: int) -> str:
    return text[position : position + NEARBY].partition("\n")[0]


def ends_with_a_word(before: str) -> bool:
    """Whether a tag after this text would stand in a sentence, as a word does."""
    return bool(_AFTER_A_WORD.search(before[-2:]))


def sentence_goes_on(after: str) -> bool:
    return bool(_SENTENCE_GOES_ON.match(after))


def is_quoted(before: str, after: str) -> bool:
    """Whether a line holds the tag in inline code or in a quoted string."""
    if before.count("`") % 2 and "`" in after:
        return True
    if before.count('"') % 2 and after.count('"') % 2:
        return True
    return before.endswith(("'", "“", "‘")) and after.startswith(("'", "”", "’"))
