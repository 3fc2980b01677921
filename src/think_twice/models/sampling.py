"""Change how any chat model samples, for one run."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.exceptions import ModelInvalidRequestError
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableBinding, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable
from pydantic import BaseModel, ConfigDict, Field

from think_twice.models.chunked import PAPER_MAX_TOKENS, ChunkedModel, Json
from think_twice.models.providers import PROVIDERS, UNLISTED, provider_of
from think_twice.models.thinking import Effort, claude_version

SAMPLING_KEY = "think_twice_sampling"
"""Where a run's `configurable` holds its `Sampling`."""

_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
_NEED_A_SCHEMA = (PROVIDERS["anthropic"], PROVIDERS["bedrock_converse"])
AnyRunnable = Runnable[Any, Any]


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
    """A copy of `model` with these settings, which shares its connections.

    `max_tokens` only ever lowers the model's limit. A setting that the model would refuse, such as
    a temperature while it thinks, is left out. A Runnable that hides its model comes back as it is.
    """
    if not sampling.model_dump(exclude_none=True):
        return model
    if isinstance(model, BaseChatModel):
        return _with_sampling(model, sampling)
    if isinstance(model, RunnableBindingBase):
        return _through_binding(model, sampling)
    if isinstance(model, RunnableWithFallbacks):
        first, *fallbacks = (with_sampling(each, sampling) for each in model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": fallbacks})
    if isinstance(model, RunnableSequence):
        return RunnableSequence(*(with_sampling(each, sampling) for each in model.steps), name=model.name)
    if isinstance(model, DynamicRunnable):
        return model.model_copy(update={"default": with_sampling(model.default, sampling)})
    return model


def caches_by_block(model: AnyRunnable) -> bool:
    """Whether the prompt cache of `model` misses once the last content block has grown."""
    if isinstance(model, BaseChatModel):
        return provider_of(model).caches_by_block or claude_version(model) > (0, 0)
    if isinstance(model, RunnableBindingBase):
        return caches_by_block(model.bound)
    return isinstance(model, RunnableWithFallbacks) and caches_by_block(model.runnable)


def tuned(model: BaseChatModel, settings: Json) -> BaseChatModel:
    """A copy of a provider's model with `settings`, which have OpenAI's names, under its own."""
    provider = provider_of(model)
    if "max_tokens" in settings:
        model = model.model_copy(update=provider.limit(model, settings["max_tokens"]))
    if "reasoning_effort" in settings:
        model = model.model_copy(update=provider.effort(model, settings["reasoning_effort"]))
    names, fields = {"temperature", "top_p"}, type(model).model_fields.keys()
    if not takes_sampling(model):
        return model.model_copy(update=dict.fromkeys(names & fields))
    changes = {name: settings[name] for name in names & settings.keys()}
    if others := {name: changes.pop(name) for name in changes.keys() - fields}:
        changes["model_kwargs"] = (vars(model).get("model_kwargs") or {}) | others
    return model.model_copy(update=changes)


def takes_sampling(model: BaseChatModel) -> bool:
    """Whether the model, as it is set up, accepts a temperature and a top-p."""
    return provider_of(model).takes_sampling(model) and (model.profile or {}).get("temperature", True)


def _with_sampling(model: BaseChatModel, sampling: Sampling) -> AnyRunnable:
    settings = sampling.model_dump(exclude_none=True)
    if sampling.response_format == {"type": "text"}:
        del settings["response_format"]
    own_limit = _own_limit(model)
    if sampling.max_tokens and own_limit is None:
        settings["max_tokens"] = min(sampling.max_tokens, PAPER_MAX_TOKENS)
    elif sampling.max_tokens and own_limit and sampling.max_tokens >= own_limit:
        del settings["max_tokens"]
    if isinstance(model, ChunkedModel):
        return model.with_settings(settings)

    provider = provider_of(model)
    if provider is UNLISTED:
        fields = {name: settings.pop(name) for name in settings.keys() & type(model).model_fields.keys()}
        return _keeping(model.model_copy(update=fields), settings)

    response_format = settings.pop("response_format", None)
    if response_format and response_format.get("type") == "json_object" and provider in _NEED_A_SCHEMA:
        raise ModelInvalidRequestError("This model takes a response_format only with a json_schema.")
    model = tuned(model, settings)
    return _keeping(model, {"response_format": response_format} if response_format else {})


def _own_limit(model: BaseChatModel) -> int | None:
    if isinstance(model, ChunkedModel):
        return _limit(model.sampling | (model.sampling.get("extra_body") or {})) or PAPER_MAX_TOKENS
    fields = vars(model)
    chosen = _limit(fields | (fields.get("model_kwargs") or {}) | dict(fields.get("extra_body") or {}))
    return chosen or (model.profile or {}).get("max_output_tokens")


def _limit(settings: Mapping[str, Any]) -> int | None:
    limits = (settings.get(name) for name in _LIMITS)
    return min((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)


def _through_binding(binding: RunnableBindingBase[Any, Any], sampling: Sampling) -> AnyRunnable:
    """What is bound wins over the model's fields, so the settings that we change are taken out of it."""
    replaced = set(sampling.model_dump(exclude_none=True)) - {"response_format"}  # A parser may need it.
    if sampling.max_tokens and (own_limit := _limit(binding.kwargs)):
        sampling = sampling.model_copy(update={"max_tokens": min(sampling.max_tokens, own_limit)})
        replaced |= set(_LIMITS)
    kwargs = {name: value for name, value in binding.kwargs.items() if name not in replaced}
    return binding.model_copy(update={"bound": with_sampling(binding.bound, sampling), "kwargs": kwargs})


def _keeping(model: BaseChatModel, kwargs: Json) -> AnyRunnable:
    return _LastingBinding(bound=model, kwargs=kwargs) if kwargs else model


class _LastingBinding(RunnableBinding[Any, Any]):
    """LangChain's own binding forgets its arguments when tools are bound."""

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> AnyRunnable:
        model: Any = self.bound
        if hasattr(model, "root_client"):  # OpenAI's SDK takes only strict tools beside a response format.
            kwargs.setdefault("strict", True)
        bound: AnyRunnable = model.bind_tools(tools, **kwargs)
        return bound.bind(**{name: value for name, value in self.kwargs.items() if name not in kwargs})
