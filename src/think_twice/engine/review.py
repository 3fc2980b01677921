"""Pause for a person's decision on the standing answer."""

from collections.abc import Callable
from itertools import count
from typing import Any, Literal, cast

from langgraph.types import Interrupt
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from think_twice.core.records import Cost
from think_twice.core.waiting import Waiting
from think_twice.engine.consulting import verification
from think_twice.engine.job import Job
from think_twice.engine.reading import with_reading
from think_twice.engine.replies import restore
from think_twice.rules.course import Course
from think_twice.rules.rounds import Review, StoredReply, StoredRound

AskPerson = Callable[[str, Interrupt], Waiting[Any]]
"""Takes the question's name in the log and the question, and gives what the run was resumed with."""

_HOW = 'Resume with {"action": "accept" or "continue"}, and optionally "answer": "some text".'
_ABOUT_THE_OLD_ANSWER = ("feedback", "reader", "reading")


class _Decision(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, title="Decision")

    action: Literal["accept", "continue"]
    answer: str | None = Field(None, pattern=r"\S", description="Your answer, in place of the model's.")


def review(course: Course, chain: int | None, job: Job, ask: AskPerson) -> Waiting[Review]:
    standing = course.answer
    assert standing is not None
    number = len(course.own)
    request: dict[str, object] = {"round": number, "answer": standing["answer"]}
    for attempt in count():
        # As JSON, the schema only tells a client what to send. Given the class, LangGraph would also
        # check it, but by raising, and could not know whether an edit fits the response's own schema.
        question = Interrupt(request, response_schema=_Decision.model_json_schema())
        answer = yield from ask(f"{chain or 1}/{number}/review/{attempt}", question)
        try:
            decision = _parsed(answer)
            if decision.answer in (None, standing["answer"]):
                return {"action": decision.action}
            reply = job.sampler.rewritten(standing["reply"], str(decision.answer))
            break
        except ValueError as error:
            # Ask again instead of raising: LangGraph would replay the bad value on every later resume.
            request = {**request, "error": str(error)}
    edit = yield from _edited_round(course, reply, job, is_final=decision.action == "accept")
    return {"action": decision.action, "edit": edit}


def _edited_round(course: Course, reply: StoredReply, job: Job, *, is_final: bool) -> Waiting[StoredRound]:
    """The round under review, with the person's answer in place of the model's."""
    corrected = course.under_review()
    assert corrected is not None
    old = corrected.round
    kept = cast(StoredRound, {name: each for name, each in old.items() if name not in _ABOUT_THE_OLD_ANSWER})
    new: StoredRound = {
        **kept,
        "answer": str(restore(reply).text),
        "replaced": old.get("replaced") or old["answer"] or "",
        "reply": reply,
    }
    if job.options["verify"]:
        new = {**new, **(yield from verification(job.options["verify"], new, job))}
    # In an agent the reader is asked past the guardrails, which have not seen what the person wrote.
    may_pay = not is_final and not job.sampler.may_change_prompts
    new = yield from with_reading(new, Course(), job, may_pay=may_pay)
    if "like" in new["reading"]:  # The model's own answer had this name, and `agree` has not seen the edit.
        new = {**new, "reading": {**new["reading"], "like": f"edit after {len(course.judged)} rounds"}}
    if "reader" in old:
        new = {**new, "reader": _together(old["reader"], new.get("reader"))}
    return new


def _together(first: Cost, second: Cost | None) -> Cost:
    if second is None:
        return first
    return {
        **second,
        "input_tokens": first["input_tokens"] + second["input_tokens"],
        "output_tokens": first["output_tokens"] + second["output_tokens"],
        "seconds": first["seconds"] + second["seconds"],
    }


def _parsed(answer: object) -> _Decision:
    try:
        return _Decision.model_validate(answer)
    except ValidationError:
        raise ValueError(_HOW) from None
