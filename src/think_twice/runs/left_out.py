"""Columns that are not shown. Leaving one out could drop part of a question; showing it could answer it."""

import re
from collections.abc import Collection

from think_twice.runs.layouts import COLUMNS, Fields
from think_twice.runs.tables.rows import as_text, is_blank

_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")
_RUNNING_TEXT_WORDS = 5
_FOR_GRADING = ("__", "outputs.", *COLUMNS["tests"])  # promptfoo's and LangSmith's, and test cases.
_ROW_NUMBERS = ("", "unnamed: 0")  # As pandas saves its index.
_NEXT_IN_A_SERIES = {"1": "2", "a": "b"}


def cells_left_out(fields: Fields, used: Collection[str | None]) -> dict[str, str]:
    """Refuses those that look like a part of the question from this row alone."""
    known = {*used, *COLUMNS["id"], *COLUMNS["never asked"], "starter_code", *_ROW_NUMBERS}
    used_values = [fields.values.get(name or "") for name in used]
    cells = {}
    for name, value in fields.values.items():
        if name in known or name.startswith(_FOR_GRADING) or is_blank(value) or value in used_values:
            continue
        cells[name] = as_text(value)
        if name in fields.inputs or (name not in COLUMNS["seldom asked"] and _looks_asked(name, fields)):
            raise _in_doubt(fields.place, name)
    return cells


def _looks_asked(name: str, fields: Fields) -> bool:
    following = _NEXT_IN_A_SERIES.get(name[-1:])  # Options, as in `opa` and `opb`.
    return (
        name in (*COLUMNS["question"], *COLUMNS["often asked"])
        or "__expected" in fields.values  # Each of promptfoo's columns is a variable of its prompt.
        or (following is not None and name[:-1] + following in fields.values)
        or len(_WORD.findall(as_text(fields.values[name]))) >= _RUNNING_TEXT_WORDS
    )


class LeftOut:
    """A short column shows that it matters only across the rows of a file."""

    def __init__(self) -> None:
        self.columns: dict[str, bool] = {}
        """Each one, and whether every question so far speaks of it."""
        self._firsts: dict[int, tuple[str, str, dict[str, str]]] = {}

    def add(self, place: str, prompt: str, cells: dict[str, str], reference: str) -> None:
        first_place, first_reference, first = self._firsts.setdefault(hash(prompt), (place, reference, cells))
        for name in first | cells:
            if first.get(name) != cells.get(name) and not (reference and reference == first_reference):
                raise _in_doubt(place, name, f" Without it, the row asks the same as {first_place}.")
            is_named = bool(re.search(rf"\b{re.escape(name)}\b", prompt, re.I)) and len(name) > 1
            self.columns[name] = self.columns.get(name, True) and is_named

    def refuse_named(self, source: object) -> None:
        for name, is_always_named in self.columns.items():
            if is_always_named:
                raise _in_doubt(source, name, " Every question speaks of it.")


def _in_doubt(place: object, name: str, reason: str = "") -> ValueError:
    return ValueError(
        f"{place}: cannot tell whether `{name}` is part of the question.{reason} Say what to ask, as in "
        f"--prompt '{{{name}}} {{question}}'. To leave it out, omit it there, or rename it `notes`."
    )
