"""Spell a conclusion one way. Unlike the loop's keys, this sets aside a name, a unit or an option's text."""

import re
from typing import NamedTuple

from think_twice.text.notation import fold_case, respace, tidy
from think_twice.text.quantities import LONGEST_VALUE, formula_with_unit, quantity
from think_twice.text.units import is_measure

_NAMED = re.compile(r"([a-zA-Z]|\\[a-z]+) ?= ?([^=]+)")
_PROPER_NAME = re.compile(r"[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")
# A letter, alone or before its option's text. "J. K. Rowling" and "C. elegans" are no choices.
_CHOICE = re.compile(
    r"(?:(?i:option|choice) ?)?(?:\(?([A-J])\)|\[([A-J])\]|\(([a-j])\)$"
    r"|([A-J])(?=$|:| \((?![^)]{0,3}\))| - \w\w|, [a-z]{3}| is (?:the )?(?:correct|right|best)"
    r"|\. (?![a-z]|[A-Z]\.)))"
    r"(?=$|[\s.,:;])"
    # No second option follows, either at once or after the first one's text.
    r"(?!\W{0,3}(?:and|or|[,;&/])\W{0,3}(?:(?i:option) )?[A-J]\b(?! [a-z]{2}))"
    r"(?!.{0,80}(?:\(|(?:[,;]|and|or) )[A-J]\))"
)
_BARE_OPTION = re.compile(r"(?i:option |choice )?[(\[]?\w(?:[)\]]?|[.)] (?![a-z]+ )\S+(?: \S+){0,3})")
_LETTER_LIST = re.compile(r"\(?[A-J]\)?(?:(?: ?[,;&] ?|,? and )\(?[A-J]\)?)+")
_SURNAME = re.compile(r"[A-J]\. ((?:[A-Z][a-z]+ ?){1,2})")


class Spelled(NamedTuple):
    name: str | None
    """What the value is given as, such as `x` in `x = 7`."""
    spelling: str
    unit: str | None = None


def normalise(value: str, *, is_boxed: bool = True) -> Spelled:
    """The canonical spelling of a value, apart from any name or unit that it is given."""
    if len(value) > LONGEST_VALUE:
        return Spelled(None, value.strip())
    value = tidy(value)
    if value.isdecimal():  # A leading zero marks a code, except that contests pad a box to three digits.
        return Spelled(None, str(int(value)) if is_boxed and len(value) == 3 else value)
    if letters := _several_letters(value):
        return Spelled(None, letters)
    if letter := choice_letter(value):
        surname = _SURNAME.fullmatch(value)  # "J. Smith" may be option J, but is not "J. Jones".
        return Spelled(surname[1] if surname else None, letter)
    name = None
    if named := _NAMED.fullmatch(value):
        name, value = named.groups()
    if measured := quantity(value) or formula_with_unit(value):
        return Spelled(name, measured.amount, measured.unit)
    return Spelled(name, _spelled_text(value, is_boxed))


def choice_letter(value: str) -> str | None:
    """The one option that `value` names, with or without that option's text."""
    found = _CHOICE.match(value)
    return found[found.lastindex or 0].upper() if found else None


def is_plain_value(value: str) -> bool:
    """Whether `value` is a quantity or options' letters, which no sentence begins like."""
    if value.isdecimal():
        return True
    value = tidy(value[:LONGEST_VALUE])
    return bool(choice_letter(value) or quantity(value) or _several_letters(value))


def is_bare_value(value: str) -> bool:
    """Whether `value` is only a number, with any known unit, or only options. "2 errors" is neither."""
    value = tidy(value[:LONGEST_VALUE])
    if number := quantity(value):
        return not number.unit or is_measure(number.unit)
    return bool(_several_letters(value) or (choice_letter(value) and _BARE_OPTION.fullmatch(value)))


def _spelled_text(value: str, is_boxed: bool) -> str:
    """A box usually holds a formula, in which case matters."""
    if not is_boxed and value in ("a", "b", "c", "d"):
        return value.upper()
    if not is_boxed or _PROPER_NAME.fullmatch(value):
        value = fold_case(value)
    if value.lower() in ("yes", "no", "true", "false") and value != "NO":  # NO is also a molecule.
        return value.lower()
    return respace(value)


def _several_letters(value: str) -> str | None:
    """Options that are chosen together. Their order counts only in a ranking, or if one comes twice."""
    if not _LETTER_LIST.fullmatch(value):
        return None
    letters = re.findall("[A-J]", value)
    is_ranking = len(letters) > 2 and max(letters) == chr(ord("A") + len(letters) - 1)
    has_a_repeat = len(set(letters)) < len(letters)
    return ",".join(letters if is_ranking or has_a_repeat else sorted(letters))
