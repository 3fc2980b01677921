"""Set any chat model up for one call, and ask what it is, whatever is wrapped round it.

A copy shares the model's connections. Where nothing changes, or a Runnable hides its model, there is no copy.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from langchain_core.exceptions import ContextOverflowError, ModelInvalidRequestError
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableBinding, RunnableSequence
from langchain_core.runnables.base import RunnableBindingBase
from pydantic import BaseModel, ConfigDict, Field

from think_twice.models.arguments import ArgumentCheck
from think_twice.models.chunked import PAPER_MAX_TOKENS, PAPER_SAMPLING, ChunkedModel, Json
from think_twice.models.providers import UNLISTED, name_of, profile_of, provider_of
from think_twice.models.resending import heeding_call_off
from think_twice.models.thinking import (
    SWITCHES,
    Effort,
    budget_within,
    is_thinking_off,
    takes_sampling,
    with_effort,
)
from think_twice.models.wrappers import AnyRunnable, edited, extended, parts_of, rebuilt, values_of

SAMPLING_KEY = "think_twice_sampling"
"""Where a run's `configurable` holds its `Sampling`."""
LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
RANDOMNESS = ("temperature", "top_p", "top_k")

_ARGUMENT_CHECK = ArgumentCheck()
_HAS_SETTINGS = (BaseChatModel, RunnableBindingBase)
_SHAPES_THE_REPLY = (
    *("tools", "tool_choice", "toolConfig", "tool_config", "parallel_tool_calls", "mcp_servers"),
    *("functions", "function_call", "stop", "stop_sequences", "ls_structured_output_format"),
    *("response_format", "format", "response_mime_type", "response_schema", "response_json_schema"),
    *("structured_outputs", "guided_json", "guided_choice", "guided_regex", "grammar", "grammar_type"),
)
_COPYING_TOKENS = 32  # Enough for a short answer, and too few for an essay.
_READING_TOKENS = 4096  # Some models cannot stop thinking.


class Sampling(BaseModel):
    """All that a client may change about a model call."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    max_tokens: int | None = Field(None, ge=1)
    reasoning_effort: Effort | None = None
    response_format: dict[str, Any] | None = None
    """In the shape that OpenAI's Chat Completions takes."""


def with_sampling(model: AnyRunnable, sampling: Sampling) -> AnyRunnable:
    """`model` with these settings.

    `max_tokens` only ever lowers the model's limit. A setting that the model would refuse, such as
    a temperature while it thinks, is left out.
    """
    settings = sampling.model_dump(exclude_none=True)
    if sampling.response_format == {"type": "text"}:
        del settings["response_format"]
    return rebuilt(model, lambda part: tuned(part, **settings), _HAS_SETTINGS) if settings else model


def as_sample(model: AnyRunnable, number: int, *, keeps_temperature: bool = False) -> AnyRunnable:
    """`model` for the number-th independent sample, counted from 1. Later samples must be free to differ."""

    def own_seed(seed: Any) -> Any:
        # A long stride keeps runs with neighbouring seeds apart. A negative seed asks for a random one.
        return (seed + (number - 1) * 1_000_003) % 2**31 if isinstance(seed, int) and seed >= 0 else seed

    def varied(part: Any) -> Any:
        edits = dict.fromkeys(("seed", "random_seed", "sampling_seed"), own_seed)
        if keeps_temperature or (isinstance(part, BaseChatModel) and not takes_sampling(part)):
            return edited(part, edits)
        not_greedy = {
            "temperature": lambda temperature: temperature or PAPER_SAMPLING["temperature"],
            "top_p": lambda top_p: top_p or PAPER_SAMPLING["top_p"],
            "top_k": lambda top_k: None if top_k == 1 else top_k,
        }
        return edited(part, edits | not_greedy)

    return model if number == 1 else rebuilt(model, varied, _HAS_SETTINGS)


def as_reader(model: AnyRunnable) -> AnyRunnable:
    """`model` for a short call that copies an answer out: plain text, as little thinking as it allows."""
    return rebuilt(model, _as_reader, (*_HAS_SETTINGS, RunnableSequence))


def with_usage_in_stream(model: AnyRunnable) -> AnyRunnable:
    """`model`, reporting its usage when we make it stream, unless the user chose otherwise."""

    def reporting(each: BaseChatModel) -> BaseChatModel:
        return (
            extended(each, {"stream_usage": True}) if vars(each).get("stream_usage", True) is None else each
        )

    return rebuilt(model, reporting)


def with_whole_arguments(model: AnyRunnable) -> AnyRunnable:
    """`model`, making an invalid tool call of a streamed one whose arguments are not whole JSON."""

    def checking(each: BaseChatModel) -> BaseChatModel:
        own = each.callbacks or []
        if provider_of(each) is UNLISTED or not isinstance(own, list) or _ARGUMENT_CHECK in own:
            return each
        return extended(each, {"callbacks": [_ARGUMENT_CHECK, *own]})

    return rebuilt(model, checking)


def uncached(model: AnyRunnable) -> AnyRunnable:
    """`model` with LangChain's LLM cache off."""

    def fresh(each: BaseChatModel) -> BaseChatModel:
        cache = get_llm_cache() if each.cache is None else each.cache
        return each if cache is None or cache is False else extended(each, {"cache": False})

    return rebuilt(model, fresh)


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


