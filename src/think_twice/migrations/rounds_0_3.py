"""Rounds as format 0.3 had them: each with its `group`, the index of the `standing` one, and a lazy `key`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from think_twice.core.records import RoundFacts
from think_twice.core.waiting import Waiting
from think_twice.engine.job import Job
from think_twice.engine.reading import declared, reading_of_copy, with_reading
from think_twice.rules.course import Course
from think_twice.rules.rounds import MISREAD, UNREAD, Reading, StoredRound, compared_text

OldRound = Mapping[str, Any]

_STILL_KEPT = {*RoundFacts.__annotations__, "reply", "draft_tokens", "waited"}
_NO_ANSWER: Reading = {"kind": "no answer", "source": "reader", "key": None}
_LONG: Reading = {"kind": "long", "source": "reader", "key": None}


def upgraded_rounds(old_rounds: Sequence[OldRound], job: Job) -> Waiting[list[StoredRound]]:
    """Their readings make today's rules judge them as they were judged then, which a person may have seen."""
    standing_at = old_rounds[-1]["standing"] if old_rounds else None
    standing = None if standing_at is None else old_rounds[standing_at]
    repeats = [
        old
        for old in old_rounds
        if standing and old["group"] == standing["group"] and old["status"] == "complete"
    ]
    earliest = next((old for old in repeats if "role" not in old), None)

    rounds: list[StoredRound] = []
    for old in old_rounds:
        new = _without_reading(old)
        if standing and old is earliest:  # Before 0.3 the latest of equal replies stood, and today this one.
            new = {**new, "answer": standing["answer"], "reply": standing["reply"]}
        if new["status"] == "complete":
            new = yield from _with_old_reading(new, old, job)
            reading = _as_judged(new["reading"], old, is_first=not rounds, keeps_form=old in repeats)
            new = {**new, "reading": reading}
        rounds.append(new)
    return rounds


def cancelled_chains(chains: Sequence[Sequence[OldRound]], calls: int) -> dict[str, object]:
    """The losers of a race. Only their record is still needed."""

    def upgraded(old: OldRound) -> StoredRound:
        new = _without_reading(old)
        if new["status"] != "complete":
            return new
        reading: Reading = {"kind": "value", "source": "rule", "key": old["key"]} if old["key"] else UNREAD
        return {**new, "reading": reading}

    return {"facts": [list(map(upgraded, rounds)) for rounds in chains], "calls": calls}


def _without_reading(old: OldRound) -> StoredRound:
    new = {"model": None} | {name: value for name, value in old.items() if name in _STILL_KEPT}
    if old["status"] in ("remark", "dissent", "patch"):  # Today these follow from the readings.
        new["status"] = "tool_call" if old["answer"] is None else "complete"
    return cast(StoredRound, new | {"log_name": old.get("place", "")})


def _with_old_reading(new: StoredRound, old: OldRound, job: Job) -> Waiting[StoredRound]:
    """Only a reply that nobody had read yet may cost a call."""
    is_declared = job.options["key"] or job.options["labels"]
    was_read = old["key"] is not None or "no_key" in old
    if old["status"] == "remark":
        return {**new, "reading": _NO_ANSWER}
    if is_declared and was_read:
        return {**new, "reading": declared(old["key"], compared_text(new))}

    may_pay = not was_read and old["group"] is not None and not job.options["agree"]
    unjudged = replace(job, options=job.options | {"agree": None})
    new = yield from with_reading(new, Course(), unjudged, may_pay=may_pay)
    if new["reading"]["kind"] != "unread" or not was_read:
        return new
    if old["key"] is None:
        readings = {"no answer": _NO_ANSWER, "too long": _LONG, "misread": MISREAD}
        return {**new, "reading": readings.get(old["no_key"], UNREAD)}
    respelled = reading_of_copy(old["key"], compared_text(new))
    as_it_was: Reading = {"kind": "value", "source": "reader", "key": old["key"], "form": "words"}
    return {**new, "reading": respelled if respelled["kind"] == "value" else as_it_was}


def _as_judged(reading: Reading, old: OldRound, *, is_first: bool, keeps_form: bool) -> Reading:
    """The old groups decide which replies agree, and none of today's checks undoes a change made then."""
    if reading["kind"] == "no answer":
        return reading
    if old["group"] is None:
        return UNREAD
    kind = "long" if reading["kind"] == "unread" and not is_first else reading["kind"]
    source = "rule" if reading["source"] == "reader" else reading["source"]
    judged: Reading = {"kind": kind, "source": source, "key": reading["key"], "like": _like(old)}
    return {**judged, "form": reading["form"]} if keeps_form and "form" in reading else judged


def _like(old: OldRound) -> str:
    return f"group {old['group']}"
