"""An edited table, and what it shows of the run that wrote it. Its rows are read anew for each pass."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from think_twice.runs.audit.verdicts import is_fixed
from think_twice.runs.batch.checks import SampleNumber
from think_twice.runs.batch.columns import BETWEEN_RIVALS, PREFIX, REVIEW, latest_header, outcome_headers
from think_twice.runs.folder import Folder, Output
from think_twice.runs.layouts import cell_text
from think_twice.runs.schemas import field_names
from think_twice.runs.tables import read_table
from think_twice.runs.tables.delimited import unguarded
from think_twice.runs.tables.headers import NoHeaderError
from think_twice.runs.tables.number_formats import as_displayed
from think_twice.runs.tables.rows import Row
from think_twice.text.json_text import bare_json, object_in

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
        self.possible_fields: dict[str, str] = {}
        """Columns among the fields' that no answer names: an optional field's, or the person's own."""
        self.field_types: dict[str, type] = {}
        """What each field usually holds."""
        self.labels_seen: list[str] = []
        """Empty if the answers do not seem to be labels."""
        self.has_label_lines = False
        """Whether a reply chooses as one does when it is given labels."""
        self.holds_lists = False
        self.sample_numbers = Counter[SampleNumber]()
        self.run_settings = _run_settings(path)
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

    def sample_number(self, row: Row) -> SampleNumber | None:
        return SampleNumber.read(self.text(row, "sample_number"))

    def name_of(self, row: Row) -> str:
        """With its first cell, as a line's number in a CSV file is not the row's in a spreadsheet."""
        first = " ".join(cell_text(row.cells.get(self.columns[0])).split())
        return f"{row.place} ({self.columns[0]} {first[:40]})" if first else row.place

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
        if "error" in headers:  # A field or an input's column may have this name too, but not this place.
            following = self.columns[self.columns.index(headers["error"]) + 1 :]
            if disputed := latest_header("disputed", following[:1]):
                headers["disputed"] = disputed
        for name in ("check", "decision", "key" if "key" in headers else "answer"):
            if name not in headers:
                raise ValueError(f"{self.path} has no column `{name}`. {_FROM_BATCH}")
        return headers

    def _survey(self) -> None:
        """Find out whether the answers are objects, lists, labels or none of these."""
        keys = Counter[str]()
        rivals: dict[str, None] = {}
        types: dict[str, Counter[type]] = defaultdict(Counter)
        has_fixed = False
        for row in self.rows():
            answer = self.text(row, "answer")
            self.has_label_lines |= "label:" in answer.lower()
            if number := self.sample_number(row):
                self.sample_numbers[number] += 1
            has_fixed = has_fixed or is_fixed(self.text(row, "decision"))
            keys[self.text(row, "key")] += 1
            rivals |= dict.fromkeys(self.text(row, "rival").split(BETWEEN_RIVALS))
            value = object_in(answer) if "{" in answer else None
            if isinstance(value, dict):
                for name, member in value.items():
                    types[name][type(member)] += member is not None
        del keys[""]

        self.field_types = {name: counts.most_common(1)[0][0] for name, counts in types.items()}
        self._find_fields(has_fixed)
        are_json = [key for key in keys if bare_json(key) is not None]
        self.holds_lists = bool(keys) and len(are_json) == len(keys) and are_json[0].startswith("[")
        are_few = len(keys) <= min(keys.total() / 2, _MOST_LABELS)
        if (self.has_label_lines or are_few) and not self.fields and not are_json:
            # An object's rivals are its fields' values, and not keys.
            self.labels_seen = list(keys if types else filter(None, {**keys, **rivals}))

    def _find_fields(self, has_fixed: bool) -> None:
        others = [header for header in self.columns if header not in self.headers.values()]
        schema = self.run_settings.get("schema")
        names = field_names(schema) if schema else list(self.field_types)
        found = {name: header for name in names if (header := latest_header(name, others))}
        check_at = self.columns.index(self.headers["check"])
        before = [header for header in self.columns[:check_at] if header != self.headers.get("sample_number")]
        ours_before = [at for at, header in enumerate(before) if header not in others]
        where_added = before[ours_before[-1] + 1 :] if ours_before else []
        # A batch without a schema adds no fields, though a column of its input may share a field's name.
        if schema or has_fixed or any(header in where_added for header in found.values()):
            self.fields = found
        if self.fields and not schema:
            self.possible_fields = {header: header for header in where_added if header not in found.values()}


def _run_settings(path: Path) -> dict[str, Any]:
    """Those of the batch, if its folder is still beside the table."""
    with suppress(OSError, ValueError, KeyError):
        return dict(Folder(Output(path).folder).read_plan()["settings"])
    return {}
