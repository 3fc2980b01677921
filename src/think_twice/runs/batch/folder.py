"""A batch's saved answers, and the table that it writes from them."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel

from think_twice.adapters.runnable import with_think_twice
from think_twice.core.options import check_vote_options
from think_twice.runs.batch.calls import SavedCalls
from think_twice.runs.batch.jobs import Job, Outcome, think
from think_twice.runs.folder import FORMAT, Folder, Output, changed_settings
from think_twice.runs.journal import Journal
from think_twice.runs.runner import Runner
from think_twice.runs.tables import format_of
from think_twice.runs.tables.rows import column_name

_ADDED = ("answer", "key", "agreement", "output_tokens", "error")
_NOT_ASKED = "Not answered yet."


class Batch(Folder):
    """A batch keeps its work in a folder beside its output."""

    def __init__(
        self, source: Path, out: Path, jobs: list[Job], model: BaseChatModel, options: Mapping[str, Any]
    ) -> None:
        if out.exists() and out.samefile(source):
            raise FileExistsError(f"{out} is the input. Choose another --out.")
        self._format = format_of(out)
        self._output = Output(out)
        super().__init__(self._output.folder)
        self.source, self.out, self.jobs = source, out, jobs
        self._model, self._options = model, options
        self._most_chains = check_vote_options(options)["max_chains"]
        self._outcomes = Journal(self.path / "answers.jsonl")
        self._calls = Journal(self.path / "calls.jsonl")
        self._latest: dict[str, Outcome] = {}
        """Without the answers, which stay on disk at their `_offsets`."""
        self._offsets: dict[str, int] = {}
        self._tokens: dict[str, dict[int, int]] = defaultdict(dict)
        self._output.refuse_anothers()

    def prepare(self, settings: Mapping[str, Any]) -> None:
        """Start a batch in the locked folder, or check that this is the one that is there already."""
        journals = (self._outcomes, self._calls, self._output.digests)
        self.refuse_strangers(*(journal.path for journal in journals))
        source = os.path.relpath(self.source.resolve(), self.out.parent.resolve())
        plan: dict[str, Any] = {"format": FORMAT, "command": "batch", "source": source}
        plan["settings"] = {"input": self.source.name, **settings}
        if self.exists():
            old = self.read_plan()
            answered = {outcome["job"] for _, outcome in self._outcomes if outcome["answer"]}
            if answered or any(self._calls) or old["command"] != "batch":
                self.refuse_change(changed_settings(old, plan))
            lost = answered - {job.id for job in self.jobs}
            # Release 0.2 stored no source, so there only the rows tell a corrected file from another.
            is_another = old["source"] != source if "source" in old else 2 * len(lost) > len(answered)
            if lost and is_another:
                self.refuse_change(iter([f"its input is another {self.source.name}, with other rows"]))
        trial = self.path / f".trial{self.out.suffix}"
        try:  # What the output's format cannot hold must show before any token is spent.
            self._write_rows(trial)
        finally:
            trial.unlink(missing_ok=True)
        self.write_plan(plan)
        for journal in journals:
            journal.drop_torn_line()
        for offset, outcome in self._outcomes:
            self._note(offset, outcome)

    def waiting(self) -> list[Job]:
        return [job for job in self.jobs if job.id not in self._latest or self._latest[job.id]["error"]]

    async def run(self, concurrency: int, on_row: Callable[[], None]) -> str | None:
        """Answer the waiting rows. Returns why it halted, if it did."""
        waiting = self.waiting()
        has_worked = len(waiting) < len(self.jobs)
        runner = Runner(self.path, concurrency, has_worked=has_worked, calls_per_job=self._most_chains)
        calls = SavedCalls(self._model, self._calls, runner, {job.id for job in waiting})
        thinker = with_think_twice(calls.model, **self._options)

        async def answer(job: Job) -> None:
            attempt = self._latest[job.id]["next_attempt"] if job.id in self._latest else 0
            outcome = await think(thinker, calls, job, attempt)
            self._note(runner.save(self._outcomes, outcome), outcome)
            on_row()

        await runner.run(waiting, answer)
        return runner.halted

    def write(self) -> None:
        with self._output.replacing() as draft:
            self._write_rows(draft)
        if not self.waiting():
            self._calls.path.unlink(missing_ok=True)  # Only a row that is not finished needs its calls.

    def agreements(self) -> Counter[str]:
        latest = (self._latest.get(job.id) for job in self.jobs)
        return Counter(each["agreement"] or "unknown" for each in latest if each and not each["error"])

    def errors(self) -> Counter[str]:
        latest = (self._latest.get(job.id) for job in self.waiting())
        return Counter((each and each["error"]) or _NOT_ASKED for each in latest)

    def output_tokens(self) -> int:
        return sum(sum(self._tokens[job.id].values()) for job in self.jobs)

    def _note(self, offset: int, outcome: Outcome) -> None:
        job = outcome["job"]
        self._latest[job], self._offsets[job] = {**outcome, "answer": None}, offset
        self._tokens[job][outcome["attempt"]] = outcome["output_tokens"]

    def _write_rows(self, path: Path) -> None:
        columns = list(dict.fromkeys(name for job in self.jobs for name in job.row.cells))
        taken, added = set(map(column_name, columns)), list(_ADDED)
        while taken.intersection(added):
            added = [f"think_twice_{name}" for name in added]
        rows = (
            replace(job.row, cells=job.row.cells | dict(zip(added, self._cells(job), strict=True)))
            for job in self.jobs
        )
        self._format.write(path, [*columns, *added], rows)

    def _cells(self, job: Job) -> Iterator[Any]:
        outcome: dict[str, Any] = {"error": _NOT_ASKED}
        if job.id in self._offsets:
            tokens = sum(self._tokens[job.id].values())
            outcome = self._outcomes.at(self._offsets[job.id]) | {"output_tokens": tokens}
        return (self._fitted(outcome.get(name)) for name in _ADDED)

    def _fitted(self, value: Any) -> Any:
        most = self._format.LONGEST_TEXT
        if not isinstance(value, str) or not most:
            return value
        most = max(most // 7, most - 6 * sum(not (each.isprintable() or each in "\n\t") for each in value))
        if len(value) <= most:
            return value
        gap = f"\n[… too long for a cell. All of it is in {self._outcomes.path} …]\n"
        half = (most - len(gap)) // 2
        return value[:half] + gap + value[-half:]