def portable_history(messages: Sequence[BaseMessage], model: AnyRunnable) -> list[BaseMessage]:
    """`messages` with the blocks of another provider's turns cut down to their text. Tool calls stay.

    LangChain mends ids and signatures, but passes on some blocks that only their author takes.
    """
    provider = next((provider_of(each).name for each in parts_of(model)), "")

    def portable(message: BaseMessage) -> BaseMessage:
        author = message.response_metadata.get("model_provider") or provider
        if author.startswith(provider) or isinstance(message.content, str):
            return message
        return message.model_copy(update={"content": str(message.text), "response_metadata": {}})

    return list(map(portable, messages))


def tuned(part: Any, max_tokens: int | None = None, **settings: Any) -> Any:
    """A model with these settings, which have OpenAI's names, under its own. A binding makes way for them."""
    if max_tokens:
        has_a_limit = any(values_of(vars(part), LIMITS))
        lower = dict.fromkeys(LIMITS, partial(_lowered, max_tokens))
        part = edited(part, lower | {"thinking": partial(budget_within, max_tokens)})
        if isinstance(part, BaseChatModel) and not has_a_limit:
            largest = profile_of(part).get("max_output_tokens", PAPER_MAX_TOKENS)
            settings[provider_of(part).limit] = min(max_tokens, largest)
    if not isinstance(part, BaseChatModel):  # A parser may need the binding's response format.
        return edited(part, dict.fromkeys(settings.keys() - {"response_format"}))
    if isinstance(part, ChunkedModel):
        return extended(edited(part, dict.fromkeys(settings)), {"sampling": settings})
    provider = provider_of(part)
    if provider is not UNLISTED and "reasoning_effort" in settings:
        limit = {name: settings[name] for name in settings.keys() & LIMITS}  # A budget must fit in it.
        part = with_effort(extended(part, limit), settings.pop("reasoning_effort"))
    if provider is not UNLISTED and not takes_sampling(part):
        part = edited(part, dict.fromkeys(RANDOMNESS))
        settings = {name: value for name, value in settings.items() if name not in RANDOMNESS}
    needs_a_schema = provider.name in ("anthropic", "bedrock_converse")
    if needs_a_schema and settings.get("response_format", {}).get("type") == "json_object":
        raise ModelInvalidRequestError("This model takes a response_format only with a json_schema.")
    fields = {name: settings.pop(name) for name in settings.keys() & type(part).model_fields.keys()}
    part = extended(edited(part, dict.fromkeys(fields)), fields)
    return _LastingBinding(bound=part, kwargs=settings) if settings else part


def _lowered(limit: int, own: Any) -> int:
    return min(own, limit) if isinstance(own, int) and own > 0 else limit


def _as_reader(part: Any) -> Any:
    if isinstance(part, RunnableSequence):
        steps = list(filter(parts_of, part.steps))
        return steps[0] if len(steps) == 1 else part
    settings: Json = {"temperature": 0, "max_tokens": _READING_TOKENS}
    plain = dict.fromkeys((*_SHAPES_THE_REPLY, *LIMITS, *RANDOMNESS)) | {"enable_thinking": lambda _: False}
    if not isinstance(part, BaseChatModel):
        return edited(part, plain | dict.fromkeys(SWITCHES))
    if isinstance(part, ChunkedModel):
        if is_thinking_off(part):  # By the user's own switch. A server may ignore ours.
            settings["max_tokens"] = _COPYING_TOKENS
        dropped = _SHAPES_THE_REPLY if is_thinking_off(part) else (*_SHAPES_THE_REPLY, *SWITCHES)
        part = edited(part, dict.fromkeys(dropped))
        bounded = tuned(edited(part, plain), **settings)
        refusals = (ModelInvalidRequestError, ContextOverflowError)  # Of the switch, and of the limit.
        quick = extended(bounded, {"sampling": part.thinking_off})
        return quick.with_fallbacks([bounded, part], exceptions_to_handle=refusals)
    provider, profile, name = provider_of(part).name, profile_of(part), name_of(part)
    if not provider:
        return extended(part, {name: settings[name] for name in settings.keys() & vars(part).keys()})
    part = edited(part, plain)
    if profile.get("reasoning_output") or provider == "ollama" or any(values_of(vars(part), SWITCHES)):
        part = with_effort(part, "medium" if re.match(r"gpt-.*-pro", name) else "none")  # Its lowest.
    if provider == "google_genai":  # Its newer models warn of any temperature.
        del settings["temperature"]
    if is_thinking_off(part):
        settings["max_tokens"] = _COPYING_TOKENS
    return tuned(part, **settings)


class _LastingBinding(RunnableBinding[Any, Any]):
    """LangChain's own binding forgets its arguments when tools are bound."""

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> AnyRunnable:
        model: Any = self.bound
        if "response_format" in self.kwargs and hasattr(model, "root_client"):
            kwargs.setdefault("strict", True)  # OpenAI's SDK takes no other tools beside a format.
        bound: AnyRunnable = model.bind_tools(tools, **kwargs)
        return bound.bind(**{name: value for name, value in self.kwargs.items() if name not in kwargs})
