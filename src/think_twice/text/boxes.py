r"""Find each `\boxed{}` in a text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Both also match what a backslash escapes, so that it is passed over.
_OPENER = re.compile(r"\\(?:(?P<box>(?:boxed|fbox) ?\{)|\\)")
_BRACE = re.compile(r"\\[\\{}]|\{|\}")
_DEEPEST = 1000  # Only a model that is stuck in a loop opens more braces.
_DEPTH_CHANGE = {"{": 1, "}": -1}


class Box(NamedTuple):
    start: int
    end: int
    content: str


def boxes_in(text: str) -> Iterator[Box]:
    """Each outermost box. One that never closes is empty."""
    position = 0
    while opener := _next_opener(text, position):
        closer = _closer_of(opener, text)
        if closer is None:
            yield Box(opener.start(), len(text), "")
            return
        position = closer + 1
        yield Box(opener.start(), position, text[opener.end() : closer].strip())


def _next_opener(text: str, position: int) -> re.Match[str] | None:
    for found in _OPENER.finditer(text, position):
        if found["box"]:
            return found
    return None


def _closer_of(opener: re.Match[str], text: str) -> int | None:
    depth = 1
    for brace in _BRACE.finditer(text, opener.end()):
        depth += _DEPTH_CHANGE.get(brace[0], 0)
        if depth == 0:
            return brace.start()
        if depth > _DEEPEST:
            break
    return None
