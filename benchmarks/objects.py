"""Compare two objects that differ in each of 2,000 fields, under a question of 100 kB."""

import json
import time

from benchmarks.tools import judge
from think_twice import with_think_twice
from think_twice.testing import ScriptedModel

FIELDS = 2000
QUESTION = ("Line 17 of the ledger records a payment to a supplier. " * 2000)[:100_000]


def seconds(**options) -> float:
    replies = [json.dumps({f"field_{n}": f"{word} {n}" for n in range(FIELDS)}) for word in ("paid", "owed")]
    model = ScriptedModel(replies, disable_streaming=True)  # Its own chunks would be most of the time.
    runnable, started = with_think_twice(model, **options), time.process_time()
    record = runnable.invoke(QUESTION).response_metadata["think_twice"]
    assert len(record["disputed"]) == FIELDS
    return time.process_time() - started


judge(
    ("2,000 fields changed by a later round, CPU seconds", seconds(max_rounds=2), 0.5),
    (
        "2,000 fields disputed by a second opinion, CPU seconds",
        seconds(max_rounds=1, second_opinion=True),
        0.5,
    ),
)
