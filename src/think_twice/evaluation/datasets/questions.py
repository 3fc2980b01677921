"""A question, ready to ask and to grade."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal["math", "choice", "code", "text"]
LETTERS = "ABCDEFGHIJ"

# The first three are the usual prompts of DeepSeek-R1, simple-evals and LiveCodeBench, so scores compare.
_MATH = "{question}\nPlease reason step by step, and put your final answer within \\boxed{{}}."
_CHOICE = (
    "Answer the following multiple choice question. The last line of your response should be of the "
    "following format: 'Answer: $LETTER' (without quotes) where LETTER is {letters}. "
    "Think step by step before answering.\n\n{question}"
)
_CODE = (
    "You will be given a question (problem specification) and will generate a correct Python program that "
    "matches the specification and passes all tests.\n\nQuestion: {question}\n\n"
)
_FROM_STARTER = (
    "You will use the following starter code to write the solution to the problem and enclose your code "
    "within delimiters.\n```python\n{starter_code}\n```"
)
_FROM_STDIN = (
    "Read the inputs from stdin solve the problem and write the answer to stdout (do not directly test on "
    "the sample inputs). Enclose your code within delimiters as follows. Ensure that when the python program "
    "runs, it reads the inputs, runs the algorithm and writes output to STDOUT."
    "\n```python\n# YOUR CODE HERE\n```"
)
_TEXT = "{question}\nEnd with a line of the form 'Answer: ...' that holds only your final answer."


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
    alternatives: list[str] = field(default_factory=list)
    """Other answers that are right too."""
    reference: Any = None
    """The answer as the file gave it, where the user's own grader reads it."""
    earlier: list[dict[str, str]] = field(default_factory=list)
    """The messages before the prompt."""
    template: str = ""
    """The format string that gave the prompt."""

    @property
    def expects_json(self) -> bool:
        return self.kind == "text" and re.match(r'\{\s*"', self.answer) is not None


def format_instruction(kind: Kind, question: str, options: int, *, has_starter_code: bool) -> str:
    """A format string around `{question}`, which asks for the answer in a form that can be graded."""
    match kind:
        case "math":
            return "{question}" if "\\boxed" in question else _MATH
        case "choice":
            letters = f"one of {LETTERS[:options]}" if options else "the letter of your choice"
            return _CHOICE.replace("{letters}", letters)
        case "code":
            return _CODE + (_FROM_STARTER if has_starter_code else _FROM_STDIN)
        case "text":
            return _TEXT
