"""Which rows a person should look at, and why."""

import hashlib
import heapq
import math
from collections.abc import Mapping, Sequence

from think_twice.runs.batch.outcomes import Outcome
from think_twice.runs.batch.questions import Question

SAMPLE = "sample"
TRUSTED = ("unanimous", "settled")
_SAMPLED_SHARE = 10  # One accepted row in so many.
_MOST_SAMPLED = 200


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
