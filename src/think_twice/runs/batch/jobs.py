"""One row's question, and what came of asking it."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable
from typing_extensions import TypedDict

from think_twice.core.errors import NoAnswerError, describe
from think_twice.core.records import RECORD_KEY
from think_twice.runs.batch.calls import SavedCalls
from think_twice.runs.layouts import Fields, cell_text
from think_twice.runs.left_out import LeftOut
from think_twice.runs.prompts import Message, as_messages, ask, sought_columns
from think_twice.runs.tables import format_of
from think_twice.runs.tables.rows import Row


class Job(NamedTuple):
    id: str
    """From the prompt and not the row's number, so that rows can be added, moved and corrected."""
    row: Row
    messages: list[Message]


class Outcome(TypedDict):
    job: str
    attempt: int
    next_attempt: int
    """A retry reuses the saved calls, unless they led to no answer and would do so again."""
    answer: str | None
    key: str | None
    agreement: str | None
    output_tokens: int
    error: str | None


def read_jobs(
    path: Path, prompt: str | None, system: str | None, encoding: str | None
) -> tuple[list[Job], list[str]]:
    """Checks every row. Also gives the columns that are not shown."""
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    jobs, seen, left_out = [], Counter[str](), LeftOut()
    for row in format_of(path).read(path, sought_columns(prompt), encoding):
        fields = Fields(row)
        reference = fields.column("reference")
        asked = ask(fields, prompt, reference)
        left_out.add(row.place, asked.whole, asked.left_out, cell_text(fields.values.get(reference or "")))
        messages = as_messages(asked.prompt, asked.earlier, system)
        digest = hashlib.sha256(json.dumps(messages).encode()).hexdigest()[:32]
        seen[digest] += 1
        jobs.append(Job(f"{digest}-{seen[digest]}", row, messages))
    if not jobs:
        raise ValueError(f"{path} has no questions.")
    left_out.refuse_named(path)
    return jobs, list(left_out.columns)


async def think(thinker: Runnable[Any, AIMessage], calls: SavedCalls, job: Job, attempt: int) -> Outcome:
    record: Mapping[str, Any] = {}
    error = None
    with calls.of(job.id, attempt) as (config, failures):
        try:
            record = (await thinker.ainvoke(job.messages, config)).response_metadata[RECORD_KEY]
        except NoAnswerError as no_answer:
            record, error = no_answer.record, describe(no_answer)
        except Exception:
            if not failures:
                raise
    answer = record.get("answer")
    if failures and record.get("agreement") not in ("unanimous", "settled"):
        error = failures[-1]  # Any answer so far is written, and a retry finishes the job.
    elif answer is None and not error:
        error = "The model refused." if record["stop_reason"] == "refused" else "The model gave no answer."
    return {
        "job": job.id,
        "attempt": attempt,
        "next_attempt": attempt + (answer is None and not failures),
        "answer": answer,
        "key": record.get("key"),
        "agreement": None if answer is None else record["agreement"],
        "output_tokens": record["usage"]["output_tokens"] if record else 0,
        "error": error,
    }
