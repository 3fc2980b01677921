"""Decide whether a stripped answer is right."""

from dataclasses import dataclass, field

from think_twice.evaluation.datasets.questions import Question
from think_twice.evaluation.datasets.references import LETTER
from think_twice.evaluation.graders.code import passes_tests
from think_twice.evaluation.graders.maths import MathGrader
from think_twice.evaluation.graders.sandbox import Sandbox
from think_twice.evaluation.graders.words import same_letter, same_words


@dataclass
class Grader:
    sandbox: Sandbox
    maths: MathGrader = field(default_factory=MathGrader)

    def is_correct(self, question: Question, answer: str) -> bool:
        match question.kind:
            case "math":
                return self.maths.is_correct(question.answer, answer)
            case "choice" if LETTER.fullmatch(question.answer):
                return same_letter(question.answer, answer)
            case "code":
                return passes_tests(question, answer, self.sandbox)
            case "text" | "choice":
                return same_words(question.answer, answer)
