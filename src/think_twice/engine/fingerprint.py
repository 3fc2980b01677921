"""Recognise a runnable again by what it sends: in another process, and after a library's upgrade.

A fingerprint has one hash for each setting, and two are compared on the settings that both have. So a field
that an upgrade adds or removes changes nothing, whereas another prompt or temperature does.
"""

import re
from collections.abc import Mapping
from enum import Enum
from functools import partial
from types import FunctionType, MethodType

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.base import RunnableBindingBase
from pydantic import BaseModel

from think_twice.engine.functions import steady_attributes, steady_variables, words_of
from think_twice.engine.log import digest
from think_twice.engine.sources import Sources, sources_among

Fingerprint = dict[str, str]
"""A hash of each setting's value, under a hash of its path. It holds no prompt and no secret."""

_NOT_SENT = re.compile(r"^(callbacks|tags|metadata)$|timeout|retries|api_?key|secret_|password")
_LANGCHAINS_OWN = BaseChatModel.model_fields.keys() - {"name"}
"""Such as the cache and the profile. None of these reaches the provider."""
_COLLECTIONS = (list, set, frozenset, Mapping)
_FUNCTIONS = (FunctionType, MethodType, partial)
_MOST_DEPTH = 40
_LONG_COLLECTION = 32


def fingerprint(**settings: object) -> Fingerprint:
    return _walked(settings).fingerprint


def fingerprint_and_sources(**settings: object) -> tuple[Fingerprint, Sources]:
    """The sources are the objects that the fingerprint does not look into, apart from a model's own."""
    walk = _walked(settings)
    return walk.fingerprint, sources_among(walk.unopened)


def _walked(settings: Mapping[str, object]) -> "_Walk":
    walk = _Walk()
    for name, value in settings.items():
        walk.note(name, walk.described(value, name))
    return walk


def matches(saved: Fingerprint, current: Fingerprint) -> bool:
    return all(saved[path] == current[path] for path in saved.keys() & current.keys())


class _Walk:
    """Describes a value as JSON. An object is described by its type, and its fields are noted apart."""

    def __init__(self) -> None:
        self.fingerprint: Fingerprint = {}
        self.unopened: list[object] = []
        self._inside: set[int] = set()

    def note(self, path: str, description: object) -> None:
        self.fingerprint[digest(path)[:8]] = digest(description)[:10]

    def described(self, value: object, path: str, *, is_step: bool = False) -> object:
        """A step of a pipe may build the prompt, so all that it holds counts."""
        if isinstance(value, Enum):
            return str(value)
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) in self._inside or len(self._inside) > _MOST_DEPTH:
            return None
        self._inside.add(id(value))
        description = self._compound(value, path, is_step)
        self._inside.remove(id(value))
        return description

    def _compound(self, value: object, path: str, is_step: bool) -> object:
        match value:
            case type():
                return value.__qualname__
            case list() | tuple():
                return self._items(dict(enumerate(value)), path, is_step)
            case set() | frozenset():
                return sorted(str(each) for each in value if isinstance(each, str | int | float))
            case Mapping():
                return self._items(value, path, is_step)
            case BaseMessage():  # Without its id, which may be new in every process.
                calls = [[call["name"], call["args"]] for call in getattr(value, "tool_calls", ())]
                return self.described([value.type, value.name, value.content, calls], path)
            case RunnableLambda():
                return self.described(getattr(value, "func", None) or value.afunc, path, is_step=True)
            case partial():
                function = self.described(value.func, f"{path}/function", is_step=is_step)
                return [function, self.described([value.args, value.keywords], path)]
            case FunctionType():
                return self._function(value, path, is_step)
            case MethodType():
                return [value.__name__, self.described(value.__self__, path, is_step=is_step)]
            case BaseChatModel():
                found_before = len(self.unopened)
                self._note_fields(value, path)
                del self.unopened[found_before:]  # Its clients only carry what its fields say.
            case BaseModel():
                self._note_fields(value, path)
            case _ if is_step or isinstance(value, Runnable):
                self._note_attributes(steady_attributes(value), path)
            case _:
                self.unopened.append(value)
        return type(value).__qualname__  # A client or a secret counts by this alone.

    def _items(self, items: Mapping[object, object] | dict[int, object], path: str, is_step: bool) -> object:
        if len(items) > _LONG_COLLECTION:  # Such as documents, which must not each add to the fingerprint.
            walk = _Walk()
            walk._inside = self._inside
            walk.unopened = self.unopened
        else:
            walk = self
        descriptions = {
            str(key): walk.described(each, f"{path}/{key}", is_step=is_step) for key, each in items.items()
        }
        return descriptions if walk is self else [descriptions, walk.fingerprint]

    def _note_fields(self, model: BaseModel, path: str) -> None:
        for name, field in type(model).model_fields.items():
            is_langchains = isinstance(model, BaseChatModel) and name in _LANGCHAINS_OWN
            if is_langchains or not field.repr or _NOT_SENT.search(name):
                continue
            value = getattr(model, name, None)
            if isinstance(model, RunnableBindingBase) and name == "config":
                value = model.config.get("configurable")  # The rest is for tracing.
            if isinstance(value, str | int | float | None) and value == field.default:
                self.note(f"{path}/{name}", "the default")  # Whatever that is after an upgrade.
            else:
                self.note(f"{path}/{name}", [self.described(value, f"{path}/{name}")])

    def _function(self, function: FunctionType, path: str, is_step: bool) -> object:
        words = words_of(function)
        defaults = self.described([function.__defaults__, function.__kwdefaults__], f"{path}/defaults")
        captured: dict[str, object] = {}
        for name, value in steady_variables(function).items():
            if isinstance(value, str | int | float | tuple | Runnable):
                captured[name] = self.described(value, f"{path}/{name}")
            elif is_step and isinstance(value, (*_COLLECTIONS, *_FUNCTIONS, BaseMessage, Enum)):
                captured[name] = self.described(value, f"{path}/{name}", is_step=True)
            elif is_step:  # Of an object, only what the function reads.
                attributes = steady_attributes(value).items()
                self._note_attributes(
                    {key: each for key, each in attributes if key in words}, f"{path}/{name}"
                )
                if any(isinstance(word, str) and hasattr(type(value), word) for word in words):
                    self.unopened.append(value)  # It uses a method, which may read anything.
        return [function.__qualname__, words, defaults, captured]

    def _note_attributes(self, attributes: Mapping[str, object], path: str) -> None:
        for name, value in attributes.items():
            if not _NOT_SENT.search(name):
                self.note(f"{path}/{name}", self.described(value, f"{path}/{name}"))
