"""Load a hosted provider's model, so that it thinks, finishes, and waits neither too little nor for ever."""

import re
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from pydantic import ValidationError

from think_twice.core.errors import describe
from think_twice.models.chunked import PAPER_MAX_TOKENS, Json
from think_twice.models.extras import Extra, default, with_extras
from think_twice.models.history import taking_any_history
from think_twice.models.providers import PROVIDERS, UNLISTED, profile_of, provider_of
from think_twice.models.requests import Request
from think_twice.models.resending import guard
from think_twice.models.sampling import USAGE_IN_STREAM, with_whole_arguments
from think_twice.models.structured import is_unforceable_claude
from think_twice.models.thinking import (
    EFFORTS,
    SWITCHES,
    THINKING_WORDS,
    default_effort,
    takes_sampling,
    with_effort,
)
from think_twice.models.tuning import LIMIT_WORDS, LIMITS, RANDOMNESS, tuned
from think_twice.models.wrappers import extended, values_of

TIMEOUT = 3600
"""Seconds of silence. A provider that hides its reasoning sends nothing until the model has thought."""


def split_spec(spec: str, provider: str | None = None) -> tuple[str, str | None]:
    """The model's name, and its provider if that is known."""
    from langchain.chat_models.base import _parse_model  # Private, but it alone knows a bare name's provider.

    with suppress(ValueError):
        return _parse_model(spec, provider)
    return spec, None


def load_hosted(spec: str, settings: Json) -> BaseChatModel:
    name, prefix = split_spec(spec, settings.pop("model_provider", None))
    if not prefix:
        raise ValueError(
            f"Cannot load the model {spec!r}. "
            "Write it as 'provider:name' or 'local:REPO_OR_FOLDER', or give the base URL that serves it."
        )
    if prefix == "bedrock" and re.search(r"anthropic\.claude|amazon\.nova", name):
        prefix = "bedrock_converse"  # The older client cannot think and give structured output too.
    if prefix == "huggingface":  # That client returns the prompt as part of the reply.
        raise ValueError(f"Use 'local:{name}' to run a Hugging Face model.")
    switches = list(values_of(settings, SWITCHES))
    is_ours_to_translate = prefix in PROVIDERS and len(switches) == 1 and switches[0] in EFFORTS
    effort = settings.pop("reasoning_effort", None) if is_ours_to_translate else None
    try:
        model = _build(prefix, name, settings)
    except ImportError:
        raise  # It names the package to install.
    except Exception as error:
        raise ValueError(f"Cannot load the model {spec!r}. {_why_not_loaded(error)}") from None

    with suppress(AttributeError):  # An SDK that has changed keeps its own retries.
        guard(model)
    if prefix not in PROVIDERS and provider_of(model) is UNLISTED:
        return cast(BaseChatModel, model)
    model = _with_thinking(model, settings, effort, has_switch=bool(switches))
    return cast(BaseChatModel, taking_any_history(with_whole_arguments(model)))


