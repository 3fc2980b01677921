"""Columns that the model is not shown. They are listed for the user, who knows whether they matter.

A file without `--prompt` is refused only where it proves that its prompts lack something.
"""

from collections.abc import Collection

from think_twice.runs.layouts import COLUMNS, Fields
from think_twice.runs.tables.rows import as_text, is_blank

_FOR_GRADING = ("__", "outputs.", *COLUMNS["tests"])  # promptfoo's and LangSmith's, and test cases.
_ROW_NUMBERS = ("", "unnamed: 0")  # As pandas saves its index.
_NEVER_NEEDED = (*COLUMNS["never asked"], *COLUMNS["reference"])


def cells_left_out(fields: Fields, used: Collection[str | None]) -> dict[str, str]:
    known = {*used, *COLUMNS["id"], "starter_code", *_ROW_NUMBERS}
    used_values = [fields.values.get(name or "") for name in used]  # A nested cell goes by two names.
    return {
        name: as_text(value)
        for name, value in fields.values.items()
        if not (name in known or name.startswith(_FOR_GRADING) or is_blank(value) or value in used_values)
    }


def refuse_declared_inputs(fields: Fields, left_out: Collection[str]) -> None:
    """LangSmith's and promptfoo's files say themselves which columns the prompt needs."""
    for name in left_out:
        if name not in _NEVER_NEEDED and (name in fields.inputs or "__expected" in fields.values):
            raise _in_doubt(fields.place, name, "The file calls it an input.")


class LeftOut:
    """What a file's prompts leave out, gathered row by row."""

    def __init__(self) -> None:
        self.columns: dict[str, None] = {}
        """A set that keeps its order."""
        self._firsts: dict[int, tuple[str, str, dict[str, str]]] = {}
        self._repeat: ValueError | None = None

    def add(self, place: str, prompt: str, cells: dict[str, str], right_answer: str = "") -> None:
        self.columns |= dict.fromkeys(cells)
        first_place, first_answer, first = self._firsts.setdefault(hash(prompt), (place, right_answer, cells))
        for name in first | cells:
            if name not in _NEVER_NEEDED and first.get(name) != cells.get(name):
                error = _in_doubt(place, name, f"Without it, the row asks the same as {first_place}.")
                if right_answer != first_answer:
                    raise error
                self._repeat = self._repeat or error

    def refuse_one_prompt(self) -> None:
        """Rows that differ but all ask the same would get answers that have nothing to do with them."""
        if self._repeat and len(self._firsts) == 1:
            raise self._repeat


def _in_doubt(place: str, name: str, reason: str) -> ValueError:
    return ValueError(
        f"{place}: cannot tell whether `{name}` is part of the question. {reason} "
        f"Say what to ask, as in --prompt '{{{name}}} {{question}}'."
    )
