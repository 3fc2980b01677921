"""Write a run's summary.json and report.html, or the page that compares several runs."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from think_twice.evaluation.analysis.choice import Wishes
from think_twice.evaluation.analysis.command import files_for_commands
from think_twice.evaluation.analysis.recommend import recommend
from think_twice.evaluation.analysis.replay import Recording, Sample
from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.analysis.summary import summarise
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.report import chart, comparison, sentences, tables
from think_twice.evaluation.results import Result, chain_id
from think_twice.rules.course import Course
from think_twice.runs.folder import replacing
from think_twice.text.excerpts import shortened

# These keep the page small enough to open, whatever the size of the run.
_MOST_QUESTIONS = 200
_MOST_SAMPLES = 3
_MOST_CHARACTERS = 2000
_TEMPLATES = Environment(
    loader=PackageLoader("think_twice.evaluation.report", "."), autoescape=True, undefined=StrictUndefined
)
_TEMPLATES.globals.update(sentences=sentences, comparison=comparison, tables=tables, chart=chart)


def write_report(folder: RunFolder, wishes: Wishes | None = None) -> Json:
    recording = Recording(folder, folder.chains())
    summary = summarise(recording, wishes or Wishes())
    _write_files_for_commands(folder)
    with replacing(folder.path / "summary.json") as draft:
        draft.write_text(json.dumps(summary, indent=2) + "\n")

    changed = _changed(recording)
    page = _TEMPLATES.get_template("report.html").render(
        summary=summary,
        plan=folder.plan,
        changed_count=len(changed),
        changed=[_question(folder, samples) for samples in changed[:_MOST_QUESTIONS]],
    )
    with replacing(folder.path / "report.html") as draft:
        draft.write_text(page, "utf-8", "replace")
    return summary


def write_comparison(folders: Sequence[RunFolder], wishes: Wishes, page: Path) -> Json:
    """Returns the recommendation."""
    found = recommend([Recording(folder, folder.chains()) for folder in folders], wishes)
    if not found:
        raise ValueError(
            "There is no question that every run has finished. Finish them with `think-twice eval`."
        )
    for folder in folders:
        _write_files_for_commands(folder)
    with replacing(page) as draft:
        draft.write_text(_TEMPLATES.get_template("comparison.html").render(found=found), "utf-8", "replace")
    return found


def _write_files_for_commands(folder: RunFolder) -> None:
    for path, content in files_for_commands(folder).items():
        with replacing(path) as draft:
            draft.write_text(json.dumps(content, indent=2) + "\n")


def _changed(recording: Recording) -> list[list[Sample]]:
    """Per question, the samples whose answer changed. Those that turned right or wrong come first."""

    def keeps_its_grade(sample: Sample) -> bool:
        return not any(_turns(sample.results))

    changed = [sorted(filter(_has_changed, each), key=keeps_its_grade) for each in recording.samples.values()]
    return sorted(filter(None, changed), key=lambda samples: keeps_its_grade(samples[0]))


def _has_changed(sample: Sample) -> bool:
    groups = {each.group for each in Course.of(sample.rounds).judged if each.status != "remark"}
    return len(groups) > 1


def _turns(results: Sequence[Result]) -> Iterator[int]:
    return (after["correct"] - before["correct"] for before, after in pairwise(results))


def _question(folder: RunFolder, samples: list[Sample]) -> Json:
    question = folder.question(chain_id(samples[0].results[0]))
    turns = [turn for sample in samples for turn in _turns(sample.results)]

    def answer(result: Result) -> str:
        return shortened(folder.record(result["reply_at"])["answer"] or "", _MOST_CHARACTERS)

    return {
        "name": f"{question.benchmark} / {question.id}",
        "prompt": shortened(question.prompt, _MOST_CHARACTERS),
        "reference": question.answer,
        "fixed": turns.count(1),
        "broken": turns.count(-1),
        "count": len(samples),
        "samples": {
            sample.results[0]["sample"]: [{**result, "answer": answer(result)} for result in sample.results]
            for sample in samples[:_MOST_SAMPLES]
        },
    }
