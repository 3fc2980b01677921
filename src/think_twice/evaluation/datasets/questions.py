"""A question, ready to ask and to grade."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["math", "choice", "code", "text"]
LETTERS = "ABCDEFGHIJ"

# The first three are the usual prompts of DeepSeek-R1, simple-evals and LiveCodeBench, so scores compare.
_MATH = "{}\nPlease reason step by step, and put your final answer within \\boxed{{}}."
_CHOICE = (
    "Answer the following multiple choice question. The last line of your response should be of the "
    "following format: 'Answer: $LETTER' (without quotes) where LETTER is {}. "
    "Think step by step before answering.\n\n{}"
)
_CODE = (
    "You will be given a question (problem specification) and will generate a correct Python program that "
    "matches the specification and passes all tests.\n\nQuestion: {}\n\n{}\n```python\n{}\n```"
)
_FROM_STARTER = (
    "You will use the following starter code to write the solution to the problem and enclose your code "
    "within delimiters."
)
_FROM_STDIN = (
    "Read the inputs from stdin solve the problem and write the answer to stdout (do not directly test on "
    "the sample inputs). Enclose your code within delimiters as follows. Ensure that when the python program "
    "runs, it reads the inputs, runs the algorithm and writes output to STDOUT."
)
_TEXT = "{}\nEnd with a line of the form 'Answer: ...' that holds only your final answer."


@dataclass(frozen=True)
class Question:
    benchmark: str
    id: str
    kind: Kind
    prompt: str
    answer: str = ""
    tests: list[str] = field(default_factory=list)
    """Groups of test cases, each still encoded: they can be very large."""
    function: str | None = None
    """What the tests call. Without it, they use standard input and output."""


def math_prompt(question: str) -> str:
    return question if "\\boxed" in question else _MATH.format(question)


def choice_prompt(question: str, options: Sequence[str]) -> str:
    if not options:
        return _CHOICE.format("the letter of your choice", question)
    listed = "\n".join(f"{letter}) {option}" for letter, option in zip(LETTERS, options, strict=False))
    return _CHOICE.format(f"one of {LETTERS[: len(options)]}", f"{question}\n\n{listed}")


def code_prompt(question: str, starter: str) -> str:
    return _CODE.format(question, _FROM_STARTER if starter else _FROM_STDIN, starter or "# YOUR CODE HERE")


def text_prompt(question: str) -> str:
    return _TEXT.format(question)
