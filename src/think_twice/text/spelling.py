"""Spell a short value as a key. That drops markup, case and a number's formatting, but never a word."""

import re
import unicodedata
from typing import Literal, NamedTuple

from think_twice.text.json_text import bare_json, canonical_json
from think_twice.text.notation import fold_case, respace, tidy
from think_twice.text.quantities import LONGEST_VALUE, Quantity, formula_with_unit, quantity
from think_twice.text.units import is_measure

Form = Literal["json", "code", "number", "option", "formula", "words"]

_LETTER = r"(?:[A-J]|\(?[A-J]\)|\[[A-J]\]|\([a-j]\))"
_OPTIONS = re.compile(rf"(?:(?i:options?|choices?) )?({_LETTER}(?:(?: ?[,;&] ?|,? and ){_LETTER})*|[a-d])")
_OPTION_AND_ITS_FIGURE = re.compile(r"\(?([A-J])\) ?(.+)")
# A leading `k =` or `x =` is dropped. `y =` and `z =` stay, so that the lines `x = 7` and `y = 7` differ.
_UNKNOWN = re.compile(r"(?:[a-xA-Z]|\\[a-z]+) ?= ?(?=[^=]+$)")
_OPENS_WITH_A_WORD = re.compile(r"(?!option|choice)[a-z]{2}", re.I)
_WHOLE_NUMBER = re.compile(r"[1-9][0-9]{0,99}")
_PADDED_FOR_A_CONTEST = re.compile(r"0\d\d")
_FOREIGN_QUOTES = re.compile(r"[「『«„‘] ?([^「『«„‘]+?) ?[」』»“']")
# A dollar sign also delimits maths, and "square units" name no unit. Both are left out more often than not.
_UNITS_LEFT_OUT = ("$", "unit", "unit^2", "unit^3")
_AFTER_AN_AMOUNT = re.compile(r" [^\s\d]\S*")


class Value(NamedTuple):
    """A reply's answer."""

    form: Form
    key: str


def spell(written: str, *, is_boxed: bool = False) -> Value | None:
    """The value of a short text, or `None` if it is only markup."""
    if _WHOLE_NUMBER.fullmatch(written):  # The commonest answer is its own key.
        return Value("number", written)
    if not is_boxed and (parsed := bare_json(written)) is not None:
        return Value("json", canonical_json(parsed))
    if len(written) > LONGEST_VALUE:
        return Value("formula", written.strip())
    text = _without_markup(written)
    if not text:
        return None
    if letters := _option_letters(text):
        return Value("option", letters)
    if is_boxed and _PADDED_FOR_A_CONTEST.fullmatch(text):
        return Value("number", str(int(text)))
    text = _without_the_unknown(text)
    if number := quantity(text):
        return Value("number", _key_of(number))
    if formula := formula_with_unit(text):
        return Value("formula", _key_of(formula))
    is_formula = is_boxed or any(map(str.isdecimal, text))
    return Value("formula" if is_formula else "words", respace(fold_case(text)))


def spell_without_words(written: str) -> Value | None:
    """The value of a text that is only a number with a known unit, options' letters or JSON."""
    if written.startswith("- "):  # It may be a bullet or a minus sign.
        return None
    if _OPENS_WITH_A_WORD.match(written):  # Most replies do, and need not be spelled to be ruled out.
        return None
    value = spell(written)
    if value is None or value.form in ("formula", "words"):
        return None
    if value.form == "number":
        unit = value.key.partition(" ")[2]
        if unit and not is_measure(unit):  # "2 errors" may be a remark.
            return None
    return value


def drops_unit(earlier_key: str, later_key: str) -> bool:
    """Whether the later key is the earlier one's number without its unit, as `5` is after `5 km`."""
    if not earlier_key.startswith(later_key) or len(later_key) > LONGEST_VALUE:
        return False
    number = quantity(later_key)
    is_bare_number = number is not None and number.unit is None
    return is_bare_number and bool(_AFTER_AN_AMOUNT.fullmatch(earlier_key, len(later_key)))


def _without_markup(written: str) -> str:
    text = tidy(unicodedata.normalize("NFC", written))
    quoted = _FOREIGN_QUOTES.fullmatch(text)
    return tidy(quoted[1]) if quoted else text


def _option_letters(text: str) -> str | None:
    """The letters in the order written, since they may be a ranking."""
    if options := _OPTIONS.fullmatch(text):
        return ",".join(re.findall(r"\b\w\b", options[1])).upper()
    option = _OPTION_AND_ITS_FIGURE.fullmatch(text)  # As in "B) 15.8".
    figure = quantity(tidy(option[2])) if option else None
    if option and figure and (not figure.unit or is_measure(figure.unit)):
        return option[1]
    return None


def _without_the_unknown(text: str) -> str:
    unknown = _UNKNOWN.match(text)
    return text[unknown.end() :] if unknown else text


def _key_of(measured: Quantity) -> str:
    if measured.unit is None or measured.unit in _UNITS_LEFT_OUT:
        return measured.amount
    return f"{measured.amount} {measured.unit}"
