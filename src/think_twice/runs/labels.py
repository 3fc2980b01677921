"""A file of labels and their descriptions."""

from collections.abc import Sequence
from pathlib import Path

from think_twice.runs.layouts import Fields, cell_text
from think_twice.runs.tables import read_table
from think_twice.runs.tables.delimited import EncodingError
from think_twice.runs.tables.headers import NoHeaderError
from think_twice.runs.tables.rows import Row, caseless

_COLUMNS = "A file of labels has the columns `label` and `description`."


def read_labels(path: Path, encoding: str | None = None) -> dict[str, str] | list[str]:
    """As the option `labels` takes them. `encoding` is the last resort, as it was given for another file."""
    descriptions: dict[str, str] = {}
    places: dict[str, str] = {}
    for fields in map(Fields, _rows(path, encoding)):
        label = " ".join(fields.required("label").split())
        if caseless(label) in places:
            raise ValueError(f"{fields.place}: the label {label!r} is also at {places[caseless(label)]}.")
        if "description" not in fields.values and len(fields.values) > 1:
            raise ValueError(f"{fields.place}: the row has {', '.join(fields.values)}. {_COLUMNS}")
        places[caseless(label)] = fields.place
        descriptions[label] = " ".join(fields.text("description").split())
    if len(descriptions) < 2:
        raise ValueError(f"{path} must list two or more labels, and has {len(descriptions)}.")
    return descriptions if any(descriptions.values()) else list(descriptions)


def find_label(text: str, labels: Sequence[str]) -> str | None:
    """The label that a person means by `text`, as it is listed."""
    if text in labels:
        return text
    found = [label for label in labels if caseless(label) == caseless(text)]
    if not found and text.isdecimal():  # A spreadsheet drops a code's leading zeros.
        found = [label for label in labels if label.isdecimal() and label.lstrip("0") == text.lstrip("0")]
    return found[0] if len(found) == 1 else None


def _rows(path: Path, encoding: str | None) -> list[Row]:
    try:
        try:
            rows = list(read_table(path, ["label"]))
        except EncodingError:
            rows = list(read_table(path, ["label"], encoding))
    except NoHeaderError as error:
        raise ValueError(f"{error} {_COLUMNS}") from None
    if len(rows) == 1 and "label" not in Fields(rows[0]).values:  # JSON in the shape of the Python option.
        pairs = rows[0].cells.items()
        return [Row(rows[0].place, {"label": label, "description": cell_text(text)}) for label, text in pairs]
    return rows
