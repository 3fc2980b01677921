"""Turn a table's rows into questions to ask and grade."""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from pathlib import Path

from think_twice.conclusions.answers import same_answer
from think_twice.evaluation.datasets.cases import decode_cases
from think_twice.evaluation.datasets.kinds import kind_of, shape_of
from think_twice.evaluation.datasets.questions import LETTERS, Kind, Question, format_instruction
from think_twice.evaluation.datasets.references import (
    LETTER,
    Choice,
    final_value,
    letters_of,
    reference_column,
    references,
)
from think_twice.runs.labels import find_label
from think_twice.runs.layouts import COLUMNS, Fields
from think_twice.runs.left_out import LeftOut
from think_twice.runs.prompts import Asked, ask, question_rows
from think_twice.runs.schemas import Validator
from think_twice.runs.tables.numbers import has_decimal_comma, plain_number
from think_twice.runs.tables.rows import Row, as_json, column_name

_LOG = logging.getLogger("think_twice")
_YES_OR_NO = {"true": "yes", "false": "no"}


@dataclass(frozen=True)
class Reading:
    """What the user said about how to read their files."""

    kind: Kind | None = None
    prompt: str | None = None
    answer_column: str | None = None
    encoding: str | None = None
    options: Mapping[str, object] = field(default_factory=dict)
    has_grader: bool = False

    @property
    def has_own_form(self) -> bool:
        """With their own key, labels, schema or grader, the answer's form is theirs, and we ask for none."""
        return self.has_grader or bool(self.options.keys() & {"key", "labels", "schema"})

    @cached_property
    def labels(self) -> list[str]:
        given = self.options.get("labels")
        return list(given) if isinstance(given, Collection) else []

    @cached_property
    def validator(self) -> Validator | None:
        schema = self.options.get("schema")
        return Validator(schema) if isinstance(schema, dict) else None


