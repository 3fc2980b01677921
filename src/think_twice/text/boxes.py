r"""Find each `\boxed{}` in a text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(r"(?P<box>\\(?:boxed|fbox) ?\{)|\\[\\{}]|(?P<opens>\{)|(?P<closes>\})")


class Box(NamedTuple):
    start: int
    end: int
    content: str


def boxes_in(text: str) -> Iterator[Box]:
    """Each outermost box. One that never closes is empty."""
    if "\\boxed" not in text and "\\fbox" not in text:
        return
    opener = None
    depth = 0
    for token in _TOKEN.finditer(text):
        if opener is None:
            if token["box"]:
                opener = token
                depth = 1
        elif token["box"] or token["opens"]:
            depth += 1
        elif token["closes"]:
            depth -= 1
            if depth == 0:
                yield Box(opener.start(), token.end(), text[opener.end() : token.start()].strip())
                opener = None
    if opener:
        yield Box(opener.start(), len(text), "")
