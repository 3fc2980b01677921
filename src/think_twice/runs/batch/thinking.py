"""Take one row through the engine, with the journal as its log of paid calls."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.runnables import RunnableConfig

from think_twice.core.errors import NoAnswerError, describe
from think_twice.core.records import all_rounds
from think_twice.core.waiting import Node, T, Waiting, arun, at_hand, invoke
from think_twice.engine.choosing import Models
from think_twice.engine.job import Job
from think_twice.engine.log import Log
from think_twice.engine.run import answer
from think_twice.engine.samplers import Call, Sampler
from think_twice.rules.rounds import StoredReply
from think_twice.runs.batch.checks import TRUSTED
from think_twice.runs.batch.outcomes import Outcome
from think_twice.runs.batch.rivals import rival_of
from think_twice.runs.journal import Journal
from think_twice.runs.runner import Runner
from think_twice.text.json_text import object_in


@dataclass
class JournalLog(Log):
    """One row's lines in the journal. A failure is not saved, so that a retry repeats that call."""

    row: str
    lines: Mapping[str, Any]
    journal: Journal
    runner: Runner
    is_saved = True

    def get(self, key: str) -> Any:
        return self.lines.get(key, {}).get("value")

    def put(self, key: str, value: Any) -> Waiting[None]:
        if not (isinstance(value, dict) and "error" in value.get("cost", value)):
            self.runner.save(self.journal, {"job": self.row, "call": key, "value": value})
        return at_hand(None)


@dataclass
class Guard(Sampler):
    """Tells the runner how each of a row's calls went, and starts none once it has halted."""

    sampler: Sampler
    runner: Runner
    failures: list[str] = field(default_factory=list)

    def ask(self, call: Call, config: RunnableConfig) -> Waiting[StoredReply]:
        return self._watch(call.model.name or "", self.sampler.ask(call, config))

    def around_reader(self, models: Models) -> Models:
        reader = models.reader
        if not reader:
            return models
        watched = Node(lambda prompt, config: self._watch("the reader", invoke(reader, prompt, config)))
        return replace(models, chosen_reader=watched)

    def _watch(self, model: str, call: Waiting[T]) -> Waiting[T]:
        if self.runner.halted:
            self.failures.append(self.runner.halted)
            raise RuntimeError(self.runner.halted)
        try:
            reply = yield from call
        except Exception as error:
            self.failures.append(describe(error))
            self.runner.call_failed(error, model)
            raise
        self.runner.call_worked(model)
        return reply


async def think(job: Job, failures: list[str], row: str, attempt: int) -> Outcome:
    """`failures` fills up with those of the row's calls."""
    outcome: Outcome = {
        "job": row,
        "attempt": attempt,
        "next_attempt": attempt,
        "answer": None,
        "key": None,
        "agreement": None,
        "output_tokens": 0,
        "error": None,
    }
    try:
        record = (await arun(answer(job))).record
        error = "The model refused." if record["stop_reason"] == "refused" else "The model gave no answer."
    except NoAnswerError as no_answer:
        record = no_answer.record
        error = describe(no_answer)
    except Exception:
        if not failures:
            raise
        return {**outcome, "error": failures[-1]}

    outcome["output_tokens"] = record["usage"]["output_tokens"]
    if record["answer"] is None:
        if failures:
            return {**outcome, "error": failures[-1]}
        return {**outcome, "error": error, "next_attempt": attempt + 1}
    is_cut_short = failures and record["agreement"] not in TRUSTED
    return {
        **outcome,
        "answer": record["answer"],
        "key": record["key"],
        "agreement": record["agreement"],
        "disputed": None if object_in(record["answer"]) is None else record["disputed"],
        "rival": rival_of(record),
        "was_cut_off": any(each["status"] == "truncated" for each in all_rounds(record)),
        "error": failures[-1] if is_cut_short else None,  # The answer so far is written, and a retry goes on.
    }
