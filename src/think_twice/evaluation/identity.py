"""Enough about a model to name it in a report, and to notice that a resumed run was given another."""

import json
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableSequence

from think_twice.evaluation.plan import name_of
from think_twice.models import providers
from think_twice.models.chunked import ChunkedModel
from think_twice.settings import Settings

_ADDRESSES = ("openai_api_base", "api_base", "anthropic_api_url", "groq_api_base", "endpoint", "base_url")
_SAMPLING = (
    *("temperature", "top_p", "top_k", "max_tokens", "seed"),
    *("reasoning", "reasoning_effort", "thinking", "model_kwargs", "extra_body"),
)


def identify(model: Any) -> dict[str, Any]:
    if isinstance(model, str):
        return {"model": model, "base_url": None, "sampling": Settings(model).sampling()}
    name, sampling = _describe(model)
    inner = getattr(model, "bound", model)
    base_url = getattr(inner, "base_url", None) if isinstance(inner, ChunkedModel) else None
    plain = json.loads(json.dumps(sampling, default=name_of))
    return {"model": name, "base_url": base_url, "sampling": plain, "is_model_object": True}


def listed_name(model: Any) -> str | None:
    """The `provider:name` of a model object that calls its provider, and no server of the user's own."""
    model = getattr(model, "bound", model)
    if not isinstance(model, BaseChatModel) or isinstance(model, ChunkedModel):
        return None
    provider = providers.provider_of(model).name
    addresses = [str(address) for address in map(vars(model).get, _ADDRESSES) if address]
    hosts = [urlsplit(address).hostname or "" for address in addresses]
    if not provider or not all(provider.removesuffix("ai") in host for host in hosts):
        return None
    return f"{provider}:{providers.name_of(model)}"


def _describe(model: Any) -> tuple[str, dict[str, Any]]:
    """Its name, and its settings without their secrets."""
    if isinstance(model, str):
        return model, {}
    if isinstance(model, list | tuple | RunnableSequence):
        parts = list(map(_describe, model.steps if isinstance(model, RunnableSequence) else model))
        return ", ".join(name for name, _ in parts), {"of_each": [sampling for _, sampling in parts]}
    if hasattr(model, "bound"):  # From `bind`, `with_config` or `with_retry`.
        name, sampling = _describe(model.bound)
        return name, sampling | Settings(model_options=dict(model.kwargs)).sampling()
    named = {name: getattr(model, name, None) for name in _SAMPLING}
    given = model.sampling if isinstance(model, ChunkedModel) else named
    name = getattr(model, "model_name", None) or getattr(model, "model", None) or type(model).__name__
    chosen = {option: value for option, value in given.items() if value not in (None, {})}
    return str(name), Settings(model_options=chosen).sampling()
