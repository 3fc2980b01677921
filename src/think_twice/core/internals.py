"""Every use of LangGraph's and LangChain's private or beta API. `tests/core` fails when one changes."""

from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.types import Command

T = TypeVar("T")
Saver = BaseCheckpointSaver[Any]

_SCRATCHPAD = "__pregel_scratchpad"
_UPDATES = "accumulated_commands"
_memories: WeakKeyDictionary[Callable[..., Any], dict[str, Any]] = WeakKeyDictionary()


def checkpointer_of(config: RunnableConfig) -> Saver | None:
    return cast(Saver | None, config.get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER)) or None


def detached(config: RunnableConfig, saver: Saver | None) -> RunnableConfig:
    """The config for a child graph that streams to its parent, but keeps its state in `saver`.

    Without the scratchpad, the child is not numbered among the node's subgraphs, and cannot take an
    answer that was meant for one of the parent's interrupts.
    """
    configurable = {**config.get("configurable", {}), CONFIG_KEY_CHECKPOINTER: saver}
    configurable.pop(_SCRATCHPAD, None)
    return {**config, "configurable": configurable}


def node_memory(config: RunnableConfig) -> dict[str, Any]:
    """A dictionary that all the calls in one execution of a node share, and that ends with it."""
    # The scratchpad lives just that long, but takes no weak reference. This closure in it does.
    return _memories.setdefault(config["configurable"][_SCRATCHPAD].get_null_resume, {})


def with_own_updates(handler: Callable[..., T]) -> tuple[Callable[..., T], list[Command[Any]]]:
    """A copy of a middleware's `handler`, and the list in which it collects later middleware's updates.

    LangChain has one such list for all calls of a handler, so calls at once would mix their updates.
    """
    updates: list[Command[Any]] = []
    if not isinstance(handler, FunctionType) or _UPDATES not in handler.__code__.co_freevars:
        return handler, updates  # No middleware follows.
    cells = dict(zip(handler.__code__.co_freevars, handler.__closure__ or (), strict=True))
    closure = tuple((cells | {_UPDATES: CellType(updates)}).values())
    return FunctionType(handler.__code__, handler.__globals__, closure=closure), updates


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
