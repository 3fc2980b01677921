"""The schedule of a vote: which chains to start, and when it is over. `tally.py` counts them."""

from typing import NamedTuple

from think_twice.core.options import VoteOptions, chain_limit
from think_twice.core.records import Agreement, Record, StopReason
from think_twice.rules.agreement import differ_in_long_text
from think_twice.rules.comparing import is_whole
from think_twice.rules.copies import is_copy
from think_twice.rules.course import Course
from think_twice.rules.policy import exceeds_budget
from think_twice.rules.reporting import chain_record, record_of
from think_twice.rules.rounds import has_value, key_of, seconds_waited, tokens_written
from think_twice.rules.tally import Ended, Group, Tally


class Verdict(NamedTuple):
    winner: int | None
    """The chain whose answer is returned."""
    agreement: Agreement
    reason: StopReason


class Poll:
    """Drive it like this: `start` chains, `finish` one, and repeat until `stop_reason` gives a reason."""

    def __init__(self, options: VoteOptions, models: int = 1, *, opens_alone: bool = False) -> None:
        """The chains take `models` models in turn.

        With `opens_alone`, the first chain starts by itself, because its reply may be a tool call that
        needs no vote. Unless the vote is a race, the later chains then start one at a time too.
        """
        self.options = options
        self.models = models
        self._opens_alone = opens_alone

        self.chains: dict[int, Ended] = {}
        """Those that have finished, by number from 1."""
        self.groups: list[Group] = []
        self.running: dict[int, float] = {}
        """When each chain in flight would have started, had it run without a break."""
        self.halted: dict[int, Ended] = {}
        """The chains that stopped after their first answer, and must now go on."""
        self.seconds = 0.0
        """The time so far, counting only model calls, so that a resumed vote reaches the same figure."""
        self.tally = self._counted()

        needs_every_round = options["verify"] or options["review"]
        can_agree = min(options["lead"], chain_limit(options)) > 1
        self.is_opening = options["max_rounds"] == "auto" and can_agree and not needs_every_round
        """While this holds, chains stop after their first answer, as the vote ends there if those agree."""

    def start(self) -> list[int]:
        """The numbers of the chains to start or go on with now, which from here on count as running."""
        if self.halted:
            return self._resume_halted()
        if self._reason_to_start_none():
            return []
        started = len(self.chains) + len(self.running)
        last = min(started + self._wanted(), chain_limit(self.options))
        numbers = list(range(started + 1, last + 1))
        self.running |= dict.fromkeys(numbers, self.seconds)
        return numbers

    def budget_per_chain(self) -> dict[str, float]:
        """What a chain that starts now may spend: an equal share of what is left."""
        shares: dict[str, float] = {}
        if self.options["token_budget"]:
            sharers = max(len(self.running) + len(self.halted), 1)
            left = self.options["token_budget"] - _tokens_of(self.chains)
            shares["token_budget"] = max(1, left // sharers)
        if self.options["time_budget"]:
            shares["time_budget"] = self.options["time_budget"] - self.seconds
        return shares

    def finish(self, number: int, chain: Ended, group: Group | None, *, is_halted: bool = False) -> None:
        """Count a chain, whose answer joins `group`. One that `is_halted` has given only its first."""
        ended_at = self.running.pop(number, 0) + seconds_waited(chain.course.rounds)
        self.seconds = max(self.seconds, ended_at)

        answer = chain.course.answer
        agrees_so_far = answer is not None and has_value(answer) and (group is not None or not self.groups)
        if self._is_copy(chain.course):
            self.chains[number] = Ended(chain.course.as_copy(), chain.reason)
        elif is_halted and not (self.is_opening and agrees_so_far):
            self._halt(number, chain)
        else:
            self.chains[number] = chain
            if group is not None:
                group.append(number)
            elif answer:
                self.groups.append([number])
        self.tally = self._counted()

    def stop_reason(self) -> StopReason | None:
        """Why the vote is over. Only a race ends while chains are running, and only with a lead."""
        if not self.running and not self.halted:
            return self._reason_to_start_none()
        if not self.options["parallel"]:
            return None
        if self.tally.decision == "tool_call" and self.tally.margin < self.options["lead"]:
            return None
        return self.tally.decision

    def verdict(self, reason: StopReason) -> Verdict:
        return Verdict(self.tally.winner, self.tally.agreement(), reason)

    def wants_escalation(self, verdict: Verdict) -> bool:
        """Whether the vote is split or gave no answer, and the budget allows one more call."""
        if verdict.winner is None:
            is_missing = verdict.reason == "max_chains"
        else:
            is_missing = self.tally.answers[verdict.winner]["reading"]["kind"] == "no answer"
        return (verdict.agreement == "split" or is_missing) and not self.is_spent()

    def escalated(self, so_far: Verdict, number: int, course: Course, group: Group | None) -> Verdict:
        """Count the strong model's chain, whose answer joins `group`. That answer wins if it is whole."""
        standing = self.tally.answers.get(so_far.winner or 0)
        had_a_value = any(map(has_value, self.tally.answers.values()))
        self.finish(number, Ended(course, "escalated"), group)

        answer = self.chains[number].course.answer
        if answer is None or not (standing is None or answer["verified"] or is_whole(answer, standing)):
            return so_far
        if answer["verified"] is not None:
            return Verdict(number, "settled" if answer["verified"] else "split", "escalated")
        if group is not None and has_value(answer):
            backers = [self.tally.answers[each] for each in group]
            is_unchecked = differ_in_long_text(answer, backers, self.options)
            return Verdict(number, "unknown" if is_unchecked else "settled", "escalated")
        return Verdict(number, "split" if had_a_value else "unknown", "escalated")

    def record(self, verdict: Verdict, cancelled: int) -> Record:
        winner, agreement, reason = verdict
        answers = self.tally.answers
        chains = [chain for _, chain in sorted(self.chains.items())]
        returned = self.chains[winner].course.answer if winner else None
        others = [answer for number, answer in answers.items() if number != winner]
        paid = [round_ for chain in chains for round_ in chain.course.rounds]
        groups = sorted(self.groups, key=lambda group: (winner not in group, -len(group), min(group)))

        record = record_of(returned, others, paid, agreement, reason, self.options)
        record["votes"] = [
            {"key": key_of(answers[group[0]]), "count": len(group), "chains": sorted(group)}
            for group in groups
        ]
        record["chains"] = [chain_record(chain.course, chain.reason, self.options) for chain in chains]
        record["cancelled"] = cancelled
        return record

    def tokens(self) -> int:
        """Of the chains that have stopped."""
        return _tokens_of(self.chains | self.halted)

    def is_spent(self) -> bool:
        tokens = self.tokens() if self.options["token_budget"] else 0
        return exceeds_budget(tokens, self.seconds, self.options)

    def _is_copy(self, course: Course) -> bool:
        """Whether it began from a copy of the reply that another chain began from. Then it has no vote."""
        answer = course.answer
        if answer and (answer["verified"] or "replaced" in answer):  # Its worth does not rest on the count.
            return False
        first = course.first_answer()
        others = [chain.course for chain in (self.chains | self.halted).values() if chain.course.standing]
        return first is not None and is_copy(first, filter(None, map(Course.first_answer, others)))

    def _gets_only_copies(self) -> bool:
        """Whether as many chains were copies as were not, so that more would be paid for in vain."""
        copies = sum(
            chain.course.standing is None and any(each.status == "copy" for each in chain.course.judged)
            for chain in self.chains.values()
        )
        return copies >= max(len(self.chains) - copies, self.models)

    def _halt(self, number: int, chain: Ended) -> None:
        """The first answers differ, so every chain that has given only its first must go on."""
        self.halted[number] = chain
        if self.is_opening:
            self.is_opening = False
            self.halted |= self.chains
            self.chains = {}
            self.groups = []

    def _resume_halted(self) -> list[int]:
        numbers = sorted(self.halted)
        if self._is_one_at_a_time():
            numbers = [] if self.running else numbers[:1]
        for number in numbers:
            chain = self.halted.pop(number)
            self.running[number] = self.seconds - seconds_waited(chain.course.rounds)
        return numbers

    def _is_one_at_a_time(self) -> bool:
        if self.options["parallel"]:
            return False
        return self._opens_alone or self.options["verify"] is not None

    def _wanted(self) -> int:
        """How many more chains to start: in a race enough to fill it, or else the fewest that could win."""
        if self._is_one_at_a_time() or (self._opens_alone and not self.chains):
            return 0 if self.running else 1
        if self.options["parallel"]:
            return self.options["parallel"] - len(self.running)
        if self.running:
            return 0
        unheard_models = self.models - len(self.chains)
        return max(self.options["lead"] - self.tally.margin, unheard_models, 1)

    def _reason_to_start_none(self) -> StopReason | None:
        if self.tally.decision:
            return self.tally.decision
        if not self.groups and any(chain.reason == "refused" for chain in self.chains.values()):
            return "refused"
        is_declared = self.options["key"] or self.options["labels"] or self.options["verify"]
        if not is_declared and self.tally.is_mostly_incomparable():
            return "incomparable"
        if self._gets_only_copies():
            return "incomparable"
        if len(self.chains) >= chain_limit(self.options):
            return "max_chains"
        return "budget" if self.is_spent() else None

    def _counted(self) -> Tally:
        return Tally(dict(self.chains), self.groups, self.options, self.models)


def _tokens_of(chains: dict[int, Ended]) -> int:
    return sum(tokens_written(chain.course.rounds) for chain in chains.values())
