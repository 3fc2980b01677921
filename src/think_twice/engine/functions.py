"""What a user's function is made of, as far as that stays the same from one run to the next."""

import dis
from contextlib import suppress
from types import CodeType, FunctionType

_CHANGING_METHODS = {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}


def words_of(function: FunctionType) -> list[object]:
    """Its names and constants. Its bytecode would change with Python's version."""
    return _words_in(function.__code__)


def steady_variables(function: FunctionType) -> dict[str, object]:
    """What a closure was made with, apart from what it changes itself, such as a list of its calls."""
    changed = _names_changed_by(function.__code__)
    variables: dict[str, object] = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in changed:
            with suppress(ValueError):  # The variable has no value yet.
                variables[name] = cell.cell_contents
    return variables


def steady_attributes(holder: object) -> dict[str, object]:
    """An object's attributes, apart from those that its own methods change."""
    changed: set[object] = set()
    for name, method in vars(type(holder)).items():
        if isinstance(method, FunctionType) and name not in ("__init__", "__post_init__"):
            changed |= _names_changed_by(method.__code__)
    return {name: value for name, value in getattr(holder, "__dict__", {}).items() if name not in changed}


def _words_in(code: CodeType) -> list[object]:
    words: list[object] = [*code.co_names]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            words += _words_in(constant)
        elif isinstance(constant, str | int | float | tuple):
            words.append(constant)
    return words


def _names_changed_by(code: CodeType) -> set[object]:
    """The names in `name = ...`, `name[key] = ...`, `name[key] += ...`, `name.append(...)`"""
    steps = list(dis.get_instructions(code))
    changed: set[object] = set()
    for index, step in enumerate(steps):
        if step.opname in ("STORE_DEREF", "STORE_ATTR"):
            changed.add(step.argval)
        elif step.opname == "STORE_SUBSCR" or (step.opname, step.argval) == ("COPY", 2):
            changed.add(steps[index - 2].argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _CHANGING_METHODS:
            changed.add(steps[index - 1].argval)
    return changed
