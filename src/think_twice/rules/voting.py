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


class _Tally(NamedTuple):
    answering: list[Group]
    """A reply without a key abstains, unless that leaves none, or most replies are prose."""
    contending: list[Group]
    """A fallback model's chains may join the main model's answer, but not outvote it."""
    callers: int
    """How many chains wanted a tool before they would answer."""
    margin: int
    decision: StopReason | None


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
        options, self._tally = self.options, _Tally([], [], 0, 0, None)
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
            shares["token_budget"] = max(1, (tokens - _tokens_of(self.chains)) // sharers)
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
        else:
            self.chains[number] = chain
            if answer and group is None:
                self.groups.append(group := [])
            if answer and group is not None:
                self.answers[number] = answer
                group.append(number)
        self._tally = self._counted()

    def stop_reason(self) -> StopReason | None:
        """Why the vote is over. Only a race ends while chains are running, and only with a winner."""
        if not self.running and not self.halted:
            return self._reason_to_start_none()
        decision = self._tally.decision if self.options["parallel"] else None
        return None if decision == "tool_call" and self._tally.margin < self.options["lead"] else decision

    def winner(self) -> int | None:
        """The chain whose reply is returned: the earliest with the winning answer."""
        groups, decision = self._tally.contending, self._tally.decision
        if not groups or decision == "tool_call":
            return None
        group_of = {number: group for group in groups for number in group}
        votes = {number: len(group) for number, group in group_of.items()}
        overlap: dict[int, float] = {}
        if groups[1:] and not decision:
            texts = [compared_text(self.answers[number]) for number in group_of]
            values = shared_values(texts)
            overlap = dict(zip(group_of, values or shared_words(texts), strict=True))
            if values and not self.options["key"]:  # Objects that match in every field make a poor majority.
                votes = dict.fromkeys(votes, 0)

        written = {n: sum(round_["output_tokens"] for round_ in self.chains[n].rounds) for n in group_of}

        def rank(number: int) -> tuple[object, ...]:
            answer, support = self.answers[number], (-votes[number], -overlap.get(number, 0))
            # Between answers that tie, the shorter is right more often. That says nothing about essays.
            tokens = 0 if "no_key" in answer else min(written[each] for each in group_of[number])
            is_empty = answer.get("no_key") == "no answer"
            return not answer["verified"], is_empty, support, tokens, "fallback" in answer, number

        return min(group_of, key=rank)

    def agreement(self, winner: int | None) -> Agreement:
        groups, _, callers, _, decision = self._tally
        if winner is None:
            return "unknown"
        if self.answers[winner]["verified"] is False:
            return "split"
        if len(groups) == 1 and not callers:
            return "unanimous" if len(groups[0]) > 1 else "unknown"
        if decision:
            return "settled"
        return "split" if sum(not self._lack_in(group) for group in groups) > 1 or callers else "unknown"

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
        """Of the chains that have stopped."""
        return _tokens_of(self.chains | self.halted)

    def is_spent(self) -> bool:
        return over_budget(self.tokens() if self.options["token_budget"] else 0, self.seconds, self.options)

    def _is_one_at_a_time(self) -> bool:
        return not self.options["parallel"] and (self.is_cautious or self.options["verify"] is not None)

    def _wanted(self) -> int:
        if self._is_one_at_a_time() or (self.is_cautious and not self.chains):
            return 0 if self.running else 1
        if parallel := self.options["parallel"]:
            return parallel - len(self.running)
        unheard = self.models - len(self.chains)
        return 0 if self.running else max(self.options["lead"] - self._tally.margin, unheard, 1)

    def _reason_to_start_none(self) -> StopReason | None:
        if self._tally.decision:
            return self._tally.decision
        if not self.groups and any(chain.reason == "refused" for chain in self.chains.values()):
            return "refused"
        is_declared = self.options["key"] or self.options["labels"] or self.options["verify"]
        if not is_declared and self._are_most("too long", "no answer", "misread"):
            return "incomparable"
        if len(self.chains) >= chain_limit(self.options):
            return "max_chains"
        return "budget" if self.is_spent() else None

    def _counted(self) -> _Tally:
        keyed = [each for each in self.groups if not self._lack_in(each) or self.answers[each[0]]["verified"]]
        is_prose = len(keyed) < len(self.groups) and self._are_most("too long", "not read", "misread")
        answering = self.groups if is_prose or not keyed else keyed
        own = [group for group in answering if not all(map(self._is_fallback, group))]
        silent = self.chains.keys() - self.answers.keys()
        callers = sum(
            self.chains[n].reason == "tool_call" and not (own and self._is_fallback(n)) for n in silent
        )
        leader = max(contending := own or answering, key=len, default=[])
        largest, second, *_ = sorted([*map(len, contending), callers, 0], reverse=True)

        decision: StopReason | None = None
        has_heard_all = self.options["parallel"] or len(self.chains) >= self.models
        has_lead = largest - second >= self.options["lead"] and has_heard_all
        if self.options["verify"] and any(answer["verified"] for answer in self.answers.values()):
            decision = "verified"
        elif callers > len(leader):
            decision = "tool_call"
        elif has_lead and not self.options["verify"] and self._lack_in(leader) != "no answer":
            decision = "converged"
        return _Tally(answering, contending, callers, largest - second, decision)

    def _is_fallback(self, number: int) -> bool:
        return all("fallback" in round_ for round_ in self.chains[number].rounds if "error" not in round_)

    def _lack_in(self, group: Group) -> str | None:
        """Why the group has no key."""
        return self.answers[group[0]].get("no_key")

    def _are_most(self, *reasons: str) -> bool:
        keyless = sum(answer.get("no_key") in reasons for answer in self.answers.values())
        return keyless > max(len(self.answers) / 2, 1)


def _tokens_of(chains: dict[int, Ended]) -> int:
    return sum(spending(chain.rounds)[0] for chain in chains.values())
