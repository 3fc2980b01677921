"""Make a sample fresh: free to differ from the others, and not answered by a cache."""

import random
from collections.abc import Mapping
from functools import partial
from typing import Any

from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables.base import RunnableBindingBase

from think_twice.models.chunked import PAPER_SAMPLING, ChunkedModel
from think_twice.models.extras import Extra, with_extras
from think_twice.models.providers import UNLISTED, provider_of
from think_twice.models.requests import Request, uses_responses_api
from think_twice.models.wrappers import AnyRunnable, extended, parts_of, rebuilt, values_of

SEEDS = ("seed", "random_seed", "sampling_seed")

_STOPS = ("stop", "stop_sequences")
_NEARLY_ZERO = 0.01  # Groq's package stores 0 as 1e-8, and users of servers that refuse 0 do the like.
_STRIDE = 1_000_003  # Keeps the samples of runs with neighbouring seeds apart.
_SEED_RANGE = 2**31
_FREED = {"temperature": PAPER_SAMPLING["temperature"], "top_p": PAPER_SAMPLING["top_p"], "top_k": None}
_FREED |= {"do_sample": True}
_DECISIVE = frozenset((*SEEDS, *_FREED))
_random = random.SystemRandom()  # The user's program may have seeded the shared one.


def as_sample(
    model: AnyRunnable,
    number: int,
    *,
    keeps_temperature: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> AnyRunnable:
    """`model` for the number-th independent sample, counted from 1. The first is the user's own call.

    `settings` are those that will be bound to it later, such as an agent's `model_settings`.
    """
    if number == 1:
        return model
    extras = [
        Extra("a seed for each sample", "seed", add=partial(_with_own_seed, number)),
        Extra("a mark for each sample", "stop.?sequence|max_tool_calls", add=_with_own_mark),
    ]
    if not keeps_temperature:
        extras.append(Extra("a temperature above 0", "temperature|top.?[pk]", add=_not_greedy))
    groups = [settings or {}, *map(vars, parts_of(model, (BaseChatModel, RunnableBindingBase)))]
    has_settings = any(any(True for _ in values_of(group, _DECISIVE)) for group in groups)

    def fresh(each: BaseChatModel) -> BaseChatModel:
        # A model of an unknown class may keep state, as fakes do, so it is copied only for a reason.
        is_known = isinstance(each, ChunkedModel) or provider_of(each) is not UNLISTED
        return with_extras(each, *extras) if is_known or has_settings else each

    return uncached(rebuilt(model, fresh))


def uncached(model: AnyRunnable) -> AnyRunnable:
    """`model` with LangChain's LLM cache off. One that matches similar prompts would answer every sample."""

    def without_cache(each: BaseChatModel) -> BaseChatModel:
        cache = get_llm_cache() if each.cache is None else each.cache
        return each if cache is None or cache is False else extended(each, {"cache": False})

    return rebuilt(model, without_cache)


def fixed_draw(settings: Mapping[str, Any]) -> str | None:
    """What makes every call with these settings give the same reply, if anything does."""
    if all(value is None for value in values_of(settings, _DECISIVE)):
        return None
    if any(_is_greedy(name, value) for name in _FREED for value in values_of(settings, [name])):
        return "greedy"
    seeds = [seed for seed in values_of(settings, SEEDS) if isinstance(seed, int) and seed >= 0]
    return f"seed {seeds[-1]}" if seeds else None


def _is_greedy(name: str, value: object) -> bool:
    if not isinstance(value, int | float):
        return False
    return value == 1 if name == "top_k" else value <= _NEARLY_ZERO


def _not_greedy(request: Request) -> Request:
    def freed(name: str, value: object) -> object:
        return _FREED[name] if _is_greedy(name, value) else value

    return request.edited({name: partial(freed, name) for name in _FREED})


def _with_own_seed(number: int, request: Request) -> Request:
    """A seed also makes the request differ from the others, so a gateway's cache has no reply for it."""

    def own(seed: object) -> int:
        if isinstance(seed, int) and seed >= 0:  # A negative one asks for a random seed.
            return (seed + (number - 1) * _STRIDE) % _SEED_RANGE
        return _random.randrange(_SEED_RANGE)

    if request.values(SEEDS):
        return request.edited(dict.fromkeys(SEEDS, own))
    model = request.model
    name = model.seed_setting if isinstance(model, ChunkedModel) else provider_of(model).seed
    return request.with_settings({name: own(None)}) if name else request


def _with_own_mark(request: Request) -> Request:
    """Two APIs have no seed. There, a setting that can never take effect makes the request differ."""
    unreachable = _random.randrange(_STRIDE, _SEED_RANGE)
    if uses_responses_api(request) and not request.values(["max_tool_calls"]):
        return request.with_settings({"max_tool_calls": unreachable})
    if provider_of(request.model).name != "anthropic":
        return request
    stop = f"<|sample {unreachable}|>"
    if request.values(_STOPS):
        return request.edited(dict.fromkeys(_STOPS, lambda own: [*own, stop]))
    return request.with_settings({"stop_sequences": [stop]})
