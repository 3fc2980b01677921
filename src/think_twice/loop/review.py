"""Pause for a person's verdict on an answer."""

from typing import Any

from langgraph.types import interrupt

from think_twice.loop.asking import Source
from think_twice.loop.replies import StoredReply

_HOW = 'Resume with {"action": "accept" or "continue"}, and optionally "answer": "some text".'


def ask_reviewer(
    round_: int, answer: str | None, reply: StoredReply, source: Source
) -> tuple[bool, StoredReply | None]:
    """Whether the person accepts, and the reply with their answer if they gave another."""
    request: dict[str, Any] = {"round": round_, "answer": answer}
    while True:
        decision = interrupt(request)
        try:
            is_accepted, edit = _read(decision)
            return is_accepted, source.rewritten(reply, edit) if edit and edit != answer else None
        except ValueError as error:
            # Ask again instead of raising: LangGraph would replay the bad value on every later resume.
            request = {**request, "error": str(error)}


def _read(decision: Any) -> tuple[bool, str | None]:
    match decision:
        case {"action": "accept" | "continue" as action, **rest} if rest.keys() <= {"answer"}:
            edit = rest.get("answer")
            if edit is None or (isinstance(edit, str) and edit.strip()):
                return action == "accept", edit
    raise ValueError(_HOW)
