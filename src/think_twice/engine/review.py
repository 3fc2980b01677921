"""Pause for a person's verdict on the standing answer."""

from collections.abc import Callable
from itertools import count
from typing import Any

from langgraph.types import Interrupt

from think_twice.core.records import WorkingRound, is_blind, main_rounds, standing_round
from think_twice.core.waiting import Waiting
from think_twice.engine.judging import verify
from think_twice.engine.kinds import Text
from think_twice.engine.replies import StoredReply, restore

AskPerson = Callable[[str, Interrupt], Waiting[Any]]

_HOW = 'Resume with {"action": "accept" or "continue"}, and optionally "answer": "some text".'


def review(rounds: list[WorkingRound], chain: int | None, kind: Text, ask: AskPerson) -> Waiting[None]:
    """Let a person accept or replace the standing answer, if there is one."""
    if (standing := standing_round(rounds)) is None:
        return
    number = len(main_rounds(rounds))
    request: dict[str, Any] = {"round": number, "answer": standing["answer"]}
    for attempt in count():
        decision = yield from ask(f"{chain or 1}/{number}/review/{attempt}", Interrupt(request))
        try:
            is_accepted, text = _read(decision)
            is_edited = text and text != standing["answer"]
            edit = kind.job.sampler.rewritten(standing["reply"], text) if is_edited else None
            break
        except ValueError as error:
            # Ask again instead of raising: LangGraph would replay the bad value on every later resume.
            request = {**request, "error": str(error)}
    if edit:
        standing = yield from _replace(rounds, standing, edit, kind)
    if is_accepted:
        standing["accepted"] = True


def _replace(
    rounds: list[WorkingRound], standing: WorkingRound, edit: StoredReply, kind: Text
) -> Waiting[WorkingRound]:
    """The edit takes the place of the main model's latest round with that answer, which then stands."""
    same = [index for index, each in enumerate(rounds) if each["group"] == standing["group"]]
    index = max(same, key=lambda index: (not is_blind(rounds[index]), index))
    old = rounds[index]
    new: Any = {name: value for name, value in old.items() if name not in ("feedback", "no_key", "validated")}
    new |= {"answer": str(restore(edit).text), "replaced": old.get("replaced", old["answer"]), "reply": edit}
    new |= {"group": -len(rounds)} | ({"validated": edit["validated"]} if "validated" in edit else {})
    yield from kind.give_key(new)
    yield from verify(new, kind.job)
    rounds[index] = new
    rounds[-1]["standing"] = index
    return rounds[index]


def _read(decision: Any) -> tuple[bool, str]:
    match decision:
        case {"action": "accept" | "continue" as action, **rest} if rest.keys() <= {"answer"}:
            edit = rest.get("answer")
            if edit is None or (isinstance(edit, str) and edit.strip()):
                return action == "accept", edit or ""
    raise ValueError(_HOW)
