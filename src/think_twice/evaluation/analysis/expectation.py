"""What a setting would have done with a question. A vote is the product's own poll, on a simulated clock."""

from collections.abc import Hashable, Sequence
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple

from think_twice.core.options import VoteOptions, votes
from think_twice.core.records import Agreement, Cost, Role
from think_twice.evaluation.analysis.candidates import Candidate
from think_twice.evaluation.analysis.prices import Bill, Price, total
from think_twice.evaluation.analysis.replay import GradedRound, ReplayedChain, Sample, is_correct, is_unread
from think_twice.evaluation.analysis.settings import Setting
from think_twice.rules.agreement import chain_agreement
from think_twice.rules.reporting import chain_record
from think_twice.rules.rounds import StoredRound, key_of, seconds_waited
from think_twice.rules.tally import Ended
from think_twice.rules.voting import Poll
from think_twice.runs.batch.checks import TRUSTED

# A large run tries fewer orders of each question's samples, so that its replay stays quick.
_CHAINS_PER_SETTING = 8000
_USUAL_CHAINS_IN_A_VOTE = 4


class Ending(NamedTuple):
    """What the user would have got."""

    key: str | None
    agreement: Agreement
    is_accepted: bool
    """`batch` would ask nobody to check it."""
    is_correct: bool
    is_unread: bool


class Expectation(NamedTuple):
    """The means over the orders of a question's samples."""

    correct: float
    bill: Bill
    seconds: float
    endings: list[Ending]
    """One for each order."""


class _Answer(NamedTuple):
    ending: Ending
    bill: Bill
    seconds: float


class _Vote(NamedTuple):
    answer: _Answer
    started: int
    limit: int
    """How many chains it started, and how many it was allowed."""


class _Seat(NamedTuple):
    """The recorded chain that stands in for one of a setting's chains."""

    model: int
    sample: int


class _Voter(NamedTuple):
    ended: Ended
    bill: Bill
    seconds: float


