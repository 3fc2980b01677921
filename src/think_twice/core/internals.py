"""Every use of LangGraph's and LangChain's private or beta API. `tests/core` fails when one changes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from think_twice.core.waiting import Waiting, wait

T = TypeVar("T")
Saver = BaseCheckpointSaver[Any]

_SCRATCHPAD = "__pregel_scratchpad"
_NO_TASK, _RESUME = "00000000-0000-0000-0000-000000000000", "__resume__"
_memories: WeakKeyDictionary[Callable[..., Any], dict[str, Any]] = WeakKeyDictionary()


def checkpointer_of(config: RunnableConfig) -> Saver | None:
    return config.get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER) or None


def with_checkpointer(config: RunnableConfig, saver: Saver | None) -> RunnableConfig:
    return {**config, "configurable": {**config["configurable"], CONFIG_KEY_CHECKPOINTER: saver}}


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
    left = answers[::-1]
    scratchpad = replace(
        config["configurable"][_SCRATCHPAD],
        resume=[],
        get_null_resume=lambda consume=False: (left.pop() if consume else left[-1]) if left else None,
        interrupt_counter=count().__next__,
        subgraph_counter=count().__next__,
    )
    own = {_SCRATCHPAD: scratchpad, "__pregel_send": lambda writes: None, CONFIG_KEY_CHECKPOINTER: None}
    return {**config, "configurable": config["configurable"] | own}


def take_resume_value(config: RunnableConfig, interrupt_ids: Iterable[str] = ()) -> Any:
    """What the run was resumed with, for one of these interrupts or for any. It never pauses."""
    by_id = config["configurable"].get("__pregel_resume_map") or {}
    named = next((by_id[each] for each in interrupt_ids if each in by_id), None)
    return named or config["configurable"][_SCRATCHPAD].get_null_resume(True)


def forget_resume_value(config: RunnableConfig) -> Waiting[None]:
    """Call this before pausing. The root graph keeps the value that it was last resumed with until its step
    ends, and would give it to the new question if the run were taken up again without one."""
    saver, configurable = cast(Saver, checkpointer_of(config)), config["configurable"]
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
    decisions = [each for each in config["configurable"][_SCRATCHPAD].resume if isinstance(each, dict)]
    edits = [each.get("edited_action") for each in decisions if each.get("type") == "edit"]
    return list(filter(None, [*edits, (state.get("hitl_edited_tool_calls") or {}).get(call_id)]))


def is_stream_listener(handler: BaseCallbackHandler) -> bool:
    """Whether `handler` shows tokens, as those behind `stream_mode="messages"` and `astream_events` do."""
    return hasattr(handler, "tap_output_aiter")


class StreamListener(BaseCallbackHandler):
    """A handler whose presence makes LangChain stream the model's reply."""

    def tap_output_iter(self, run_id: Any, output: T) -> T:
        return output

    def tap_output_aiter(self, run_id: Any, output: T) -> T:
        return output


def growing_list() -> Any:
    """A channel that is saved as additions, where any other would be repeated in every checkpoint."""
    return DeltaChannel(_extended)


def _extended(items: list[T], writes: Any) -> list[T]:
    return [*items, *(item for write in writes for item in write)]
