"""Confirm a proposed call: send the same request again, blind, until one reply leads."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool

from think_twice.core.records import Record
from think_twice.core.waiting import Waiting
from think_twice.engine.chain import Chain
from think_twice.engine.job import Job
from think_twice.engine.replies import restore, round_of
from think_twice.engine.schemas import validated
from think_twice.engine.storable import storable
from think_twice.engine.vote import Result
from think_twice.rules.looks import NO_CALL, Look, verdict_on
from think_twice.rules.policy import is_over_budget
from think_twice.rules.reporting import published, record_of
from think_twice.rules.rounds import Reading, StoredReply, StoredRound
from think_twice.text.json_text import canonical_json


class Listed(NamedTuple):
    """A tool in `confirm_tools`."""

    tool: BaseTool
    arguments: Sequence[str] | None
    """Those that must match. By default, all."""

    def key_of(self, call: ToolCall) -> str:
        arguments = call["args"] | (validated(self.tool.tool_call_schema, call["args"]) or {})
        # If one came under a name that we do not know, it may be one of those that must match.
        if self.arguments and set(self.arguments) <= arguments.keys() <= self.tool.args.keys():
            arguments = {name: arguments[name] for name in self.arguments}
        return canonical_json({"name": call["name"], "args": arguments})


def look_again(
    job: Job, so_far: Result, listed: Mapping[str, Listed], most: int
) -> Waiting[tuple[StoredReply, Record]]:
    """The reply that the agent gets or a person is shown. Every blind reply `so_far` counts as a look."""
    job = replace(job, options=job.options | {"stream_drafts": False})
    paid = [round_ for _, chain in sorted(so_far.chains.items()) for round_ in chain.course.rounds]
    rounds, looks = list[StoredRound](), list[Look]()

    def count(round_: StoredRound, number: int) -> None:
        key, shown = _key_and_round(round_, listed)
        paid[paid.index(round_)] = shown
        rounds.append(shown)
        looks.append(Look(key, None if "fallback" in round_ else job.models.turn_of(number)))

    for number, chain in sorted(so_far.chains.items()):
        usable = (
            each for each in chain.course.rounds if each["status"] in ("complete", "tool_call", "refused")
        )
        if first := next(usable, None):
            count(first, number + (first.get("role") == "second_opinion"))
    number = max(so_far.chains)
    while True:
        verdict = verdict_on(looks, job.options["lead"], needs_two_models=bool(job.models.others))
        is_spent = is_over_budget(paid, job.options)
        if verdict.reason or is_spent or (number := number + 1) > most:
            break
        outcome = yield from Chain(job, number).think("second_opinion")
        paid.append(round_of(outcome, 1, job.question, keeps_reasoning=job.options["keep_reasoning"]))
        count(paid[-1], number)

    chosen = rounds[verdict.chosen]
    reason = verdict.reason or ("budget" if is_spent else "max_chains")
    record = record_of(chosen, [], paid, verdict.agreement, reason, job.options)
    record["rounds"] = list(map(published, paid))
    return chosen["reply"], record


def _key_and_round(round_: StoredRound, listed: Mapping[str, Listed]) -> tuple[str | None, StoredRound]:
    """The look's key, and the round with its calls as its answer."""
    if round_["status"] != "tool_call":
        return NO_CALL if round_["status"] in ("complete", "refused") else None, round_
    message = restore(round_["reply"])
    calls = [call for call in message.tool_calls if call["name"] in listed]
    if not calls:  # A garbled call is no turn away from the tool.
        return None if message.invalid_tool_calls else NO_CALL, round_
    shown: Any = [{"name": call["name"], "args": call["args"]} for call in message.tool_calls]
    key = storable(f"[{','.join(sorted(listed[call['name']].key_of(call) for call in calls))}]")
    answer = json.dumps(shown if shown[1:] else shown[0], ensure_ascii=False)
    reading: Reading = {"kind": "value", "source": "rule", "key": key}
    return key, {**round_, "answer": answer, "form": "call", "reading": reading}
