"""Which of several answers shares most with the others."""

import re
from collections import Counter
from collections.abc import Sequence

from think_twice.conclusions.answers import is_sentence
from think_twice.rules.fields import leaves
from think_twice.text.json_text import canonical_json, object_in

# Chinese and Japanese have no spaces, so there each character is a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+")


def shared_values(answers: Sequence[str]) -> list[int] | None:
    """For each object, how often its values come in the others. `None` unless most answers are objects."""
    objects = list(map(object_in, answers))
    if 2 * objects.count(None) >= len(objects):
        return None
    values = [{(path, canonical_json(leaf)) for path, leaf in leaves(each)} for each in objects]
    counts = Counter(value for each in values for value in each)
    return [sum(counts[value] - 1 for value in each) for each in values]


def shared_words(answers: Sequence[str]) -> list[float]:
    """For each answer, the sum of its word overlap with all of them. Nothing, unless most are sentences."""
    if 2 * sum(map(is_sentence, answers)) < len(answers):
        return [0] * len(answers)
    words = [set(_WORD.findall(answer.casefold())) for answer in answers]
    return [round(sum(len(a & b) / max(len(a | b), 1) for b in words), 9) for a in words]
