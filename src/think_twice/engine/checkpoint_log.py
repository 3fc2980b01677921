"""Logs that are saved with a graph's checkpointer, and are copied, pruned and deleted with its thread.

A run inside a caller's node has no checkpoints of its own, as each would copy the whole conversation.
On resuming it starts again, and takes every finished step from the node's log.
"""

import json
import sys
import threading
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, Self, cast
from uuid import NAMESPACE_OID, uuid5

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.errors import GraphInterrupt
from langgraph.runtime import ExecutionInfo, get_runtime
from langgraph.types import Interrupt, interrupt

from think_twice.core.internals import (
    Saver,
    checkpointer_of,
    forget_resume_value,
    node_memory,
    with_own_interrupts,
)
from think_twice.core.waiting import Waiting, wait
from think_twice.engine.log import Log, Steps

_CHANNEL = "think_twice_log"


class CheckpointLog(Log):
    """Its entries are the writes of one empty checkpoint, in a namespace of its own."""

    is_saved = True

    def __init__(self, config: RunnableConfig, name: str) -> None:
        self.entries: dict[str, Any] = {}
        self.other_writes: list[tuple[str, Any]] = []
        self._name, self._saver, self._is_loaded = name, cast(Saver, checkpointer_of(config)), False
        configurable = config["configurable"]
        self._place = {"thread_id": str(configurable["thread_id"]), "checkpoint_ns": f"think-twice:{name}"}
        self._checkpoint_id = _uuid(name)  # The same for all who create it at once.
        self._parents: dict[str, str] = configurable["checkpoint_map"]
        self._is_filed = False

    def load(self, *, again: bool = False) -> Waiting[None]:
        if self._is_loaded and not again:
            return
        read = partial(wait, self._saver.get_tuple, self._saver.aget_tuple)
        try:
            found: Any = yield from read({"configurable": self._place})
        except KeyError:  # A thread that `langgraph dev` copied takes no new namespace, so use the node's.
            namespace, self._checkpoint_id = [*self._parents.items()][-1]
            self._place |= {"checkpoint_ns": namespace, "checkpoint_id": self._checkpoint_id}
            found = yield from read({"configurable": self._place})
            self._is_filed = True
        if found:
            self._checkpoint_id = found.checkpoint["id"]
            self._is_filed |= found.metadata.get("parents") == self._parents
            writes = [(channel, value) for _, channel, value in found.pending_writes or ()]
            saved = (json.loads(value) for channel, value in writes if channel == _CHANNEL)
            self.entries |= {key: value for name, key, value in saved if name == self._name}
            self.other_writes = [write for write in writes if write[0] != _CHANNEL]
        self._is_loaded = True

    def get(self, key: str) -> Any:
        return self.entries.get(key)

    def put(self, key: str, value: Any) -> Waiting[None]:
        self.entries[key] = value
        saver = self._saver
        if not self._is_filed:  # A namespace is pruned with the checkpoint that is its parent.
            checkpoint = empty_checkpoint() | {"id": self._checkpoint_id}
            metadata = {"source": "update", "step": -1, "parents": self._parents}
            yield from wait(saver.put, saver.aput, {"configurable": self._place}, checkpoint, metadata, {})
            self._is_filed = True
        place = {"configurable": {**self._place, "checkpoint_id": self._checkpoint_id}}
        # As text, which no checkpointer's serialiser changes or refuses.
        writes = [(_CHANNEL, json.dumps([self._name, key, value]))]
        yield from wait(saver.put_writes, saver.aput_writes, place, writes, _uuid(self._name + key))

    def put_first(self, key: str, value: Any) -> Waiting[Any]:
        """The value that is saved, which may be another's: checkpointers keep the first write."""
        yield from self.put(key, value)
        yield from self.load(again=True)
        return self.entries[key]


class NodeLog(CheckpointLog):
    """What one task of a graph has paid for, or has asked a person. All the runs in that node share it."""

    def __init__(self, config: RunnableConfig, name: str) -> None:
        super().__init__(config, name)
        self._config, self._lock = config, threading.RLock()
        self._in_use: set[str] = set()
        self._attempt = 0
        self._answers: list[Any] = []
        self._next_id = ""
        """Of the first interrupt that has no answer."""
        self._pause: GraphInterrupt | None = None

    @classmethod
    def of(cls, config: RunnableConfig) -> Self:
        execution, memory = cast(ExecutionInfo, get_runtime().execution_info), node_memory(config)
        log: Self = memory.get("log") or memory.setdefault("log", cls(config, execution.task_id))
        if log._attempt != execution.node_attempt:  # A retry numbers its interrupts anew.
            log._attempt, log._answers, log._next_id, log._pause = execution.node_attempt, [], "", None
        return log

    def open_run(self, request: str, setting: str = "") -> Waiting[Steps]:
        """The steps of one run. Equal requests in one node are separate runs, in the order that they come.

        A new `setting` starts the run afresh, unless a person was asked: it may differ on every resume.
        """
        yield from self.load()
        with self._lock:
            slot = next(slot for n in count() if (slot := f"{request}.{n}") not in self._in_use)
            self._in_use.add(slot)
        for attempt in count():
            steps = Steps(self, f"{slot}.{attempt}/", release=lambda: self._in_use.discard(slot))
            if steps.get("discarded"):
                continue
            if steps.get("setting") in (None, setting) or self._questions():
                break
            yield from steps.discard()
        if setting and not steps.get("setting"):
            yield from steps.put("setting", setting)
        return steps

    def known_answer(self, key: str) -> Any:
        """The person's answer to this very question, if they have given one.

        LangGraph matches answers to a node's interrupts by their order, which chains running at once
        would change. So the log notes which question each interrupt showed.
        """
        index = max((index for index, asked in self._questions().items() if asked == key), default=None)
        return None if index is None else self._answer(index)

    def answer_to(self, key: str, question: Interrupt) -> Waiting[Any]:
        yield from self.load()
        if (answer := self.known_answer(key)) is not None:
            return answer
        with self._lock:
            self._answer(sys.maxsize)  # Those that are left were meant for other questions.
            is_shown, index = self._pause is None, len(self._answers)
            self._pause = self._pause or GraphInterrupt([replace(question, id=self._next_id)])
        if is_shown:
            yield from forget_resume_value(self._config)
            yield from self.note_question(index, key)
        raise self._pause

    def note_question(self, index: int, key: str) -> Waiting[None]:
        free = next(n for n in count() if f"question/{n}" not in self.entries)
        return self.put(f"question/{free}", [index, key])

    def note_shown_before(self, keys: dict[int, str]) -> Waiting[None]:
        """The node's interrupts with these numbers showed these questions before there was this log."""
        for index, key in keys.items():
            if index not in (questions := self._questions()) and key not in questions.values():
                yield from self.note_question(index, key)

    def config_for_step(self, config: RunnableConfig, answers: list[Any]) -> RunnableConfig:
        return with_own_interrupts(config, answers)

    def _answer(self, index: int) -> Any:
        """What the interrupt with this number was answered, if it was."""
        with self._lock:
            while len(self._answers) <= index and not self._next_id:
                try:
                    self._answers.append(interrupt(None))
                except GraphInterrupt as unanswered:
                    self._next_id = unanswered.args[0][0].id
            return self._answers[index] if index < len(self._answers) else None

    def _questions(self) -> dict[int, str]:
        """By the number of the interrupt, the question that it showed last."""
        notes: list[Any] = []
        while note := self.entries.get(f"question/{len(notes)}"):
            notes.append(note)
        return dict(notes)


def _uuid(name: str) -> str:
    return str(uuid5(NAMESPACE_OID, name))
