"""Read a reply that is JSON, and spell a JSON value one way."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from think_twice.text.code import split_code

_MAX_DEPTH = 100  # Far below the depth at which a recursive function fails.
_EXACT_DIGITS = 15  # A float holds any number with no more than these.
_as_json = json.JSONEncoder(ensure_ascii=False).encode


class _Rounded(float):
    """A number that a float cannot hold. Its own digits tell it from its neighbours."""

    digits: str


def object_in(text: str) -> Any:
    """The JSON object or array that is all of a reply or of its one fenced block of JSON, or `None`."""
    if (value := bare_json(text)) is not None:
        return value
    _, blocks = split_code(text.strip())
    parsed = [bare_json(block.code) for block in dict.fromkeys(blocks)]
    values = [value for value in parsed if value is not None]
    return values[0] if len(values) == 1 else None


def bare_json(text: str) -> Any:
    """The object or array that is all of `text`, or `None`."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        value = json.loads(text.strip(), parse_float=_number, strict=False)  # Models break lines in strings.
    except (ValueError, RecursionError):
        return None
    return None if _is_too_deep(value) else value


def is_same_shape(earlier: Any, later: Any) -> bool:
    """Whether both are objects with a field in common, or both are arrays."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        return not (earlier and later) or not earlier.keys().isdisjoint(later)
    return isinstance(earlier, list) and isinstance(later, list)


def canonical_json(value: object) -> str:
    """One spelling for equal values. Keys are sorted, and `1.0` is written `1`."""
    if isinstance(value, str):
        return _as_json(value)
    if isinstance(value, float):
        return _canonical_float(value)
    if type(value) is int:
        return str(value)
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(canonical_json, value)) + "]"
    if isinstance(value, (dict, Mapping)):  # The first is far quicker to check.
        members = sorted([(str(name), canonical_json(member)) for name, member in value.items()])
        return "{" + ",".join([f"{_as_json(name)}:{member}" for name, member in members]) + "}"
    return _as_json(value)


def _canonical_float(number: float) -> str:
    if isinstance(number, _Rounded):
        return number.digits
    if number.is_integer():
        return str(int(Decimal(str(number))))
    return float.__repr__(number) if math.isfinite(number) else _as_json(number)


def _is_too_deep(value: dict[str, object] | list[object]) -> bool:
    level = [value]
    for _ in range(_MAX_DEPTH):
        members: list[object] = []
        for container in level:
            members += container.values() if isinstance(container, dict) else container
        level = [member for member in members if isinstance(member, (dict, list))]
        if not level:
            return False
    return True


def _number(digits: str) -> float:
    if len(digits) <= _EXACT_DIGITS and "e" not in digits.lower():
        return float(digits)
    with suppress(ArithmeticError):  # Even a Decimal's exponent has a limit.
        if Decimal(repr(float(digits))) == Decimal(digits):
            return float(digits)
    number = _Rounded(digits)
    number.digits = digits
    return number
