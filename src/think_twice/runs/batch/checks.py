"""Which rows a person should look at, and why."""

import hashlib
import heapq
import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from think_twice.runs.batch.outcomes import Outcome
from think_twice.runs.batch.questions import Question

SAMPLE = "sample"
TRUSTED = ("unanimous", "settled")
_SAMPLED_SHARE = 10  # One accepted row in so many.
_MOST_SAMPLED = 200


class SampleNumber(NamedTuple):
    """A sampled row's place in the sample. By these, `audit` can tell from a table alone that one is gone."""

    number: int
    size: int

    def __str__(self) -> str:
        return f"{self.number} of {self.size}"

    @classmethod
    def read(cls, cell: str) -> Self | None:
        written = re.fullmatch(r"([1-9]\d{0,8}) of ([1-9]\d{0,8})", cell)
        number = cls(int(written[1]), int(written[2])) if written else None
        return number if number and number.number <= number.size else None


def sample_numbers(checks: Mapping[str, str | None]) -> dict[str, SampleNumber]:
    sampled = [id_ for id_, check in checks.items() if check == SAMPLE]
    return {id_: SampleNumber(number, len(sampled)) for number, id_ in enumerate(sampled, start=1)}


def checks_of(
    questions: Sequence[Question],
    outcomes: Mapping[str, Outcome],
    *,
    has_labels: bool,
    sample: int | None,
    seed: str,
) -> dict[str, str | None]:
    """The cell `check` of each question."""
    checks = {each.id: _doubt(each, outcomes.get(each.id), has_labels) for each in questions}
    accepted = [id_ for id_, doubt in checks.items() if doubt is None]
    if sample is None:
        sample = min(math.ceil(len(accepted) / _SAMPLED_SHARE), _MOST_SAMPLED)

    def lot(id_: str) -> bytes:
        """Each row keeps its lot, so a rerun draws the same rows, and a larger sample includes them."""
        return hashlib.sha256(ascii([seed, id_]).encode()).digest()

    return checks | dict.fromkeys(heapq.nsmallest(sample, accepted, key=lot), SAMPLE)


def _doubt(question: Question, outcome: Outcome | None, has_labels: bool) -> str | None:
    if not question.messages:
        return "blank"
    if outcome is None or outcome["error"]:
        return "error"
    if outcome["agreement"] not in TRUSTED:
        return outcome["agreement"] or "unknown"
    if has_labels and outcome["key"] is None:
        return "unknown"
    return "disputed" if outcome.get("disputed") else None
