"""What the loop would have done with a chain's recorded rounds. The rules are the product's own."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

from think_twice.core.options import Options, VoteOptions, check_vote_options
from think_twice.core.records import Record, StopReason, WorkingRound, last_complete
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.results import ChainId, Result
from think_twice.rules.agreement import make_record
from think_twice.rules.stopping import stop_reason
from think_twice.text.answers import Comparable

Chains = Mapping[ChainId, Sequence[Result]]
Samples = Sequence[Sequence[Result]]
"""The chains of one question."""
Rounds = Sequence[WorkingRound]

_ANY_VALUE = "0"


@dataclass
class Replayed:
    """A chain, up to where the loop would have stopped."""

    rounds: Rounds
    reason: StopReason
    options: Options
    answer: Comparable | None
    correct: bool
    tokens: int
    seconds: float
    winners: dict[Hashable, int | None] = field(default_factory=dict)
    """Of the votes that began with this chain, by how they ended. Many settings end alike."""

    @cached_property
    def record(self) -> Record:
        return make_record(self.rounds, self.reason, self.options)

    @cached_property
    def has_fallback(self) -> bool:
        return any(round_.get("fallback") for round_ in self.rounds)

    def tokens_after(self, seconds: float) -> float:
        """What it has written by then, if each round writes at a steady pace."""
        tokens = 0.0
        for round_ in self.rounds:
            if seconds < round_["seconds"]:
                return tokens + round_["output_tokens"] * seconds / round_["seconds"]
            tokens += round_["output_tokens"]
            seconds -= round_["seconds"]
        return tokens


class Recording:
    """What a replay needs from a run's folder, besides its results."""

    def __init__(self, folder: RunFolder) -> None:
        self.set_up = folder.set_up()
        self._replies = folder.replies

    def options(self, arguments: Mapping[str, Any]) -> VoteOptions:
        functions = dict.fromkeys(self.set_up.functions, _already_compared)
        return check_vote_options({**self.set_up.options, **functions, **arguments})

    def rounds(self, samples: Samples) -> list[Rounds]:
        """Replies are read only where a vote may turn on them, and only one question's are held."""
        are_plain = all(result.get("is_plain") for results in samples for result in results)
        return [[self._round(result, are_plain) for result in results] for results in samples]

    def _round(self, result: Result, is_plain: bool) -> Any:
        if is_plain:
            return {**result, "answer": _ANY_VALUE, "verified": None}
        record = self._replies.at(result["reply_at"])["record"]
        key = result["key"] if result["status"] == "complete" else record["key"]  # A dissent has one too.
        return {**record, **result, "key": key}


def samples_by_question(chains: Chains) -> dict[tuple[str, str], list[Sequence[Result]]]:
    grouped = defaultdict(list)
    for chain, results in chains.items():
        grouped[chain.benchmark, chain.id].append(results)
    return grouped


def replay_chain(recorded: Rounds, options: Options) -> Replayed:
    tokens, seconds = 0, 0.0
    for count, round_ in enumerate(recorded, 1):
        tokens, seconds = tokens + round_["output_tokens"], seconds + round_["seconds"]
        if reason := stop_reason(rounds := recorded[:count], options):
            standing: Any = last_complete(rounds)
            answer = Comparable(*standing["compared_as"]) if standing else None
            correct = bool(standing and standing["correct"])
            return Replayed(rounds, reason, options, answer, correct, tokens, seconds)
    raise ValueError("The setting needs more rounds than were recorded.")


def _already_compared(*_: object) -> NoReturn:
    """Tells the rules that the user gave a function. What it found is in each result's `compared_as`."""
    raise AssertionError("A replay compares no text.")
