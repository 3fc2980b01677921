"""The folders of `eval` and `corrections`, as releases 0.1 (format 1), 0.2 and 0.3 (format 2) wrote them.

Releases 0.1 and 0.2 marked each round that `agrees` with the one before, and had no reader. Release 0.3 read
a reply only once it had to, and noted that in the `readings` of a later result.

The plan of format 1 lacks some entries. Its questions were made from fewer columns, so today's reading of the
same file gives other prompts, and cannot be checked against them by a hash.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

from think_twice.engine.reader import GIVES_NO_ANSWER, ReadersCall
from think_twice.rules.rounds import ReadingKind
from think_twice.runs.layouts import Fields, cell_text
from think_twice.text.values import is_long, value_copied

if TYPE_CHECKING:
    from think_twice.evaluation.datasets.questions import Question
    from think_twice.evaluation.datasets.reading import Dataset
    from think_twice.evaluation.folder import RunFolder
    from think_twice.evaluation.plan import Plan
    from think_twice.evaluation.results import Result

_KINDS_WITHOUT_A_KEY: dict[str | None, ReadingKind] = {"no answer": "no answer", "too long": "long"}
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


def is_old(result: Mapping[str, Any]) -> bool:
    return "agrees" in result or "readings" in result


def upgraded_results(results: list[Result], folder: RunFolder) -> list[Result]:
    """One chain's results. Old ones keep their grades, and their keys become readings."""
    if not any(map(is_old, results)):
        return results
    old_results = cast(list[dict[str, Any]], results)
    read_later = {
        int(number): found for each in old_results for number, found in each.get("readings", {}).items()
    }
    return [_upgraded(old, read_later.get(old["round"], {}), folder) for old in old_results]


def origin_of(stored_reply: Mapping[str, Any]) -> dict[str, Any]:
    """Who gave a reply. Before 0.3, only its record said so."""
    record = stored_reply["record"]
    return {name: record[name] for name in ("model", "fallback") if name in record}


def old_reading(record: Mapping[str, Any], answer: str) -> ReadersCall | None:
    """What release 0.1 or 0.2 made of a reply, as the reader would put it. `None` for a later reply."""
    if "agrees" not in record:
        return None
    key = record["key"]
    if record["status"] == "patch" or record.keys() & {"said", "endorsed"}:
        copy = GIVES_NO_ANSWER
    elif key and is_long(answer) and value_copied(key, answer):
        copy = key
    else:
        copy = answer
    return {"reading": copy, "cost": {"input_tokens": 0, "output_tokens": 0, "seconds": 0}}


def _upgraded(old: dict[str, Any], read_later: Mapping[str, Any], folder: RunFolder) -> Result:
    found = _key_before_0_3(old) if "agrees" in old else old | dict(read_later)
    new = old | {"key": found["key"], "status": "remark" if old["status"] == "patch" else old["status"]}
    if "reader" in found:
        new["reader"] = found["reader"]
    if not old.get("is_plain"):
        record = folder.record(old["reply_at"])
        new |= {name: record[name] for name in ("fallback", "cached_tokens") if name in record}
        if record["answer"] is None:
            return cast("Result", new)
    if new["status"] in ("complete", "remark", "dissent"):
        new["reading"] = _reading(found, folder.plan["settings"], is_remark=new["status"] == "remark")
    return cast("Result", new)


def _key_before_0_3(old: Mapping[str, Any]) -> dict[str, Any]:
    if old["status"] != "complete":
        return {"key": None}
    value, _, is_key, *unit = old["compared_as"]
    if not is_key:
        return {"key": None, "no_key": "too long", "like": value}
    return {"key": " ".join(filter(None, [value, *unit])), "like": value}


def _reading(found: Mapping[str, Any], settings: Mapping[str, Any], *, is_remark: bool) -> dict[str, Any]:
    functions = settings.get("functions", {})
    is_declared = "key" in functions or settings.get("key") or settings.get("labels")
    has_key = found["key"] is not None and not is_remark
    if has_key:
        kind: ReadingKind = "value"
    elif is_remark or is_declared:
        kind = "no answer"
    else:
        kind = _KINDS_WITHOUT_A_KEY.get(found.get("no_key"), "unread")
    needed_the_reader = "reader" in found or not has_key
    source = "declaration" if is_declared else "reader" if needed_the_reader else "rule"
    reading = {"kind": kind, "source": source, "key": found["key"] if has_key else None}
    if "agree" in functions and "like" in found:
        return reading | {"kind": "value" if has_key else "long", "like": str(found["like"])}
    if found.get("no_key") == "misread":
        return reading | {"was_made_up": True}
    return reading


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
