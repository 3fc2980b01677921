"""The vote over independent chains: how many to start, when it is over, and who wins."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from typing_extensions import TypedDict

from think_twice.core.options import VoteOptions
from think_twice.core.records import Agreement, Record, Result, last_complete, total_usage
from think_twice.rules.comparing import Comparer
from think_twice.rules.overlap import typicality
from think_twice.rules.returning import has_main_answer
from think_twice.rules.stopping import over_budget
from think_twice.text.answers import is_sentence

VoteEnd = Literal["converged", "verified", "incomparable", "max_chains", "budget", "refused", "tool_call"]


class Votes(TypedDict):
    key: str | None
    count: int
    chains: list[int]


class VoteRecord(Result):
    stop_reason: VoteEnd
    votes: list[Votes]
    chains: list[Record]
    cancelled: int


@dataclass
class Poll:
    """Drive it like this: `start` chains, `finish` one, and repeat until `stop_reason` gives a reason."""

    options: VoteOptions
    opens_alone: bool = False
    """Start with one chain, because its reply may be a tool call that needs no vote."""
    chains: dict[int, Record] = field(default_factory=dict)
    """Those that have finished, by number from 1."""
    groups: list[list[int]] = field(default_factory=list)
    """The chains that agree with each other."""
    running: dict[int, float] = field(default_factory=dict)
    """When each chain in flight started."""
    seconds: float = 0
    """The time so far, counting only model calls, so that a resumed vote reaches the same figure."""

    def start(self) -> list[int]:
        """The numbers of the chains to start now, which from here on count as running."""
        started = len(self.chains) + len(self.running)
        count = 0 if self._reason_to_start_none() else self._wanted()
        numbers = list(range(started + 1, min(started + count, self.options["max_chains"]) + 1))
        self.running |= dict.fromkeys(numbers, self.seconds)
        return numbers

    def budget_per_chain(self) -> dict[str, float]:
        """What a chain that starts now may spend: an equal share of what is left."""
        shares: dict[str, float] = {}
        if tokens := self.options["token_budget"]:
            shares["token_budget"] = max(1, (tokens - self.tokens()) // max(len(self.running), 1))
        if seconds := self.options["time_budget"]:
            shares["time_budget"] = seconds - self.seconds
        return shares

    def finish(self, number: int, chain: Record, agreements: Iterable[bool]) -> None:
        """Count a chain. `agreements` says, group by group, whether it agrees with the first member."""
        took = sum(round_["seconds"] for round_ in chain["rounds"])
        self.seconds = max(self.seconds, self.running.pop(number, 0) + took)
        self.chains[number] = chain
        if chain["answer"] is None:
            return
        group = next((group for group, agrees in zip(self.groups, agreements, strict=False) if agrees), None)
        if group is None:
            self.groups.append([number])
        else:
            group.append(number)

    def stop_reason(self) -> VoteEnd | None:
        """Why the vote is over. Only a race ends while chains are running, and only with a winner."""
        if not self.running:
            return self._reason_to_start_none()
        decision = self._decision() if self.options["parallel"] else None
        return None if decision == "tool_call" and self._margin() < self.options["lead"] else decision

    def winner(self) -> int | None:
        """The chain whose reply is returned."""
        groups = self._contenders()
        if not groups or self._decision() == "tool_call":
            return None
        votes = {number: len(group) for group in groups for number in group}
        overlap: dict[int, float] = {}
        if not self._decision() and self._are_sentences(votes):
            answers = [[self.chains[number]["answer"] or "" for number in group] for group in groups]
            overlap = dict(zip(votes, typicality(answers), strict=True))
            if Comparer.of(self.options).by == "built-in":  # Equal wording alone makes a poor majority.
                votes = dict.fromkeys(votes, 0)

        def rank(number: int) -> tuple[float, ...]:
            chain = self.chains[number]
            return (
                not chain["verified"],
                -votes[number],
                -overlap.get(number, 0),
                not has_main_answer(chain["rounds"]),
                chain["agreement"] == "split",
                chain["usage"]["output_tokens"],  # The shorter of two replies is right more often.
                number,
            )

        return min(votes, key=rank)

    def record(self, reason: VoteEnd, losers: dict[int, Record], cancelled_calls: int = 0) -> VoteRecord:
        chains = [chain for _, chain in sorted((self.chains | losers).items())]
        winner = self.winner()
        won = self.chains.get(winner or 0)
        return {
            "answer": won["answer"] if won else None,
            "key": won["key"] if won else None,
            "agreement": self._agreement(reason) if won else "unknown",
            "stop_reason": reason,
            "verified": won["verified"] if won else None,
            "usage": total_usage([round_ for chain in chains for round_ in chain["rounds"]]),
            "votes": [
                {"key": self.chains[min(group)]["key"], "count": len(group), "chains": sorted(group)}
                for group in sorted(self.groups, key=lambda each: (winner not in each, -len(each), min(each)))
            ],
            "chains": chains,
            "cancelled": cancelled_calls,
        }

    def tokens(self) -> int:
        return sum(chain["usage"]["output_tokens"] for chain in self.chains.values())

    def _wanted(self) -> int:
        if self.opens_alone and not self.chains:
            return 0 if self.running else 1
        if parallel := self.options["parallel"]:
            return parallel - len(self.running)
        if self.running:
            return 0
        return 1 if self.options["verify"] else self._lead_needed() - self._margin()

    def _decision(self) -> VoteEnd | None:
        groups = self._contenders()
        if any(self.chains[number]["verified"] for group in groups for number in group):
            return "verified"
        if self._tool_calls() > max(map(len, groups), default=0):
            return "tool_call"
        if groups and self._margin() >= self._lead_needed() and self._leader()["verified"] is None:
            return "converged"
        return None

    def _reason_to_start_none(self) -> VoteEnd | None:
        if decision := self._decision():
            return decision
        if not self.groups and any(chain["stop_reason"] == "refused" for chain in self.chains.values()):
            return "refused"
        if self._is_mostly_prose():
            return "incomparable"
        if len(self.chains) >= self.options["max_chains"]:
            return "max_chains"
        return "budget" if over_budget(self.tokens(), self.seconds, self.options) else None

    def _contenders(self) -> list[list[int]]:
        """A fallback model's chains may join the main model's answer, but not outvote it."""
        main = [g for g in self.groups if any(has_main_answer(self.chains[n]["rounds"]) for n in g)]
        return main or self.groups

    def _leader(self) -> Record:
        return self.chains[max(self._contenders(), key=len)[0]]

    def _lead_needed(self) -> int:
        standing = last_complete(self._leader()["rounds"]) if self.groups else None
        is_call = standing and standing.get("form") == "call"  # One proposal alone confirms nothing.
        return max(self.options["lead"], 2 if is_call else 1)

    def _margin(self) -> int:
        sizes = [*map(len, self._contenders()), self._tool_calls(), 0]
        largest, second, *_ = sorted(sizes, reverse=True)
        return largest - second

    def _tool_calls(self) -> int:
        """How many chains wanted a tool before they would answer."""
        chains = self.chains.values()
        callers = [each for each in chains if each["answer"] is None and each["stop_reason"] == "tool_call"]
        if callers and any(has_main_answer(each["rounds"]) for each in chains):
            return sum(not each["rounds"][-1].get("fallback") for each in callers)
        return len(callers)

    def _is_mostly_prose(self) -> bool:
        comparer = Comparer.of(self.options)
        known = [comparer.can_tell(self.chains[number]["key"]) for group in self.groups for number in group]
        return not self.options["verify"] and known.count(False) > max(len(known) / 2, 1)

    def _are_sentences(self, numbers: Iterable[int]) -> bool:
        sentences = [is_sentence(self.chains[number]["answer"] or "") for number in numbers]
        return 2 * sum(sentences) >= len(sentences)

    def _agreement(self, reason: VoteEnd) -> Agreement:
        if len(self.groups) == 1 and not self._tool_calls():
            return "unanimous" if len(self.groups[0]) > 1 else "unknown"
        if reason in ("converged", "verified"):
            return "settled"
        comparer = Comparer.of(self.options)
        known = sum(comparer.can_tell(self.chains[group[0]]["key"]) for group in self.groups)
        return "split" if known > 1 or self._tool_calls() else "unknown"
