"""Decide whether a stripped answer is right."""

from dataclasses import dataclass, field

from think_twice.evaluation.datasets.dates import dates_in
from think_twice.evaluation.datasets.questions import Question
from think_twice.evaluation.datasets.references import LETTER, final_value
from think_twice.evaluation.graders.code import passes_tests
from think_twice.evaluation.graders.maths import MathGrader, given_value
from think_twice.evaluation.graders.sandbox import Sandbox
from think_twice.evaluation.graders.words import given_letters, same_words


@dataclass
class Grader:
    sandbox: Sandbox
    maths: MathGrader = field(default_factory=MathGrader)

    def is_correct(self, question: Question, answer: str) -> bool | None:
        """`None` if `answer` holds nothing to compare with the reference."""
        if question.kind == "math" and not dates_in(question.answer):
            return self.maths.is_correct(question.answer, answer) if given_value(answer) else None
        if question.kind == "code":
            return passes_tests(question, answer, self.sandbox)
        if question.kind == "choice" and LETTER.fullmatch(question.answer):
            return letters == question.answer if (letters := given_letters(answer)) else None
        return same_words(final_value(question.answer), answer)
