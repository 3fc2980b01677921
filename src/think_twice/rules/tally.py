"""The count of a vote: who leads, who wins, and how far to trust the winner."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from think_twice.core.options import VoteOptions, says_what_counts
from think_twice.core.records import Agreement, StopReason
from think_twice.rules.agreement import differ_in_long_text, undisputed_agreement
from think_twice.rules.comparing import compare, keeps_form
from think_twice.rules.course import Course
from think_twice.rules.overlap import shared_values, shared_words
from think_twice.rules.rounds import StoredRound, compared_text, has_value
from think_twice.text.words import word_count

_MOST_WORDS_OF_A_SENTENCE = 20

Group = list[int]
"""The numbers of chains that agree with each other."""


class Ended(NamedTuple):
    """A chain that has stopped."""

    course: Course
    reason: StopReason


class Tally:
    """The chains that have stopped, counted. It is made anew whenever one more stops."""

    def __init__(
        self, chains: Mapping[int, Ended], groups: Sequence[Group], options: VoteOptions, models: int
    ) -> None:
        self.chains = chains
        self.groups = groups
        self.options = options
        self.answers = {
            number: chain.course.standing.round
            for number, chain in chains.items()
            if chain.course.standing and chain.reason != "cancelled"
        }

        self._fallbacks = {number for number, chain in chains.items() if _is_from_a_fallback(chain.course)}
        self._first = min(self.answers.keys() - self._fallbacks or self.answers, default=0)
        """The chain that stands for one plain call: the earliest with an answer that no fallback gave."""
        self._most_are_unread = self._are_most(lambda answer: answer["reading"]["kind"] == "unread")
        self._voting = self._groups_that_vote()
        self._candidates = [group for group in self._voting if self._may_win(group)]
        self._leader = max(self._candidates, key=len, default=[])
        self._tool_callers = self._count_tool_callers()

        sizes = sorted([*map(len, self._voting), self._tool_callers, 0], reverse=True)
        self.margin = sizes[0] - sizes[1]
        """How many chains the largest group is ahead of the next."""
        # Outside a race, every model is heard before the vote may end.
        self.decision = self._decision(has_heard_all=bool(options["parallel"]) or len(chains) >= models)

    def group_for(self, answer: StoredRound) -> Group | None:
        """The group that this answer joins, or `None` if it starts one."""
        return next((group for group in self.groups if compare(self.voice(group), answer) == "same"), None)

    def voice(self, group: Group) -> StoredRound:
        """The answer that stands for the group."""
        return self.answers[group[0]]

    def is_mostly_incomparable(self) -> bool:
        """Whether most are essays or give no answer, so that more chains would be paid for in vain."""
        return self._are_most(lambda answer: not has_value(answer) and not _is_unread_sentence(answer))

    @cached_property
    def winner(self) -> int | None:
        """The chain whose reply is returned: the earliest with the winning answer."""
        if not self.answers or self.decision == "tool_call":
            return None
        if not self._candidates or self._is_unsupported_guess():
            return self._first
        group_of = {number: group for group in self._candidates for number in group}
        support = self._support(group_of)
        tokens = {number: self._tokens_of(number) for number in group_of}

        def rank(number: int) -> tuple[object, ...]:
            answer = self.answers[number]
            votes, overlap = support[number]
            # Between values that tie, the one that took fewer tokens is right more often.
            fewest_tokens = min(tokens[each] for each in group_of[number]) if has_value(answer) else 0
            return not answer["verified"], -votes, -overlap, fewest_tokens, "fallback" in answer, number

        return min(group_of, key=rank)

    def agreement(self) -> Agreement:
        if self.winner is None:
            return "unknown"
        answer = self.answers[self.winner]
        if answer["verified"] is False:
            return "split"
        group = next(each for each in self.groups if self.winner in each)
        rivals = [each for each in self.groups if each is not group and self._is_comparable(each)]
        is_disputed = bool(rivals or self._tool_callers)
        if answer["verified"] and len(self.groups) + self._tool_callers > 1:
            return "settled"
        if not has_value(answer):
            return "split" if self._tool_callers else "unknown"
        if is_disputed and not self.decision:
            return "split"
        if len(group) < 2 and not is_disputed:
            return "unknown"
        if differ_in_long_text(answer, [self.answers[number] for number in group], self.options):
            return "unknown"
        if is_disputed:
            return "settled"
        undisputed = undisputed_agreement(self._replies_outside(group))
        if undisputed == "unknown":
            return "settled" if self._leads_despite_doubt(group) else "unknown"
        is_steady = all(self.chains[number].course.has_kept_its_answer() for number in group)
        return undisputed if is_steady else "settled"

    def _groups_that_vote(self) -> list[Group]:
        """A reply without an answer abstains. One that was not read counts, as it may hold a rival answer.

        A fallback model's chains may join the main model's answer, but not outvote it.
        """
        answering = [
            group
            for group in self.groups
            if self.voice(group)["reading"]["kind"] != "no answer" or self.voice(group)["verified"]
        ]
        return [group for group in answering if not self._fallbacks.issuperset(group)] or answering

    def _may_win(self, group: Group) -> bool:
        answer = self.voice(group)
        if self.options["verify"] and any(self.answers[number]["verified"] for number in group):
            return True
        can_be_compared = has_value(answer) or self._most_are_unread
        return can_be_compared and keeps_form(answer, self.answers[self._first])

    def _count_tool_callers(self) -> int:
        """The chains that wanted a tool before they would answer. They count as one more group."""
        callers = [
            number
            for number, chain in self.chains.items()
            if chain.reason == "tool_call" and number not in self.answers
        ]
        if callers and not self._fallbacks.issuperset(self.answers):
            return len(set(callers) - self._fallbacks)
        return len(callers)

    def _decision(self, *, has_heard_all: bool) -> StopReason | None:
        largest = max(map(len, self._voting), default=0)
        if self.options["verify"] and any(answer["verified"] for answer in self.answers.values()):
            return "verified"
        if self._tool_callers > max(largest, 1 if self.answers else 0):
            return "tool_call"
        has_lead = len(self._leader) == largest and self.margin >= self.options["lead"]
        if has_lead and has_heard_all and not self.options["verify"]:
            return "converged"
        return None

    def _is_unsupported_guess(self) -> bool:
        """One chain's value does not replace a first reply that is an essay, or that gives no answer."""
        first = self.answers[self._first]
        is_declared = first["reading"]["source"] == "declaration"
        if has_value(first) or is_declared or self._most_are_unread or self.decision == "verified":
            return False
        return len(self._leader) < 2

    def _support(self, group_of: Mapping[int, Group]) -> dict[int, tuple[int, float]]:
        """Each chain's votes and, where none has the lead, how much it shares with the others."""
        votes = [len(group) for group in group_of.values()]
        overlaps = [0.0] * len(votes)
        if not self.decision and len(self._candidates) > 1:
            texts = [compared_text(self.answers[number]) for number in group_of]
            if values := shared_values(texts):
                overlaps = values
                if not says_what_counts(self.options):
                    # Whole objects seldom match, so only their fields vote.
                    votes = [0] * len(votes)
            elif self._most_are_unread:
                overlaps = shared_words(texts)
        return dict(zip(group_of, zip(votes, overlaps, strict=True), strict=True))

    def _are_most(self, holds_for: Callable[[StoredRound], bool]) -> bool:
        return 2 * sum(map(holds_for, self.answers.values())) > len(self.answers)

    def _leads_despite_doubt(self, group: Group) -> bool:
        """Whether it has the lead even if every reply that could not be compared held one rival answer."""
        doubtful = [each for each in self._replies_outside(group) if each["reading"]["kind"] != "no answer"]
        return len(group) - len(doubtful) >= self.options["lead"]

    def _replies_outside(self, group: Group) -> list[StoredRound]:
        """The other chains' answers, and any reply that nobody could read."""
        replies = []
        for number, answer in self.answers.items():
            if number not in group:
                replies.append(answer)
                continue
            rounds = self.chains[number].course.rounds
            replies += [each for each in rounds if "reading" in each and each["reading"]["kind"] == "unread"]
        return replies

    def _is_comparable(self, group: Group) -> bool:
        return has_value(self.voice(group))

    def _tokens_of(self, number: int) -> int:
        return sum(round_["output_tokens"] for round_ in self.chains[number].course.rounds)


def _is_from_a_fallback(course: Course) -> bool:
    return all("fallback" in each.round or "error" in each.round for each in course.judged)


def _is_unread_sentence(answer: StoredRound) -> bool:
    """Without a reader, such answers can still be told apart by the words that they share."""
    is_unread = answer["reading"]["kind"] == "unread"
    return is_unread and word_count(compared_text(answer)) <= _MOST_WORDS_OF_A_SENTENCE
