"""The graph's state in formats 0.1 to 0.3. The first node that meets one converts and saves it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import GeneratorType
from typing import TYPE_CHECKING, Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.types import Overwrite

from think_twice.core.waiting import Waiting
from think_twice.engine.log import digest_of_messages
from think_twice.migrations import rounds_0_2, rounds_0_3
from think_twice.migrations.rounds_0_2 import Json

if TYPE_CHECKING:
    from think_twice.entry_points.nodes import Nodes
    from think_twice.entry_points.state import State

    NodeFunction = Callable[[State, RunnableConfig], Json | Waiting[Json]]

OLD_KEYS: dict[str, object] = {"standing": Json | None, "kept": Json | None}
"""Where formats 0.1 and 0.2 kept the standing reply. LangGraph loads only the keys that a state has."""


def upgrading(name: str, node: NodeFunction, nodes: Nodes) -> NodeFunction:
    """`node`, which then meets only today's state."""

    def run(state: State, config: RunnableConfig) -> Json | Waiting[Json]:
        return on_old_state(state, config) if _is_old(state) else node(state, config)

    def on_old_state(state: State, config: RunnableConfig) -> Waiting[Json]:
        changes = yield from _changes(state, config, nodes)
        if name == "re-ask" and nodes.options["review"]:  # A review used to wait in this node.
            reviewed = yield from nodes.review(_with(state, changes), config)
            # Any output is left to `strip-reasoning`, as this node always leads on to it.
            changes |= {key: reviewed[key] for key in reviewed.keys() & {"question"}}
            changes["rounds"] = _rounds_after(changes["rounds"], reviewed)
        elif name in ("think", "escalate") and nodes.options["review"] and changes["rounds"]:
            changes["rounds"].append({"action": "continue"})  # A review that was passed left no entry.
        result = node(_with(state, changes), config)
        update = cast(Json, (yield from result) if isinstance(result, GeneratorType) else result)
        return changes | update | {"rounds": Overwrite(_rounds_after(changes["rounds"], update))}

    run.__name__ = node.__name__
    return run


def _is_old(state: Mapping[str, Any]) -> bool:
    if "question" not in state:
        return True
    if state["rounds"]:
        return "standing" in state["rounds"][0]
    return state["raw"] is not None and "role" not in state["raw"]  # A draft.


def _changes(state: Mapping[str, Any], config: RunnableConfig, nodes: Nodes) -> Waiting[Json]:
    is_from_0_3 = "question" in state
    question = state["question"] if is_from_0_3 else digest_of_messages(state["messages"])
    changes: Json = {"question": question, "rounds": []}
    if raw := state.get("raw"):
        outcome = {"role": "main", **raw} if is_from_0_3 else rounds_0_2.upgraded_outcome(raw)
        changes["raw"] = {"question": question, **outcome}

    job = nodes.chain(_with(state, changes), config, question).job
    old_rounds = state["rounds"] if is_from_0_3 else rounds_0_2.upgraded_rounds(state)
    return changes | {"rounds": (yield from rounds_0_3.upgraded_rounds(old_rounds, job))}


def _with(state: Mapping[str, Any], changes: Json) -> State:
    return cast("State", {**state, **changes})


def _rounds_after(rounds: list[Any], update: Json) -> list[Any]:
    added = update.get("rounds", [])
    return list(added.value) if isinstance(added, Overwrite) else [*rounds, *added]
