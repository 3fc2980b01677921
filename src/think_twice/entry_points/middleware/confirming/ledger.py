"""The questions that a person was asked, and each start of a listed tool, on every branch of a thread.

The agent's state cannot hold these, because a retry, a fork or `update_state` would take it back.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any, Literal, NamedTuple
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from typing_extensions import TypedDict

from think_twice.core.waiting import Waiting
from think_twice.engine.checkpoint_log import CheckpointLog
from think_twice.engine.log import digest
from think_twice.migrations import confirmations

_being_saved: dict[str, str] = {}
"""The starts that this process is saving. Not every checkpointer settles two writes at once."""


class Stamp(TypedDict):
    """Which turn an entry belongs to. The fields are those of a `Clearance`."""

    since: str | None
    request: str


class Succeeded(TypedDict):
    result: str | None
    """A digest of the tool's result. `None` if that is not known."""


Ending = Succeeded | Literal["without effect", "paused"]
"""A start that failed, or that is still running, has none."""


class Start(NamedTuple):
    call: str
    tool: str
    message: str | None
    """The id of the message that made the call."""
    ending: Ending | None


def call_name(since: str | None, message: str | None, call_id: str | None) -> str:
    """Some servers give every call the same id, so that alone will not do."""
    return digest(since, message, call_id)


class Ledger:
    def __init__(self, config: RunnableConfig) -> None:
        self._log = CheckpointLog(config, "calls")
        self._thread = str(config["configurable"]["thread_id"])

    def load(self) -> Waiting[None]:
        return self._log.load()

    def close_turn(self, since: str | None) -> Waiting[None]:
        """The agent has answered, so the same words from the user now begin another turn."""
        return self._put_once(f"closed/{since}", True)

    # Questions

    def question(self, name: str) -> Any:
        return self._log.get(f"asked/{name}")

    def open_questions(self, prefix: str) -> list[str]:
        names = (name for name, _ in self._entries("asked") if name.startswith(prefix))
        return [name for name in names if not self._log.get(f"passed/{name}")]

    def note_question(self, name: str, entry: dict[str, Any]) -> Waiting[Any]:
        """Gives the entry that holds, which is another run's if that one asked first."""
        return self._log.put_first(f"asked/{name}", entry)

    def note_passed_over(self, question: str) -> Waiting[None]:
        return self._put_once(f"passed/{question}", True)

    def note_approved(self, question: str) -> Waiting[None]:
        """The person approved every call in the question."""
        return self._put_once(f"approved/{question}", True)

    def note_let_run(self, question: str, decisions: object) -> Waiting[None]:
        """The person edited a call, or approved only some."""
        return self._put_once(f"let run/{question}", digest(decisions))

    def note_approved_elsewhere(self, since: str | None) -> Waiting[None]:
        """The person answered another middleware's question, and a tool then ran."""
        return self._put_once(f"approved elsewhere/{since}", True)

    def unapproved_tools(self, turn: Stamp, apart_from: str | None) -> set[str]:
        """The tools of this turn's questions that are open, or that got anything but an approval."""
        tools: set[str] = set()
        for name, entry in self._entries("asked", turn):
            if name != apart_from and not self._log.get(f"approved/{name}"):
                tools.update(entry["tools"])
        return tools

    def has_let_a_call_run(self, turn: Stamp, apart_from: str) -> bool:
        """Whether a person has approved or edited a call in this turn."""
        for name, _ in self._entries("asked", turn):
            if name != apart_from and (self._log.get(f"approved/{name}") or self._log.get(f"let run/{name}")):
                return True
        return bool(self._log.get(f"approved elsewhere/{turn['since']}"))

    def has_edited_alike(self, turn: Stamp, decisions: object, apart_from: str) -> bool:
        names = (name for name, _ in self._entries("asked", turn) if name != apart_from)
        return any(self._log.get(f"let run/{name}") == digest(decisions) for name in names)

    # Starts

    def starts(self, turn: Stamp) -> list[Start]:
        return [
            Start(name.partition(".")[0], entry["tool"], entry["message"], self._ending(name))
            for name, entry in self._entries("started", turn)
        ]

    def claim_start(self, call: str, tool: str, message: str | None, turn: Stamp) -> Waiting[str | None]:
        """Save that the call starts now, and give that start's name. `None` if it has been started before."""
        names = (f"{call}.{number}" for number in count())
        start = next(name for name in names if self._ending(name) not in ("without effect", "paused"))
        if self._log.get(f"started/{start}"):
            return None
        claim = str(uuid4())
        if _being_saved.setdefault(f"{self._thread}/{start}", claim) != claim:
            return None
        try:
            entry = {"tool": tool, "message": message, "by": claim, **turn}
            saved = yield from self._log.put_first(f"started/{start}", entry)
        finally:
            del _being_saved[f"{self._thread}/{start}"]
        return start if saved == entry else None

    def note_ending(self, start: str, ending: Ending) -> Waiting[None]:
        return self._put_once(f"ended/{start}", ending)

    def _ending(self, start: str) -> Ending | None:
        ending: Ending | None = confirmations.upgraded_ending(self._log.get(f"ended/{start}"))
        return ending

    def _entries(self, kind: str, turn: Stamp | None = None) -> Iterator[tuple[str, Any]]:
        for key, entry in list(self._log.entries.items()):
            if key.startswith(f"{kind}/") and (turn is None or self._is_of(turn, entry)):
                yield key.removeprefix(f"{kind}/"), entry

    def _is_of(self, turn: Stamp, entry: Stamp) -> bool:
        if entry["since"] == turn["since"]:
            return True
        # A parent that restarts the agent gives the same messages new ids.
        return entry["request"] == turn["request"] and not self._log.get(f"closed/{entry['since']}")

    def _put_once(self, key: str, value: object) -> Waiting[None]:
        yield from self.load()
        if not self._log.get(key):
            yield from self._log.put(key, value)
