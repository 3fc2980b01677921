"""What the loop would have done with a question's recorded rounds. The engine's own `Chain` runs them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NotRequired, cast

from think_twice.core.options import VoteOptions, check_vote_options
from think_twice.core.records import Role
from think_twice.core.waiting import Waiting, at_hand, run
from think_twice.engine.chain import Chain
from think_twice.engine.choosing import Models
from think_twice.engine.job import Job
from think_twice.engine.samplers import Sampler
from think_twice.evaluation.analysis.statistics import grouped
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.results import QuestionId, Result, ResultsByChain
from think_twice.rules.policy import is_worth_reading
from think_twice.rules.rounds import UNREAD, Fact, StoredRound
from think_twice.rules.tally import Ended

_NO_MODELS = Models([], [], None, False)
_ANY_TEXT = "0"


class GradedRound(StoredRound):
    correct: bool
    unread: NotRequired[bool]


class Sample(NamedTuple):
    """One recorded chain."""

    results: Sequence[Result]
    rounds: Sequence[GradedRound]


class Recording:
    """A run's rounds, ready to replay."""

    def __init__(self, folder: RunFolder, chains: ResultsByChain) -> None:
        self.folder = folder
        by_question = grouped((id_.question, results) for id_, results in chains.items())
        self.samples = {question: self._samples(each) for question, each in by_question.items()}

    def options(self, arguments: Mapping[str, Any]) -> VoteOptions:
        # The rules ask only whether there is such a function, as its results are in the readings.
        functions = dict.fromkeys(self.folder.plan["settings"].get("functions", {}), str)
        return check_vote_options({**self.folder.options(), **functions, **arguments})

    def results(self) -> list[Result]:
        return [each for samples in self.samples.values() for sample in samples for each in sample.results]

    def missing_rounds(self) -> int:
        chains = sum(map(len, self.samples.values()))
        return chains * self.folder.plan["rounds"] - len(self.results())

    def reaching(self, rounds: int, benchmark: str | None = None) -> dict[QuestionId, list[Sample]]:
        """Each question's samples that have at least so many rounds."""
        return grouped(
            (question, sample)
            for question, samples in self.samples.items()
            for sample in samples
            if len(sample.rounds) >= rounds and benchmark in (None, question[0])
        )

    def _samples(self, chains: Sequence[Sequence[Result]]) -> list[Sample]:
        """Replies are loaded only where a comparison or a tie may turn on their words."""
        are_plain = all(result.get("is_plain") for results in chains for result in results)
        return [Sample(results, [self._round(each, are_plain) for each in results]) for results in chains]

    def _round(self, result: Result, is_plain: bool) -> GradedRound:
        texts = {"answer": _ANY_TEXT} if is_plain else self.folder.texts(result["reply_at"])
        round_ = {**result, **texts, "verified": None, "model": None, "log_name": ""}
        if result["status"] in ("remark", "dissent"):  # These depend on the rounds before it.
            round_["status"] = "complete" if "reading" in result else "tool_call"
        return cast(GradedRound, round_)


class ReplayedChain(Chain):
    """Takes recorded rounds in place of model calls."""

    def __init__(
        self,
        options: VoteOptions,
        own: Sequence[GradedRound],
        blind: Mapping[Role, GradedRound] | None = None,
        *,
        in_a_vote: bool = False,
    ) -> None:
        """`blind` has the replies that stand in for a second opinion and an escalation."""
        super().__init__(Job([], options, _NO_MODELS, Sampler(), {}), 1 if in_a_vote else None)
        self._own = iter(own)
        self._blind = blind or {}

    def replayed(self, *, halts: bool = False) -> Ended:
        """Up to where the loop would have stopped. One that `halts` stops after its first round."""
        reason = run(self.run(self.job.options, first_round_only=halts))
        return Ended(self.course, reason)

    def take_round(self, role: Role) -> Waiting[None]:
        if role == "main":
            new: StoredRound = next(self._own)
        else:
            new = self._blind[role].copy()
            new["role"] = role
        self.add(self._as_paid_for(new))
        return at_hand(None)

    def take_opening_rounds(self) -> Waiting[None]:
        yield from self.take_round("main")
        yield from self.take_round("second_opinion")

    def add(self, fact: Fact) -> None:
        """No reply is read here, so there is nothing to note for the reader."""
        self.facts.append(fact)
        self.course = self.course.after(fact)

    def _as_paid_for(self, new: StoredRound) -> StoredRound:
        """An evaluation has every reply read. The loop leaves one unread if that could change nothing."""
        options = self.job.options
        if "reading" not in new or new["reading"]["source"] != "reader" or options["agree"]:
            return new
        if is_worth_reading(new, self.course, options, in_a_vote=self.number is not None):
            return new
        unread = {name: value for name, value in new.items() if name != "reader"}
        return cast(StoredRound, unread | {"reading": UNREAD})


def is_unread(returned: StoredRound | None) -> bool:
    """Whether a replay returned nothing that could be graded."""
    return returned is None or cast(GradedRound, returned).get("unread", False)


def is_correct(returned: StoredRound | None) -> bool:
    """Of a round that a replay returned."""
    return returned is not None and cast(GradedRound, returned)["correct"]
