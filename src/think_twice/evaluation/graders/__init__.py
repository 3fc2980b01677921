"""Decide whether a stripped answer is right."""

from dataclasses import dataclass, field

from think_twice.evaluation.datasets.questions import Question
from think_twice.evaluation.datasets.references import LETTER
from think_twice.evaluation.graders.code import given_program, passes_tests
from think_twice.evaluation.graders.maths import MathGrader, given_value
from think_twice.evaluation.graders.sandbox import Sandbox
from think_twice.evaluation.graders.words import given_letters, same_words
from think_twice.text.answers import answer_key


@dataclass
class Grader:
    sandbox: Sandbox
    maths: MathGrader = field(default_factory=MathGrader)

    def is_correct(self, question: Question, answer: str) -> bool:
        match question.kind:
            case "math":
                return self.maths.is_correct(question.answer, answer)
            case "choice" if LETTER.fullmatch(question.answer):
                return given_letters(answer) == question.answer
            case "code":
                return passes_tests(question, answer, self.sandbox)
            case "text" | "choice":
                return same_words(question.answer, answer)


def can_read(question: Question, answer: str) -> bool:
    """Whether the grader finds anything in `answer` to compare with the reference."""
    match question.kind:
        case "math":
            return bool(given_value(answer))
        case "choice" if LETTER.fullmatch(question.answer):
            return bool(given_letters(answer))
        case "code":
            return bool(given_program(answer))
        case "text" | "choice":
            return answer_key(answer) is not None
