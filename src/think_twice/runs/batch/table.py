"""The table that a batch writes: each row of the input, with what came of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from think_twice.runs.batch.checks import SampleNumber, sample_numbers
from think_twice.runs.batch.columns import Headers, added_headers
from think_twice.runs.batch.outcomes import Outcomes
from think_twice.runs.batch.questions import Question
from think_twice.runs.tables import format_of
from think_twice.runs.tables.rows import LONGEST_TEXT, Row, as_text
from think_twice.text.json_text import object_in

NOT_ASKED = "Not answered yet."


@dataclass(frozen=True)
class Table:
    questions: Sequence[Question]
    outcomes: Outcomes
    checks: Mapping[str, str | None]
    fields: Sequence[str]
    """Those of the schema, if there is one."""

    def headers(self) -> Headers:
        has_objects = any(each.get("disputed") is not None for each in self.outcomes.latest.values())
        return added_headers(self._input_columns(), self.fields, has_objects=has_objects or bool(self.fields))

    def write(self, path: Path) -> None:
        headers = self.headers()
        is_workbook = path.suffix.lower() == ".xlsx"
        numbers = sample_numbers(self.checks)

        def whole_row(question: Question) -> Row:
            cells = self._cells(question, headers, numbers.get(question.id))
            if is_workbook:
                cells = {header: self._fitted(value) for header, value in cells.items()}
            return question.row.with_added(cells)

        columns = [*self._input_columns(), *headers.listed()]
        format_of(path).write(path, columns, map(whole_row, self.questions))

    def _input_columns(self) -> list[str]:
        return list({name: None for question in self.questions for name in question.row.cells})

    def _cells(self, question: Question, headers: Headers, number: SampleNumber | None) -> dict[str, object]:
        values: dict[str, object] = {"check": self.checks[question.id]}
        if number:
            values["sample_number"] = str(number)
        answer = None
        if outcome := self.outcomes.whole(question.id):
            values.update(outcome, disputed=", ".join(outcome.get("disputed") or ()) or None)
            answer = object_in(outcome["answer"] or "") if self.fields else None
        elif question.messages:
            values["error"] = NOT_ASKED
        fields = answer if isinstance(answer, dict) else {}
        return {
            **{header: values.get(name) for name, header in headers.outcome.items()},
            **{header: fields.get(name) for name, header in headers.fields.items()},
            **{header: values.get(name) for name, header in headers.review.items()},
        }

    def _fitted(self, value: object) -> object:
        """Text loses its middle if a workbook's cell cannot hold it."""
        if not isinstance(value, str | list | dict):
            return value
        text = as_text(value)
        controls = sum(not (each.isprintable() or each in "\n\t") for each in text)
        most = max(LONGEST_TEXT // 7, LONGEST_TEXT - 6 * controls)  # Each is spelled with seven characters.
        if len(text) <= most:
            return text
        gap = f"\n[… too long for a cell. All of it is in {self.outcomes.journal.path} …]\n"
        half = (most - len(gap)) // 2
        return text[:half] + gap + text[-half:]
