"""The folders of `eval` and `corrections`, as releases 0.1 (format 1) and 0.2 (format 2) wrote them.

Both marked each round that `agrees` with the one before, and had no reader. The plan of format 1 lacks some
entries. Its questions were made from fewer columns, so today's reading of the same file gives other prompts,
and cannot be checked against them by a hash.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from think_twice.conclusions.answers import is_short, reading_key
from think_twice.engine.reader import GIVES_NO_ANSWER
from think_twice.runs.layouts import Fields, cell_text

if TYPE_CHECKING:
    from think_twice.evaluation.datasets.questions import Question
    from think_twice.evaluation.datasets.reading import Dataset
    from think_twice.evaluation.plan import Plan

_QUESTION_COLUMNS = ("question", "problem", "question_content", "prompt")
_ANSWER_COLUMNS = ("answer", "correct answer", "gold", "target")
_ID_COLUMNS = ("id", "question_id", "unique_id", "record id", "problem_id")
# Where the question stands in each kind's prompt.
_PROMPTS = {
    "math": r"(?P<question>.*?)"
    r"(?:\nPlease reason step by step, and put your final answer within \\boxed\{\}\.)?",
    "choice": r"[^\n]*\n\n(?P<question>.*?)(?:\n\n(?P<choices>A\) .*))?",
    "code": r"[^\n]*\n\nQuestion: (?P<question>.*)\n\n[^\n]*\n```python\n"
    r"(?:# YOUR CODE HERE|(?P<starter_code>.*))\n```",
    "text": r"(?P<question>.*)\n[^\n]*",
}


def is_old(row: Mapping[str, Any]) -> bool:
    """Of a result, or of a stored reply's record."""
    return "agrees" in row


def upgraded_result(old: Any, earlier: Sequence[Any]) -> Any:
    """Judged as it was then, when the last complete answer stood."""
    if not is_old(old):
        return old
    standing = earlier[-1]["standing"] if earlier else None
    spent = old["output_tokens"] + (earlier[-1]["spent_tokens"] if earlier else 0)
    new = old | {"group": None, "standing": standing, "spent_tokens": spent, "readings": {}}
    if old["status"] == "patch":
        new |= {"status": "remark", "no_key": "no answer"}
    if old["status"] == "complete":
        group = earlier[standing]["group"] if old["agrees"] and standing is not None else len(earlier)
        value, _, is_key, *unit = old["compared_as"]
        new |= {"group": group, "standing": len(earlier), "like": value}
        if is_key:
            new["key"] = " ".join(filter(None, [value, *unit]))
        else:
            new["readings"] = {str(old["round"]): {"no_key": "too long"}}
    return new


def old_reading(record: Mapping[str, Any], answer: str) -> str | None:
    """What that release made of a reply, as the reader would put it. `None` if the reply is today's."""
    if not is_old(record):
        return None
    if record["status"] == "patch" or record.keys() & {"said", "endorsed"}:
        return GIVES_NO_ANSWER
    key = record["key"] or ""
    return key if not is_short(answer) and reading_key(key, answer) else answer


def completed(stored: Any, questions: Sequence[Question]) -> Plan:
    templates = {name: Counter[str]() for name in stored["datasets"]}
    for question in questions:
        templates[question.benchmark][_template(question)] += 1
    prompts = {name: counts.most_common(1)[0][0] for name, counts in templates.items()}
    plan: Plan = {"grader": None, "sources": {}, "questions_format": 1, "prompts": prompts} | stored
    return plan


def changed_datasets(stored: Sequence[Question], datasets: Sequence[Dataset], limit: int | None) -> list[str]:
    """Those whose rows are not the ones that the stored questions were made from."""
    return [
        dataset.name
        for dataset in datasets
        if not _is_source_of(dataset, limit, {q.id: q for q in stored if q.benchmark == dataset.name})
    ]


def _is_source_of(dataset: Dataset, limit: int | None, questions: dict[str, Question]) -> bool:
    count = 0
    for count, fields in enumerate(islice(dataset.rows(), limit), 1):
        question = questions.get(_first(fields, _ID_COLUMNS) or str(count))
        if not question or dataset.reading.kind not in (None, question.kind):
            return False
        if not (_has_text(question, fields) and _has_answer(question, _first(fields, _ANSWER_COLUMNS))):
            return False
    # A copy of LiveCodeBench was read with release 6's problems too.
    return count == len(questions) or (dataset.name == "livecodebench" and count > 0)


def _has_text(question: Question, fields: Fields) -> bool:
    prompt, text = cell_text(question.prompt), _first(fields, _QUESTION_COLUMNS)
    if question.kind == "choice":  # The question may have lettered lines of its own.
        return prompt.endswith(f".\n\n{text}") or f".\n\n{text}\n\nA) " in prompt
    found = re.fullmatch(_PROMPTS[question.kind], prompt, re.S)
    return found is not None and found["question"].split() == text.split()


def _has_answer(question: Question, cell: str) -> bool:
    """That release kept a worked solution's last value, an option's letter, and no decimal comma."""
    stored = cell_text(question.answer)
    if question.kind == "choice":
        return cell.strip("().").upper() == stored or f"\n{stored}) {cell}" in cell_text(question.prompt)
    if question.kind == "math" and re.search(r"\\boxed|\\fbox|#### ", cell):
        return all(part in cell for part in stored.split(", "))
    return question.kind == "code" or stored in (cell, cell.replace(".", "").replace(",", "."))


def _first(fields: Fields, columns: Sequence[str]) -> str:
    return fields.text(next((name for name in columns if name in fields.values), None))


def _template(question: Question) -> str:
    found = re.fullmatch(_PROMPTS[question.kind], question.prompt, re.S)
    if not found:  # Someone edited it.
        return "{question}"
    template, position = "", 0
    for name, text in found.groupdict().items():
        if text is not None:
            template += _escaped(question.prompt[position : found.start(name)]) + f"{{{name}}}"
            position = found.end(name)
    return template + _escaped(question.prompt[position:])


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
