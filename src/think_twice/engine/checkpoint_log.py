"""Logs that are saved with a graph's checkpointer, and are copied, pruned and deleted with its thread.

A run inside a caller's node has no checkpoints of its own, as each would copy the whole conversation.
On resuming it starts again, and takes every finished step from the node's log.
"""

import json
import sys
import threading
from dataclasses import replace
from itertools import count
from typing import Any, Self, cast
from uuid import NAMESPACE_OID, uuid5

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple, empty_checkpoint
from langgraph.errors import GraphInterrupt
from langgraph.runtime import ExecutionInfo, get_runtime
from langgraph.types import Interrupt, interrupt

from think_twice.core.internals import (
    Saver,
    checkpointer_of,
    forget_resume_value,
    keep_first_answers,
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
        configurable = config["configurable"]
        self.entries: dict[str, Any] = {}
        self.other_writes: list[tuple[str, Any]] = []
        """Where older releases kept their entries."""
        self._name = name
        self._saver = cast(Saver, checkpointer_of(config))
        self._address = {"thread_id": str(configurable["thread_id"]), "checkpoint_ns": f"think-twice:{name}"}
        self._checkpoint_id = _uuid(name)  # Not random, so that two processes would create the same one.
        self._parents: dict[str, str] = configurable["checkpoint_map"]
        self._is_loaded = False
        self._is_under_parents = False

    def load(self, *, again: bool = False) -> Waiting[None]:
        if self._is_loaded and not again:
            return
        found = yield from self._read()
        if found:
            self._checkpoint_id = found.checkpoint["id"]
            self._is_under_parents |= found.metadata.get("parents") == self._parents
            self.other_writes = []
            for _, channel, value in found.pending_writes or ():
                if channel != _CHANNEL:
                    self.other_writes.append((channel, value))
                    continue
                name, key, entry = json.loads(value)
                if name == self._name:
                    self.entries[key] = entry
        self._is_loaded = True

    def get(self, key: str) -> Any:
        return self.entries.get(key)

    def put(self, key: str, value: Any) -> Waiting[None]:
        self.entries[key] = value
        if not self._is_under_parents:
            yield from self._put_checkpoint()
        address = {"configurable": {**self._address, "checkpoint_id": self._checkpoint_id}}
        # As text, which no checkpointer's serialiser changes or refuses.
        writes = [(_CHANNEL, json.dumps([self._name, key, value]))]
        yield from wait(
            self._saver.put_writes, self._saver.aput_writes, address, writes, _uuid(self._name + key)
        )

    def put_first(self, key: str, value: Any) -> Waiting[Any]:
        """The value that is saved, which may be another's: checkpointers keep the first write."""
        yield from self.put(key, value)
        yield from self.load(again=True)
        return self.entries[key]

    def _read(self) -> Waiting[CheckpointTuple | None]:
        saver = self._saver
        try:
            return (yield from wait(saver.get_tuple, saver.aget_tuple, {"configurable": self._address}))
        except KeyError:
            # A thread that `langgraph dev` copied takes no new namespace, so share the node's checkpoint.
            namespace, self._checkpoint_id = list(self._parents.items())[-1]
            self._address |= {"checkpoint_ns": namespace, "checkpoint_id": self._checkpoint_id}
            self._is_under_parents = True
        return (yield from wait(saver.get_tuple, saver.aget_tuple, {"configurable": self._address}))

    def _put_checkpoint(self) -> Waiting[None]:
        """It names the graph's current checkpoints as its parents, as a namespace is pruned with those."""
        checkpoint = empty_checkpoint() | {"id": self._checkpoint_id}
        metadata = {"source": "update", "step": -1, "parents": self._parents}
        address = {"configurable": self._address}
        yield from wait(self._saver.put, self._saver.aput, address, checkpoint, metadata, {})
        self._is_under_parents = True


class NodeLog(CheckpointLog):
    """What one task of a graph has paid for, or has asked a person. All the runs in that node share it."""

    def __init__(self, config: RunnableConfig, name: str) -> None:
        super().__init__(config, name)
        self._config = config
        self._lock = threading.RLock()
        self._slots_in_use: set[str] = set()
        self._attempt = 0
        self._answers: list[Any] = []
        self._unanswered_id = ""
        """Of the first interrupt that has no answer."""
        self._pause: GraphInterrupt | None = None

    @classmethod
    def of(cls, config: RunnableConfig) -> Self:
        execution = cast(ExecutionInfo, get_runtime().execution_info)
        log: Self = node_memory(config).setdefault("log", cls(config, execution.task_id))
        if log._attempt != execution.node_attempt:
            log._begin_attempt(execution.node_attempt)
        return log

    @property
    def attempt(self) -> int:
        """Of the node, under its retry policy."""
        return self._attempt

    def has_asked_a_person(self) -> bool:
        return bool(self._questions())

    def has_run(self, request: str) -> bool:
        return any(key.startswith(f"{request}.") for key in list(self.entries))

    def open_run(self, request: str, setting: str = "") -> Waiting[Steps]:
        """The steps of one run. Equal requests in one node are separate runs, in the order that they come.

        A new `setting` starts the run afresh, unless a person was asked: it may differ on every resume.
        """
        yield from self.load()
        slot = self._take_slot(request)
        for attempt in count():
            steps = Steps(self, f"{slot}.{attempt}/", release=lambda: self._slots_in_use.discard(slot))
            if steps.get("discarded"):
                continue
            if steps.get("setting") in (None, setting) or self.has_asked_a_person():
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
        number = self._number_of(key)
        return None if number is None else self._answer(number)

    def stray_answers(self) -> list[Any]:
        """Those taken so far that came before the node had asked anything, and so were not used."""
        questions = self._questions()
        return [answer for number, answer in enumerate(self._answers) if number not in questions]

    def take_back_answer(self, key: str) -> None:
        number = self._number_of(key)
        if number is not None:
            keep_first_answers(self._config, number)

    def answer_to(self, key: str, question: Interrupt) -> Waiting[Any]:
        yield from self.load()
        answer = self.known_answer(key)
        if answer is not None:
            return answer
        with self._lock:
            self._answer(sys.maxsize)  # Take all that are left. They were meant for other questions.
            number = len(self._answers)
            is_shown = self._pause is None  # A node shows one question at a time.
            self._pause = self._pause or GraphInterrupt([replace(question, id=self._unanswered_id)])
        if is_shown:
            yield from forget_resume_value(self._config)
            yield from self._note_question(number, key)
        raise self._pause

    def note_shown_before(self, keys: dict[int, str]) -> Waiting[None]:
        """The node's interrupts with these numbers showed these questions before there was this log."""
        for number, key in keys.items():
            questions = self._questions()
            if number not in questions and key not in questions.values():
                yield from self._note_question(number, key)

    def config_for_step(self, config: RunnableConfig, answers: list[Any]) -> RunnableConfig:
        return with_own_interrupts(config, answers)

    def _begin_attempt(self, attempt: int) -> None:
        """Each retry of a node numbers its interrupts anew."""
        self._attempt = attempt
        self._answers = []
        self._unanswered_id = ""
        self._pause = None

    def _take_slot(self, request: str) -> str:
        with self._lock:
            slots = (f"{request}.{number}" for number in count())
            slot = next(each for each in slots if each not in self._slots_in_use)
            self._slots_in_use.add(slot)
        return slot

    def _answer(self, number: int) -> Any:
        """What the interrupt with this number was answered, if it was."""
        with self._lock:
            while len(self._answers) <= number and not self._unanswered_id:
                try:
                    self._answers.append(interrupt(None))
                except GraphInterrupt as unanswered:
                    self._unanswered_id = unanswered.args[0][0].id
            return self._answers[number] if number < len(self._answers) else None

    def _note_question(self, number: int, key: str) -> Waiting[None]:
        return self.put(f"question/{len(self._notes())}", [number, key])

    def _number_of(self, key: str) -> int | None:
        """Of the interrupt that last showed this question."""
        return max((number for number, asked in self._questions().items() if asked == key), default=None)

    def _questions(self) -> dict[int, str]:
        """By the number of the interrupt, the question that it showed last."""
        return dict(self._notes())

    def _notes(self) -> list[tuple[int, str]]:
        notes: list[tuple[int, str]] = []
        while note := self.entries.get(f"question/{len(notes)}"):
            notes.append(note)
        return notes


def _uuid(name: str) -> str:
    return str(uuid5(NAMESPACE_OID, name))
