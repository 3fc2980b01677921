"""What one execution of a node has paid for or been told, saved with its graph's checkpointer.

A chain that runs inside a caller's node has no checkpoints of its own, as each would copy the whole
conversation. On resuming it starts again, and takes every finished step from here.
"""

import threading
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any, Self, cast
from uuid import NAMESPACE_OID, uuid5

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.types import Interrupt, interrupt

from think_twice.core.internals import checkpointer_of, node_memory
from think_twice.core.waiting import T, Waiting, wait


class Ledger:
    """Named entries, kept as the writes of one empty checkpoint. Without a checkpointer it keeps none."""

    def __init__(self, config: RunnableConfig, name: str) -> None:
        self.name, self.saver = name, checkpointer_of(config)
        self.entries: dict[str, Any] = {}
        self._checkpoint, self._exists = empty_checkpoint(), False
        thread_id = str(config.get("configurable", {}).get("thread_id"))
        self._place: RunnableConfig = {
            "configurable": {"thread_id": thread_id, "checkpoint_ns": f"think-twice:{name}"}
        }
        self._lock = threading.RLock()
        self._taken: set[str] = set()
        self._abandoned: set[str] = set()
        self._answers: dict[str, Any] = {}

    @classmethod
    def of_node(cls, config: RunnableConfig) -> Waiting[Self]:
        """The calling node's, which all the runs in that node share."""
        if not checkpointer_of(config):
            return cls(config, "")
        memory, execution = node_memory(config), get_runtime().execution_info
        if "ledger" not in memory:
            assert execution is not None
            memory.setdefault("ledger", (yield from cls(config, execution.task_id).loaded()))
        return cast(Self, memory["ledger"])

    def loaded(self) -> Waiting[Self]:
        if self.saver and (
            found := (yield from wait(self.saver.get_tuple, self.saver.aget_tuple, self._place))
        ):
            self._checkpoint, self._exists = found.checkpoint, True
            self.entries = dict(entry for _, _, entry in found.pending_writes or ())
        return self

    def put(self, key: str, value: Any) -> Waiting[None]:
        if not self.saver:
            return
        self.entries[key] = value
        if not self._exists:
            metadata = {"source": "update", "step": -1, "parents": {}}
            yield from wait(self.saver.put, self.saver.aput, self._place, self._checkpoint, metadata, {})
            self._exists = True
        place = {"configurable": {**self._place["configurable"], "checkpoint_id": self._checkpoint["id"]}}
        writes, task_id = [("entry", [key, value])], str(uuid5(NAMESPACE_OID, key))
        yield from wait(self.saver.put_writes, self.saver.aput_writes, place, writes, task_id)

    def open_page(self, name: str) -> Waiting["Page"]:
        """The page of one run. Runs with the same name get the next one that is free."""
        with self._lock:
            slot = next(slot for n in count() if (slot := f"{name}.{n}") not in self._taken)
            self._taken.add(slot)
        if slot in self._abandoned:  # The caller is trying again, perhaps with another model.
            self._abandoned.discard(slot)
            yield from self._page(slot).tear_out()
        return self._page(slot)

    @contextmanager
    def using(self, page: "Page") -> Generator[None]:
        """Frees the page of a run that fails, so that a retry takes it, and a resume finds that retry."""
        try:
            yield
        except GraphBubbleUp:
            raise
        except Exception:
            self._abandoned.add(page.slot)
            self._taken.discard(page.slot)
            raise
        self._hear(page.prefix)

    def ask(self, key: str, request: Interrupt) -> Waiting[Any]:
        """Interrupt the node, and return the person's answer to this very question.

        LangGraph matches answers to a node's interrupts by their order, which chains running at once
        would change. So the questions are saved in a queue, and are always put in that order.
        """
        while True:
            yield from self._enqueue(key, request)
            try:
                self._hear(key)
            except GraphInterrupt:
                yield from self.put(f"shown/{len(self._answers)}", True)
                raise
            if f"shown/{list(self._answers).index(key)}" in self.entries:
                return self._answers[key]
            key += "again/"  # Nobody saw it: that answer was for a run that `update_state` has replaced.

    def _enqueue(self, key: str, request: Interrupt) -> Waiting[None]:
        with self._lock:
            questions = self._questions()
            if key in (asked for asked, *_ in questions):
                return
            place, question = f"question/{len(questions)}", [key, request.value, request.response_schema]
            self.entries[place] = question
        yield from self.put(place, question)

    def _hear(self, prefix: str) -> None:
        """Put the queue's questions, up to the last one whose key begins with `prefix`."""
        with self._lock:
            questions = self._questions()
            needed = max((n for n, (key, *_) in enumerate(questions, 1) if key.startswith(prefix)), default=0)
            for key, request, schema in questions[len(self._answers) : needed]:
                self._answers[key] = interrupt(request, response_schema=schema)

    def _questions(self) -> list[Any]:
        questions: list[Any] = []
        while question := self.entries.get(f"question/{len(questions)}"):
            questions.append(question)
        return questions

    def _page(self, slot: str) -> "Page":
        edition = next(n for n in count() if f"{slot}.{n}/torn out" not in self.entries)
        return Page(self, slot, f"{slot}.{edition}/")


@dataclass(frozen=True)
class Page:
    """One run's part of a ledger."""

    ledger: Ledger
    slot: str
    prefix: str

    def get(self, step: str) -> Any:
        return self.ledger.entries.get(self.prefix + step)

    def put(self, step: str, value: Any) -> Waiting[None]:
        return self.ledger.put(self.prefix + step, value)

    def once(self, step: str, work: Waiting[T]) -> Waiting[T]:
        if (result := self.get(step)) is None:
            result = yield from work
            yield from self.put(step, result)
        return cast(T, result)

    def ask(self, step: str, request: Interrupt) -> Waiting[Any]:
        return self.ledger.ask(f"{self.prefix}{step}/", request)

    def tear_out(self) -> Waiting[None]:
        """Make the next run in this slot start afresh."""
        return self.put("torn out", True)
