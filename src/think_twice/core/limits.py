"""The limits that one run may lower through its context."""

from collections.abc import Mapping
from typing import Any, Literal, cast

from pydantic import BaseModel, Field

from think_twice.core.options import Chains, Rounds, Seconds, Streak, Tokens, VoteOptions, round_limit

_CEILINGS = ("max_rounds", "token_budget", "time_budget", "max_chains", "lead", "parallel")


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


def requested_limits(options: VoteOptions, context: object) -> dict[str, Any]:
    """What one run's context asks for. A context of another type is a parent graph's."""
    if not isinstance(context, ThinkTwiceContext):
        return {}
    requested = context.model_dump(include=context.model_fields_set & ThinkTwiceContext.model_fields.keys())
    for name in _CEILINGS:
        value, ceiling = requested.get(name), _ceiling(options, name)
        if value is not None and value > ceiling:
            raise ValueError(f"{name}={value} is above this graph's limit of {ceiling}. Ask for no more.")
    return requested


def lowered(options: VoteOptions, requested: Mapping[str, Any]) -> VoteOptions:
    """The options for one run. Capped on every use, because a server's clients can edit state."""
    if not requested:
        return options
    changes = {n: min(requested[n], _ceiling(options, n)) for n in _CEILINGS if requested.get(n) is not None}
    converge_after = requested.get("converge_after", options["converge_after"])
    return cast(VoteOptions, {**options, **changes, "converge_after": converge_after})


def _ceiling(options: VoteOptions, name: str) -> float:
    if name == "max_rounds":
        return round_limit(options)
    return cast(float, options.get(name) or (1 if name == "parallel" else float("inf")))