@dataclass(frozen=True)
class Dataset:
    name: str
    source: str
    """Where its questions came from, in words."""
    read: Callable[[Collection[str]], Iterable[Row]]
    """Its rows, given the names that mark a header. They are read anew, as they may not fit in memory."""
    reading: Reading
    samples: int = 4
    months: tuple[str, str] | None = None
    is_benchmark: bool = False
    path: Path | None = None
    """Of the user's own file."""
    left_out: LeftOut = field(default_factory=LeftOut)
    blank_rows: dict[str, None] = field(default_factory=dict)
    """The places of the rows with nothing to ask. This and `left_out` are filled in as the file is read."""

    def rows(self) -> Iterator[Fields]:
        for fields in map(Fields, question_rows(self.read, self.reading.prompt)):
            if self.months and not self.months[0] <= fields.required("contest_date")[:7] <= self.months[1]:
                continue
            if self._asked(fields).is_blank:
                self.blank_rows[fields.place] = None
            else:
                yield fields

    def questions(self, limit: int | None = None) -> Iterator[Question]:
        kind = self._kind()
        letters = iter(letters_of(list(map(self._choice, self.rows()))) if kind == "choice" else [])
        commas = kind == "math" and any(any(map(has_decimal_comma, self._references(f))) for f in self.rows())
        places: dict[str, str] = {}
        for number, fields in enumerate(islice(self.rows(), limit), 1):
            question = Question(self.name, fields.text(fields.column("id")) or str(number), kind, "")
            asked = self._asked(fields)
            if kind == "choice":
                question = _with_letter(question, next(letters), fields, asked)
            else:
                question = self._with_reference(question, fields, commas)
            if self.reading.labels and not self.reading.has_grader and kind != "code":
                _refuse_unlisted(question, self.reading.labels, fields.place)
            # Under --prompt, the user has said what to ask, so rows that ask the same are no mistake.
            right_answer = "" if self.reading.prompt else question.answer
            self.left_out.add(fields.place, asked.whole, asked.left_out, right_answer)
            asked = self._with_instruction(asked, fields, question)
            if question.id in places:
                raise ValueError(f"{fields.place}: the id {question.id!r} is also at {places[question.id]}.")
            places[question.id] = fields.place
            yield replace(question, prompt=asked.prompt, earlier=asked.earlier, template=asked.template)
        if not places:
            raise ValueError(f"There are no questions in {self.source}.")
        self._warn()

    def _warn(self) -> None:
        """For `evaluate()`, which shows no first prompt."""
        if self.left_out.columns and self.reading.prompt is None:
            columns = ", ".join(self.left_out.columns)
            _LOG.warning("The model is not shown %s. To show a column, name it in prompt=.", columns)
        if self.blank_rows:
            _LOG.warning("%s", self.skipped())

    def skipped(self) -> str:
        count, first = len(self.blank_rows), next(iter(self.blank_rows))
        return f"Rows with nothing to ask are skipped: {count:,}, the first at {first}."

    def _with_reference(self, question: Question, fields: Fields, has_decimal_commas: bool) -> Question:
        if question.kind == "code":
            tests, function = _tests(fields)
            return replace(question, tests=tests, function=function)
        if self.reading.has_grader:  # To it, even an empty reference may mean something.
            column = self._column(fields)
            answer = fields.text(column) if column in fields.values else fields.required(column)
            return replace(question, answer=answer, reference=json.loads(as_json(fields.values[column])))
        # With one key field, the right answer may be just that field's value.
        is_one_field = isinstance(self.reading.options.get("key"), str)
        if self.reading.validator and (not is_one_field or fields.text(self._column(fields)).startswith("{")):
            return replace(question, answer=self._right_json(fields, self.reading.validator))
        is_math = question.kind == "math"
        answer, *others = self._values(fields, has_decimal_commas) if is_math else self._references(fields)
        others += [_YES_OR_NO[answer.lower()]] if answer.lower() in _YES_OR_NO else []
        question = replace(question, answer=answer, alternatives=others)
        if isinstance(self.reading.options.get("key"), list) and not question.expects_json:
            raise ValueError(f"{fields.place}: with several key fields, the answer must be a JSON object.")
        return question

    def _right_json(self, fields: Fields, validator: Validator) -> str:
        column = self._column(fields)
        if not isinstance(fields.values.get(column), list):  # An empty list is an answer.
            fields.required(column)
        value = json.loads(as_json(fields.structured(column)))
        is_partial = "key" in self.reading.options  # Then only the key's fields are graded.
        if not is_partial and (misfit := validator.misfit(value)):
            raise ValueError(f"{fields.place}: `{column}` does not fit the schema: {misfit}.")
        return json.dumps(value, ensure_ascii=False)

    def _column(self, fields: Fields) -> str:
        return reference_column(fields, self.reading.answer_column)

    def _references(self, fields: Fields) -> list[str]:
        return references(fields, self._column(fields))

    def _asked(self, fields: Fields) -> Asked:
        column = self._column(fields)
        asked = ask(fields, self.reading.prompt, column, is_known=self.is_benchmark)
        if self.reading.prompt and column in map(column_name, asked.values):
            raise ValueError(f"--prompt would show the model `{column}`, which holds the right answer.")
        return asked

    def _with_instruction(self, asked: Asked, fields: Fields, question: Question) -> Asked:
        if asked.is_verbatim or question.expects_json or self.reading.has_own_form:
            return asked
        signature = f"def {question.function}(...):" if question.function else ""
        starter = fields.text("starter_code") or signature
        options = len(fields.options().texts)
        around = format_instruction(question.kind, asked.prompt, options, has_starter_code=bool(starter))
        template = around.replace("{question}", asked.template)
        return replace(asked, template=template, values=asked.values | {"starter_code": starter})

    def _choice(self, fields: Fields) -> Choice:
        column, options = self._column(fields), fields.options()
        if column in options.columns:  # GPQA names the right option's column.
            return Choice(fields.place, column, options, is_number=False)
        answer, *others = self._references(fields)
        if others:
            raise ValueError(f"{fields.place}: `{column}` lists several options. Only one can be graded.")
        return Choice(fields.place, answer, options, isinstance(fields.values[column], int | float))

    def _values(self, fields: Fields, others_have_decimal_commas: bool) -> list[str]:
        column = self._column(fields)
        cell, values = fields.values.get(column), list(map(final_value, self._references(fields)))
        if isinstance(cell, date):
            raise ValueError(
                f"{fields.place}: `{column}` is the date {values[0]}. Format such cells as text."
            )
        if values[0].lower() in ("n/a", "nan", "null"):
            raise ValueError(f"{fields.place}: no `{column}`, only {values[0]}.")
        # A cell that holds a number, and not text, is in no country's style.
        origin = fields.origin._replace(is_sheet=False) if isinstance(cell, int | float) else fields.origin
        try:
            return [plain_number(value, origin, others_have_decimal_commas) for value in values]
        except ValueError as error:
            raise ValueError(f"{fields.place}: {error}") from None

    def _kind(self) -> Kind:
        if self.reading.has_grader or self.reading.validator:
            return "text"
        if self.reading.kind:
            return self.reading.kind
        shapes = []
        for fields in self.rows():
            if fields.column("tests"):
                return "code"
            prompt, answer = self._asked(fields).prompt, self._references(fields)[0]
            shapes.append((shape_of(prompt, answer, has_options=bool(fields.options().texts)), fields.place))
        return kind_of(shapes, self.name, has_key=self.reading.has_own_form)


def _with_letter(question: Question, letter: str, fields: Fields, asked: Asked) -> Question:
    """The user's own prompt may not ask for a letter, so there the option's text is right too."""
    texts = fields.options().texts
    accepts_text = asked.is_verbatim and texts and not any(map(LETTER.fullmatch, texts))
    return replace(
        question, answer=letter, alternatives=[texts[LETTERS.index(letter)]] if accepts_text else []
    )


def _refuse_unlisted(question: Question, labels: list[str], place: str) -> None:
    """No reply could be right where the right answer is none of the labels."""
    for answer in (question.answer, *question.alternatives):
        if find_label(answer, labels):
            return
        if question.kind != "text" and any(same_answer(answer, label) for label in labels):  # As 2.0 is 2.
            return
    close = get_close_matches(question.answer, labels, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else "Correct it, or add that label."
    raise ValueError(f"{place}: the right answer {question.answer!r} is none of the labels. {hint}")


def _tests(fields: Fields) -> tuple[list[str], str | None]:
    groups = [fields.values[column] for column in COLUMNS["tests"] if fields.values.get(column)]
    encoded = [group if isinstance(group, str) else json.dumps(group) for group in groups]
    metadata = fields.structured("metadata")
    function = fields.text("function") or (metadata.get("func_name") if isinstance(metadata, dict) else None)
    try:
        count = sum(len(decode_cases(group, are_calls=bool(function))) for group in encoded)
    except ValueError as error:
        raise ValueError(f"{fields.place}: cannot read the tests. {error}") from None
    if not count:
        raise ValueError(
            f'{fields.place}: a code question needs `tests`, like [{{"input": "1", "output": "2"}}].'
        )
    return encoded, function
