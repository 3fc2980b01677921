"""Run the graph from inside a caller's node, where it resumes per round.

LangGraph keeps a node's saved runs in the order that they started, and on resuming hands them out in that
order again. After a retry or in a batch the order differs, so a call must recognise its own run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs

from think_twice.core.errors import no_answer
from think_twice.core.options import Options
from think_twice.core.waiting import Waiting, invoke
from think_twice.loop.asking import Ask, Turn
from think_twice.loop.graph import ENOUGH_STEPS, build_graph
from think_twice.loop.nodes import Loop
from think_twice.loop.state import NestedOutput

_CALLER = "__think_twice_caller"


@dataclass
class Caller:
    """The part of one call that cannot be checkpointed."""

    ask: Ask
    fits: Callable[[str], bool] = bool
    """Whether a reviewer's answer can be returned."""
    has_asked: bool = False
    error: Exception | None = None


class Subgraph:
    def __init__(self, options: Options) -> None:
        # A run without an answer finishes instead of raising. Left open, it would be resumed in place of
        # the retry that followed it.
        self.graph = build_graph(Loop(_ask, options, nested=True, may_abstain=True, fits=_fits))

    def run(
        self,
        caller: Caller,
        messages: Sequence[BaseMessage],
        config: RunnableConfig,
        label: str = "",
        **kwargs: Any,
    ) -> Waiting[NestedOutput]:
        """`label` tells apart the calls that one node may make at once."""
        config = merge_configs(config, {"configurable": {_CALLER: caller}}, ENOUGH_STEPS)
        stamp = [label, str(uuid4())]
        while True:
            caller.has_asked, caller.error = False, None
            output = yield from invoke(
                self.graph, {"messages": _distinct(messages), "stamp": stamp}, config, **kwargs
            )
            if output["stamp"][0] != label:
                continue
            if output["kept"]:
                return cast(NestedOutput, output)
            if caller.has_asked or output["stamp"] == stamp:  # Otherwise it had failed before this resume.
                raise caller.error or no_answer(output["think_twice"]["rounds"], output["think_twice"])


def _ask(turn: Turn) -> Waiting[tuple[AIMessage, Any]]:
    caller: Caller = turn.config["configurable"][_CALLER]
    caller.has_asked = True
    try:
        return (yield from caller.ask(turn))
    except Exception as error:
        caller.error = error
        raise


def _fits(answer: str, config: RunnableConfig) -> bool:
    caller: Caller = config["configurable"][_CALLER]
    return caller.fits(answer)


def _distinct(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Copies, because the graph gives messages ids and merges those that share one."""
    last = {message.id: index for index, message in enumerate(messages)}
    return [
        each.model_copy(update={} if last[each.id] == index else {"id": None})
        for index, each in enumerate(messages)
    ]
