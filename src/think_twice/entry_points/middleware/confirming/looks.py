"""Take the looks at a proposed call. Each is one round of the engine, and `rules/looks.py` weighs them."""

import json
import logging
from dataclasses import replace

from typing_extensions import override

from think_twice.core.records import Record
from think_twice.core.waiting import Waiting, at_hand
from think_twice.engine.chain import Chain
from think_twice.engine.job import Job
from think_twice.engine.replies import view_of
from think_twice.engine.run import prepare
from think_twice.engine.storable import storable
from think_twice.engine.vote import Result
from think_twice.entry_points.middleware.confirming.calls import CallSorter
from think_twice.rules.copies import is_copy
from think_twice.rules.looks import MAIN_MODEL, NO_CALL, Look, Verdict, verdict_on
from think_twice.rules.policy import is_over_budget
from think_twice.rules.reporting import chain_record, published, record_of
from think_twice.rules.rounds import UNREAD, Reading, StoredReply, StoredRound
from think_twice.rules.tally import Ended

logger = logging.getLogger("think_twice")

_NO_SECOND_MODEL = (
    "The model in second_opinion answered none of the looks. It may have failed, or a middleware that is "
    "listed after ThinkTwiceMiddleware may have chosen another."
)


class _LookChain(Chain):
    """A look's words are never compared or streamed, so nothing is paid to read or to verify them."""

    def __init__(self, job: Job, number: int | None = None) -> None:
        super().__init__(replace(job, options=job.options | {"stream_drafts": False}), number)

    @override
    def verified_and_read(self, new: StoredRound) -> Waiting[StoredRound]:
        return at_hand({**new, "reading": UNREAD})


def first_look(job: Job) -> Waiting[Result]:
    """The one call of a turn that is not rethought."""
    yield from prepare(job)
    chain = _LookChain(job)
    yield from chain.take_round("main")
    record = chain_record(chain.course, "max_rounds", job.options)
    return Result(record, chain.course.rounds[0]["reply"], {1: Ended(chain.course, "max_rounds")}, None)


class Looks:
    """The looks at one proposal. Every blind reply that was already paid for counts as one."""

    def __init__(self, job: Job, sorter: CallSorter, limit: int) -> None:
        self._job = job
        self._sorter = sorter
        self._limit = limit
        self._paid: list[StoredRound] = []
        self._looks: list[Look] = []
        self._rounds: list[StoredRound] = []
        """The round of each look."""

    def take(self, so_far: Result) -> Waiting[tuple[StoredReply, Record]]:
        """The reply that the agent gets or a person is shown, and the record of all the calls."""
        for number, chain in sorted(so_far.chains.items()):
            yield from self._count_chain(chain.course.rounds, number)
        for number in range(max(so_far.chains) + 1, self._limit + 1):
            if self._verdict().reason or is_over_budget(self._paid, self._job.options):
                break
            look = _LookChain(self._job, number)
            yield from look.take_round("second_opinion")
            yield from self._count(look.course.rounds[0], sample=number)

        verdict = self._verdict()
        chosen = self._rounds[verdict.chosen]
        is_spent = is_over_budget(self._paid, self._job.options)
        reason = verdict.reason or ("budget" if is_spent else "max_chains")
        record = record_of(chosen, [], self._paid, verdict.agreement, reason, self._job.options)
        record["rounds"] = [published(each) for each in self._paid]
        if verdict.reason is None and self._lacks_the_second_model():
            logger.warning(_NO_SECOND_MODEL)
        return chosen["reply"], record

    def description(self) -> str:
        """For the person who decides on a call that was not confirmed."""
        lines = [f"The model did not confirm this call. Asked {len(self._paid)} times, it replied:"]
        for number, round_ in enumerate(self._paid, 1):
            reply = round_["answer"] or f"({round_['status']})"
            note = "(text, not a call) " if round_["status"] == "complete" else ""
            lines.append(f"{number}. {note}{reply}")
        if self._lacks_the_second_model():
            lines.append(_NO_SECOND_MODEL)
        return "\n".join(lines)

    def _verdict(self) -> Verdict:
        return verdict_on(
            self._looks, self._job.options["lead"], needs_two_models=bool(self._job.models.others)
        )

    def _lacks_the_second_model(self) -> bool:
        answering = {look.model for look in self._looks if look.key is not None}
        return bool(self._job.models.others) and answering <= {MAIN_MODEL, None}

    def _count_chain(self, rounds: list[StoredRound], number: int) -> Waiting[None]:
        """Only a chain's first reply is a look, as the later ones were shown an answer."""
        first = next(
            (each for each in rounds if each["status"] in ("complete", "tool_call", "refused")), None
        )
        for round_ in rounds:
            if round_ is first:
                yield from self._count(round_, sample=number + (round_.get("role") == "second_opinion"))
            else:
                self._paid.append(round_)

    def _count(self, round_: StoredRound, sample: int) -> Waiting[None]:
        if is_copy(round_, self._rounds):
            self._paid.append({**round_, "status": "copy"})
            return
        key = yield from self._key_of(round_)
        if round_["status"] == "tool_call" and key is not None:
            round_ = _showing_its_calls(round_, key)
        self._looks.append(self._look_of(round_, key, sample))
        self._rounds.append(round_)
        self._paid.append(round_)

    def _look_of(self, round_: StoredRound, key: str | None, sample: int) -> Look:
        if "fallback" in round_ or "reply" not in round_:
            return Look(key, None)
        return Look(key, round_["reply"].get("answered_by", self._job.models.turn_of(sample)))

    def _key_of(self, round_: StoredRound) -> Waiting[str | None]:
        if round_["status"] in ("complete", "refused"):
            return NO_CALL
        if round_["status"] != "tool_call":
            return None
        message = view_of(round_["reply"])
        key = yield from self._sorter.key_of(message)
        if key is not None:
            return str(storable(key))
        return (
            None if message.invalid_tool_calls else NO_CALL
        )  # A garbled call is no turn away from the tool.


def _showing_its_calls(round_: StoredRound, key: str) -> StoredRound:
    calls = [{"name": call["name"], "args": call["args"]} for call in view_of(round_["reply"]).tool_calls]
    if not calls:
        return round_
    answer = json.dumps(calls[0] if len(calls) == 1 else calls, ensure_ascii=False)
    shown: StoredRound = {**round_, "answer": answer, "form": "call"}
    if key == NO_CALL:
        return shown
    reading: Reading = {"kind": "value", "source": "rule", "key": key}
    return {**shown, "reading": reading}
