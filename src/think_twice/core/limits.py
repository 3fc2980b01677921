"""The limits that one run may lower through its context."""

import math
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Literal, cast

from langchain_core.runnables import ensure_config
from pydantic import BaseModel, Field, model_validator

from think_twice.core.options import Chains, Rounds, Seconds, Streak, Tokens, VoteOptions, round_limit

_CEILINGS = ("max_rounds", "token_budget", "time_budget", "max_chains", "lead", "parallel")

LIMITS_KEY = "think_twice_limits"
"""Where a run's `configurable` holds its limits, if the graph's context cannot: that may be of any type."""


class AboveLimitError(ValueError):
    """A run asked for more than its graph allows."""


class ThinkTwiceContext(BaseModel):
    """Limits for one run. They may be lower than the graph's own, never higher."""

    max_rounds: Rounds | None = Field(None, description="The most rounds to run.")
    converge_after: Streak | Literal["auto"] | None = Field(
        "auto", description="Stop after this many equal answers in a row. Null runs every round."
    )
    token_budget: Tokens | None = Field(None, description="Start no round after this many output tokens.")
    time_budget: Seconds | None = Field(None, description="Start no round after this many seconds.")
    max_chains: Chains | None = Field(None, description="In a vote, the most chains to run.")
    lead: Chains | None = Field(None, description="In a vote, the lead that ends it.")
    parallel: Chains | None = Field(None, description="In a vote, how many chains race at once.")

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspellings(cls, given: Any) -> Any:
        """Other unknown keys pass: a parent graph, a server or `RemoteGraph` may add its own."""
        if not isinstance(given, Mapping):
            return given
        for name in given:
            meant = None if name in cls.model_fields else limit_meant_by(name)
            if meant:
                raise TypeError(f"Unknown key {name!r} in the run's context. Did you mean {meant!r}?")
        return given


def limit_meant_by(name: object) -> str | None:
    """The limit that `name` spells, or very nearly."""
    limits = {limit.replace("_", ""): limit for limit in ThinkTwiceContext.model_fields}
    letters = "".join(filter(str.isalnum, str(name))).lower()
    close = get_close_matches(letters, limits, n=1, cutoff=0.85)
    return limits[close[0]] if close else None


def requested_limits(options: VoteOptions, context: object) -> dict[str, Any]:
    """What one run asks for. A context of another type is a parent graph's."""
    requested = limits_in(context) if isinstance(context, ThinkTwiceContext) else {}
    in_config = ensure_config().get("configurable", {}).get(LIMITS_KEY)
    if in_config:
        requested |= limits_in(ThinkTwiceContext.model_validate(in_config))
    for name in _CEILINGS:
        value = requested.get(name)
        ceiling = _ceiling(options, name)
        if value is not None and value > ceiling:
            raise AboveLimitError(
                f"{name}={value} is above this graph's limit of {ceiling}. Ask for no more."
            )
    return requested


def limits_in(context: ThinkTwiceContext) -> dict[str, Any]:
    """Those that were set. A subclass may have other fields."""
    return context.model_dump(include=context.model_fields_set & ThinkTwiceContext.model_fields.keys())


def lowered(options: VoteOptions, requested: Mapping[str, Any]) -> VoteOptions:
    """The options for one run. Capped on every use, because a server's clients can edit state."""
    if not requested:
        return options
    changes = {"converge_after": requested.get("converge_after", options["converge_after"])}
    for name in _CEILINGS:
        if requested.get(name) is not None:
            changes[name] = min(requested[name], _ceiling(options, name))
    return cast(VoteOptions, {**options, **changes})


def _ceiling(options: VoteOptions, name: str) -> float:
    if name == "max_rounds":
        return round_limit(options)
    when_unset = 1 if name in ("max_chains", "parallel") else math.inf
    return cast(float, options.get(name) or when_unset)
