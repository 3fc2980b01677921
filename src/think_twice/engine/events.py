"""A chain's events in the `custom` stream. However a round ends, its `round_start` gets a `round_end`."""

from collections.abc import Mapping
from typing import Literal, Self

from langgraph.errors import GraphBubbleUp

from think_twice.core.records import Role, Round
from think_twice.engine.replies import round_of
from think_twice.engine.streams import Announce
from think_twice.rules.reporting import published


class RoundEvents:
    def __init__(self, announce: Announce | None, chain: int | None) -> None:
        self._announce = announce
        self._chain = chain
        self._unfinished: dict[Role, int] = {}
        """The number of each round that is under way. Round 1 and a second opinion may run at once."""

    def start(self, role: Role, number: int) -> None:
        self._unfinished[role] = number
        self._send("round_start", {"round": number} if role == "main" else {"round": number, "role": role})

    def end(self, role: Role, round_: Round) -> None:
        self._unfinished.pop(role, None)
        self._send("round_end", round_)

    def during(self, role: Role, number: int) -> Self:
        """For a `with` block, whose failure ends this round."""
        self._unfinished[role] = number  # In the graph, an earlier node started it.
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        if error is None or isinstance(error, GeneratorExit):  # That is only the garbage collector.
            return
        is_failure = isinstance(error, Exception) and not isinstance(error, GraphBubbleUp)
        self.abandon("error" if is_failure else "cancelled")

    def abandon(self, status: Literal["error", "cancelled"]) -> None:
        """End the rounds that are under way, and send nothing more."""
        for role, number in list(self._unfinished.items()):
            if self._unfinished.pop(role, None) is None:  # Its own thread has just ended it.
                continue
            without_reply = round_of({"role": role, "seconds": 0.0, "error": ""}, number, [])
            self._send("round_end", {**published(without_reply), "status": status})
        self._announce = None

    def _send(self, event: str, facts: Mapping[str, object]) -> None:
        if announce := self._announce:
            chain = {"chain": self._chain} if self._chain else {}
            announce({"event": event, **facts, **chain})
