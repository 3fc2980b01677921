"""Grade a program as LiveCodeBench does. Outputs are compared here, outside the sandbox."""

import json
from decimal import Decimal, InvalidOperation

from think_twice.evaluation.datasets.cases import decode_cases
from think_twice.evaluation.datasets.questions import Question
from think_twice.evaluation.graders.sandbox import Sandbox
from think_twice.text.code import split_code


def passes_tests(question: Question, answer: str, sandbox: Sandbox) -> bool | None:
    """Runs the last block, unless it only shows a command or an output. `None` if there is no program."""
    blocks = split_code(answer)[1]
    programs = [block for block in blocks if block.language.startswith("py")] or blocks
    if not programs or not (program := programs[-1].code):
        return None
    same = _same_value if question.function else _same_lines
    for group in question.tests:
        for case in decode_cases(group, are_calls=bool(question.function)):
            output = sandbox.run(program, case.input, question.function)
            if output is None or not same(case.output, output):
                return False
    return True


def _same_value(expected: str, output: str) -> bool:
    try:
        return bool(json.loads(expected) == json.loads(output))
    except (ValueError, RecursionError):
        return False


def _same_lines(expected: str, output: str) -> bool:
    wanted = expected.strip().split("\n")
    given = output.strip().split("\n")
    return len(wanted) == len(given) and all(map(_same_line, wanted, given))


def _same_line(wanted: str, given: str) -> bool:
    try:
        return wanted.strip() == given.strip() or [*map(Decimal, wanted.split())] == [
            *map(Decimal, given.split())
        ]
    except InvalidOperation:
        return False
