"""What the loop and the vote would have done with recorded rounds. The rules are the product's own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from think_twice.core.options import Options
from think_twice.core.records import Record, WorkingRound, last_complete, make_record
from think_twice.evaluation.results import ChainId, Result
from think_twice.rules.stopping import stop_reason
from think_twice.rules.voting import Groups, Poll, place, seconds_of
from think_twice.text.answers import Comparable

Chains = Mapping[ChainId, Sequence[Result]]


class Replayed(NamedTuple):
    record: Record
    answer: Comparable | None
    correct: bool


class Outcome(NamedTuple):
    correct: float
    tokens: float
    sequential_tokens: float
    """Those that had to be written one after another, which is what a caller waits for."""
    seconds: float


def samples_by_question(chains: Chains) -> dict[tuple[str, str], list[Sequence[Result]]]:
    grouped = defaultdict(list)
    for chain, results in chains.items():
        grouped[chain.benchmark, chain.id].append(results)
    return grouped


def replay_chain(results: Sequence[Result], options: Options) -> Replayed:
    rounds: list[WorkingRound] = []
    for result in results:
        round_: Any = {**result, "answer": None, "verified": None, "effort": result["output_tokens"]}
        rounds.append(round_)
        if reason := stop_reason(rounds, options):
            last = last_complete(results[: len(rounds)])
            answer = Comparable(*last["compared_as"]) if last and last["compared_as"] else None
            return Replayed(make_record(rounds, reason), answer, bool(last and last["correct"]))
    raise ValueError("The setting needs more rounds than were recorded.")


def replay_vote(samples: Sequence[Replayed], max_chains: int, lead: int, options: Options) -> Outcome:
    """An ensemble whose chains turn out as these samples did, in this order."""
    groups: Groups = []
    firsts: list[Comparable] = []
    poll, sequential = Poll([], groups, 0, max_chains, lead, options), 0
    while not poll.stop_reason():
        wave = samples[len(poll.chains) : len(poll.chains) + poll.next_wave()]
        for index, sample in enumerate(wave, len(poll.chains)):
            if sample.answer:
                groups = place(groups, index, map(sample.answer.matches, firsts))
                firsts += [sample.answer] * (len(groups) - len(firsts))
        records = [sample.record for sample in wave]
        sequential += max(record["usage"]["output_tokens"] for record in records)
        poll = Poll(
            [*poll.chains, *records], groups, poll.seconds + seconds_of(records), max_chains, lead, options
        )
    winner = poll.winner()
    return Outcome(winner is not None and samples[winner].correct, poll.tokens(), sequential, poll.seconds)


def expected_outcome(samples: list[Replayed], max_chains: int, lead: int, options: Options) -> Outcome:
    """The mean outcome when each sample in turn comes first, so that all of them count equally."""
    outcomes = [
        replay_vote(samples[first:] + samples[:first], max_chains, lead, options)
        for first in range(len(samples))
    ]
    return Outcome(*(sum(column) / len(samples) for column in zip(*outcomes, strict=True)))
