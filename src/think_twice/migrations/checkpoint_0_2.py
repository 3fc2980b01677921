"""What format 0.2 saved beside a node: a ledger of each run's steps, and of the questions put to a person."""

import hashlib
import json
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, ToolCall
from langchain_core.runnables import RunnableConfig

from think_twice.core.internals import checkpointer_of, node_memory
from think_twice.core.waiting import Waiting
from think_twice.engine.checkpoint_log import CheckpointLog, NodeLog
from think_twice.migrations.models_0_2 import as_loaded_by_0_2
from think_twice.migrations.rounds_0_2 import Json, upgraded_outcome
from think_twice.migrations.rounds_0_3 import cancelled_chains
from think_twice.migrations.run_names import fingerprint, options_as_they_were

Older = Callable[[str, Any], Any]

_NEW_OPTIONS = ("second_opinion", "escalate_to", "labels", "reader")
_STEP = re.compile(
    r"(?P<chain>\d+)/(?:(?P<round>\d+)/reply|verify/(?P<verified>\d+)|agree/[^/]+)/(?P<sum>\w+)"
)


class Run(NamedTuple):
    """How a run was found again: in format 0.2 by one of these names, and in format 0.1 by its label."""

    names: Iterable[str]
    label: str | None


def run_of_runnable(
    name: str | None, models: Any, options: Mapping[str, Any], question: Sequence[BaseMessage], chosen: Any
) -> Run:
    label = hashlib.sha256(ascii([(each.type, each.content) for each in question]).encode()).hexdigest()
    forms = [
        {option: value for option, value in form.items() if option not in _NEW_OPTIONS}
        for form in options_as_they_were(options)
    ]
    identities = (
        [name] if name else (fingerprint(each, form) for each in as_loaded_by_0_2(models) for form in forms)
    )
    return Run((fingerprint(each, label, chosen) for each in identities), label)


def finder(found: Json) -> Older:
    """Looks a step up by its place, or by its kind and its arguments."""

    def find(place: str, arguments: Any) -> Any:
        chain, kind = place.partition("/")[0], place.rpartition("/")[2]
        return found.get(place) or found.get(f"{chain}/{kind}/{checksum(arguments)}")

    return find


def checksum(arguments: Any) -> str:
    return f"{zlib.crc32(ascii(arguments).encode()):x}"


def saved_run(log: NodeLog, run: Run, config: RunnableConfig) -> Waiting[Older | None]:
    if not (entries := _entries(log)):
        return None
    saved = {key.partition(".")[0] for key in entries}
    run_name = next(filter(saved.__contains__, run.names), "")
    slot = f"{run_name}.{next(node_memory(config).setdefault(f'0.2/{run_name}', count()))}"
    prefix = next(f"{slot}.{n}/" for n in count() if f"{slot}.{n}/torn out" not in entries)
    found: Json = {}
    for name, value in sorted(
        (key.removeprefix(prefix), v) for key, v in entries.items() if key.startswith(prefix)
    ):
        found |= _step(name, value)

    shown = {n: entries[f"question/{n}"] for n in range(len(entries)) if f"shown/{n}" in entries}
    yield from log.note_shown_before({n: f"0.2/{n}" for n in shown})
    attempts = Counter[str]()
    for number, (key, request, _) in shown.items():
        if key.startswith(prefix):
            place, answer = _question(
                key.removeprefix(prefix), request, log.known_answer(f"0.2/{number}"), found
            )
            found[f"{place}/{attempts[place]}"] = answer
            attempts[place] += 1
    return finder(found)


def has_started(clearance: Mapping[str, Any], call: ToolCall, config: RunnableConfig) -> Waiting[bool]:
    """Whether a cleared call was started, and did not pause."""
    if not checkpointer_of(config):
        return False
    log = CheckpointLog(config, f"{clearance['ledger']}.{fingerprint(call['id'], call['args'])}")
    yield from log.load()
    entries = _entries(log)
    return f"started/{next(n for n in count() if f'paused/{n}' not in entries)}" in entries


def cleared_calls(clearance: Mapping[str, Any], calls: Sequence[ToolCall]) -> list[Any]:
    """A record for each call, where the old clearance held only ids."""
    return [
        {"id": call["id"], "name": call["name"], "args": call["args"], "cleared_by": "model"}
        | (
            {"cleared_by": None, "refusal": refusal}
            if (refusal := clearance["refusals"].get(call["id"]))
            else {}
        )
        for call in calls
        if call["id"] in clearance["calls"]
    ]


def _entries(log: CheckpointLog) -> Json:
    return dict(value for channel, value in log.other_writes if channel == "entry")


def _step(name: str, value: Any) -> Json:
    if name == "losers":
        records, calls = value
        return {"cancelled": cancelled_chains([record["rounds"] for record in records], calls)}
    if not (step := _STEP.fullmatch(name)):
        return {name: value}
    if step["round"]:
        updates = {"updates": value["reply"]["updates"]} if "updates" in value.get("reply", ()) else {}
        return {f"{step['chain']}/{step['round']}/main": upgraded_outcome(value), **updates}
    kind = "verify" if step["verified"] else "agree"
    return {f"{step['chain']}/{kind}/{step['sum']}": value if step["verified"] else [value]}


def _question(key: str, request: Any, answer: Any, found: Json) -> tuple[str, Any]:
    """Today's place for a question, and its answer. That applies to what the person saw."""
    if key.startswith("confirm/"):
        shown = [[action["name"], action["args"]] for action in request["action_requests"]]
        for outcome in (
            each for place, each in list(found.items()) if place.endswith("/main") and "reply" in each
        ):
            calls = [
                [call["name"], call["args"]] for call in outcome["reply"]["message"].get("tool_calls", ())
            ]
            if all(json.dumps(each) in map(json.dumps, calls) for each in shown):
                doubtful = [index for index, call in enumerate(calls) if call in shown]
                description = request["action_requests"][0]["description"]
                found["proposal"] = {
                    "reply": outcome["reply"],
                    "doubtful": doubtful,
                    "description": description,
                }
        return "confirm", answer
    step = _STEP.match(key)
    chain, round_ = (step["chain"], step["round"] or step["verified"]) if step else ("1", "1")
    if isinstance(request, dict) and request.keys() >= {"round", "answer"} and "/done/" in key:
        return f"{chain}/{request['round']}/review", about(request["answer"], answer)
    return f"{chain}/{round_}/main{'/verify' if step and step['verified'] else ''}/question", answer


def about(shown: str, decision: Any) -> Any:
    """A review's decision, tied to the answer that was shown: today another reply may stand."""
    return {**decision, "answer": decision.get("answer") or shown} if isinstance(decision, dict) else decision
