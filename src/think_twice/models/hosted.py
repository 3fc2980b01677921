"""Load a hosted provider's model, with the settings that its row in `PROVIDERS` asks for."""

import re
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import ValidationError

from think_twice.core.errors import describe
from think_twice.models.chunked import Json
from think_twice.models.providers import PROVIDERS, TIMEOUT, provider_of
from think_twice.models.sampling import takes_sampling, tuned
from think_twice.models.thinking import EFFORTS

# The names for which LangChain infers one of our providers.
_BARE_NAMES = {
    "openai": r"gpt-|o[13]|chatgpt",
    "anthropic": r"claude",
    "bedrock": r"(?:amazon|anthropic|meta)\.",
    "mistralai": r"mi[sx]tral",
    "deepseek": r"deepseek",
}


def load_hosted(spec: str, settings: Json) -> BaseChatModel:
    settings = dict(settings)
    named = settings.pop("model_provider", None)
    prefix, name = _split(f"{named}:{spec}" if named else spec)
    if prefix == "huggingface":  # That client returns the prompt as part of the reply.
        raise ValueError(f"Use 'local:{name}' to run a Hugging Face model.")
    others = {key: value for key, value in settings.items() if key != "reasoning_effort"}
    is_ours_to_translate = prefix in PROVIDERS and not _mentions_thinking(others)
    effort = None
    if is_ours_to_translate and settings.get("reasoning_effort") in EFFORTS:
        effort = settings.pop("reasoning_effort")
    try:
        model = _build(prefix, name, settings)
    except ImportError:
        raise  # It names the package to install.
    except Exception as error:
        raise ValueError(f"Cannot load the model {spec!r}. {_why_not_loaded(error)}") from None

    provider = provider_of(model)
    provider.prepare(model)
    if not _mentions("max_.*tokens|num_predict", settings) and (room := provider.room(model)):
        model = tuned(model, {"max_tokens": room})
    if effort is None and not _mentions_thinking(settings):
        effort = _default_effort(model, settings)
    return tuned(model, {"reasoning_effort": effort} if effort else {})


def _split(spec: str) -> tuple[str | None, str]:
    prefix, _, name = spec.partition(":")
    if not name or prefix not in (*PROVIDERS, "huggingface"):
        is_bare = not name or "." in prefix  # Bedrock's names have a colon in them.
        inferred = (each for each, start in _BARE_NAMES.items() if is_bare and re.match(start, spec, re.I))
        prefix, name = next(inferred, ""), spec
    if prefix == "bedrock" and re.search(r"anthropic\.claude|amazon\.nova", name):
        prefix = "bedrock_converse"  # The older client cannot think and give structured output too.
    return prefix or None, name


def _build(prefix: str | None, name: str, settings: Json) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    provider = PROVIDERS.get(prefix or "")
    if provider:
        timeout = settings.get("timeout", TIMEOUT)
        waits = provider.timeout(timeout) if isinstance(timeout, int | float) else {"timeout": timeout}
        renamed = {provider.renamed.get(key, key): value for key, value in settings.items()}
        settings = provider.defaults | waits | renamed | {"timeout": waits["timeout"]}
    if not (provider and provider.subclass) or "thinking" in settings:
        model: BaseChatModel = init_chat_model(name, model_provider=prefix, **settings)
        return model
    try:
        subclass: Callable[..., BaseChatModel] = resolve_name(f"think_twice.models.{provider.subclass}")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{prefix}: models need the `providers` extra ({error.name} is missing). "
            f"Or run: pip install {provider.package}"
        ) from None
    return subclass(model=name, **settings)


def _default_effort(model: BaseChatModel, settings: Json) -> str | None:
    """Thinking is ours to turn on only if that costs the user none of their own settings."""
    effort = provider_of(model).default_effort(model)
    chose_sampling = any(settings.get(name) not in (None, 1) for name in ("temperature", "top_p", "top_k"))
    if effort and chose_sampling and takes_sampling(model):
        return effort if takes_sampling(tuned(model, {"reasoning_effort": effort})) else None
    return effort


def _mentions_thinking(settings: Json) -> bool:
    return _mentions("think|reason|effort", settings)


def _mentions(names: str, settings: Any) -> bool:
    """Whether a setting at any depth has such a name."""
    entries = settings.items() if isinstance(settings, dict) else ()
    return any(re.search(names, str(name)) or _mentions(names, value) for name, value in entries)


def _why_not_loaded(error: Exception) -> str:
    if isinstance(error, ValidationError):  # Its full text would show the key.
        return " ".join(": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
    if "Unable to infer" in str(error):
        return "Write it as 'provider:name' or 'local:REPO_OR_FOLDER', or give the base URL that serves it."
    return describe(error)
