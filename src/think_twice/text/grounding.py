"""Check a model's reading against the reply that it read."""

import re
from decimal import Decimal

from think_twice.text.notation import plain_forms, tidy
from think_twice.text.quantities import quantity, with_unit
from think_twice.text.units import CURRENCIES, SCALE_WORD, SCALES, is_measure

_STEM = 4  # Letters that two forms of a word share. Shorter words only join the others.
_MIN_IMPLYING_WORDS = 8
_AFTER = 60  # Characters after a number in which its unit is sought.
_NUMBER = re.compile(r"(?:\d{1,40}(?:\.\d{1,40})?|\.\d{1,40})(?:e[-+]\d\d?)?")
_CODE = re.compile(r"0\d{3,}")  # Days, hours and contests' answers are padded to fewer digits.
_THOUSANDS = re.compile(r"(?<=\d)(?:,|\{,\}|\\,)(?=\d{3})")
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\d_\u3040-\u30ff\u4e00-\u9fff]+")
_LATEX_COMMAND = re.compile(r"\\[a-z]+")


def is_drawn_from(value: str, reply: str) -> bool:
    """Whether the reply holds each number of `value`, give or take rounding, and each of its main words."""
    value, reply = (_LATEX_COMMAND.sub(" ", plain_forms(text)).casefold() for text in (value, reply))
    numbers, words, said = _numbers(value), _WORD.findall(value), _WORD.findall(reply)
    if words in (["yes"], ["no"]) and not numbers and len(said) >= _MIN_IMPLYING_WORDS:
        return True  # A sentence can answer a question without either word.
    if value in reply and not (value.isascii() and (numbers or words)):
        return True  # Signs alone, or a script in which words may run together.
    written = _numbers(reply) if numbers else set()
    written |= {each * size for word, size in SCALES.items() if word in reply for each in written}
    if not all(any(_rounds_to(each, number) for each in written) for number in numbers):
        return False
    main = [word for word in words if len(word) >= _STEM] or ([] if numbers else words)
    return bool(numbers or words) and {word[:_STEM] for word in main} <= {word[:_STEM] for word in said}


def as_written(value: str, reply: str) -> str:
    """A bare number, with any leading zero, scale word or known unit that the reply last gives it."""
    if not _NUMBER.fullmatch(value.lstrip(f"-{CURRENCIES}").replace(",", "")):
        return value
    reply, (number, *_) = _THOUSANDS.sub("", plain_forms(reply)), _numbers(value)
    places = [found for found in _NUMBER.finditer(reply) if Decimal(found[0]) == number]
    if not places:
        return value
    if value.isdecimal() and all(_CODE.fullmatch(found[0]) for found in places):
        return places[-1][0]
    longer = with_unit(value, reply[places[-1].end() :][:_AFTER].removeprefix("}"))
    measured = quantity(tidy(longer))
    unit = measured.unit if measured else None
    if unit and is_measure(unit) and unit[0] not in CURRENCIES:
        return longer
    return " ".join([value, *filter(SCALE_WORD.fullmatch, longer.removeprefix(value).split())])


def _numbers(text: str) -> set[Decimal]:
    return set(map(Decimal, _NUMBER.findall(_THOUSANDS.sub("", text))))


def _rounds_to(written: Decimal, read: Decimal) -> bool:
    """Rounding must leave two digits, or nearly any number would be found in any reply."""
    _, digits, exponent = read.as_tuple()
    slack = Decimal(5).scaleb(int(exponent) - 1) if len(digits) > 1 else 0
    return abs(written - read) <= slack
