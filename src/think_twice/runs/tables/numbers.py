"""Numbers as people type them. One that could be read in two ways is refused."""

import re
from decimal import Decimal

from think_twice.runs.tables.rows import Origin

_PLAIN = {code: code - 0xFEE0 for code in range(0xFF0B, 0xFF1A)} | {0x2212: "-"}  # Full width, and minus.
_PLAIN |= dict.fromkeys((0xA0, 0x2009, 0x202F), " ")
# A sign or a currency, the digits with their marks, and a unit.
_NUMBER = re.compile(r"([-+]?[$€£]? ?)(\d+(?:[.,' ]\d+)*)( ?(?:[%€]|[^\W\d_]{1,10}))?")
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:([.,' ])\d{3})(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_THREE_PLACES = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_IN_LAKHS = re.compile(r"[1-9]\d?(?:,\d\d)+,\d{3}(?:\.\d+)?")
_DECIMAL_COMMA = re.compile(r"\d+,\d+")


def is_typed_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[$€£]?[\d.,' ]*\d ?[%€°-]?", text.translate(_PLAIN)))


def has_decimal_comma(text: str) -> bool:
    """Whether `text` can only be a number with a decimal comma, or a list."""
    found = _NUMBER.fullmatch(text.translate(_PLAIN))
    is_english = found and re.fullmatch(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", found[2])
    return bool(found and re.fullmatch(r"[^,]+,\d+", found[2]) and not is_english)


def plain_number(text: str, origin: Origin, others_have_decimal_commas: bool) -> str:
    """`text` with a decimal point and no grouping, if it is one number. Raises `ValueError` if in doubt."""
    text = text.translate(_PLAIN)
    if re.fullmatch(r"-?\d(?:[.,]\d+)?[eE][-+]\d\d", text):  # As spreadsheets and Python write it.
        return f"{Decimal(text.replace(',', '.')).normalize():f}"
    if origin.is_sheet and re.fullmatch(r"\(\d+(?:\.\d+)?\)|[\d.,]+-", text):
        digits = text.strip("()-")
        raise ValueError(f"{text} could be a negative number. Write -{digits} or {digits}.")
    if not (found := _NUMBER.fullmatch(text)):
        return text
    sign, digits, unit = found.groups("")
    return sign + _plain_digits(digits, origin, others_have_decimal_commas) + unit


def _plain_digits(digits: str, origin: Origin, others_have_decimal_commas: bool) -> str:
    may_use_decimal_comma = origin.is_sheet and origin.delimiter != ","
    uses_decimal_comma = origin.delimiter == ";" or (origin.is_sheet and others_have_decimal_commas)
    if found := _THREE_PLACES.fullmatch(digits):
        if uses_decimal_comma or (found[1] == "," and may_use_decimal_comma):
            whole, places = digits.split(found[1])
            raise ValueError(
                f"{digits} could be a decimal or thousands. Write {whole}.{places}0 or {whole}{places}."
            )
        return digits
    if found := _GROUPED.fullmatch(digits):
        if found[2] == "," and not found[3]:  # It may be a list.
            return digits
        return re.sub(r"\D", "", found[1]) + (f".{found[3]}" if found[3] else "")
    if origin.is_sheet and _IN_LAKHS.fullmatch(digits):
        whole, listed = digits.replace(",", ""), digits.replace(",", ", ")
        raise ValueError(f"{digits} could be one number or a list. Write {whole} or {listed}.")
    if origin.is_sheet and _DECIMAL_COMMA.fullmatch(digits):
        if not may_use_decimal_comma:
            decimal, listed = digits.replace(",", "."), digits.replace(",", ", ")
            raise ValueError(f"{digits} could be a decimal or a list. Write {decimal} or {listed}.")
        return digits.replace(",", ".")
    return digits
