"""A batch's folder: what it has paid for, and what is left to ask."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from langchain_core.messages import convert_to_messages

from think_twice.core.options import VoteOptions, chain_limit
from think_twice.engine.choosing import Models
from think_twice.engine.job import Job
from think_twice.engine.log import Steps
from think_twice.engine.samplers import Sampler
from think_twice.migrations import batch_0_2, checkpoint_0_3
from think_twice.runs.batch.checks import checks_of
from think_twice.runs.batch.corrected_models import corrected_models
from think_twice.runs.batch.outcomes import Outcome, Outcomes
from think_twice.runs.batch.questions import Question
from think_twice.runs.batch.table import NOT_ASKED, Table
from think_twice.runs.batch.thinking import Guard, JournalLog, think
from think_twice.runs.folder import FORMAT, Folder, Output, changed_settings
from think_twice.runs.journal import Journal
from think_twice.runs.runner import Runner
from think_twice.runs.schemas import field_names
from think_twice.runs.tables import format_of


class Batch(Folder):
    """A batch keeps its work in a folder beside its output."""

    def __init__(self, source: Path, out: Path, questions: list[Question], sample: int | None) -> None:
        self._output = Output(out)
        self._output.refuse_input(source)
        format_of(out)
        self._output.refuse_anothers()
        super().__init__(self._output.folder)
        self.source = source
        self.out = out
        self.asked = [each for each in questions if each.messages]
        """The questions of all but the blank rows."""
        self._questions = questions
        self._sample = sample
        self._settings: Mapping[str, Any] = {}
        self._outcomes = Outcomes(self.path / "answers.jsonl")
        self._calls = Journal(self.path / "calls.jsonl")

    def paid_settings(self) -> dict[str, Any] | None:
        """The settings of the run that is here, if it has anything to lose."""
        is_paid = self.exists() and (any(self._calls) or any(self._outcomes.answered_rows()))
        return self.read_plan()["settings"] if is_paid else None

    def prepare(self, settings: Mapping[str, Any]) -> None:
        """Start a batch in the locked folder, or check that this is the one that is there already."""
        journals = (self._outcomes.journal, self._calls, self._output.digests)
        self.refuse_strangers(*(journal.path for journal in journals))
        self._settings = settings
        plan = {
            "format": FORMAT,
            "command": "batch",
            "source": os.path.relpath(self.source.resolve(), self.out.parent.resolve()),
            "settings": {"input": self.source.name, **settings},
        }
        if self.exists():
            self._refuse_another_run(self.read_plan(), plan)
        trial = self.path / f".trial{self.out.suffix}"
        try:  # What the output's format cannot hold must show before any token is spent.
            self._table().write(trial)
        finally:
            trial.unlink(missing_ok=True)
        self.write_plan(plan)
        for journal in journals:
            journal.drop_torn_line()
        self._outcomes.load()

    def _refuse_another_run(self, old: dict[str, Any], new: Mapping[str, Any]) -> None:
        answered = set(self._outcomes.answered_rows())
        if self.paid_settings() or old["command"] != "batch":
            calls = [(line["job"], line["call"]) for _, line in self._calls]
            # A finished batch has deleted its calls, and then any model may have answered.
            if answered <= {row for row, _ in calls}:
                old["settings"] |= corrected_models(
                    old["settings"], new["settings"], (call for _, call in calls)
                )
            self.refuse_change(changed_settings(old, new))
        lost = answered - {each.id for each in self.asked}
        # Release 0.2 stored no source, so there only the rows tell a corrected file from another.
        is_another = old["source"] != new["source"] if "source" in old else 2 * len(lost) > len(answered)
        if lost and is_another:
            self.refuse_change(iter([f"its input is another {self.source.name}, with other rows"]))

    def waiting(self) -> list[Question]:
        finished = {outcome["job"] for outcome in self.finished()}
        return [each for each in self.asked if each.id not in finished]

    async def run(
        self,
        models: Models,
        options: VoteOptions,
        sampler: Sampler,
        concurrency: int,
        on_row: Callable[[], None],
    ) -> str | None:
        """Answer the waiting rows. Returns why it halted, if it did."""
        at_once = max(chain_limit(options), 2)
        runner = Runner(self.path, concurrency, has_worked=bool(self.finished()), calls_per_job=at_once)
        offsets = defaultdict[str, list[int]](list)
        for offset, line in self._calls:
            offsets[line["job"]].append(offset)

        async def answer(question: Question) -> None:
            row = question.id
            guard = Guard(sampler, runner)
            earlier = self._outcomes.latest.get(row)
            attempt = earlier["next_attempt"] if earlier else 0
            lines = {line["call"]: line for line in map(self._calls.at, offsets[row])}
            job = Job(convert_to_messages(question.messages), options, guard.around_reader(models), guard, {})
            log = JournalLog(row, lines, self._calls, runner)
            job.steps = Steps(log, f"{attempt}/", _saved_by_older_releases(row, attempt, lines, job))
            outcome = await think(job, guard.failures, row, attempt)
            self._outcomes.note(runner.save(self._outcomes.journal, outcome), outcome)
            on_row()

        await runner.run(self.waiting(), answer)
        return runner.halted

    def write(self) -> Table:
        table = self._table()
        with self._output.replacing() as draft:
            table.write(draft)
        if not self.waiting():
            self._calls.path.unlink(missing_ok=True)  # Only a row that is not finished needs its calls.
        return table

    def finished(self) -> list[Outcome]:
        latest = (self._outcomes.latest.get(each.id) for each in self.asked)
        return [each for each in latest if each and not each["error"]]

    def errors(self) -> Counter[str]:
        latest = (self._outcomes.latest.get(each.id) for each in self.waiting())
        return Counter((each and each["error"]) or NOT_ASKED for each in latest)

    def output_tokens(self) -> int:
        return sum(self._outcomes.output_tokens(each.id) for each in self.asked)

    def _table(self) -> Table:
        labels, schema = self._settings.get("labels"), self._settings.get("schema")
        # Rows that were used to improve the labels or choose the model are no fair test of the result.
        seed = json.dumps([self._settings["model"], labels])
        checks = checks_of(
            self._questions, self._outcomes.latest, has_labels=bool(labels), sample=self._sample, seed=seed
        )
        return Table(self._questions, self._outcomes, checks, field_names(schema) if schema else [])


def _saved_by_older_releases(
    row: str, attempt: int, lines: Mapping[str, Any], job: Job
) -> checkpoint_0_3.Finder:
    values = {call: line["value"] for call, line in lines.items() if "value" in line}
    return checkpoint_0_3.finder(values, f"{attempt}/") or batch_0_2.saved_row(row, attempt, lines, job)
