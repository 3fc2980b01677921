"""What came of a row, as the batch's folder keeps it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from think_twice.runs.journal import Journal


class Outcome(TypedDict):
    job: str
    attempt: int
    next_attempt: int
    """A retry reuses the saved calls, unless they led to no answer and would do so again."""
    answer: str | None
    key: str | None
    agreement: str | None
    disputed: NotRequired[list[str] | None]
    """`None` unless the answer is an object."""
    rival: NotRequired[str | None]
    was_cut_off: NotRequired[bool]
    """Whether the token limit cut one of its replies short."""
    output_tokens: int
    error: str | None


class Outcomes:
    """Each row's latest outcome. The long parts stay on disk until the table is written."""

    def __init__(self, path: Path) -> None:
        self.journal = Journal(path)
        self.latest: dict[str, Outcome] = {}
        """Without `answer` and `rival`."""
        self._offsets: dict[str, int] = {}
        self._tokens_by_attempt: dict[str, dict[int, int]] = defaultdict(dict)

    def answered_rows(self) -> Iterator[str]:
        return (outcome["job"] for _, outcome in self.journal if outcome["answer"])

    def load(self) -> None:
        for offset, outcome in self.journal:
            self.note(offset, outcome)

    def note(self, offset: int, outcome: Outcome) -> None:
        row = outcome["job"]
        self.latest[row] = {**outcome, "answer": None, "rival": None}
        self._offsets[row] = offset
        self._tokens_by_attempt[row][outcome["attempt"]] = outcome["output_tokens"]

    def whole(self, row: str) -> Outcome | None:
        """With the tokens of every attempt."""
        if row not in self._offsets:
            return None
        outcome: Outcome = self.journal.at(self._offsets[row])
        return {**outcome, "output_tokens": self.output_tokens(row)}

    def output_tokens(self, row: str) -> int:
        return sum(self._tokens_by_attempt[row].values())
