"""Every use of LangGraph's and LangChain's private or beta API. `tests/core` fails when one changes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import count
from types import CellType, FunctionType
from typing import Any, TypeVar, cast
from uuid import UUID
from weakref import WeakKeyDictionary

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.channels import BaseChannel, DeltaChannel
from langgraph.channels.binop import _get_overwrite
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.types import Command

from think_twice.core.waiting import Waiting, wait

T = TypeVar("T")
Saver = BaseCheckpointSaver[Any]
Update = tuple[str, object]
"""A key of a graph's state, and what is written to it."""

_CHECKPOINTER = "__pregel_checkpointer"
_COMMANDS = "accumulated_commands"
_READ = "__pregel_read"
_RESUME_MAP = "__pregel_resume_map"
_SCRATCHPAD = "__pregel_scratchpad"
_SEND = "__pregel_send"
_NO_TASK = "00000000-0000-0000-0000-000000000000"
_RESUME = "__resume__"

_memories: WeakKeyDictionary[Callable[..., Any], dict[str, Any]] = WeakKeyDictionary()


def checkpointer_of(config: RunnableConfig) -> Saver | None:
    return config.get("configurable", {}).get(_CHECKPOINTER) or None


def with_checkpointer(config: RunnableConfig, saver: Saver | None) -> RunnableConfig:
    return {**config, "configurable": {**config["configurable"], _CHECKPOINTER: saver}}


def is_resuming(config: RunnableConfig) -> bool:
    """Whether the node is the first to run after a pause or a failure."""
    return bool(config["configurable"].get("__pregel_resuming"))


def streams_subgraphs(config: RunnableConfig) -> bool:
    return "__pregel_stream" in config.get("configurable", {})


def node_memory(config: RunnableConfig) -> dict[str, Any]:
    """A dictionary that all the calls in one execution of a node share, and that ends with it."""
    # The scratchpad lives just that long, but takes no weak reference. This function in it does.
    return _memories.setdefault(config["configurable"][_SCRATCHPAD].get_null_resume, {})


def with_own_interrupts(config: RunnableConfig, answers: list[Any]) -> RunnableConfig:
    """The config for work that a resumed node skips, and that must not shift what the node numbers.

    Its interrupts get `answers` in turn, and its subgraphs are neither numbered nor saved.
    """
    left = list(answers)

    def next_answer(consume: bool = False) -> Any:
        if not left:
            return None
        return left.pop(0) if consume else left[0]

    scratchpad = replace(
        config["configurable"][_SCRATCHPAD],
        resume=[],
        get_null_resume=next_answer,
        interrupt_counter=count().__next__,
        subgraph_counter=count().__next__,
    )
    own = {_SCRATCHPAD: scratchpad, _SEND: lambda writes: None, _CHECKPOINTER: None}
    return {**config, "configurable": config["configurable"] | own}


def take_resume_value(config: RunnableConfig, interrupt_ids: Iterable[str] = ()) -> Any:
    """What the run was resumed with, for one of these interrupts or for any. It never pauses."""
    by_id = config["configurable"].get(_RESUME_MAP) or {}
    for interrupt_id in interrupt_ids:
        if by_id.get(interrupt_id):
            return by_id[interrupt_id]
    return config["configurable"][_SCRATCHPAD].get_null_resume(True)


def keep_first_answers(config: RunnableConfig, how_many: int) -> None:
    """Drop the later answers to this node's interrupts. LangGraph would replay an invalid one for ever."""
    configurable = config["configurable"]
    answers = configurable[_SCRATCHPAD].resume
    del answers[how_many:]
    configurable[_SEND]([(_RESUME, answers)])


def names_its_interrupt(answer: object, config: RunnableConfig) -> bool:
    """Whether the run was just resumed with this very answer, under an interrupt's id."""
    by_id = config["configurable"].get(_RESUME_MAP) or {}
    return any(answer is each for each in by_id.values())


