"""A field's value, from a cell that a person may have corrected and a spreadsheet may have respelled."""

import math
import re
from contextlib import suppress
from decimal import Decimal

from think_twice.runs.layouts import cell_text
from think_twice.runs.tables.delimited import unguarded
from think_twice.runs.tables.numbers import plain_number
from think_twice.runs.tables.rows import Origin, caseless, is_blank
from think_twice.text.json_text import bare_json, canonical_json

# A spreadsheet saves a truth in its own language.
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False, "wahr": True, "falsch": False}
_TRUTHS |= {"vrai": True, "faux": False, "verdadero": True, "falso": False, "1": True, "0": False}
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_LOCAL_DATE = re.compile(r"(\d\d?)[-./](\d\d?)[-./](\d\d(?:\d\d)?)|(\d{4})[./](\d\d?)[./](\d\d?)")


def value_in(cell: object, original: object, usual_type: type, origin: Origin) -> object:
    """`original` itself, if the cell still says that. Raises `ValueError` if the cell cannot be read."""
    text = unguarded(cell_text(cell))
    if cell_text(original) in (text, cell_text(cell)) or (is_blank(cell) and original in ([], {})):
        return original
    expected = usual_type if original is None else type(original)
    if not text:
        return [] if issubclass(expected, list) else None
    if issubclass(expected, str):
        return original if isinstance(original, str) and _is_respelled(text, original, origin) else text
    if issubclass(expected, bool):
        value: object = _truth(text)
    elif issubclass(expected, int | float):
        value = cell if type(cell) in (int, float) else _number(text, origin)
    elif issubclass(expected, list | dict):
        value = listed(text) if issubclass(expected, list) else _object(text)
    else:  # No row has a value in this field.
        value = cell if isinstance(cell, int | float | list | dict) else text
    return original if _is_equal(value, original) else value


def listed(text: str) -> list[object]:
    """A JSON array, or items with commas, semicolons or bars between them."""
    if not text.startswith("["):
        return [item.strip() for item in re.split(r"[,;|\n]", text) if item.strip()]
    value = bare_json(text)
    if value is None:
        value = bare_json(re.sub("[“”]", '"', text))  # A spreadsheet may curl the quotes as they are typed.
    if not isinstance(value, list):
        raise ValueError(f'{text[:60]} is not valid JSON, such as ["a", "b"]')
    return value


def _object(text: str) -> object:
    if not isinstance(value := bare_json(text), dict):
        raise ValueError(f"{text[:60]} is not a JSON object")
    return value


def _truth(text: str) -> bool:
    if caseless(text) not in _TRUTHS:
        raise ValueError(f"{text[:60]!r} is neither true nor false")
    return _TRUTHS[caseless(text)]


def _number(text: str, origin: Origin) -> float:
    plain = plain_number(text, origin, others_have_decimal_commas=False)
    if re.fullmatch(r"-?\d{1,3}(?:,\d{3})+", plain):
        plain = plain.replace(",", "")
    if not re.fullmatch(r"[-+]?\d+(?:\.\d+)?", plain):
        raise ValueError(f"{text[:60]!r} is not a plain number")
    return float(plain) if "." in plain else int(plain)


def _is_equal(value: object, original: object) -> bool:
    if isinstance(value, int | float) and isinstance(original, float):
        return math.isclose(value, original, rel_tol=1e-14)  # A spreadsheet keeps 15 digits.
    return canonical_json(value) == canonical_json(original)


def _is_respelled(text: str, original: str, origin: Origin) -> bool:
    """Whether a spreadsheet took `original` for a date, a number or a truth, and wrote it in its own way."""
    if (iso := _ISO_DATE.fullmatch(original)) and (local := _LOCAL_DATE.fullmatch(text)):
        year, month, day = (int(part) % 100 for part in iso.groups())
        parts = [int(part) % 100 for part in local.groups() if part]
        return parts == [year, month, day] if local[4] else parts in ([day, month, year], [month, day, year])
    if original.lower() in ("true", "false"):
        return caseless(text) == original.lower()
    if re.fullmatch(r"[-+]?\d+(?:\.\d+)?", original) and not re.match(r"0\d", text):
        with suppress(ValueError):
            number, was = _number(text, origin), Decimal(original)
            is_rounded = "e+" in text.lower()  # As in 4.00638E+12.
            return math.isclose(number, was, rel_tol=1e-5) if is_rounded else Decimal(str(number)) == was
    return False
