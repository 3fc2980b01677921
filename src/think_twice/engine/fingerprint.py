"""Recognise a model and its options again, also in another process."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda
from pydantic import BaseModel

_DEPTH = 6


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(ascii(_described(values, _DEPTH)).encode()).hexdigest()[:12]


def _described(value: Any, depth: int) -> Any:
    """The settings in `value`. Clients, secrets and addresses in memory count only by their type."""
    if value is None or isinstance(value, str | int | float):
        return value
    parts = _parts(value) if depth else []
    return type(value).__qualname__, [_described(part, depth - 1) for part in parts]


def _parts(value: Any) -> list[Any]:
    match value:
        case list() | tuple():
            return list(value)
        case Mapping():
            return sorted(value.items(), key=lambda item: str(item[0]))
        case BaseModel():
            return [
                getattr(value, name, None) for name, field in type(value).model_fields.items() if field.repr
            ]
        case RunnableLambda():
            return [getattr(value, "name", None), getattr(value, "func", None) or value.afunc]
        case partial():
            return [value.func, value.args, value.keywords]
        case FunctionType():
            constants = [each for each in value.__code__.co_consts if isinstance(each, str | int | float)]
            return [value.__qualname__, *constants, *(value.__defaults__ or ()), *_captured(value)]
    return []


def _captured(function: FunctionType) -> list[Any]:
    """What a closure was made with. Lists and the like are left out, as they tend to fill up."""
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            values.append(cell.cell_contents)
    return [each for each in values if isinstance(each, str | int | float | tuple | Runnable)]
