"""Reach the chat models inside a Runnable, and their settings, wherever LangChain keeps them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from operator import is_not
from typing import Any, TypeVar, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableConfig, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable
from pydantic import BaseModel

AnyRunnable = Runnable[Any, Any]
Part = TypeVar("Part", bound=BaseModel)
Edits = Mapping[str, Callable[[Any], Any] | None]

_WRAPPERS = (RunnableBindingBase, RunnableWithFallbacks, RunnableSequence, DynamicRunnable)
# What `init_chat_model` returns for `configurable_fields`. The class and its `_model` are private.
_CONFIGURABLE = "_ConfigurableModel"
_PARTS = ("bound", "runnable", "fallbacks", "first", "middle", "last", "default", "alternatives")
_GROUPS = {  # Settings that hold more settings.
    *("kwargs", "model_kwargs", "extra_body", "sampling", "options", "generation_config"),
    *("additional_model_request_fields", "output_config", "chat_template_kwargs"),
}


def rebuilt(runnable: AnyRunnable, change: Callable[[Any], Any], kind: Any = BaseChatModel) -> AnyRunnable:
    """`runnable` with `change` applied to each part of that kind, innermost first. The rest is not copied."""

    def walk(value: Any) -> Any:
        if isinstance(value, _WRAPPERS):
            old = {name: part for name, part in vars(value).items() if name in _PARTS}
            value = value if (new := walk(old)) is old else value.model_copy(update=new)
        elif isinstance(value, list | dict):
            parts = list(value.values()) if isinstance(value, dict) else value
            if any(map(is_not, changed := list(map(walk, parts)), parts)):
                value = dict(zip(value, changed, strict=True)) if isinstance(value, dict) else changed
        return change(value) if isinstance(value, kind) else value

    return cast(AnyRunnable, walk(runnable))


def is_configurable(runnable: AnyRunnable) -> bool:
    """Whether a run's config can choose its model or its settings."""
    parts = parts_of(runnable, Runnable)
    return any(isinstance(part, DynamicRunnable) or type(part).__name__ == _CONFIGURABLE for part in parts)


def resolved(runnable: AnyRunnable, config: RunnableConfig) -> AnyRunnable:
    """`runnable` with each configurable model replaced by the one that `config` chooses."""
    chosen: dict[str, Any] = {}
    for binding in parts_of(runnable, RunnableBindingBase):
        chosen |= binding.config.get("configurable", {})
    choice = RunnableConfig(configurable=chosen | config.get("configurable", {}))

    def concrete(part: Any) -> Any:
        if isinstance(part, DynamicRunnable):
            model, _ = part.prepare(choice)
            return model.with_config(part.config) if part.config else model
        return part._model(choice) if type(part).__name__ == _CONFIGURABLE else part

    return rebuilt(runnable, concrete, Runnable)


def parts_of(runnable: AnyRunnable, kind: Any = BaseChatModel) -> list[Any]:
    """The parts of that kind, in the order in which they would run. A wrapper follows what it wraps."""
    parts: list[Any] = []
    rebuilt(runnable, lambda part: parts.append(part) or part, kind)  # type: ignore[func-returns-value]
    return parts


def values_of(settings: Mapping[str, Any], names: Collection[str]) -> Iterator[Any]:
    """The value of each setting that has one of these names."""
    for name, value in settings.items():
        if name in names:
            yield value
        elif name in _GROUPS and isinstance(value, Mapping):
            yield from values_of(value, names)


def edited(part: Part, edits: Edits) -> Part:
    """A model or a binding with a function applied to each named setting that is set. `None` removes one."""
    changes = _changes(vars(part), edits)
    return part.model_copy(update=changes) if changes else part


def edited_settings(settings: Mapping[str, Any], edits: Edits) -> dict[str, Any]:
    """The same for a call's keyword arguments."""
    changes = _changes(settings, edits)
    kept = {name: value for name, value in settings.items() if name not in changes}
    return kept | {name: value for name, value in changes.items() if value is not None}


def reverted(part: Part, before: Mapping[str, Any], after: Mapping[str, Any]) -> Part:
    """A model with the step from `before` to `after` undone, but for settings that have changed since."""
    changes = _reversions(vars(part), before, after)
    return part.model_copy(update=changes) if changes else part


def extended(part: Part, settings: Mapping[str, Any]) -> Part:
    """A model with these settings too. A group keeps the settings that it has."""
    return part.model_copy(update=_merged(vars(part), settings)) if settings else part


def _changes(settings: Mapping[str, Any], edits: Edits) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for name, value in settings.items():
        if name in _GROUPS and isinstance(value, Mapping) and _changes(value, edits):
            changes[name] = edited_settings(value, edits)
        elif name in edits and value is not None and (new := (edit := edits[name]) and edit(value)) != value:
            changes[name] = new
    return changes


def _reversions(
    now: Mapping[str, Any], before: Mapping[str, Any], after: Mapping[str, Any]
) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for name, ours in after.items():
        if name.startswith("_") or ours == before.get(name):
            continue
        if name in _GROUPS and isinstance(ours, Mapping) and isinstance(now.get(name), Mapping):
            group = {**now[name], **_reversions(now[name], before.get(name) or {}, ours)}
            changes[name] = {key: value for key, value in group.items() if value is not None}
        elif now.get(name) == ours:
            changes[name] = before.get(name)
    return changes


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    groups = {name: old.get(name) or {} for name in new.keys() & _GROUPS}
    return {**new, **{name: {**group, **_merged(group, new[name])} for name, group in groups.items()}}
