"""Confirm a tool call by blind looks: the same request, sent again until one reply leads."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from think_twice.core.options import VoteOptions, chain_limit
from think_twice.core.records import Agreement, StopReason

NO_CALL = "no listed call"
MAIN_MODEL = 0
_USUAL_LOOKS = 4
_LEAST_LEAD = 2


class Look(NamedTuple):
    key: str | None
    """The reply's calls that need confirming, in one spelling, or `NO_CALL`. `None` abstains."""
    model: int | None
    """Which model really answered, counted from `MAIN_MODEL`. `None` for a fallback, which might be any."""


class Verdict(NamedTuple):
    reason: StopReason | None
    """`converged` for a confirmed call, `withdrawn`, or `None` while neither leads."""
    chosen: int
    """The index of the look that the agent gets, or that a person is shown."""
    agreement: Agreement


def look_limit(options: VoteOptions, given_max_chains: int | None) -> int:
    """Raises `ValueError` if so few looks could never confirm a call."""
    chains = chain_limit(options)
    limit = chains if given_max_chains and chains > 1 else max(chains, _USUAL_LOOKS)
    if options["lead"] > limit:
        raise ValueError(
            f"With lead={options['lead']}, no call in confirm_tools could ever be confirmed in {limit} "
            f"looks. Lower lead, or set max_chains={options['lead']} or more."
        )
    return limit


def verdict_on(looks: Sequence[Look], lead: int, *, needs_two_models: bool) -> Verdict:
    """At least one look must propose a call."""
    groups = defaultdict[str, list[int]](list)
    for index, look in enumerate(looks):
        if look.key is not None:
            groups[look.key].append(index)
    ranked = sorted(groups, key=lambda key: -len(groups[key]))  # A tie keeps the earliest first.
    leader, *rivals = ranked
    runner_up = len(groups[rivals[0]]) if rivals else 0
    leads = len(groups[leader]) - runner_up >= max(lead, _LEAST_LEAD)

    def earliest(key: str) -> int:
        """The main model's reply comes before another's."""
        return min(groups[key], key=lambda index: (looks[index].model != MAIN_MODEL, index))

    if leads and leader == NO_CALL:  # Those replies agree on no call. Their words were never compared.
        return Verdict("withdrawn", earliest(leader), "unknown")
    backers = {looks[index].model for index in groups[leader]} - {None}
    has_two_models = MAIN_MODEL in backers and len(backers) > 1
    if leads and (has_two_models or not needs_two_models):
        return Verdict("converged", earliest(leader), "settled" if rivals else "unanimous")
    leading_call = next(key for key in ranked if key != NO_CALL)
    return Verdict(None, earliest(leading_call), "split" if rivals else "unknown")
