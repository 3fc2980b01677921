"""The reader's calls in a run folder, saved so that no reply is read twice."""

from collections.abc import Callable
from typing import Any

from think_twice.core.waiting import Waiting, at_hand
from think_twice.engine.log import Log
from think_twice.engine.reader import ReadersCall
from think_twice.runs.journal import Journal

NO_MODEL = "No model was at hand."
NOT_ASKED: ReadersCall = {
    "reading": None,
    "cost": {"input_tokens": 0, "output_tokens": 0, "seconds": 0, "error": NO_MODEL},
}
"""What `report --regrade` gets in place of a reading that the folder lacks."""


class ReadingFailedError(Exception):
    """Like a failed round, it says nothing about the model's answer. So nothing is scored."""


class Readings(Log):
    """Keeps the readings that worked. The user's functions run again, as they may have been corrected."""

    is_saved = True

    def __init__(self, journal: Journal) -> None:
        self.save: Callable[[Journal, object], int] = Journal.append
        self._journal = journal
        self._offsets = {row["step"]: offset for offset, row in journal if "error" not in row["cost"]}

    def get(self, key: str) -> Any:
        return self._journal.at(self._offsets[key]) if key in self._offsets else None

    def put(self, key: str, value: Any) -> Waiting[None]:
        if "/reading/" in key and "error" not in value["cost"]:
            self._offsets[key] = self.save(self._journal, {"step": key, **value})
        return at_hand(None)
