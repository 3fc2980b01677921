"""Write summary.json and report.html."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise

from jinja2 import Environment, PackageLoader, StrictUndefined

from think_twice.evaluation.analysis.replay import Chains
from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.analysis.statistics import grouped
from think_twice.evaluation.analysis.summary import summarise
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.report import sentences, tables
from think_twice.evaluation.report.chart import chart
from think_twice.evaluation.results import ChainId, Result
from think_twice.runs.folder import replacing
from think_twice.text.excerpts import shortened

# These keep the page small enough to open, whatever the size of the run.
_MOST_QUESTIONS, _MOST_SAMPLES, _MOST_CHARACTERS = 200, 3, 2000
_TEMPLATES = Environment(
    loader=PackageLoader("think_twice.evaluation.report", "."), autoescape=True, undefined=StrictUndefined
)


def write_report(folder: RunFolder, budget: int | None = None, seconds: float | None = None) -> Json:
    chains = folder.chains()
    summary = summarise(folder, chains, budget, seconds)
    with replacing(folder.path / "summary.json") as draft:
        draft.write_text(json.dumps(summary, indent=2) + "\n")

    changed = _changed(chains)
    page = _TEMPLATES.get_template("report.html").render(
        summary=summary,
        plan=folder.plan,
        sentences=sentences,
        tables=tables,
        chart=chart,
        changed_count=len(changed),
        changed=[_question(folder, chains, samples) for samples in changed[:_MOST_QUESTIONS]],
    )
    with replacing(folder.path / "report.html") as draft:
        draft.write_text(page, "utf-8", "replace")
    return summary


def _changed(chains: Chains) -> list[list[ChainId]]:
    """Per question, the samples whose answer changed. Those that turned right or wrong come first."""
    groups = {id_: {each["group"] for each in chains[id_] if each["status"] != "remark"} for id_ in chains}
    ordered = sorted(chains, key=lambda id_: not any(_turns(chains[id_])))
    return list(grouped((id_.question, id_) for id_ in ordered if len(groups[id_]) > 1).values())


def _turns(results: Sequence[Result]) -> Iterator[int]:
    return (after["correct"] - before["correct"] for before, after in pairwise(results))


def _question(folder: RunFolder, chains: Chains, samples: list[ChainId]) -> Json:
    question = folder.question(samples[0])
    turns = [turn for chain in samples for turn in _turns(chains[chain])]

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
            chain.sample: [{**result, "answer": answer(result)} for result in chains[chain]]
            for chain in samples[:_MOST_SAMPLES]
        },
    }
