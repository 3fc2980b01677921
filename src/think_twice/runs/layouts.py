"""The layouts that question files come in, and a row's parts whichever layout it has."""

import ast
import json
import random
import re
import unicodedata
from string import ascii_uppercase
from typing import Any, NamedTuple

from think_twice.runs.tables.number_formats import as_displayed
from think_twice.runs.tables.rows import UNCALCULATED, Row, as_text, column_name, is_blank

# Every layout that is read, as the names that each part may have. The first name that a row has is taken.
COLUMNS = {
    "question": (
        *("question", "problem", "question_content", "prompt", "instruction", "query"),
        *("input", "inputs", "messages"),  # Inspect, OpenAI evals, LangSmith
    ),
    "before the question": ("context", "passage", "premise"),
    "above a body": ("subject", "title"),
    "after the question": ("body", "input"),  # Alpaca has `input` beside `instruction`.
    "options": ("choices", "options"),  # MMLU, ARC, Inspect
    "reference": (
        *("answer", "correct answer", "gold", "target"),  # GPQA, Inspect
        *("answerkey", "ideal", "outputs", "__expected"),  # ARC, OpenAI evals, LangSmith, promptfoo
        *("answers", "correct_answer", "ground_truth", "expected", "expected_output", "reference"),
        *("label", "output", "solution"),
    ),
    "id": ("id", "question_id", "unique_id", "record id", "problem_id"),
    "tests": ("tests", "public_test_cases", "private_test_cases"),  # LiveCodeBench
    "never asked": (
        *("solution", "explanation", "rationale", "reasoning", "cot_content", "question_title", "metadata"),
        *("note", "notes"),
    ),
}
_OPTION_COLUMN = re.compile(r"(?:choice|option|ending)[ _-]?([a-z]|\d\d?)")
_LETTER_COLUMN = re.compile(r"([a-j])")
_GPQA_OPTIONS = ("correct answer", "incorrect answer 1", "incorrect answer 2", "incorrect answer 3")
# LangSmith's CSV export, and pandas' names for nested cells.
_FLATTENED = re.compile(r"(inputs?|outputs?)[._](.+)")
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s+(?=['"]))?""")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!|SPILL!|#+)")


class Options(NamedTuple):
    texts: list[str]
    labels: list[str]
    """What the file calls them, if anything. The prompt always uses letters."""
    columns: list[str]

    def listed(self) -> str:
        return "\n".join(
            f"{letter}) {text}" for letter, text in zip(ascii_uppercase, self.texts, strict=False)
        )


class Fields:
    """A row's cells by lower-case name, with nested cells brought to the top."""

    def __init__(self, row: Row) -> None:
        self.place = row.place
        self.origin = row.origin
        self.values: dict[str, Any] = {}
        self.inputs: set[str] = set()
        """The names that the file itself calls inputs."""
        for header, value in row.cells.items():
            self._add(column_name(header), as_displayed(value, row.number_formats.get(header, "")))

    def _add(self, name: str, value: Any) -> None:
        if name in ("inputs", "outputs") and isinstance(value, str) and value.lstrip().startswith("{"):
            value = self._parsed(name, value)
        if isinstance(value, dict) and name in ("input", "inputs", "vars", "question", "outputs"):
            for inner, each in value.items():
                inner = "question" if inner == "stem" else column_name(inner)  # ARC's original form
                self._add(f"outputs.{inner}" if name == "outputs" else inner, each)
                if name in ("input", "inputs", "vars"):
                    self.inputs.add(inner)
            if len(value) == 1 and (name == "outputs" or not self.column("question")):
                self.values[name if name == "outputs" else "question"] = next(iter(value.values()))
            return
        self.values.setdefault(name, value)
        if flattened := _FLATTENED.fullmatch(name):
            parts = ["reference"] if "output" in flattened[1] else ["question", "before the question"]
            if any(flattened[2] in COLUMNS[part] for part in parts):
                self.values.setdefault(flattened[2], value)

    def column(self, part: str) -> str | None:
        return next((name for name in COLUMNS[part] if name in self.values), None)

    def text(self, name: str | None) -> str:
        value = self.values.get(name or "")
        if isinstance(value, list) and all(isinstance(each, str) for each in value):
            value = "\n\n".join(value)
        text = cell_text(value)
        if text == UNCALCULATED:
            raise ValueError(f"{self.place}: `{name}` is a formula with no value. Save the file from Excel.")
        if _SPREADSHEET_ERROR.fullmatch(text):
            raise ValueError(f"{self.place}: `{name}` is the spreadsheet error {text}.")
        return text

    def required(self, name: str) -> str:
        if text := self.text(name):
            return text
        filled = ", ".join(name for name, value in self.values.items() if not is_blank(value))
        raise ValueError(f"{self.place}: no `{name}`. The row has {filled or 'nothing'}.")

    def structured(self, name: str) -> Any:
        """A list or an object, which a CSV file holds as text."""
        value = self.values.get(name)
        return self._parsed(name, value) if isinstance(value, str) and value.strip() else value

    def _parsed(self, name: str, text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError:
            # pandas writes a list as Python does, or as NumPy does: without commas, so Python would join it.
            literal = _QUOTED.sub(lambda item: item[1] + ("," if item[2] else ""), text.strip())
            try:
                return ast.literal_eval(literal)
            except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                raise ValueError(f'{self.place}: `{name}` is not valid JSON, such as ["a", "b"].') from None

    def options(self) -> Options:
        if _GPQA_OPTIONS[1] in self.values:  # The right option comes first, so they must be shuffled.
            seed = self.text(self.column("id")) or self.text(self.column("question"))
            columns = [_GPQA_OPTIONS[index] for index in random.Random(f"0:{seed}").sample(range(4), 4)]
            return Options(list(map(self.required, columns)), columns, columns)
        name = self.column("options")
        found = self._listed_options(name) if name and self.text(name) else self._option_columns()
        if len(found.texts) == 1 or len(found.texts) > len(ascii_uppercase) or not all(found.texts):
            raise ValueError(f"{self.place}: there must be 2 to 26 options, with no empty one among them.")
        return found

    def _listed_options(self, name: str) -> Options:
        listed = self.structured(name)
        labels: list[object] = []
        if isinstance(listed, dict) and isinstance(listed.get("text"), list):
            labels, listed = listed.get("label", []), listed["text"]
        elif isinstance(listed, dict):
            labels, listed = list(listed), list(listed.values())
        elif not isinstance(listed, list):
            raise ValueError(f'{self.place}: `{name}` must be a list, such as ["a", "b"].')
        elif all(isinstance(each, dict) and "text" in each for each in listed):
            labels, listed = [each.get("label") for each in listed], [each["text"] for each in listed]
        return Options(list(map(cell_text, listed)), list(map(cell_text, labels)), [name])

    def _option_columns(self) -> Options:
        pattern = _OPTION_COLUMN if any(map(_OPTION_COLUMN.fullmatch, self.values)) else _LETTER_COLUMN
        named = {match[1].upper(): match[0] for match in map(pattern.fullmatch, self.values) if match}
        labels = sorted(named, key=lambda label: (len(label), label))
        if len(labels) < 2 or labels[0] not in ("A", "0", "1"):
            return Options([], [], [])
        texts = [self.text(named[label]) for label in labels]
        while texts and not texts[-1]:  # This question has fewer options than some other.
            texts.pop()
        return Options(texts, labels[: len(texts)], list(named.values()))


def cell_text(value: object) -> str:
    """A cell as the model reads it: the same whichever system saved the file."""
    whole = int(value) if type(value) is float and value.is_integer() else value
    return unicodedata.normalize("NFC", as_text(whole)).replace("\r\n", "\n").replace("\xa0", " ").strip()
