"""Turn a table's rows into questions: the user's own columns, or a benchmark's."""

import json
import random
import re
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from think_twice.evaluation.datasets.cases import decode_cases
from think_twice.evaluation.datasets.questions import (
    LETTERS,
    Kind,
    Question,
    choice_prompt,
    code_prompt,
    math_prompt,
    text_prompt,
)
from think_twice.runs.tables import QUESTION_COLUMNS, Row
from think_twice.text.answers import final_boxes
from think_twice.text.notation import exact_number, normalise

_ANSWER_COLUMNS = ("answer", "correct answer", "gold", "target")
_ID_COLUMNS = ("id", "question_id", "unique_id", "record id", "problem_id")
_TEST_COLUMNS = ("tests", "public_test_cases", "private_test_cases")
_LETTER = re.compile(r"\(?([A-Ja-j])[).]?")
_LISTS_OPTIONS = re.compile(r"\b[Aa][).:].*\b[Bb][).:]", re.S)
_ALGEBRA = re.compile(r"(?!.*[a-zA-Z]{3})(?!\d+([-/.])\d+\1\d+)(?=.*\d)[\w\s+*/^=<>()\[\]{},.$%!-]+")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!|#+)")


def infer_kind(rows: Iterable[Row]) -> Kind | None:
    """The kind of a table's questions, or `None` where a guess could grade them wrongly."""
    kinds = []
    for row in rows:
        if any(column in row.cells for column in _TEST_COLUMNS):
            return "code"
        question, answer = _required(row, QUESTION_COLUMNS), _required(row, _ANSWER_COLUMNS)
        if _options(row) or (_LETTER.fullmatch(answer) and _LISTS_OPTIONS.search(question)):
            kinds.append("choice")
        else:
            value = _final_value(answer)
            is_math = (
                exact_number(normalise(value)[1]) is not None or "\\" in value or _ALGEBRA.fullmatch(value)
            )
            kinds.append("math" if is_math else "text")
    if set(kinds) == {"choice"}:
        return "choice"
    return "math" if kinds.count("math") >= 0.9 * len(kinds) else None  # A few maths answers are words.


def to_question(row: Row, benchmark: str, kind: Kind, number: int) -> Question:
    text = _required(row, QUESTION_COLUMNS)
    identity = (benchmark, _cell(row, _ID_COLUMNS) or str(number), kind)
    if kind == "code":
        tests, function = _tests(row)
        starter = _cell(row, ["starter_code"]) or (f"def {function}(...):" if function else "")
        return Question(*identity, code_prompt(text, starter), tests=tests, function=function)
    answer = _required(row, _ANSWER_COLUMNS)
    if kind == "choice":
        options = _options(row)
        if "incorrect answer 1" in row.cells:  # GPQA lists the right option first.
            order = random.Random(f"0:{identity[1]}").sample(range(len(options)), len(options))
            options, answer = [options[index] for index in order], LETTERS[order.index(0)]
        return Question(*identity, choice_prompt(text, options), _letter(row, answer, options))
    if kind == "math":
        return Question(*identity, math_prompt(text), _with_decimal_point(row, _final_value(answer)))
    return Question(*identity, text_prompt(text), answer)


def _cell(row: Row, columns: Iterable[str]) -> str:
    column = next((name for name in columns if name in row.cells), "")
    value = row.cells.get(column)
    if isinstance(value, list | dict):
        raise ValueError(f"{row.place}: `{column}` must be text or a number, not a {type(value).__name__}.")
    if value is None or value != value:  # pandas writes an empty cell as NaN.
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _required(row: Row, columns: tuple[str, ...]) -> str:
    value = _cell(row, columns)
    if _SPREADSHEET_ERROR.fullmatch(value):
        raise ValueError(f"{row.place}: the {columns[0]} is the spreadsheet error {value}.")
    if not value:
        filled = ", ".join(name for name, cell in row.cells.items() if cell) or "nothing"
        raise ValueError(f"{row.place}: no `{columns[0]}`. The row has {filled}.")
    return value


def _json_cell(row: Row, column: str) -> Any:
    value = row.cells.get(column)
    try:
        return json.loads(value) if isinstance(value, str) and value.strip() else value
    except ValueError:
        raise ValueError(f"{row.place}: `{column}` is not valid JSON.") from None


def _options(row: Row) -> list[str]:
    if "incorrect answer 1" in row.cells:
        columns = ["correct answer", *(f"incorrect answer {number}" for number in (1, 2, 3))]
        return [_required(row, (column,)) for column in columns]
    listed = _json_cell(row, "choices") or _json_cell(row, "options")
    if not listed:
        return list(takewhile(bool, (_cell(row, [letter]) for letter in LETTERS.lower())))
    if not isinstance(listed, list) or len(listed) > len(LETTERS):
        raise ValueError(f"{row.place}: the choices must be a list of at most {len(LETTERS)}.")
    return list(map(str, listed))


def _letter(row: Row, answer: str, options: list[str]) -> str:
    letters = LETTERS[: len(options) or None]
    if (found := _LETTER.fullmatch(answer)) and found[1].upper() in letters:
        return found[1].upper()
    is_maybe_an_index = answer.isdecimal() and int(answer) <= len(options)
    if options.count(answer) == 1 and not is_maybe_an_index:
        return letters[options.index(answer)]
    raise ValueError(f"{row.place}: the answer must be a letter from A to {letters[-1]}, got {answer!r}.")


def _final_value(answer: str) -> str:
    """Some sets give a worked solution that ends in a box, or after GSM8K's `####`."""
    return ", ".join(final_boxes(answer)) or answer.rpartition("#### ")[2]


def _with_decimal_point(row: Row, answer: str) -> str:
    if not row.has_decimal_commas:
        return answer
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", answer):
        raise ValueError(
            f"{row.place}: {answer} could be a decimal or thousands. Write it without the comma."
        )
    is_decimal = re.fullmatch(r"-?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+ ?%?", answer)
    return answer.replace(".", "").replace(",", ".") if is_decimal else answer


def _tests(row: Row) -> tuple[list[str], str | None]:
    groups = [row.cells[column] for column in _TEST_COLUMNS if row.cells.get(column)]
    encoded = [group if isinstance(group, str) else json.dumps(group) for group in groups]
    metadata = _json_cell(row, "metadata")
    function = _cell(row, ["function"]) or (metadata.get("func_name") if isinstance(metadata, dict) else None)
    try:
        count = sum(len(decode_cases(group, are_calls=bool(function))) for group in encoded)
    except ValueError as error:
        raise ValueError(f"{row.place}: cannot read the tests. {error}") from None
    if not count:
        raise ValueError(
            f'{row.place}: a code question needs `tests`, like [{{"input": "1", "output": "2"}}].'
        )
    return encoded, function
