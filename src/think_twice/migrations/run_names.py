"""Releases 0.2 and 0.3 named a runnable's saved run by a hash of all its models' fields and its options.

That hash must stay exactly as it was, with its faults. Today's is in `engine/fingerprint.py`.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda
from pydantic import BaseModel

from think_twice.migrations.models_0_3 import as_loaded_by_0_3

_DEPTH = 6
_OPTIONS_OF_0_3 = (
    *("max_rounds", "converge_after", "second_opinion", "escalate_to", "key", "labels", "agree", "reader"),
    *("verify", "template", "draft", "token_budget", "time_budget", "on_error", "review", "keep_reasoning"),
    *("stream_drafts", "max_chains", "lead", "parallel"),
)


def names_in_0_3(
    name: str | None,
    models: Sequence[Runnable[Any, Any]],
    options: Mapping[str, object],
    schema: str | None,
    chosen: Mapping[str, object],
) -> Iterator[list[str | None]]:
    """What may have stood for a runnable in its run's name. `chosen` is what the config picked."""
    for old_options in options_as_they_were(options):
        for old_models in as_loaded_by_0_3(models):
            yield [name or fingerprint(old_models, old_options), schema, fingerprint(chosen)]


def options_as_they_were(options: Mapping[str, object]) -> list[dict[str, object]]:
    """The forms that they may have had. `lead` without `max_chains` used to leave that at 1."""
    same = {name: options[name] for name in _OPTIONS_OF_0_3}
    return [same] if same["max_chains"] == 1 else [same, same | {"max_chains": 1}]


def fingerprint(*values: object) -> str:
    return hashlib.sha256(ascii(_described(values, _DEPTH)).encode()).hexdigest()[:12]


def _described(value: object, depth: int) -> object:
    if value is None or isinstance(value, str | int | float):
        return value
    parts = _parts(value) if depth else []
    return type(value).__qualname__, [_described(part, depth - 1) for part in parts]


def _parts(value: object) -> list[object]:
    match value:
        case list() | tuple():
            return list(value)
        case Mapping():
            return [*sorted(value.items(), key=lambda item: str(item[0]))]
        case BaseModel():
            fields = type(value).model_fields
            return [getattr(value, name, None) for name, field in fields.items() if field.repr]
        case RunnableLambda():
            return [getattr(value, "name", None), getattr(value, "func", None) or value.afunc]
        case partial():
            return [value.func, value.args, value.keywords]
        case FunctionType():
            constants = [each for each in value.__code__.co_consts if isinstance(each, str | int | float)]
            return [value.__qualname__, *constants, *(value.__defaults__ or ()), *_captured(value)]
    return []


def _captured(function: FunctionType) -> list[object]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            values.append(cell.cell_contents)
    return [each for each in values if isinstance(each, str | int | float | tuple | Runnable)]
