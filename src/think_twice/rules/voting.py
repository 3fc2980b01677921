"""The vote over independent chains: how many to start, when it is over, and who wins."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from think_twice.core.options import VoteOptions, chain_limit
from think_twice.core.records import (
    Agreement,
    Record,
    StopReason,
    WorkingRound,
    compared_text,
    standing_round,
)
from think_twice.rules.agreement import chain_record, record_of, shown_key
from think_twice.rules.overlap import shared_values, shared_words
from think_twice.rules.policy import over_budget, spending

Group = list[int]
"""The numbers of chains that agree with each other."""


class Ended(NamedTuple):
    """A chain that has stopped."""

    rounds: Sequence[WorkingRound]
    reason: StopReason


@dataclass
class Poll:
    """Drive it like this: `start` chains, `finish` one, and repeat until `stop_reason` gives a reason."""

    options: VoteOptions
    models: int = 1
    """How many models the chains take in turn."""
    is_cautious: bool = False
    """Start with one chain, whose reply may be a tool call that needs no vote. Outside a race, go on so."""
    chains: dict[int, Ended] = field(default_factory=dict)
    """Those that have finished, by number from 1."""
    answers: dict[int, WorkingRound] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)
    running: dict[int, float] = field(default_factory=dict)
    """When each chain in flight would have started, had it run without a break."""
    halted: dict[int, Ended] = field(default_factory=dict)
    """The chains that stopped after their first answer, and must now go on."""
    seconds: float = 0
    """The time so far, counting only model calls, so that a resumed vote reaches the same figure."""
    is_opening: bool = field(init=False)
    """Chains stop after their first answer, because the vote ends there if those agree."""

    def __post_init__(self) -> None:
        options = self.options
        has_a_judge = options["verify"] or options["review"]
        can_agree = min(options["lead"], chain_limit(options)) > 1
        self.is_opening = options["max_rounds"] == "auto" and can_agree and not has_a_judge

    def start(self) -> list[int]:
        """The numbers of the chains to start or go on with now, which from here on count as running."""
        if self.halted:
            count = (0 if self.running else 1) if self._is_one_at_a_time() else len(self.halted)
            numbers = sorted(self.halted)[:count]
            self.running |= {n: self.seconds - spending(self.halted.pop(n).rounds)[1] for n in numbers}
            return numbers
        started = len(self.chains) + len(self.running)
        count = 0 if self._reason_to_start_none() else self._wanted()
        numbers = list(range(started + 1, min(started + count, chain_limit(self.options)) + 1))
        self.running |= dict.fromkeys(numbers, self.seconds)
        return numbers

    def budget_per_chain(self) -> dict[str, float]:
        """What a chain that starts now may spend: an equal share of what is left."""
        shares: dict[str, float] = {}
        if tokens := self.options["token_budget"]:
            sharers = max(len(self.running) + len(self.halted), 1)
            shares["token_budget"] = max(1, (tokens - self.tokens()) // sharers)
        if seconds := self.options["time_budget"]:
            shares["time_budget"] = seconds - self.seconds
        return shares

    def finish(self, number: int, chain: Ended, group: Group | None, *, is_halted: bool = False) -> None:
        """Count a chain, whose answer joins `group`. One that `is_halted` has given only its first."""
        self.seconds = max(self.seconds, self.running.pop(number, 0) + spending(chain.rounds)[1])
        answer = standing_round(chain.rounds)
        agrees = answer is not None and "no_key" not in answer and (group is not None or not self.groups)
        if is_halted and not (self.is_opening and agrees):
            self.halted[number] = chain
            if self.is_opening:
                self.halted |= self.chains
                self.chains, self.answers, self.groups, self.is_opening = {}, {}, [], False
            return
        self.chains[number] = chain
        if answer:
            self.answers[number] = answer
            if group is None:
                self.groups.append(group := [])
            group.append(number)

    def stop_reason(self) -> StopReason | None:
        """Why the vote is over. Only a race ends while chains are running, and only with a winner."""
        if not self.running and not self.halted:
            return self._reason_to_start_none()
        decision = self._decision() if self.options["parallel"] else None
        return None if decision == "tool_call" and self._margin() < self.options["lead"] else decision

    def winner(self) -> int | None:
        """The chain whose reply is returned: the earliest with the winning answer."""
        groups = self._contenders()
        if not groups or self._decision() == "tool_call":
            return None
        group_of = {number: group for group in groups for number in group}
        support: dict[int, tuple[float, ...]] = {number: (len(group),) for number, group in group_of.items()}
        if len(groups) > 1 and not self._decision():
            texts = [compared_text(self.answers[number]) for number in group_of]
            values = shared_values(texts)
            for number, overlap in zip(group_of, values or shared_words(texts), strict=True):
                # Objects seldom match in every field, so a few that do make a poor majority.
                support[number] = (
                    (overlap,) if values and not self.options["key"] else (*support[number], overlap)
                )

        def rank(number: int) -> tuple[object, ...]:
            answer = self.answers[number]
            tokens = min(spending(self.chains[each].rounds)[0] for each in group_of[number])
            votes = [-amount for amount in support[number]]
            # Between groups that tie, the shorter reply is right more often.
            return not answer["verified"], votes, tokens, "fallback" in answer, number

        return min(group_of, key=rank)

    def agreement(self, reason: StopReason) -> Agreement:
        groups, winner = self._answering_groups(), self.winner()
        if winner is None:
            return "unknown"
        if self.answers[winner]["verified"] is False:
            return "split"
        if len(groups) == 1 and not self._tool_calls():
            return "unanimous" if len(groups[0]) > 1 else "unknown"
        if reason in ("converged", "verified"):
            return "settled"
        return "split" if sum(map(self._has_key, groups)) > 1 or self._tool_calls() else "unknown"

    def record(self, winner: int | None, agreement: Agreement, reason: StopReason, cancelled: int) -> Record:
        chains = [chain for _, chain in sorted(self.chains.items())]
        others = [answer for number, answer in self.answers.items() if number != winner]
        paid = [round_ for chain in chains for round_ in chain.rounds]
        record = record_of(self.answers.get(winner or 0), others, paid, agreement, reason, self.options)
        record["votes"] = [
            {"key": shown_key(self.answers[group[0]]), "count": len(group), "chains": sorted(group)}
            for group in sorted(self.groups, key=lambda each: (winner not in each, -len(each), min(each)))
        ]
        record["chains"] = [chain_record(*chain, self.options) for chain in chains]
        record["cancelled"] = cancelled
        return record

    def tokens(self) -> int:
        return sum(spending(chain.rounds)[0] for chain in self.chains.values())

    def is_spent(self) -> bool:
        has_budget = self.options["token_budget"] or self.options["time_budget"]
        return bool(has_budget) and over_budget(self.tokens(), self.seconds, self.options)

    def _is_one_at_a_time(self) -> bool:
        return not self.options["parallel"] and (self.is_cautious or self.options["verify"] is not None)

    def _wanted(self) -> int:
        if self._is_one_at_a_time() or (self.is_cautious and not self.chains):
            return 0 if self.running else 1
        if parallel := self.options["parallel"]:
            return parallel - len(self.running)
        unheard = self.models - len(self.chains)
        return 0 if self.running else max(self.options["lead"] - self._margin(), unheard)

    def _decision(self) -> StopReason | None:
        groups = self._contenders()
        if any(self.answers[number]["verified"] for group in groups for number in group):
            return "verified"
        if self._tool_calls() > max(map(len, groups), default=0):
            return "tool_call"
        has_heard_all = bool(self.options["parallel"]) or len(self.chains) >= self.models
        has_lead = self._margin() >= self.options["lead"] and any(map(self._has_key, groups))
        return "converged" if has_lead and has_heard_all and not self.options["verify"] else None

    def _reason_to_start_none(self) -> StopReason | None:
        if decision := self._decision():
            return decision
        if not self.groups and any(chain.reason == "refused" for chain in self.chains.values()):
            return "refused"
        is_declared = self.options["key"] or self.options["labels"] or self.options["verify"]
        if not is_declared and self._are_most("too long", "no answer"):
            return "incomparable"
        if len(self.chains) >= chain_limit(self.options):
            return "max_chains"
        return "budget" if self.is_spent() else None

    def _answering_groups(self) -> list[Group]:
        """A reply without a key abstains, unless that leaves none, or most replies are prose."""
        keyed = [group for group in self.groups if self._has_key(group) or self.answers[group[0]]["verified"]]
        return self.groups if not keyed or self._are_most("too long", "not read") else keyed

    def _contenders(self) -> list[Group]:
        """A fallback model's chains may join the main model's answer, but not outvote it."""
        groups = self._answering_groups()
        return [group for group in groups if not all(map(self._is_fallback, group))] or groups

    def _margin(self) -> int:
        largest, second, *_ = sorted([*map(len, self._contenders()), self._tool_calls(), 0, 0], reverse=True)
        return largest - second

    def _tool_calls(self) -> int:
        """How many chains wanted a tool before they would answer."""
        callers = [
            n for n, chain in self.chains.items() if chain.reason == "tool_call" and n not in self.answers
        ]
        has_main_answer = callers and not all(map(self._is_fallback, self.answers))
        return sum(not (has_main_answer and self._is_fallback(number)) for number in callers)

    def _is_fallback(self, number: int) -> bool:
        return all("fallback" in round_ for round_ in self.chains[number].rounds if "error" not in round_)

    def _has_key(self, group: Group) -> bool:
        return "no_key" not in self.answers[group[0]]

    def _are_most(self, *reasons: str) -> bool:
        keyless = sum(answer.get("no_key") in reasons for answer in self.answers.values())
        return keyless > max(len(self.answers) / 2, 1)
