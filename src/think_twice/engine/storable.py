"""Turn any value into JSON that every checkpointer can hold, and back."""

import base64
import json
from collections.abc import Callable
from typing import Any

from pydantic_core import to_jsonable_python

ENCODED = "__think_twice_escaped__"
"""The key of an object that stands for a value which JSON cannot hold. It is part of stored formats."""

_DECODERS: dict[str, Callable[[str], Any]] = {"bytes": base64.b64decode, "json": json.loads}
_CONTAINERS = (dict, list)
_MOST_BITS = 62
_MOST_DEPTH = 60


def storable(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else _without_lone_surrogates(value)
    if isinstance(value, int) and value.bit_length() <= _MOST_BITS:
        return value
    if value is None or isinstance(value, float):
        return value
    if isinstance(value, int) or depth > _MOST_DEPTH:
        return {ENCODED: ["json", json.dumps(value, default=str)]}
    if isinstance(value, dict):
        return _storable_fields(value, depth + 1)
    if isinstance(value, (list, tuple)):
        return [storable(each, depth + 1) for each in value]
    if isinstance(value, bytes):
        return {ENCODED: ["bytes", base64.b64encode(value).decode()]}
    return storable(to_jsonable_python(value, fallback=str), depth + 1)


def from_storable(value: Any) -> Any:
    if not isinstance(value, _CONTAINERS):
        return value
    if isinstance(value, list):
        return list(map(from_storable, value))
    if ENCODED in value:
        match value[ENCODED]:
            case ["bytes" | "json" as kind, str(text)]:
                return _DECODERS[kind](text)
    fields = dict(value)
    for name, each in value.items():
        if isinstance(each, _CONTAINERS):
            fields[name] = from_storable(each)
    return fields


def _storable_fields(fields: dict[Any, Any], depth: int) -> dict[str, Any]:
    stored = {}
    for name, value in fields.items():
        is_plain_name = isinstance(name, str) and name.isascii()
        if value is not None:  # Much of a provider's metadata is empty.
            value = storable(value, depth)
        stored[name if is_plain_name else storable(str(name))] = value
    return stored


def _without_lone_surrogates(text: str) -> str:
    """Half of a surrogate pair fits no checkpoint, and no later request."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
