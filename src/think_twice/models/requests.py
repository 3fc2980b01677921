"""One call of a chat model, with every setting that it will be sent."""

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableBinding

from think_twice.models.thinking import SWITCHES
from think_twice.models.tuning import LIMITS, RANDOMNESS
from think_twice.models.wrappers import AnyRunnable, Edits, edited, edited_settings, values_of

_SHAPING = ("tools", "tool_choice", "response_format", "output_config")
_NOT_IN_RESPONSES_API = ("seed", "frequency_penalty", "presence_penalty")
_LEAST_IN_RESPONSES_API = 16  # Output tokens.


class Request(NamedTuple):
    model: BaseChatModel
    prompt: LanguageModelInput
    settings: dict[str, Any]
    """The call's own, from `bind` or an agent's `model_settings`. They outrank the model's."""

    def values(self, names: Collection[str]) -> list[Any]:
        """The value of each setting that is set under one of these names."""
        found = (*values_of(vars(self.model), names), *values_of(self.settings, names))
        return [value for value in found if value is not None]

    def edited(self, edits: Edits) -> "Request":
        """With a function applied to each named setting, wherever it is set. `None` removes one."""
        return Request(edited(self.model, edits), self.prompt, edited_settings(self.settings, edits))

    def with_settings(self, settings: dict[str, Any]) -> "Request":
        """These become fields of the model if it has them, because some models take them no other way."""
        fields = {name: value for name, value in settings.items() if name in type(self.model).model_fields}
        others = {name: value for name, value in settings.items() if name not in fields}
        request = self.edited(dict.fromkeys(settings))
        return Request(request.model.model_copy(update=fields), self.prompt, request.settings | others)

    def with_model(self, change: Callable[[BaseChatModel], AnyRunnable]) -> "Request":
        changed = change(self.model)
        settings = self.settings
        if isinstance(changed, RunnableBinding):
            settings = {**changed.kwargs, **settings}
            changed = changed.bound
        assert isinstance(changed, BaseChatModel)
        return Request(changed, self.prompt, settings)

    def is_same_as(self, other: "Request") -> bool:
        has_same_settings = vars(self.model) == vars(other.model) and self.settings == other.settings
        return has_same_settings and self.prompt is other.prompt

    def shape(self) -> Hashable:
        """What kind of request this is, as far as that decides which settings a provider takes."""
        is_prefilled = isinstance(self.prompt, Sequence) and any(
            isinstance(last, AIMessage) for last in self.prompt[-1:]
        )
        shaping = tuple(name for name in _SHAPING if self.settings.get(name))
        return is_prefilled, shaping, repr(self.values((*LIMITS, *RANDOMNESS, *SWITCHES)))


def for_its_api(request: Request) -> Request:
    """With only the settings that OpenAI's Responses API takes, if it goes there."""
    if uses_responses_api(request):
        at_least = dict.fromkeys(LIMITS, partial(max, _LEAST_IN_RESPONSES_API))
        return request.edited({**at_least, **dict.fromkeys(_NOT_IN_RESPONSES_API)})
    return request


def uses_responses_api(request: Request) -> bool:
    decide = getattr(request.model, "_use_responses_api", None)  # Private, but it may differ for each call.
    return bool(decide and decide(vars(request.model).get("model_kwargs", {}) | request.settings))
