"""Set any chat model up for one call, and ask what it is, whatever is wrapped round it.

A copy shares the model's connections. Where nothing changes, or a Runnable hides its model, there is no copy.
"""

import re
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langchain_core.runnables.base import RunnableBindingBase
from pydantic import BaseModel, ConfigDict, Field

from think_twice.models.arguments import ArgumentCheck
from think_twice.models.chunked import ChunkedModel
from think_twice.models.extras import Extra, with_extras
from think_twice.models.history import portable_history as portable_history
from think_twice.models.providers import UNLISTED, name_of, profile_of, provider_of
from think_twice.models.reading import as_reader as as_reader
from think_twice.models.requests import Request
from think_twice.models.resending import heeding_call_off
from think_twice.models.samples import as_sample as as_sample
from think_twice.models.samples import uncached as uncached
from think_twice.models.thinking import Effort, takes_sampling
from think_twice.models.tuning import tuned
from think_twice.models.wrappers import AnyRunnable, extended, parts_of, rebuilt

SAMPLING_KEY = "think_twice_sampling"
"""Where a run's `configurable` holds its `Sampling`."""
USAGE_IN_STREAM = Extra(
    "a report of its usage",
    "stream_options|include_usage",
    add=partial(Request.with_settings, settings={"stream_usage": True}),
    remove=partial(Request.with_settings, settings={"stream_usage": False}),
    only_if_named=True,
)

_ARGUMENT_CHECK = ArgumentCheck()
_PENALTIES = ("frequency_penalty", "presence_penalty")


class Sampling(BaseModel):
    """All that a client may change about a model call."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    max_tokens: int | None = Field(None, ge=1)
    reasoning_effort: Effort | None = None
    response_format: dict[str, Any] | None = None
    """In the shape that OpenAI's Chat Completions takes."""


def with_sampling(model: AnyRunnable, sampling: Sampling) -> AnyRunnable:
    """`model` with these settings.

    `max_tokens` only ever lowers the model's limit. A setting that the model would refuse, such as
    a temperature while it thinks, is left out.
    """
    settings = sampling.model_dump(exclude_none=True, exclude=set(_PENALTIES))
    if sampling.response_format == {"type": "text"}:
        del settings["response_format"]
    # Many clients send a penalty of 0 with every request, and mean nothing by it.
    penalties = {name: value for name, value in sampling if name in _PENALTIES and value}
    if penalties:
        extra = Extra(f"the penalties {penalties}", "penalt", add=partial(_penalised, penalties))
        model = rebuilt(model, lambda each: with_extras(each, extra))
    if not settings:
        return model
    return rebuilt(model, lambda part: tuned(part, **settings), (BaseChatModel, RunnableBindingBase))


def _penalised(penalties: dict[str, float], request: Request) -> Request:
    model = request.model
    takes_them = isinstance(model, ChunkedModel) or (
        provider_of(model).has_penalties and takes_sampling(model)
    )
    return request.with_settings(penalties) if takes_them else request


def with_usage_in_stream(model: AnyRunnable) -> AnyRunnable:
    """`model`, reporting its usage when we make it stream, unless the user chose otherwise."""

    def reporting(each: BaseChatModel) -> BaseChatModel:
        return with_extras(each, USAGE_IN_STREAM) if vars(each).get("stream_usage", True) is None else each

    return rebuilt(model, reporting)


def with_whole_arguments(model: AnyRunnable) -> AnyRunnable:
    """`model`, making an invalid tool call of a streamed one whose arguments are not whole JSON."""

    def checking(each: BaseChatModel) -> BaseChatModel:
        own = each.callbacks or []
        if provider_of(each) is UNLISTED or not isinstance(own, list) or _ARGUMENT_CHECK in own:
            return each
        return extended(each, {"callbacks": [_ARGUMENT_CHECK, *own]})

    return rebuilt(model, checking)


def stoppable(model: AnyRunnable) -> AnyRunnable:
    """`model` for a thread that may be called off while it waits for a rate limiter, or to retry."""
    return rebuilt(model, heeding_call_off)


def model_name(model: AnyRunnable) -> str | None:
    return next((name_of(each) or None for each in parts_of(model)), None)


def cache_unit(model: AnyRunnable) -> Literal["prefix", "block", "message"]:
    """Where the provider's prompt cache can match: at any token, or at the end of a block or a message."""
    for first in parts_of(model)[:1]:
        name, cache = name_of(first), profile_of(first).get("cache") or {}
        if "gpt-" in name and (cache.get("explicit") if cache else re.search(r"gpt-[6-9]", name)):
            return "message"
        if "claude" in name or provider_of(first).name.startswith(("anthropic", "bedrock")):
            return "block"
    return "prefix"


def returns_objects(model: AnyRunnable) -> bool:
    """Whether `model` ends in an output parser, as the result of `with_structured_output` does."""
    with suppress(TypeError):  # From a Runnable that does not say what it returns.
        if issubclass(model.OutputType, BaseModel):
            return not issubclass(model.OutputType, BaseMessage)
    steps = [part for part in parts_of(model, Runnable) if len(parts_of(part, Runnable)) == 1]
    # By name, because OpenAI's package wraps its parsers in a class that is not one.
    return any(re.search(r"Parser$|^RunnableAssign$", each.__name__) for each in type(steps[-1]).__mro__)
