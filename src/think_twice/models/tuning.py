"""Give any chat model settings that have OpenAI's names, under the names that it has for them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from langchain_core.exceptions import ModelInvalidRequestError
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding

from think_twice.models.chunked import PAPER_MAX_TOKENS, ChunkedModel
from think_twice.models.providers import UNLISTED, profile_of, provider_of
from think_twice.models.thinking import budget_within, takes_sampling, with_effort
from think_twice.models.wrappers import AnyRunnable, edited, extended, values_of

LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
LIMIT_WORDS = r"max.?(?:new|completion|output)?.?tokens|maximum tokens"
RANDOMNESS = ("temperature", "top_p", "top_k")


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


class _LastingBinding(RunnableBinding[Any, Any]):
    """LangChain's own binding forgets its arguments when tools are bound."""

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> AnyRunnable:
        model: Any = self.bound
        if "response_format" in self.kwargs and hasattr(model, "root_client"):
            kwargs.setdefault("strict", True)  # OpenAI's SDK takes no other tools beside a format.
        bound: AnyRunnable = model.bind_tools(tools, **kwargs)
        return bound.bind(**{name: value for name, value in self.kwargs.items() if name not in kwargs})
