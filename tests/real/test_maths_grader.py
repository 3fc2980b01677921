import pytest

from helpers import boxed
from think_twice.evaluation.graders.maths import MathGrader

pytestmark = pytest.mark.real


def test_an_answer_that_never_finishes_is_wrong_and_grading_goes_on():
    grader = MathGrader()
    try:
        assert not grader.is_correct("7", boxed("9^{9^{9^9}}"))
        assert grader.is_correct("7", boxed(r"\sqrt{49}"))
    finally:
        grader.close()
