"""One row's question."""

import hashlib
import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from think_twice.runs.layouts import Fields, cell_text
from think_twice.runs.left_out import LeftOut
from think_twice.runs.prompts import Message, as_messages, ask, sought_columns
from think_twice.runs.tables import format_of
from think_twice.runs.tables.rows import Row


class Question(NamedTuple):
    id: str
    """From the prompt and not the row's number, so that rows can be added, moved and corrected."""
    row: Row
    messages: list[Message]


def read_questions(
    path: Path, prompt: str | None, system: str | None, encoding: str | None
) -> tuple[list[Question], list[str]]:
    """Checks every row. Also gives the columns that are not shown."""
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    questions, seen, left_out = [], Counter[str](), LeftOut()
    for row in format_of(path).read(path, sought_columns(prompt), encoding):
        fields = Fields(row)
        reference = fields.column("reference")
        asked = ask(fields, prompt, reference)
        left_out.add(row.place, asked.whole, asked.left_out, cell_text(fields.values.get(reference or "")))
        messages = as_messages(asked.prompt, asked.earlier, system)
        digest = hashlib.sha256(json.dumps(messages).encode()).hexdigest()[:32]
        seen[digest] += 1
        questions.append(Question(f"{digest}-{seen[digest]}", row, messages))
    if not questions:
        raise ValueError(f"{path} has no questions.")
    left_out.refuse_named(path)
    return questions, list(left_out.columns)
