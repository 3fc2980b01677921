"""Everything that reads checkpoints in format 0.1. `tests/stored/checkpoints-0.1` holds samples.

That format has other names for a few keys. Its ensemble ran each chain as a `chain` task, and its other
entry points ran the loop as a checkpointed subgraph. A run that was stored so is finished in the same way.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Annotated, Any
from uuid import uuid4

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.types import Overwrite
from typing_extensions import TypedDict

from think_twice.core.internals import checkpointer_of
from think_twice.core.records import last_complete
from think_twice.core.waiting import Node, Waiting, invoke, wait
from think_twice.text.answers import answer_key

Json = dict[str, Any]


class LoopKeys(TypedDict, total=False):
    kept: Json | None
    """Now `standing`."""


class SubgraphKeys(TypedDict, total=False):
    stamp: list[str]
    """The caller's label for a subgraph's run, and the id of the call that began it."""


class EnsembleKeys(TypedDict):
    chains: Annotated[list[Json], operator.add]


FORGET_CHAINS = {"chains": Overwrite([])}


def upgraded(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """The loop's state under today's names."""
    raw, rounds = state.get("raw") or {}, state.get("rounds", [])
    changes: Json = {}
    if "standing" not in state:
        changes["standing"] = _reply(state.get("kept"))
    if "extra" in raw.get("reply", ()):
        changes["raw"] = raw | {"reply": _reply(raw["reply"])}
    if rounds and "effort" in rounds[0]:
        form = (changes.get("standing") or state.get("standing") or {}).get("form")
        changes["rounds"] = [_round(each, form) for each in rounds]
    return {**state, **changes} if changes else state


def finished_chains(state: Mapping[str, Any]) -> list[tuple[int, Json, Json | None]]:
    """The number, record and reply of each chain that an ensemble's `chain` tasks finished."""
    chains = sorted(state.get("chains", []), key=lambda chain: chain["number"])
    return [(each["number"], _record(each["record"]), _reply(each["kept"])) for each in chains]


def chain_node(loop: Runnable[Any, Any], configure: Callable[[RunnableConfig], RunnableConfig]) -> Node:
    """Finishes an ensemble's open `chain` task. No new run reaches it."""

    def chain(task: Json, config: RunnableConfig) -> Waiting[Json]:
        output = upgraded((yield from invoke(loop, task, configure(config))))
        finished = {"number": task["chain"], "record": output["think_twice"], "kept": output["standing"]}
        return {"chains": [finished]}

    return Node(chain)


def has_subgraph_runs(config: RunnableConfig) -> Waiting[bool]:
    """Whether the calling node had begun the loop as a subgraph, after any subgraphs of its own."""
    saver, number = checkpointer_of(config), 0
    while saver:
        configurable = config["configurable"]
        namespace = configurable["checkpoint_ns"] + (f"|{number}" if number else "")
        place = {"configurable": {"thread_id": str(configurable["thread_id"]), "checkpoint_ns": namespace}}
        found = yield from wait(saver.get_tuple, saver.aget_tuple, place)
        if found is None:
            break
        if "stamp" in found.checkpoint["channel_versions"]:
            return True
        number += 1
    return False


def finish_subgraph_run(
    loop: Runnable[Any, Any], task: Json, config: RunnableConfig, label: str
) -> Waiting[tuple[Json, Any]]:
    """The record and reply of the node's next run with this label.

    LangGraph hands out a node's subgraph runs in the order that they began. Those of other calls, and
    those that had failed, are passed over.
    """
    stamp = [label, str(uuid4())]
    while True:
        output = upgraded((yield from invoke(loop, task | {"stamp": stamp}, config)))
        if output["stamp"] == stamp or (output["stamp"][0] == label and output["standing"]):
            return _record(output["think_twice"]), output["standing"]


def _reply(stored: Json | None) -> Json | None:
    if stored is None or "extra" not in stored:
        return stored
    extra = stored["extra"] or {}
    if not extra.get("structured"):
        return {"message": stored["message"], "original": {"following": extra.get("following", [])}}
    original = {"following": extra["following"], "tool_calls": extra["tool_calls"]}
    return {"message": stored["message"], "form": "object", "original": original}


def _round(old: Json, form: str | None) -> Json:
    new = {name: value for name, value in old.items() if name != "effort"}
    if old.get("effort", old["output_tokens"]) != old["output_tokens"]:
        new["draft_tokens"] = old["effort"]
    return new | ({"form": form} if form and old["status"] == "complete" else {})


def _record(record: Json) -> Json:
    standing = last_complete(record["rounds"])
    return {"key": standing and answer_key(standing["answer"]), "agreement": "unknown", **record}
