"""Decide whether one round's answer is right: which part of it counts, and which grader judges that."""

import json
from dataclasses import replace
from typing import NamedTuple

from think_twice.conclusions.answers import same_answer
from think_twice.conclusions.finding import find_conclusion
from think_twice.core.waiting import run
from think_twice.engine.job import Job
from think_twice.engine.reading import with_reading
from think_twice.evaluation.datasets.dates import settled_dates
from think_twice.evaluation.datasets.questions import Question
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.graders import Grader
from think_twice.evaluation.graders.sandbox import Sandbox
from think_twice.evaluation.plan import OwnGrader
from think_twice.evaluation.results import ChainId
from think_twice.rules.course import Course
from think_twice.rules.fields import differences, is_explanation
from think_twice.rules.rounds import StoredRound, compared_text, key_of
from think_twice.runs.labels import find_label
from think_twice.runs.schema_sampler import compared_json
from think_twice.runs.schemas import JsonSchema
from think_twice.text.json_text import canonical_json, object_in


class Grade(NamedTuple):
    is_correct: bool
    is_unread: bool = False
    """The grader found nothing in the reply to grade."""


_UNREAD = Grade(is_correct=False, is_unread=True)


class Marker:
    def __init__(self, folder: RunFolder, own_grader: OwnGrader | None, *, sandboxed: bool) -> None:
        self.grader = Grader(Sandbox(isolated=sandboxed))
        self._folder = folder
        self._own_grader = own_grader
        if any(question.kind == "code" for question in folder.questions()):
            self.grader.sandbox.check()
        self._dates = {
            name: settled_dates(each.answer for each in folder.questions() if each.benchmark == name)
            for name in folder.plan["datasets"]
        }

    def grade(self, id_: ChainId, round_: StoredRound, job: Job) -> Grade:
        question = self._folder.question(id_, with_tests=True)
        if self._own_grader:
            verdict = self._own_grader(round_["answer"] or "", question.reference)
            if verdict not in (True, False):
                raise TypeError(f"The grader must return True or False, not {verdict!r}.")
            return Grade(bool(verdict))
        if self._folder.schema:
            return _grade_object(question, self._folder.schema, round_, job)

        references = [question.answer, *question.alternatives]
        if day := self._dates[id_.benchmark].get(question.answer):
            references.insert(0, day)
        variants = [replace(question, answer=reference) for reference in references]

        # Under `key` or `labels`, only the part of an answer that the loop compares is graded.
        if (job.options["key"] or job.options["labels"]) and question.kind != "code":
            key = key_of(round_)
            return (
                _UNREAD if key is None else Grade(any(self._is_key_of(each, key, job) for each in variants))
            )

        verdicts = [self._is_right(each, round_["answer"] or "") for each in variants]
        return Grade(any(verdicts), is_unread=not any(verdicts) and verdicts[0] is None)

    def _is_key_of(self, question: Question, key: str, job: Job) -> bool:
        # A grader would take labels such as `A+` and `A` for one answer.
        right_label = find_label(question.answer, list(job.options["labels"] or ()))
        if right_label is not None:
            return key == right_label
        if question.expects_json and job.options["key"]:
            return key == _key_as_a_reply(question.answer, job)
        stated = f"\\boxed{{{key}}}" if question.kind == "math" else f"Answer: {key}"
        return bool(self.grader.is_correct(question, stated))

    def _is_right(self, question: Question, answer: str) -> bool | None:
        """`None` if `answer` holds nothing to compare with the reference."""
        if not question.expects_json:
            return self.grader.is_correct(question, answer)
        if same_answer(question.answer, answer):
            return True
        return False if find_conclusion(answer).source == "json" else None


def round_with(answer: str) -> StoredRound:
    return {
        "round": 1,
        "status": "complete",
        "answer": answer,
        "verified": None,
        "model": None,
        "input_tokens": 0,
        "output_tokens": 0,
        "seconds": 0,
        "log_name": "",
    }


def _grade_object(question: Question, schema: JsonSchema, round_: StoredRound, job: Job) -> Grade:
    """An explanation may be worded in any way. So may long text, unless the object holds nothing else."""
    key = key_of(round_)
    right = json.loads(question.answer)
    if job.options["key"]:
        if key is None:
            return _UNREAD
        if not isinstance(right, dict):  # The file gives only the key field's value.
            return Grade(key in (right, canonical_json(right)))
        return Grade(key == _key_as_a_reply(compared_json(right, schema), job))

    given = object_in(compared_text(round_))
    disputed, reworded = differences(given, [object_in(compared_json(right, schema))], named=())
    counted = disputed + reworded if key is None else disputed
    return Grade(all(map(is_explanation, counted)))


def _key_as_a_reply(answer: str, job: Job) -> str | None:
    return key_of(run(with_reading(round_with(answer), Course(), job)))
