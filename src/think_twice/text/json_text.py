"""Read a reply that is JSON, and spell a JSON value one way."""

import json
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from think_twice.text.code import split_code

_MAX_DEPTH = 100  # Far below the depth at which a recursive function fails.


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
    level = [value]
    for _ in range(_MAX_DEPTH):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [member for each in members for member in each if isinstance(member, dict | list)]
        if not level:
            return value
    return None


def is_same_shape(earlier: Any, later: Any) -> bool:
    """Whether both are objects with a field in common, or both are arrays."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        return not (earlier and later) or not earlier.keys().isdisjoint(later)
    return isinstance(earlier, list) and isinstance(later, list)


def canonical_json(value: Any) -> str:
    """Keys are sorted, `1.0` is `1`, and `true` is not."""
    if isinstance(value, Mapping):
        members = sorted((str(name), canonical_json(member)) for name, member in value.items())
        return "{" + ",".join(f"{canonical_json(name)}:{member}" for name, member in members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(canonical_json, value)) + "]"
    if isinstance(value, _Rounded):
        return value.digits
    if isinstance(value, float) and value.is_integer():
        return str(int(Decimal(str(value))))
    return json.dumps(value, ensure_ascii=False)


def _number(digits: str) -> float:
    with suppress(ArithmeticError):  # Even a Decimal's exponent has a limit.
        if Decimal(repr(float(digits))) == Decimal(digits):
            return float(digits)
    number = _Rounded(digits)
    number.digits = digits
    return number
