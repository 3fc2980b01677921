"""Read a number with its scale and unit, and spell it one way. Nothing is converted or evaluated."""

import re
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import takewhile
from typing import NamedTuple

from think_twice.text.notation import tidy, without_layout_spaces
from think_twice.text.units import CURRENCIES, SCALE_WORD, SCALES, unit_of

LONGEST_VALUE = 1000
"""In characters. A longer value keeps its own spelling, which bounds the work on it."""
_LARGEST_FAMILIAR_DENOMINATOR = 16

_LATEX_FRACTION = r"(?:\d+ ?)?\\frac\{-?\d+\}\{\d+\}"
_SLASHED_FRACTION = r"(?:\d+ )?\d+ ?/ ?\d+"
_GROUPED_DIGITS = r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+)"
_QUANTITY = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<currency>[{CURRENCIES}]?) ?"
    rf"(?P<number>{_LATEX_FRACTION}|{_SLASHED_FRACTION}|-?(?:{_GROUPED_DIGITS}|\d+)(?:\.\d+)?|\.\d+)"
    rf"(?: ?(?P<scale>(?i:{'|'.join(SCALES)}))(?![a-z]))?"
    r"(?P<percent> ?%| per ?cent)?"
    r"(?P<rest>.*)",
    re.ASCII,
)
_FORMULA_AND_UNIT = re.compile(r"(?=.*\\)(.*(?:[\d}]|\\pi)) ((?:square |cubic )?[a-z]{2,}(?:\^[23])?)")
_WORDS_AFTER_NUMBER = re.compile(
    r"(?:\$|\\\)|\*\*)? ?(?:\\[ ,;])?(?:\\text\{ ?)?"  # Markup between the number and its unit.
    r"((?:\\?%|[^\s\d,;:.!$*{}\\()]{1,20}[23]? ?){1,4})"
)
_DECIMAL = re.compile(r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)", re.ASCII)
_RATIO = re.compile(
    r"(?P<minus>-?)(?:(?P<whole>\d+)(?: ?(?=\\)| ))?(?P<fraction>\\frac\{-?\d+\}\{\d+\}|\d+/\d+)", re.ASCII
)


class Quantity(NamedTuple):
    amount: str
    """The number in one spelling, with any percent sign."""
    unit: str | None


def quantity(value: str) -> Quantity | None:
    """The number and the unit that are all of a tidied value."""
    found = _QUANTITY.fullmatch(value)
    amount = _amount(found) if found else None
    if not found or amount is None:
        return None
    words = found["rest"].split()
    foreign_scales = list(takewhile(SCALE_WORD.fullmatch, map(str.lower, words)))
    amount = " ".join([amount, *foreign_scales]) + ("%" if found["percent"] else "")
    unit_words = " ".join(words[len(foreign_scales) :])
    if not unit_words:
        return Quantity(amount, found["currency"] or None)
    unit = _unit(found, unit_words)
    return Quantity(amount, unit) if unit else None


def formula_with_unit(value: str) -> Quantity | None:
    r"""The two parts of a tidied value such as `\sqrt{5} meters`."""
    found = _FORMULA_AND_UNIT.fullmatch(value)
    unit = unit_of(found[2]) if found else None
    return Quantity(without_layout_spaces(found[1]), unit) if found and unit else None


def with_unit(number: str, following: str) -> str:
    """`number`, with any scale and unit that the text after it begins with."""
    found = _WORDS_AFTER_NUMBER.match(following)
    if not found or len(number) > LONGEST_VALUE:
        return number
    words = found[1].split()
    for count in range(len(words), 0, -1):
        longer = " ".join([number, *words[:count]])
        tidied = tidy(longer)
        if quantity(tidied) or ("\\" in number and _has_a_unit(tidied)):
            return longer
    return number


def exact_number(value: str) -> Fraction | None:
    """The value of a plain decimal, a ratio of integers or a mixed number."""
    if len(value) > LONGEST_VALUE:
        return None
    if _DECIMAL.fullmatch(value):
        return Fraction(value)
    ratio = _RATIO.fullmatch(value)
    if not ratio:
        return None
    whole = int(ratio["whole"] or 0)
    numerator, denominator = map(int, re.findall(r"-?\d+", ratio["fraction"]))
    if not denominator or (whole and not 0 < numerator < denominator):
        return None
    size = whole + Fraction(numerator, denominator)
    return -size if ratio["minus"] else size


def _has_a_unit(value: str) -> bool:
    """Whether a number or a formula ends in a unit, whatever name it is given, as in `x = 7 m`."""
    value = value.rpartition("=")[2].strip()
    found = quantity(value) or formula_with_unit(value)
    return bool(found and found.unit)


def _amount(found: re.Match[str]) -> str | None:
    written = found["number"].replace(" /", "/").replace("/ ", "/")
    number = exact_number(written if "/" in written else re.sub("[, ]", "", written))
    if number is None:
        return None
    if re.fullmatch(r"\d+/\d+", written) and written != f"{number.numerator}/{number.denominator}":
        return None  # 120/80 is a blood pressure or a score, and does not equal 150/100.
    if re.fullmatch(r"0\d+", written):  # A leading zero marks a code, such as a postcode.
        return found["sign"] + written
    if found["scale"]:
        number *= SCALES[found["scale"].lower()]
    return _spelled(-number if found["sign"] == "-" else number)


def _unit(found: re.Match[str], words: str) -> str | None:
    is_joined = not found["rest"].startswith(" ")
    is_one_letter = words.isascii() and len(words.partition("^")[0]) == 1
    if is_joined and is_one_letter:  # 5m may be five times m.
        return None
    currency = found["currency"]
    if currency and words.startswith(("/", "per ")):
        words = f"{currency} {words}"
    unit = unit_of(words)
    return unit if unit and unit.startswith(currency) else None


def _spelled(number: Fraction) -> str:
    """As people would write it: 1200, 19.99, 1/2 or 22/7."""
    is_familiar = abs(number) < 1 and number.denominator <= _LARGEST_FAMILIAR_DENOMINATOR
    is_a_short_decimal = 10**6 % number.denominator == 0
    if number.denominator == 1 or is_familiar or not is_a_short_decimal:
        return str(number)
    with localcontext(prec=2 * LONGEST_VALUE):
        return f"{Decimal(number.numerator) / number.denominator:f}"
