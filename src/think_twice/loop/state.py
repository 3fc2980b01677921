"""The graph's state. Its keys are stored, so changing one takes a migration.

Working keys hold no message objects: LangGraph would stream any that a node returns.
"""

import operator
from collections.abc import Callable, Generator
from typing import Annotated, Any, NotRequired, cast

from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph import add_messages
from langgraph.managed import RemainingSteps
from langgraph.types import Overwrite
from typing_extensions import TypedDict

from think_twice.core.internals import growing_list
from think_twice.core.records import WorkingRound
from think_twice.core.waiting import Node, Waiting
from think_twice.loop import checkpoint_0_1
from think_twice.loop.replies import CallOutcome, StoredReply

Update = dict[str, Any]


class Input(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]


class Output(Input):
    think_twice: dict[str, Any] | None


class SavedState(Output, checkpoint_0_1.LoopKeys):
    limits: dict[str, Any]
    """What this run's context asked for. Kept here because contexts are not checkpointed."""
    re_ask: str | None
    """What the next prompt adds to the question."""
    raw: CallOutcome | None
    """The latest call, until its reasoning is stripped."""
    rounds: Annotated[list[WorkingRound], growing_list()]
    standing: StoredReply | None
    """The reply to return, as things stand."""


class _FromCaller(checkpoint_0_1.SubgraphKeys, total=False):
    """What our own entry points may also pass. The plain graph has no such keys, as each costs time."""

    chain: int
    earlier_rounds: list[WorkingRound]


class NestedInput(Input, _FromCaller):
    limits: NotRequired[dict[str, Any]]


class NestedState(SavedState, _FromCaller):
    pass


class NestedOutput(checkpoint_0_1.LoopKeys, checkpoint_0_1.SubgraphKeys):
    think_twice: dict[str, Any]
    standing: StoredReply | None


class State(NestedState):
    """All that a node may see."""

    candidate: NotRequired[StoredReply | None]
    """The newest reply, on its way from stripping to judging. It is never saved."""


class StartState(Input):
    steps_left: RemainingSteps


class NestedStartState(NestedInput, StartState):
    pass


def in_one_step(*stages: Callable[[State, RunnableConfig], Update | Waiting[Update]]) -> Node:
    """A node that runs `stages` in turn, each on the state that the last one left, until the run ends."""

    def step(saved: State, config: RunnableConfig) -> Waiting[Update]:
        before = state = cast(State, checkpoint_0_1.upgraded(saved))
        for stage in stages:
            update = stage(state, config)
            update = (yield from update) if isinstance(update, Generator) else update
            state = cast(State, {**state, **update})
            if state["think_twice"]:
                break
        return _changes(saved, before["rounds"], state)

    return Node(step)


def _changes(saved: State, old_rounds: list[WorkingRound], state: State) -> Update:
    changes = {name: value for name, value in state.items() if value is not saved.get(name, ...)}
    changes.pop("candidate", None)
    rounds = cast(list[WorkingRound], changes.pop("rounds", old_rounds))
    if not all(map(operator.is_, old_rounds, rounds)):
        return changes | {"rounds": Overwrite(rounds)}
    return changes | ({"rounds": rounds[len(old_rounds) :]} if len(rounds) > len(old_rounds) else {})