def forget_resume_value(config: RunnableConfig) -> Waiting[None]:
    """Call this before pausing.

    The root graph keeps the value that it was last resumed with until its step ends. It would give that
    to the new question, if the run were taken up again without one.
    """
    saver = cast(Saver, checkpointer_of(config))
    configurable = config["configurable"]
    namespace, checkpoint = next(iter(configurable["checkpoint_map"].items()))
    root = {"thread_id": configurable["thread_id"], "checkpoint_ns": namespace, "checkpoint_id": checkpoint}
    found = yield from wait(saver.get_tuple, saver.aget_tuple, {"configurable": root})
    if found and any(write[:2] == (_NO_TASK, _RESUME) for write in found.pending_writes or ()):
        yield from wait(saver.put_writes, saver.aput_writes, found.config, [(_RESUME, None)], _NO_TASK)


def pending_question(config: RunnableConfig, task_id: str) -> Waiting[Any]:
    """The value of the interrupt at which this task last paused, or `None`."""
    saver = cast(Saver, checkpointer_of(config))
    configurable = config["configurable"]
    namespace, checkpoint = [*configurable["checkpoint_map"].items()][-1]
    address = {
        "thread_id": configurable["thread_id"],
        "checkpoint_ns": namespace,
        "checkpoint_id": checkpoint,
    }
    found = yield from wait(saver.get_tuple, saver.aget_tuple, {"configurable": address})
    for task, channel, interrupts in (found and found.pending_writes) or ():
        if task == task_id and channel == "__interrupt__" and interrupts:
            return interrupts[0].value
    return None


def reviewers_edits(config: RunnableConfig, state: Mapping[str, Any], call_id: str | None) -> list[Any]:
    """The actions that a person put in a call's place through `HumanInTheLoopMiddleware`, in either mode."""
    edits = []
    for decision in config["configurable"][_SCRATCHPAD].resume:
        if isinstance(decision, dict) and decision.get("type") == "edit":
            edits.append(decision.get("edited_action"))
    edits.append((state.get("hitl_edited_tool_calls") or {}).get(call_id))
    return [edit for edit in edits if edit]


def channels_of(config: RunnableConfig) -> Mapping[str, BaseChannel[Any, Any, Any]]:
    """The keys of the state of the node's graph."""
    _, channels, *_ = config["configurable"][_READ].args
    return cast(Mapping[str, BaseChannel[Any, Any, Any]], channels)


def is_overwrite(value: object) -> bool:
    """Whether writing it would bypass a reducer. A key takes only one such write in a step."""
    return _get_overwrite(value)[0]


def with_own_updates(handler: Callable[..., T]) -> tuple[Callable[..., T], Callable[[], list[Update]]]:
    """A copy of an agent's handler for one call, and a function that gives the later middleware's updates.

    The handler gathers their commands in a list, which it empties at each call.
    """
    if not isinstance(handler, FunctionType) or _COMMANDS not in handler.__code__.co_freevars:
        return handler, list  # No middleware comes later.
    cells = dict(zip(handler.__code__.co_freevars, handler.__closure__ or (), strict=True))
    shared: list[Command[Any]] = cells[_COMMANDS].cell_contents
    own: list[Command[Any]] = []
    cells[_COMMANDS] = CellType(own)

    def updates() -> list[Update]:
        # A command that does more than update is left for LangChain to judge.
        shared.extend(replace(each, update=None) for each in own if each.goto or each.resume or each.graph)
        return [update for each in own for update in each._update_as_tuples()]

    return FunctionType(handler.__code__, handler.__globals__, closure=tuple(cells.values())), updates


def is_stream_listener(handler: BaseCallbackHandler) -> bool:
    """Whether `handler` shows tokens, as those behind `stream_mode="messages"` and `astream_events` do."""
    return hasattr(handler, "tap_output_aiter")


class StreamListener(BaseCallbackHandler):
    """A handler whose presence makes LangChain stream the model's reply."""

    def tap_output_iter(self, run_id: UUID, output: T) -> T:
        return output

    def tap_output_aiter(self, run_id: UUID, output: T) -> T:
        return output


def growing_list() -> DeltaChannel[Any]:
    """A channel that is saved as additions, where any other would be repeated in every checkpoint."""
    return DeltaChannel(_extended)


def _extended(items: list[T], writes: Iterable[list[T]]) -> list[T]:
    return [*items, *(item for write in writes for item in write)]
