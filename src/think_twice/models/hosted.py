"""Load a hosted provider's model, so that it thinks, finishes, and waits neither too little nor for ever."""

import re
from contextlib import suppress
from importlib import import_module
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from pydantic import ValidationError

from think_twice.core.errors import describe
from think_twice.models.chunked import PAPER_MAX_TOKENS, Json
from think_twice.models.providers import PROVIDERS, profile_of, provider_of
from think_twice.models.resending import guard
from think_twice.models.sampling import LIMITS, RANDOMNESS, tuned, with_whole_arguments
from think_twice.models.thinking import EFFORTS, SWITCHES, default_effort, takes_sampling, with_effort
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
    if not list(values_of(settings, LIMITS)):
        model = extended(model, _room_to_think(model))
    effort = effort if switches else _default_effort(model, settings)
    return cast(BaseChatModel, with_whole_arguments(tuned(with_effort(model, effort) if effort else model)))


def _default_effort(model: BaseChatModel, settings: Json) -> str | None:
    """Thinking is ours to turn on only if that costs the user none of their own settings."""
    effort = default_effort(model)
    chose_sampling = any(settings.get(name) not in (None, 1) for name in RANDOMNESS)
    if effort and chose_sampling and profile_of(model).get("temperature"):
        return effort if takes_sampling(with_effort(model, effort)) else None
    return effort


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
