"""One chain: the loop, run inside a caller's node."""

import threading
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from think_twice.core.cancelling import CalledOff
from think_twice.core.internals import detached
from think_twice.core.records import WorkingRound
from think_twice.core.waiting import T, Waiting, invoke
from think_twice.ensemble.ledger import Page
from think_twice.loop.asking import Call, Source
from think_twice.loop.events import Show
from think_twice.loop.graph import ENOUGH_STEPS, Graph
from think_twice.loop.host import Host
from think_twice.loop.replies import CallOutcome, StoredReply


class Outcome(NamedTuple):
    record: Any
    reply: StoredReply | None


@dataclass(frozen=True)
class Job:
    """One question, and all that its chains share."""

    loop: Graph
    source: Source
    messages: list[BaseMessage]
    config: RunnableConfig
    page: Page
    show: Show | None

    def task(self, limits: dict[str, Any]) -> dict[str, Any]:
        # Copies, because the graph gives messages ids, and merges those that share one.
        last = {message.id: index for index, message in enumerate(self.messages)}
        messages = [
            each.model_copy(update={} if last[each.id] == index else {"id": None})
            for index, each in enumerate(self.messages)
        ]
        return {"messages": messages, "limits": limits}


class Chain(Host):
    def __init__(self, job: Job, number: int | None = None, race_end: threading.Event | None = None) -> None:
        super().__init__(job.source)
        self.job, self.number, self.race_end = job, number, race_end
        self.rounds: list[WorkingRound] = []
        self.calls_begun = 0
        self.error: Exception | None = None
        self._position = "start"

    def run(self, limits: dict[str, Any]) -> Waiting[Outcome]:
        """An interrupt inside the loop is put to the person by the caller's node, and the loop goes on."""
        saver = self.job.page.ledger.saver
        scratch = InMemorySaver(serde=saver.serde) if saver else None
        config = self.attached_to(detached(self.job.config, scratch)) | ENOUGH_STEPS
        value: Any = self.job.task(limits) | ({} if self.number is None else {"chain": self.number})
        asked = Counter[str]()
        while True:
            try:
                output = yield from invoke(self.job.loop, value, config, durability="exit" if saver else None)
                return Outcome(output["think_twice"], output["standing"])
            except GraphInterrupt as pause:
                if not saver:
                    raise
                requests = pause.args[0]
            answers = {}
            for request in requests:
                asked[self._position] += 1
                step = f"{self._position}/{asked[self._position]}"
                answers[request.id] = yield from self.job.page.ask(step, request)
            value = Command(resume=answers)

    def once(self, step: str, work: Waiting[T]) -> Waiting[T]:
        self._position = step = f"{self.number or 1}/{step}"
        result = yield from self.job.page.once(step, self._unless_called_off(work))
        self._position += "/done"
        return result

    def ask(self, call: Call, **how: Any) -> Waiting[CallOutcome]:
        self.calls_begun = call.round
        return super().ask(call, **how)

    def saw(self, rounds: list[WorkingRound]) -> None:
        self.rounds = rounds

    def failed(self, call: Call, error: Exception) -> None:
        self.error = error
        if call.standing or self.number:  # Otherwise the caller raises it.
            super().failed(call, error)

    def show(self, call: Call) -> Show | None:
        return self.job.show

    def _unless_called_off(self, work: Waiting[T]) -> Waiting[T]:
        """A thread that lost the race must start nothing more, and write nothing more."""
        self._check_race()
        result = yield from work
        self._check_race()
        return result

    def _check_race(self) -> None:
        if self.race_end and self.race_end.is_set():
            raise CalledOff
