"""Confirm a tool call by blind looks: the same request, sent again until one reply leads."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from think_twice.core.records import Agreement, StopReason

MOST_LOOKS = 4
NO_CALL = "no listed call"
_LEAST_LEAD = 2


class Look(NamedTuple):
    key: str | None
    """The reply's listed calls in one spelling, or `NO_CALL`. `None` abstains."""
    model: int | None
    """0 for the main model. `None` for a fallback, which might be either."""


class Verdict(NamedTuple):
    reason: StopReason | None
    """`converged` for a confirmed call, `withdrawn`, or `None` while neither leads."""
    chosen: int
    """The index of the look that the agent gets, or that a person is shown."""
    agreement: Agreement


def verdict_on(looks: Sequence[Look], lead: int, *, needs_two_models: bool) -> Verdict:
    """At least one look must propose a call."""
    groups = defaultdict[str, list[int]](list)
    for index, look in enumerate(looks):
        if look.key is not None:
            groups[look.key].append(index)
    ranked = sorted(groups, key=lambda key: -len(groups[key]))  # A tie keeps the earliest first.
    leader = ranked[0]
    margin = len(groups[leader]) - (len(groups[ranked[1]]) if ranked[1:] else 0)
    models = {looks[index].model for index in groups[leader]} - {None}
    has_backers = not needs_two_models or leader == NO_CALL or (0 in models and len(models) > 1)

    def earliest(key: str) -> int:
        return min(groups[key], key=lambda index: (looks[index].model != 0, index))

    if margin >= max(lead, _LEAST_LEAD) and has_backers:
        if leader == NO_CALL:  # Those replies agree on no call. Their words were never compared.
            return Verdict("withdrawn", earliest(leader), "unknown")
        return Verdict("converged", earliest(leader), "settled" if ranked[1:] else "unanimous")
    call = next(key for key in ranked if key != NO_CALL)
    return Verdict(None, earliest(call), "split" if ranked[1:] else "unknown")