def _with_thinking(
    built: BaseChatModel, settings: Json, effort: str | None, *, has_switch: bool
) -> BaseChatModel:
    """The model, thinking as the user asked or else by default. What we chose for it may be given up."""
    roomy = built if list(values_of(settings, LIMITS)) else extended(built, _room_to_think(built))
    chosen = effort if has_switch else _default_effort(roomy, settings)
    thinking = with_effort(roomy, chosen) if chosen else roomy
    if chosen == "none" and settings.get("temperature") is not None and provider_of(built).name == "openai":
        # LangChain took it away from a GPT-5, as it had not yet been told that the model will not think.
        thinking = extended(thinking, {"temperature": settings["temperature"]})
    model: BaseChatModel = tuned(thinking)

    extras = []
    if not has_switch:
        extras.append(default("our setting for thinking", THINKING_WORDS, roomy, thinking))
    if vars(model).get("use_responses_api") and not vars(built).get("use_responses_api"):
        on_chat_api = extended(model, {"use_responses_api": None, "store": vars(built)["store"]})
        extras.append(default("the Responses API", r"responses|\b404\b", on_chat_api, model))
    if roomy is not built:
        extras.append(default("our token limit", LIMIT_WORDS, built, roomy))
    if vars(model).get("stream_usage") and provider_of(model).defaults.get("stream_usage"):
        extras += [] if "stream_usage" in settings else [USAGE_IN_STREAM]
    if provider_of(model).name == "ollama":  # Nothing says beforehand which of its models can think.
        remove = partial(Request.edited, edits={"reasoning": None})
        extras.append(Extra("thinking", "does not support thinking", remove=remove, only_if_named=True))
    if is_unforceable_claude(model) and "profile" not in settings:
        # Unless the profile says this, an agent forces a tool call to get its structured response.
        model = extended(model, {"profile": {**(model.profile or {}), "structured_output": True}})
    return with_extras(model, *extras)


def _default_effort(model: BaseChatModel, settings: Json) -> str | None:
    """Thinking is ours to turn on only if that costs the user none of their own settings."""
    effort = default_effort(model)
    profile = profile_of(model)
    chose_sampling = any(settings.get(name) not in (None, 1) for name in RANDOMNESS)
    if not (effort and chose_sampling and profile.get("temperature")):
        return effort
    if takes_sampling(with_effort(model, effort)):
        return effort
    # OpenAI's models take a temperature only when told not to think.
    if provider_of(model).name != "openai" or "none" not in profile.get("reasoning_effort_levels", ()):
        return None
    thinks_unasked = profile.get("reasoning_effort_default", "none") != "none"
    return effort if thinks_unasked else "none"


def _build(prefix: str, name: str, settings: Json) -> Any:
    from langchain.chat_models import init_chat_model

    if provider := PROVIDERS.get(prefix):
        renamed = {"max_tokens": provider.limit, "region": "region_name"}
        given = {renamed.get(key, key): value for key, value in settings.items() if key != "timeout"}
        settings = {**provider.defaults, **_waits(provider.name, settings.get("timeout", TIMEOUT)), **given}
    if provider and provider.subclass and "thinking" not in settings:
        with suppress(ModuleNotFoundError):  # Then `init_chat_model` names the package to install.
            module = import_module(f"think_twice.models.{prefix.removesuffix('_converse')}")
            return getattr(module, provider.subclass)(model=name, **settings)
    return init_chat_model(name, model_provider=prefix, **settings)


def _waits(provider: str, timeout: Any) -> Json:
    """Each package's settings for that many seconds of silence."""
    match provider if isinstance(timeout, int | float) else None:
        case "anthropic" | "deepseek" | "openai":
            return {"timeout": timeout, "stream_chunk_timeout": timeout}
        case "bedrock" | "bedrock_converse" | "mistralai":
            return {"timeout": max(1, round(timeout))}
        case "openrouter":
            return {"timeout": round(timeout * 1000)}
    return {"timeout": timeout}


def _room_to_think(model: BaseChatModel) -> Json:
    """Bedrock's own limit is too low, and so is LangChain's for a Claude that it does not know.

    Not the model's largest limit, because Bedrock counts all of it against the quota.
    """
    provider, profile = provider_of(model).name, profile_of(model)
    is_low = provider.startswith("bedrock") or (
        provider == "anthropic" and "max_output_tokens" not in profile
    )
    half_the_context = profile.get("max_input_tokens", 2 * PAPER_MAX_TOKENS) // 2
    room = min(PAPER_MAX_TOKENS, half_the_context, profile.get("max_output_tokens", 32_000))
    return {"max_tokens": room} if is_low and profile.get("reasoning_output") else {}


def _why_not_loaded(error: Exception) -> str:
    if isinstance(error, ValidationError):  # Its full text would show the key.
        return " ".join(": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
    return describe(error)
