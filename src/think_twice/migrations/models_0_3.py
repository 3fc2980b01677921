"""Release 0.3 named a run after its models' fields, and `load_model` now sets a few of them otherwise."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from langchain_core.language_models import BaseChatModel

from think_twice.models.providers import provider_of
from think_twice.models.structured import is_unforceable_claude
from think_twice.models.wrappers import AnyRunnable, rebuilt

_MOST_FORMS = 3


def as_loaded_by_0_3(models: Sequence[AnyRunnable]) -> Iterator[list[AnyRunnable]]:
    """Each form that they may have had, beginning with today's."""
    yield from map(list, product(*map(_forms, models)))


def _forms(model: AnyRunnable) -> list[AnyRunnable]:
    older = (rebuilt(model, partial(_as_it_was, number)) for number in range(_MOST_FORMS))
    return [model, *(each for each in older if each is not model)]


def _as_it_was(number: int, model: BaseChatModel) -> BaseChatModel:
    changes = _possible_changes(model)
    return model.model_copy(update=changes[number]) if number < len(changes) else model


def _possible_changes(model: BaseChatModel) -> list[dict[str, object]]:
    if is_unforceable_claude(model):  # Its profile now always says that it gives structured output.
        rest = {name: value for name, value in (model.profile or {}).items() if name != "structured_output"}
        return [{"profile": profile} for profile in (rest, rest or None, rest | {"structured_output": False})]
    if provider_of(model).name != "openai":
        return []
    # A GPT-5 that was given a temperature or a top-p used to lose it, and to get no effort.
    no_effort: dict[str, object] = {"reasoning_effort": None, "temperature": None, "top_p": None}
    if vars(model).get("reasoning_effort") == "none":
        return [{"temperature": None}, no_effort]
    if vars(model).get("reasoning_effort"):
        return [no_effort, no_effort | {"use_responses_api": None, "store": None}]
    return []
