"""Release 0.2 named a run after its models' fields, and `load_model` now fills in a few more."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

from think_twice.migrations.models_0_3 import as_loaded_by_0_3
from think_twice.migrations.run_names import fingerprint
from think_twice.models.arguments import ArgumentCheck
from think_twice.models.extras import class_of
from think_twice.models.thinking import default_effort
from think_twice.models.wrappers import AnyRunnable, rebuilt


def as_loaded_by_0_2(models: Sequence[AnyRunnable]) -> Iterator[list[AnyRunnable]]:
    """Each form that they may have had. Nothing tells a default of ours from the same value given by hand."""
    yield from map(list, product(*map(_forms, models)))


def _forms(model: AnyRunnable) -> Iterable[AnyRunnable]:
    forms = (
        rebuilt(in_0_3, partial(_as_it_was, *unset))
        for [in_0_3] in as_loaded_by_0_3([model])
        for unset in product((False, True), repeat=2)
    )
    return {fingerprint(each): each for each in forms}.values()


def _as_it_was(had_no_effort: bool, had_no_other_default: bool, model: Any) -> Any:
    fields = dict(vars(model))
    if isinstance(model.callbacks, list):
        fields["callbacks"] = [
            each for each in model.callbacks if not isinstance(each, ArgumentCheck)
        ] or None
    if had_no_effort and fields.get("reasoning_effort") == default_effort(model):
        fields["reasoning_effort"] = None
    if had_no_other_default:
        if fields.get("use_responses_api") and not fields.get("store"):
            fields |= {"use_responses_api": None, "store": None}
        if fields.get("additional_model_request_fields") in ({}, {"reasoning": {"effort": "medium"}}):
            fields["additional_model_request_fields"] = None
        if fields.get("max_tokens") == 32_000:
            fields["max_tokens"] = 4096
    if type(model).__name__ == "WholeDeepSeek":
        return class_of(model).__base__.model_construct(**fields)  # type: ignore[union-attr]
    return model.model_copy(update=fields)
