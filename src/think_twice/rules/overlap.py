"""Which of several answers shares most with the others. That decides a vote in which none has the lead."""

from collections import Counter
from collections.abc import Sequence

from think_twice.rules.fields import leaves
from think_twice.text.json_text import canonical_json, object_in
from think_twice.text.words import words_in


def shared_values(answers: Sequence[str]) -> list[float] | None:
    """For each object, how often its values come in the others. `None` unless most answers are objects."""
    objects = list(map(object_in, answers))
    if 2 * objects.count(None) >= len(objects):
        return None
    values = [{(path, canonical_json(leaf)) for path, leaf in leaves(each)} for each in objects]
    counts = Counter(value for each in values for value in each)
    return [sum(counts[value] - 1 for value in each) for each in values]


def shared_words(answers: Sequence[str]) -> list[float]:
    """For each answer, the share of words that it has in common with each of the others, summed."""
    words = [set(words_in(answer)) for answer in answers]
    overlaps = [sum(len(own & other) / max(len(own | other), 1) for other in words) for own in words]
    return [round(overlap, 9) for overlap in overlaps]  # So that the order of adding breaks no tie.
