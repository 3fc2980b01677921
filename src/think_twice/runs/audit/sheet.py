"""An edited table, and what it shows of the run that wrote it. Its rows are read anew for each pass."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from think_twice.runs.batch.columns import PREFIX, REVIEW, latest_header, outcome_headers
from think_twice.runs.folder import Folder, Output
from think_twice.runs.layouts import cell_text
from think_twice.runs.tables import read_table
from think_twice.runs.tables.delimited import unguarded
from think_twice.runs.tables.headers import NoHeaderError
from think_twice.runs.tables.number_formats import as_displayed
from think_twice.runs.tables.rows import Row, caseless
from think_twice.text.json_text import object_in

_SOUGHT = [PREFIX * count + "decision" for count in range(4)]
_FROM_BATCH = "`audit` reads a table that `think-twice batch` wrote, with the columns that it added."
_MOST_LABELS = 1000


class Sheet:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self._encoding = encoding
        self._kept: list[Row] | None = None
        if path.suffix.lower() == ".xlsx":  # A workbook is slow to read, and is read whole in any case.
            self._kept = list(self.rows())
        self.columns = self._columns()
        self.headers = self._headers()
        """Of the columns that `batch` added, but for the fields."""
        self.fields: dict[str, str] = {}
        """The header of each field that has a column."""
        self.field_types: dict[str, type] = {}
        """What each field usually holds."""
        self.labels_seen: list[str] = []
        """Empty if the answers do not seem to be labels."""
        self._survey()

    def rows(self) -> Iterator[Row]:
        try:
            yield from self._kept or read_table(self.path, _SOUGHT, self._encoding)
        except NoHeaderError as error:
            raise ValueError(f"{error} {_FROM_BATCH}") from None

    def text(self, row: Row, column: str) -> str:
        """The cell of one of the columns that `batch` added."""
        header = self.headers.get(column, "")
        value = row.cells.get(header) if header else None
        return unguarded(cell_text(as_displayed(value, row.number_formats.get(header, ""))))

    def name_of(self, row: Row) -> str:
        """With its first cell, as a line's number in a CSV file is not the row's in a spreadsheet."""
        first = " ".join(cell_text(row.cells.get(self.columns[0])).split())
        return f"{row.place} ({self.columns[0]} {first[:40]})" if first else row.place

    def run_settings(self) -> dict[str, Any]:
        """Those of the batch, if its folder is still beside the table."""
        with suppress(OSError, ValueError, KeyError):
            plan = Folder(Output(self.path).folder).read_plan()
            return dict(plan["settings"])
        return {}

    def _columns(self) -> list[str]:
        columns: dict[str, None] = {}
        for row in self.rows():
            columns |= dict.fromkeys(row.cells)
            if row.origin.is_sheet:  # Only a JSON file's rows can differ in their columns.
                break
        if not columns:
            raise ValueError(f"{self.path} has no rows.")
        return list(columns)

    def _headers(self) -> dict[str, str]:
        headers = outcome_headers(self.columns)
        headers |= {name: header for name in REVIEW if (header := latest_header(name, self.columns))}
        for name in ("check", "decision", "key" if "key" in headers else "answer"):
            if name not in headers:
                raise ValueError(f"{self.path} has no column `{name}`. {_FROM_BATCH}")
        return headers

    def _survey(self) -> None:
        keys, rivals = Counter[str](), dict[str, None]()
        types: dict[str, Counter[type]] = defaultdict(Counter)
        has_label_line = has_fixed = False
        for row in self.rows():
            answer = self.text(row, "answer")
            has_label_line = has_label_line or "label:" in answer.lower()
            has_fixed = has_fixed or caseless(self.text(row, "decision")) == "fixed"
            if key := self.text(row, "key"):
                keys[key] += 1
            rivals |= dict.fromkeys(filter(None, self.text(row, "rival").split(" | ")))
            if answer.startswith(("{", "```")) and isinstance(value := object_in(answer), dict):
                for name, member in value.items():
                    types[name][type(member)] += member is not None
        self.field_types = {name: counts.most_common(1)[0][0] for name, counts in types.items()}
        self.fields = self._field_headers(has_fixed)
        are_few = 2 * len(keys) <= keys.total()
        are_json = any(key.startswith(("{", '["')) for key in keys)
        if (has_label_line or are_few) and len(keys) <= _MOST_LABELS and not (self.fields or are_json):
            self.labels_seen = [*keys, *(each for each in rivals if each not in keys and not types)]

    def _field_headers(self, has_fixed: bool) -> dict[str, str]:
        ours = set(self.headers.values())
        others = [header for header in self.columns if header not in ours]
        # Without a schema, fields have no columns, and one of the input's may share a field's name. Those
        # are before the answer, unless the person has moved them. Then `fixed` shows that fields are meant.
        added = self.columns[self.columns.index(self.headers.get("answer", self.headers["check"])) :]
        names = list(self.field_types)
        found = {name: header for name in names if (header := latest_header(name, others))}
        if has_fixed or any(header in added for header in found.values()):
            between = added[: added.index(self.headers["check"])] if self.headers["check"] in added else []
            never_given = [header for header in between if header in others and header not in found.values()]
            skipped = latest_header("disputed", never_given)
            return found | {header: header for header in never_given if found and header != skipped}
        return {}
