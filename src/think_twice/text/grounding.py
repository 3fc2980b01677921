"""Check a model's reading against the reply that it read."""

import re
from decimal import Decimal

from think_twice.text.notation import plain_forms, tidy
from think_twice.text.quantities import quantity, with_unit
from think_twice.text.units import CURRENCIES, SCALE_WORD, SCALES, is_measure
from think_twice.text.words import caseless

_STEM = 4  # Letters that two forms of a word share. A shorter word, such as "of", is no main word.
_MIN_IMPLYING_WORDS = 8
_AFTER = 60  # Characters after a number in which its unit is sought.
_CODE = re.compile(r"0\d{3,}")  # Such as a postcode. A shorter one is only padded, as an hour is.
# These two match their first character, and only then look behind. That lets the search skip all other text.
_NUMBER = re.compile(r"[\d.](?:(?<=\d)\d{0,39}(?:\.\d{1,40})?|(?<=\.)\d{1,40})(?:e[-+]\d\d?)?")
_THOUSANDS = re.compile(r"(?:,(?<=\d,)|\{,\}(?<=\d\{,\})|\\,(?<=\d\\,))(?=\d{3})")
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\d_\u3040-\u30ff\u4e00-\u9fff]+")
_YES_OR_NO = re.compile(r"\b(?:yes\b|no\b(?![ -]\w))")  # Not the "no" of "no divisors" or "no-one".
_LATEX_COMMAND = re.compile(r"\\[a-z]+")


def is_drawn_from(value: str, reply: str) -> bool:
    """Whether the reply holds each number of `value`, give or take rounding, and each of its main words."""
    value = _comparable(value)
    reply = _comparable(reply)
    numbers = _numbers(value)
    words = _WORD.findall(value)
    said = _WORD.findall(reply) if words else []
    is_yes_or_no = words in (["yes"], ["no"]) and not numbers
    if is_yes_or_no and len(said) >= _MIN_IMPLYING_WORDS:
        # A sentence can answer without either word. If it says only the other, the reader has overruled it.
        return words[0] in said or set(_YES_OR_NO.findall(reply)) <= set(words)
    if not numbers and not words:  # Signs alone.
        return value in reply
    if not value.isascii() and value in reply:  # In some scripts, words run together.
        return True
    return _has_numbers(reply, numbers) and _has_main_words(said, words, beside_numbers=bool(numbers))


def as_written(value: str, reply: str) -> str:
    """A bare number, with any leading zero, scale word or known unit that the reply last gives it."""
    if not _NUMBER.fullmatch(value.lstrip(f"-{CURRENCIES}").replace(",", "")):
        return value
    reply = _THOUSANDS.sub("", plain_forms(reply))
    numbers = _numbers(value)
    spellings = {digits for digits in set(_NUMBER.findall(reply)) if Decimal(digits) in numbers}
    if not spellings:
        return value
    places = [found for found in _NUMBER.finditer(reply) if found[0] in spellings]
    if value.isdecimal() and all(map(_CODE.fullmatch, spellings)):
        return places[-1][0]
    following = reply[places[-1].end() :][:_AFTER].removeprefix("}")
    longer = with_unit(value, following)
    measured = quantity(tidy(longer))
    if measured and measured.unit and is_measure(measured.unit) and measured.unit[0] not in CURRENCIES:
        return longer
    scale_words = filter(SCALE_WORD.fullmatch, longer.removeprefix(value).split())
    return " ".join([value, *scale_words])


def _comparable(text: str) -> str:
    return caseless(_LATEX_COMMAND.sub(" ", plain_forms(text)))


def _has_numbers(reply: str, numbers: set[Decimal]) -> bool:
    if not numbers:
        return True
    written = _numbers(reply)
    sizes = [size for word, size in SCALES.items() if word in reply]
    written |= {number * size for number in written for size in sizes}
    return all(any(_rounds_to(each, number) for each in written) for number in numbers)


def _has_main_words(said: list[str], words: list[str], *, beside_numbers: bool) -> bool:
    """Short words are checked only if there is nothing else to check."""
    main_words = [word for word in words if len(word) >= _STEM]
    if not main_words and not beside_numbers:
        main_words = words
    return {word[:_STEM] for word in main_words} <= {word[:_STEM] for word in said}


def _numbers(text: str) -> set[Decimal]:
    return {Decimal(digits) for digits in set(_NUMBER.findall(_THOUSANDS.sub("", text)))}


def _rounds_to(written: Decimal, read: Decimal) -> bool:
    """Rounding must leave two digits, or nearly any number would be found in any reply."""
    _, digits, exponent = read.as_tuple()
    slack = Decimal(5).scaleb(int(exponent) - 1) if len(digits) > 1 else 0
    return abs(written - read) <= slack
