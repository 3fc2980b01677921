"""Which of several worded answers shares most with the others."""

import re
from collections.abc import Sequence

# Chinese and Japanese have no spaces, so there each character is a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+")


def typicality(groups: Sequence[Sequence[str]]) -> list[float]:
    """For each answer, group after group: the sum of its word overlap with every answer.

    Answers in one group are known to agree, so they overlap wholly.
    """
    answers = [
        (index, set(_WORD.findall(answer.casefold())))
        for index, group in enumerate(groups)
        for answer in group
    ]
    return [
        round(sum(1 if group == other else _overlap(words, theirs) for other, theirs in answers), 9)
        for group, words in answers
    ]


def _overlap(a: set[str], b: set[str]) -> float:
    return len(a & b) / max(len(a | b), 1)
