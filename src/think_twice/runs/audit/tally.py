"""Count the verdicts of a table's rows, and write it again with the final answers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from think_twice.runs.audit.bound import upper_bound
from think_twice.runs.audit.decisions import Decisions
from think_twice.runs.audit.sample import flaw_in
from think_twice.runs.audit.sheet import Sheet
from think_twice.runs.audit.verdicts import Verdict
from think_twice.runs.batch.checks import SAMPLE
from think_twice.runs.batch.columns import free_header
from think_twice.runs.folder import Output
from think_twice.runs.tables import format_of
from think_twice.runs.tables.rows import Row, as_text

_MOST_WAITING_NAMED = 10


class Tally:
    def __init__(self, flaw: str | None) -> None:
        self.flaw = flaw
        """Why the sample in the table is not the one that was drawn."""
        self.accepted = 0
        self.sampled = 0
        self.checked = 0
        """The sampled rows that are decided."""
        self.wrong = 0
        """Among the sampled rows. Those that a person picked are not random, and prove no share."""
        self.checked_by_label = Counter[str]()
        self.corrections: dict[str, Counter[str]] = defaultdict(Counter)
        """For each label, what its wrong sampled rows should have had."""
        self.wrong_fields = Counter[str]()
        self.others_corrected = 0
        self.waiting = Counter[str]()
        """The rows still to check, by their `check`."""
        self.first_waiting: list[str] = []
        self.remarks: list[str] = []
        self.unclear = 0

    @property
    def upper(self) -> float | None:
        """None until the whole sample is decided, as people leave the hard rows for last."""
        is_whole = not self.flaw and 0 < self.checked == self.sampled
        return upper_bound(self.wrong, self.sampled) if is_whole else None

    def add(self, verdict: Verdict, row_name: str, *, has_labels: bool) -> None:
        self.accepted += verdict.is_accepted
        self.unclear += verdict.is_unclear
        if verdict.remark:
            self.remarks.append(f"{row_name}: {verdict.remark}")
        if verdict.is_waiting:
            self.waiting[verdict.check or "unclear"] += 1
            if len(self.first_waiting) < _MOST_WAITING_NAMED:
                self.first_waiting.append(row_name)
        if verdict.check != SAMPLE:
            self.others_corrected += verdict.is_wrong
            return
        self.sampled += 1
        self.checked += verdict.is_decided
        self.wrong += verdict.is_wrong
        self.wrong_fields.update(verdict.wrong_fields)
        if has_labels and verdict.is_decided:
            self.checked_by_label[as_text(verdict.given)] += 1
            if verdict.is_wrong:
                self.corrections[as_text(verdict.given)][as_text(verdict.final)] += 1


def audit(path: Path, out: Path | None, labels: Sequence[str] | None, encoding: str | None) -> Tally:
    output = _checked_output(out, path) if out else None
    sheet = Sheet(path, encoding)
    decisions = Decisions(sheet, labels)
    final = free_header("final", sheet.columns)
    tally = Tally(flaw_in(sheet.sample_numbers))

    def final_rows() -> Iterator[Row]:
        for row in sheet.rows():
            verdict = decisions.verdict(row)
            name = sheet.name_of(row) if verdict.remark or verdict.is_waiting else ""
            tally.add(verdict, name, has_labels=bool(decisions.labels))
            yield row.with_added({final: verdict.final})

    if output:
        output.folder.mkdir(parents=True, exist_ok=True)
        with output.replacing() as draft:
            format_of(draft).write(draft, [*sheet.columns, final], final_rows())
    else:
        for _ in final_rows():
            pass
    return tally


def _checked_output(out: Path, source: Path) -> Output:
    format_of(out)
    output = Output(out)
    output.refuse_input(source)
    output.refuse_anothers()
    return output
