"""What the loop and the vote would have done with recorded rounds. The rules are the product's own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from think_twice.core.options import Options, check_vote_options
from think_twice.core.records import Record, WorkingRound, last_complete
from think_twice.evaluation.results import ChainId, Result
from think_twice.rules.agreement import make_record
from think_twice.rules.stopping import stop_reason
from think_twice.rules.voting import Poll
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
        round_: Any = {**result, "answer": "", "verified": None}
        rounds.append(round_)
        if reason := stop_reason(rounds, options):
            last = last_complete(results[: len(rounds)])
            answer = Comparable(*last["compared_as"]) if last and last["compared_as"] else None
            return Replayed(make_record(rounds, reason, options), answer, bool(last and last["correct"]))
    raise ValueError("The setting needs more rounds than were recorded.")


def replay_vote(samples: Sequence[Replayed], max_chains: int, lead: int, options: Options) -> Outcome:
    """An ensemble whose chains turn out as these samples did, in this order."""
    poll, sequential = Poll(check_vote_options({**options, "max_chains": max_chains, "lead": lead})), 0
    while not poll.stop_reason():
        wave = poll.start()
        for number in wave:
            answer = samples[number - 1].answer
            firsts = [samples[group[0] - 1].answer for group in poll.groups]
            poll.finish(
                number, samples[number - 1].record, [bool(a and answer and answer.matches(a)) for a in firsts]
            )
        sequential += max(samples[number - 1].record["usage"]["output_tokens"] for number in wave)
    winner = poll.winner()
    return Outcome(
        winner is not None and samples[winner - 1].correct, poll.tokens(), sequential, poll.seconds
    )


def expected_outcome(samples: list[Replayed], max_chains: int, lead: int, options: Options) -> Outcome:
    """The mean outcome when each sample in turn comes first, so that all of them count equally."""
    outcomes = [
        replay_vote(samples[first:] + samples[:first], max_chains, lead, options)
        for first in range(len(samples))
    ]
    return Outcome(*(sum(column) / len(samples) for column in zip(*outcomes, strict=True)))
