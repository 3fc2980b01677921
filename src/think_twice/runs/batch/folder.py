"""A batch's saved answers, and the table that it writes from them."""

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
from think_twice.migrations import batch_0_2, checkpoint_0_3
from think_twice.runs.batch.questions import Question
from think_twice.runs.batch.thinking import Guard, JournalLog, Outcome, think
from think_twice.runs.folder import FORMAT, Folder, Output, changed_settings
from think_twice.runs.journal import Journal
from think_twice.runs.runner import Runner
from think_twice.runs.tables import format_of
from think_twice.runs.tables.rows import LONGEST_TEXT, column_name

_ADDED = ("answer", "key", "agreement", "output_tokens", "error")
_NOT_ASKED = "Not answered yet."


class Batch(Folder):
    """A batch keeps its work in a folder beside its output."""

    def __init__(self, source: Path, out: Path, questions: list[Question]) -> None:
        if out.exists() and out.samefile(source):
            raise FileExistsError(f"{out} is the input. Choose another --out.")
        self._format = format_of(out)
        self._output = Output(out)
        super().__init__(self._output.folder)
        self.source, self.out, self.questions = source, out, questions
        self._outcomes = Journal(self.path / "answers.jsonl")
        self._calls = Journal(self.path / "calls.jsonl")
        self._latest: dict[str, Outcome] = {}
        """Without the answers, which stay on disk at their `_offsets`."""
        self._offsets: dict[str, int] = {}
        self._tokens: dict[str, dict[int, int]] = defaultdict(dict)
        self._output.refuse_anothers()

    def paid_settings(self) -> dict[str, Any] | None:
        """The settings of the run that is here, if it has anything to lose."""
        is_paid = self.exists() and (any(self._calls) or any(each["answer"] for _, each in self._outcomes))
        return self.read_plan()["settings"] if is_paid else None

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
            if self.paid_settings() or old["command"] != "batch":
                old["settings"] |= self._corrected_models(old["settings"], settings, answered)
                self.refuse_change(changed_settings(old, plan))
            lost = answered - {each.id for each in self.questions}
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

    def _corrected_models(self, old: Any, new: Mapping[str, Any], answered: set[str]) -> dict[str, Any]:
        """The new settings that replace only models that never answered, as when a name was mistyped."""
        calls = [(line["job"], line["call"]) for _, line in self._calls]
        if answered - {row for row, _ in calls}:  # Their calls are deleted, so any model may have answered.
            return {}
        turns = [
            old["model"],
            *(name for name in _listed(old.get("second_opinion")) if isinstance(name, str)),
        ]
        by_role = {"second_opinion": turns[-1], "escalation": old.get("escalate_to")}
        fixed: set[object] = {None, True}  # These name no model.
        for _, call in calls:
            match call.split("/"):
                case [_, chain, _, role, _]:
                    fixed.add(by_role.get(role) or turns[(int(chain) - 1) % len(turns)])
                case [_]:  # From release 0.2, which had one model.
                    fixed.add(old["model"])

        def is_corrected(option: str) -> bool:
            before, after = _listed(old.get(option)), _listed(new.get(option))
            return len(before) == len(after) and all(
                a == b or a not in fixed for a, b in zip(before, after, strict=True)
            )

        return {
            name: new.get(name) for name in ("model", "second_opinion", "escalate_to") if is_corrected(name)
        }

    def waiting(self) -> list[Question]:
        finished = {outcome["job"] for outcome in self.finished()}
        return [each for each in self.questions if each.id not in finished]

    async def run(
        self, models: Models, options: VoteOptions, concurrency: int, on_row: Callable[[], None]
    ) -> str | None:
        """Answer the waiting rows. Returns why it halted, if it did."""
        waiting, at_once = self.waiting(), max(chain_limit(options), 2)
        runner = Runner(self.path, concurrency, has_worked=bool(self.finished()), calls_per_job=at_once)
        offsets = defaultdict[str, list[int]](list)
        for offset, line in self._calls:
            offsets[line["job"]].append(offset)

        async def answer(question: Question) -> None:
            row, guard = question.id, Guard(runner)
            attempt = self._latest[row]["next_attempt"] if row in self._latest else 0
            lines = {line["call"]: line for line in map(self._calls.at, offsets[row])}
            job = Job(convert_to_messages(question.messages), options, guard.around_reader(models), guard, {})
            log = JournalLog(row, lines, self._calls, runner)
            saved = {call: line["value"] for call, line in lines.items() if "value" in line}
            older = checkpoint_0_3.finder(saved, f"{attempt}/") or batch_0_2.saved_row(
                row, attempt, lines, job
            )
            job.steps = Steps(log, f"{attempt}/", older)
            outcome = await think(job, guard.failures, row, attempt)
            self._note(runner.save(self._outcomes, outcome), outcome)
            on_row()

        await runner.run(waiting, answer)
        return runner.halted

    def write(self) -> None:
        with self._output.replacing() as draft:
            self._write_rows(draft)
        if not self.waiting():
            self._calls.path.unlink(missing_ok=True)  # Only a row that is not finished needs its calls.

    def finished(self) -> list[Outcome]:
        latest = (self._latest.get(each.id) for each in self.questions)
        return [each for each in latest if each and not each["error"]]

    def errors(self) -> Counter[str]:
        latest = (self._latest.get(each.id) for each in self.waiting())
        return Counter((each and each["error"]) or _NOT_ASKED for each in latest)

    def output_tokens(self) -> int:
        return sum(sum(self._tokens[each.id].values()) for each in self.questions)

    def _note(self, offset: int, outcome: Outcome) -> None:
        job = outcome["job"]
        self._latest[job], self._offsets[job] = {**outcome, "answer": None}, offset
        self._tokens[job][outcome["attempt"]] = outcome["output_tokens"]

    def _write_rows(self, path: Path) -> None:
        columns = list(dict.fromkeys(name for each in self.questions for name in each.row.cells))
        taken, added = set(map(column_name, columns)), {name: name for name in _ADDED}
        while taken.intersection(added):
            added = {f"think_twice_{header}": name for header, name in added.items()}
        if any(each.get("disputed") is not None for each in self._latest.values()):
            header = next(iter(added)).replace("answer", "disputed")
            while header in taken:
                header = f"think_twice_{header}"
            added[header] = "disputed"
        rows = (each.row._replace(cells=each.row.cells | self._cells(each, added)) for each in self.questions)
        self._format.write(path, [*columns, *added], rows)

    def _cells(self, question: Question, added: dict[str, str]) -> dict[str, Any]:
        outcome: dict[str, Any] = {"error": _NOT_ASKED}
        if question.id in self._offsets:
            tokens = sum(self._tokens[question.id].values())
            outcome = self._outcomes.at(self._offsets[question.id]) | {"output_tokens": tokens}
        outcome["disputed"] = ", ".join(outcome.get("disputed") or ()) or None
        return {header: self._fitted(outcome.get(name)) for header, name in added.items()}

    def _fitted(self, value: Any) -> Any:
        if not isinstance(value, str) or self.out.suffix.lower() != ".xlsx":
            return value
        controls = sum(not (each.isprintable() or each in "\n\t") for each in value)
        most = max(LONGEST_TEXT // 7, LONGEST_TEXT - 6 * controls)  # Each may take the room of seven.
        if len(value) <= most:
            return value
        gap = f"\n[… too long for a cell. All of it is in {self._outcomes.path} …]\n"
        half = (most - len(gap)) // 2
        return value[:half] + gap + value[-half:]


def _listed(models: Any) -> list[Any]:
    return models if isinstance(models, list) else [models]