class Replays:
    """Tries settings on one question."""

    def __init__(
        self, candidates: Sequence[Candidate], samples: Sequence[Sequence[Sample]], questions: int
    ) -> None:
        """`samples` has each candidate's, and `questions` is how many are being replayed."""
        self._candidates = candidates
        self._samples = samples
        self._questions = questions
        self._votes: dict[Hashable, _Vote] = {}
        self._voters: dict[Hashable, _Voter] = {}

    def expected(self, setting: Setting, options: VoteOptions) -> Expectation:
        """Each of the main model's samples comes first in turn, or evenly spaced ones do."""
        samples = len(self._samples[setting.model])
        orders = samples
        if votes(options):
            chains = self._questions * max(setting.parallel or 0, _USUAL_CHAINS_IN_A_VOTE)
            orders = min(samples, max(_CHAINS_PER_SETTING // chains, 1))
        replay = self._shared_vote if votes(options) else self._chain
        answers = [replay(setting, options, turn * samples // orders) for turn in range(orders)]

        endings, bills, seconds = zip(*answers, strict=True)
        return Expectation(
            correct=sum(ending.is_correct for ending in endings) / orders,
            bill=Bill(*(amount / orders for amount in total(bills))),
            seconds=sum(seconds) / orders,
            endings=list(endings),
        )

    def _seats(self, setting: Setting, options: VoteOptions, first: int) -> list[_Seat]:
        """The independent samples, in the order in which the setting takes them."""
        if setting.opinions and setting.model not in setting.opinions:
            return [self._seat(model, first) for model in (setting.model, *setting.opinions)]
        count = len(self._samples[setting.model])
        order = [(first + step) % count for step in range(count)]
        if (
            options["labels"] and first
        ):  # Only sample 0 saw the labels unreversed, and every real run has one.
            order.remove(0)
            order.insert(1, 0)
        return [_Seat(setting.model, sample) for sample in order]

    def _seat(self, model: int, turn: int) -> _Seat:
        return _Seat(model, turn % len(self._samples[model]))

    def _rounds(self, seat: _Seat) -> Sequence[GradedRound]:
        return self._samples[seat.model][seat.sample].rounds

    def _chain(self, setting: Setting, options: VoteOptions, first: int) -> _Answer:
        seats: dict[Role, _Seat] = {"main": _Seat(setting.model, first)}
        if setting.opinions:
            seats["second_opinion"] = self._seats(setting, options, first)[1]
        if setting.strong is not None:
            seats["escalation"] = self._seat(setting.strong, first)
        blind = {role: self._rounds(seat)[0] for role, seat in seats.items()}
        course, reason = ReplayedChain(options, self._rounds(seats["main"]), blind).replayed()

        rounds = course.rounds
        payees = [seats[round_.get("role", "main")].model for round_ in rounds]
        agreement = chain_agreement(course, reason, options)
        is_disputed = _is_an_object(course.answer) and bool(chain_record(course, reason, options)["disputed"])
        ending = _ending(course.answer, agreement, is_disputed)
        return _Answer(ending, self._bill(setting, rounds, payees), seconds_waited(rounds))

    def _shared_vote(self, setting: Setting, options: VoteOptions, first: int) -> _Answer:
        """A vote goes the same way under any limit that it does not reach, so try the largest first."""
        name = (first, setting._replace(max_chains=0))
        known = self._votes.get(name)
        if known is None or not known.started <= setting.max_chains <= known.limit:
            known = self._vote(setting, options, self._seats(setting, options, first))
            self._votes[name] = known
        return known.answer

    def _vote(self, setting: Setting, options: VoteOptions, seats: Sequence[_Seat]) -> _Vote:
        """Each chain turns out as its recorded one did, and takes as long."""
        poll = Poll(options, models=1 + len(setting.opinions))
        voters: dict[int, _Voter] = {}
        due: list[tuple[float, int, bool]] = []
        while not (reason := poll.stop_reason()):
            for number in poll.start():
                voters[number] = self._voter(setting, options, seats[number - 1], halts=poll.is_opening)
                heappush(due, (poll.running[number] + voters[number].seconds, number, poll.is_opening))
            _, number, is_halted = heappop(due)
            answer = voters[number].ended.course.answer
            group = poll.tally.group_for(answer) if answer else None
            poll.finish(number, voters[number].ended, group, is_halted=is_halted)

        bills = [voter.bill for number, voter in voters.items() if number not in poll.running]
        for number, started_at in poll.running.items():
            rounds = voters[number].ended.course.rounds
            payees = [seats[number - 1].model] * len(rounds)
            bills.append(self._bill(setting, rounds, payees, cancelled_after=poll.seconds - started_at))

        verdict = poll.verdict(reason)
        returned = poll.tally.answers[verdict.winner] if verdict.winner else None
        is_disputed = _is_an_object(returned) and bool(poll.record(verdict, 0)["disputed"])
        outcome = _Answer(_ending(returned, verdict.agreement, is_disputed), total(bills), poll.seconds)
        return _Vote(outcome, started=len(voters), limit=setting.max_chains)

    def _voter(self, setting: Setting, options: VoteOptions, seat: _Seat, *, halts: bool) -> _Voter:
        name = (seat, halts, setting.model, setting.max_rounds, setting.converge_after)
        if name not in self._voters:
            alone: VoteOptions = options | {"second_opinion": False}
            ended = ReplayedChain(alone, self._rounds(seat), in_a_vote=True).replayed(halts=halts)
            rounds = ended.course.rounds
            bill = self._bill(setting, rounds, [seat.model] * len(rounds))
            self._voters[name] = _Voter(ended, bill, seconds_waited(rounds))
        return self._voters[name]

    def _bill(
        self,
        setting: Setting,
        rounds: Sequence[StoredRound],
        payees: Sequence[int],
        cancelled_after: float = inf,
    ) -> Bill:
        """`payees` are the rounds' models. The main model's reader reads every reply."""
        calls: list[tuple[Cost, Price]] = []
        for round_, model in zip(rounds, payees, strict=True):
            calls.append((round_, self._candidates[model].price))
            if "reader" in round_:
                calls.append((round_["reader"], self._candidates[setting.model].reader_price))

        bills = []
        seconds_left = cancelled_after
        for call, price in calls:
            written: float = call["output_tokens"]
            if seconds_left < call["seconds"]:  # It writes at a steady pace.
                written *= max(seconds_left, 0) / (call["seconds"] or 1)
            bills.append(Bill(call["input_tokens"], written, price.of(call, written)))
            seconds_left -= call["seconds"]
            if seconds_left < 0:
                break
        return total(bills)


def _is_an_object(returned: StoredRound | None) -> bool:
    return returned is not None and returned["reading"].get("form") == "json"


def _ending(returned: StoredRound | None, agreement: Agreement, has_disputed_fields: bool) -> Ending:
    return Ending(
        key=key_of(returned) if returned else None,
        agreement=agreement,
        is_accepted=agreement in TRUSTED and not has_disputed_fields,
        is_correct=is_correct(returned),
        is_unread=is_unread(returned),
    )
