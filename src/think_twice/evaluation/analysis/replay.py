"""What the loop would have done with a question's recorded rounds. The rules are the product's own."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from think_twice.core.options import VoteOptions, check_vote_options
from think_twice.core.records import StopReason, WorkingRound, main_rounds
from think_twice.core.waiting import Waiting, at_hand, run
from think_twice.engine.choosing import Models
from think_twice.engine.job import Job
from think_twice.engine.judging import judge
from think_twice.engine.kinds import Text
from think_twice.engine.samplers import Sampler
from think_twice.evaluation.analysis.statistics import grouped
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.results import ChainId, Result
from think_twice.rules.policy import is_role, next_step, spending

Chains = Mapping[ChainId, Sequence[Result]]
Samples = Sequence[Sequence[Result]]
"""The chains of one question."""


class Replayed(NamedTuple):
    """A chain, up to where the loop would have stopped."""

    rounds: list[WorkingRound]
    reason: StopReason
    calls: list[tuple[int, float, WorkingRound]]
    """Each round, after the tokens and the seconds that were spent before it."""

    def tokens_after(self, seconds: float) -> float:
        """What it has written by then, if each round writes at a steady pace."""
        for tokens, start, round_ in self.calls:
            if seconds < start + round_["seconds"]:
                return tokens + round_["output_tokens"] * max(seconds - start, 0) / (round_["seconds"] or 1)
        return spending(self.rounds)[0]


class Recording(Text):
    """The kind of answer in a replay: the keys, the readings and the user's verdicts are those of a run."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, functions = folder, folder.plan["settings"].get("functions", {})
        # The rules ask only whether there is such a function.
        self._given = folder.options() | dict.fromkeys(functions, str)
        self.compares_for_free = "agree" not in functions
        super().__init__(Job([], self.options({}), Models([], [], None, False), Sampler(), {}))

    def options(self, arguments: Mapping[str, Any]) -> VoteOptions:
        return check_vote_options({**self._given, **arguments})

    def give_key(self, new: WorkingRound) -> Waiting[None]:
        return at_hand(None)

    def agree(self, earlier: Any, new: Any) -> Waiting[bool | None]:
        if not self.compares_for_free:
            return at_hand(earlier.get("like") == new.get("like"))
        abstains = self._given.keys() & {"key", "labels"} and None in (earlier["key"], new["key"])
        return at_hand(None) if abstains else super().agree(earlier, new)

    def read(self, round_: Any) -> Waiting[None]:
        if round_["key"] is None and "no_key" not in round_:
            round_ |= round_.get("reading") or {"no_key": "not read"}
        return at_hand(None)

    def is_whole(self, new: Any, standing: WorkingRound) -> bool:
        return not new["was_remark"]


class Rounds:
    """One question's samples, as they were before they were judged."""

    def __init__(self, samples: Samples, recording: Recording) -> None:
        self.kind, self.count = recording, len(samples)
        results = [result for chain in samples for result in chain]
        self._are_plain = all(result.get("is_plain") for result in results)
        self._samples = [[self._unjudged(result, chain) for result in chain] for chain in samples]
        # A vote writes its readings into a chain's rounds. Without any, settings can share a chain.
        self._are_shared = not any(result["readings"] for result in results)
        self._known: dict[Hashable, Replayed] = {}

    def chain(
        self, sample: int, options: VoteOptions, so_far: Replayed | None = None, *, halts: bool = False
    ) -> Replayed:
        """One that `halts` stops after its first round. The next sample's first is the second opinion."""
        loop = sample, halts, options["max_rounds"], options["converge_after"], options["second_opinion"]
        if self._are_shared and loop in self._known:
            return self._known[loop]
        rounds, calls = ([*so_far.rounds], [*so_far.calls]) if so_far else ([], [])

        def add(new: Any) -> None:
            calls.append((*spending(rounds), new))
            run(judge(new, rounds, self.kind))
            rounds.append(new)

        if options["second_opinion"]:
            add(self._samples[sample][0].copy())
            add(self._samples[(sample + 1) % self.count][0] | {"role": "second_opinion"})
        while is_role(step := next_step(rounds, options)) and not (halts and rounds):
            add(self._samples[sample][len(main_rounds(rounds))].copy())
        self._known[loop] = Replayed(rounds, "max_rounds" if is_role(step) else step, calls)
        return self._known[loop]

    def _unjudged(self, result: Result, chain: Sequence[Result]) -> Any:
        """Replies are loaded only where a comparison or a tie may turn on their words."""
        record = {"answer": "0"} if self._are_plain else self.kind.folder.record(result["reply_at"])
        round_ = {**record, **result, "verified": None, "group": None}
        round_["was_remark"] = result["status"] == "remark"
        if result["status"] in ("remark", "dissent"):
            round_["status"] = "complete"
        for reading in filter(None, (each["readings"].get(str(result["round"])) for each in chain)):
            round_.pop("no_key", None)
            round_ |= {"key": None, "reading": reading}
        return round_


def samples_by_question(chains: Chains) -> dict[tuple[str, str], list[Sequence[Result]]]:
    return grouped((chain.question, results) for chain, results in chains.items())
