"""One row's question."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import NamedTuple

from think_twice.runs.layouts import COLUMNS, Fields
from think_twice.runs.left_out import LeftOut
from think_twice.runs.prompts import Asked, Message, as_messages, ask, question_rows
from think_twice.runs.tables import read_table
from think_twice.runs.tables.rows import Row, column_name


class Question(NamedTuple):
    id: str
    """From the prompt and not the row's number, so that rows can be added, moved and corrected."""
    row: Row
    messages: list[Message]
    """Empty for a blank row, which is never asked."""


def read_questions(
    path: Path, prompt: str | None, system: str | None, encoding: str | None
) -> tuple[list[Question], list[str]]:
    """Checks every row. Also gives the columns that are not shown."""
    rows = list(question_rows(partial(read_table, path, encoding=encoding), prompt))
    columns = {column_name(name): None for row in rows for name in row.cells}
    questions: list[Question] = []
    seen = Counter[str]()
    left_out = LeftOut()
    for row in rows:
        asked = _asked(row, prompt, columns)
        if not asked.is_blank:
            left_out.add(row.place, asked.whole, asked.left_out)
        messages = [] if asked.is_blank else as_messages(asked.prompt, asked.earlier, system)
        digest = hashlib.sha256(json.dumps(messages).encode()).hexdigest()[:32]
        seen[digest] += 1
        questions.append(Question(f"{digest}-{seen[digest]}", row, messages))
    if not any(question.messages for question in questions):
        raise ValueError(
            f"{path} has no questions" + (": the cells to ask about are empty." if rows else ".")
        )
    if prompt is None:
        left_out.refuse_one_prompt()
    return questions, list(left_out.columns)


def _asked(row: Row, prompt: str | None, columns: Collection[str]) -> Asked:
    fields = Fields(row)
    # A row of a JSON file may omit a cell that is empty.
    omitted = [name for name in columns if name not in fields.values]
    if fields.column("question"):  # It may just call its question by another name than the other rows.
        omitted = [name for name in omitted if name not in COLUMNS["question"]]
    fields.values |= dict.fromkeys(name for name in omitted if prompt or name in COLUMNS["question"])
    return ask(fields, prompt, reference=None)
