"""A workbook's number, where its format changes what it says: a percentage, or a code's leading zeros."""

import re

from think_twice.runs.tables.rows import Row

_LITERAL = r'"[^"]*"|\\.'
_UNSHOWN = re.compile(rf"({_LITERAL})|[_*].|\[(?!\$[^-])[^]]*\]")  # Padding, colours and locales.
_CODE_PART = re.compile(rf"{_LITERAL}|[-0 ()/]")


def as_displayed(value: object, number_format: str) -> object:
    if type(value) in (int, float) and isinstance(value, int | float) and "%" in number_format:
        positive, *others = _sections(number_format)
        section = others[0] if others and value < 0 else positive
        if "%" in section:
            multiplies = "%" in re.sub(_LITERAL, "", section)  # A quoted or escaped sign is only shown.
            return f"{value * 100 if multiplies else value:.12g}%"
    return _as_code(value, number_format)


def with_codes_as_text(row: Row) -> dict[str, object]:
    """The row's cells, for a kind of file that has no number formats to keep a code's zeros."""
    return row.cells | {name: _as_code(row.cells[name], each) for name, each in row.number_formats.items()}


def _as_code(value: object, number_format: str) -> object:
    """Under a format such as `00000` or `000\\-00\\-0000`."""
    if type(value) is not int or value < 0 or "00" not in number_format:
        return value
    section = _sections(number_format)[0]
    parts = _CODE_PART.findall(section)
    places = parts.count("0")
    if "".join(parts) != section or places < 2:
        return value
    padded = str(value).zfill(places)
    extra = len(padded) - places
    digits = iter([padded[: extra + 1], *padded[extra + 1 :]])  # The first place takes any extra digits.
    return "".join(next(digits) if part == "0" else part.strip('"').removeprefix("\\") for part in parts)


def _sections(number_format: str) -> list[str]:
    """Those for positive numbers, negative numbers, zero and text, as far as it has them."""
    return _UNSHOWN.sub(r"\1", number_format).split(";")
