"""What format 0.1 saved outside the plain graph: each run as a checkpointed subgraph of the caller's node.

Its ensemble ran each chain as a `chain` task. Such a run is read here, and replayed by today's engine.
"""

import operator
from collections.abc import Mapping
from functools import cache
from itertools import count
from typing import Annotated, Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.types import Overwrite
from typing_extensions import TypedDict

from think_twice.core.internals import (
    checkpointer_of,
    growing_list,
    node_memory,
    take_resume_value,
    with_checkpointer,
)
from think_twice.core.waiting import Node, Waiting, at_hand, wait
from think_twice.engine.log import Steps
from think_twice.migrations.checkpoint_0_2 import Older, about, checksum, finder
from think_twice.migrations.rounds_0_2 import Json, upgraded_outcome, upgraded_rounds

ENSEMBLE_KEYS: Json = {"chains": Annotated[list[Json], operator.add]}


class _State(TypedDict, total=False):
    stamp: list[str]
    limits: Json
    rounds: Annotated[list[Json], growing_list()]
    raw: Json | None
    kept: Json | None
    think_twice: Json | None


def saved_run(steps: Steps, label: str | None, config: RunnableConfig) -> Waiting[Older | None]:
    """The node's next subgraph run with this label. One that had failed is passed over."""
    taken: set[int] = node_memory(config).setdefault("0.1", set())
    for number in count() if label is not None else ():
        if (run := (yield from _subgraph(config, number))) is None:
            break
        has_failed = run.values.get("think_twice") and not run.values.get("kept")
        if run.values.get("stamp", [None])[0] == label and number not in taken and not has_failed:
            taken.add(number)
            found = _steps(run, 1, config)  # Saved, because a person's decision is handed over only once.
            return finder((yield from steps.once("0.1", None, lambda _: at_hand(found), config)))  # noqa: B023
    return None


def add_chain_node(ensemble: StateGraph[Any, Any, Any, Any]) -> None:
    """It reads the open `chain` tasks of an old run. No new run reaches this node."""
    ensemble.add_node("chain", Node(chain))
    ensemble.add_edge("chain", "vote")


def chain(task: Json, config: RunnableConfig) -> Waiting[Json]:
    run = yield from _subgraph(config, 0)
    return {"chains": [{"steps": _steps(run, task["chain"], config) if run else {}}]}


def chains_in(state: Mapping[str, Any]) -> Older | None:
    found: Json = {}
    for each in state.get("chains", []):
        if "steps" in each:
            found |= each["steps"]
        else:
            values = {"rounds": each["record"]["rounds"], "kept": each["kept"], "think_twice": each["record"]}
            found |= _finished_steps(values, each["number"])
    return finder(found) if found else None


def without_chains(state: Mapping[str, Any]) -> Json:
    return {"chains": Overwrite([])} if state.get("chains") else {}


def _subgraph(config: RunnableConfig, number: int) -> Waiting[Any]:
    configurable = config["configurable"]
    namespace = configurable["checkpoint_ns"] + (f"|{number}" if number else "")
    place: RunnableConfig = {
        "configurable": {"thread_id": configurable["thread_id"], "checkpoint_ns": namespace}
    }
    place = with_checkpointer(place, checkpointer_of(config))
    try:
        snapshot = yield from wait(_old_graph().get_state, _old_graph().aget_state, place)
    except KeyError:  # A thread that `langgraph dev` copied.
        return None
    return snapshot if snapshot.metadata else None


@cache
def _old_graph() -> Any:
    """It only reads. With the old nodes' names, it finds their pending writes and interrupts."""
    graph = StateGraph(_State)
    for name in ("start", "think", "strip-reasoning", "re-ask"):
        graph.add_node(name, lambda state: None)
    return graph.add_edge(START, "start").compile()


def _steps(run: Any, chain: int, config: RunnableConfig) -> Json:
    found, rounds = _finished_steps(run.values, chain), run.values.get("rounds", [])
    if run.values.get("raw") and not run.values["raw"].get("is_draft"):
        found[f"{chain}/{len(rounds) + 1}/main"] = upgraded_outcome(run.values["raw"])
    if any(task.name == "re-ask" and not task.result for task in run.tasks):
        decision = run.interrupts and take_resume_value(config, [each.id for each in run.interrupts])
        found[f"{chain}/{len(rounds)}/review/0"] = (
            about(run.interrupts[0].value["answer"], decision) if decision else None
        )
    return found | {"limits": run.values.get("limits")}


def _finished_steps(values: Mapping[str, Any], chain: int) -> Json:
    """A step for each round's reply, verdict and review."""
    found: Json = {}
    rounds: list[Any] = upgraded_rounds({"rounds": [], **values})
    is_accepted = (values.get("think_twice") or {}).get("stop_reason") == "accepted"
    for each in rounds:
        place, read, written = f"{chain}/{each['round']}", each["input_tokens"], each["output_tokens"]
        ending = {"truncated": "length", "refused": "refusal"}.get(each["status"], "stop")
        reply = each.get("reply") or {
            "message": {"content": "", "response_metadata": {"finish_reason": ending}}
        }
        reply["message"]["usage_metadata"] = {
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
        }
        found[f"{place}/main"] = {"role": "main", "seconds": each["seconds"]} | (
            {"error": each["error"]} if "error" in each else {"reply": reply}
        )
        if each["verified"] is not None:
            verdict = {name: each[name] for name in ("verified", "feedback") if name in each}
            found[f"{chain}/verify/{checksum(each['answer'])}"] = verdict
        found[f"{place}/review/0"] = {
            "action": "accept" if is_accepted and each is rounds[-1] else "continue"
        }
    return found
