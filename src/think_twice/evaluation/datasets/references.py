"""Read a row's right answer: a value, one of several, or one of its options."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from think_twice.conclusions.answers import final_boxes
from think_twice.evaluation.datasets.questions import LETTERS
from think_twice.runs.layouts import Fields, Options, cell_text
from think_twice.runs.tables.rows import column_name

LETTER = re.compile(r"\(?([A-Ja-j])[).]?")
_MAY_LIST_ALTERNATIVES = ("ideal", "target", "answers")
_READINGS = ["label", "text", "from 0", "from 1"]
_ASSERTION = re.compile(r"([a-z][a-z-]*)(?:\([\d.]+\))?:\s*(.*)|(?:not-)?(?:is|contains)-[a-z-]+", re.S)


class Choice(NamedTuple):
    place: str
    answer: str
    options: Options
    is_number: bool
    """The file holds the answer as a number, and not as text."""


def reference_column(fields: Fields, given: str | None) -> str:
    if not given and {"answer", "agreement", "output_tokens"} <= fields.values.keys():
        raise ValueError(f"{fields.place}: `answer` is the model's own, from `batch`. Pass --answer-column.")
    return column_name(given) if given else fields.column("reference") or "answer"


def references(fields: Fields, column: str) -> list[str]:
    """Each answer that counts as right."""
    text, value = fields.required(column), fields.values[column]
    if column == "__expected":
        return [_expected(fields.place, text)]
    if column in _MAY_LIST_ALTERNATIVES:
        value = fields.structured(column) if re.match(r"""\[\s*["']""", text) else value
        value = value["text"] if isinstance(value, dict) and "text" in value else value  # SQuAD
        listed = [each for each in map(cell_text, value if isinstance(value, list) else [value]) if each]
        if not listed:
            raise ValueError(f"{fields.place}: `{column}` lists no answer.")
        return listed
    if isinstance(value, list):
        raise ValueError(
            f"{fields.place}: `{column}` must be text or a number, not a list. "
            "If any one of these is right, name the column `ideal`."
        )
    return [text]


def _expected(place: str, text: str) -> str:
    """promptfoo's assertions, of which only equality is an answer."""
    if not (assertion := _ASSERTION.fullmatch(text)):
        return text
    if assertion[1] != "equals":
        raise ValueError(
            f"{place}: `__expected` is the assertion {text[:40]!r}, and only equality can be graded. "
            "For other checks, give evaluate() a grader."
        )
    return assertion[2]


def final_value(answer: str) -> str:
    """Some sets give a worked solution that ends in a box, or after GSM8K's `####`."""
    return ", ".join(final_boxes(answer)) or answer.rpartition("#### ")[2]


def letters_of(choices: Sequence[Choice]) -> list[str]:
    """The right letters. Only the whole file shows whether `1` is a label, an option or a position."""
    readings = list(map(_readings, choices))
    possible = _READINGS
    for choice, reading in zip(choices, readings, strict=True):
        possible = [name for name in possible if name in reading]
        if not possible:
            last = LETTERS[len(choice.options.texts) - 1]
            raise ValueError(
                f"{choice.place}: the answer must be a letter from A to {last}, or name an option in the "
                f"same way as the other rows do. Got {choice.answer!r}. "
                "If this is not multiple choice, pass --kind."
            )
    possible = _likeliest(possible, choices)
    for choice, reading in zip(choices, readings, strict=True):
        if len(letters := sorted({LETTERS[reading[name]] for name in possible})) > 1:
            raise ValueError(
                f"{choice.place}: the answer {choice.answer} could mean option {' or '.join(letters)}. "
                "Give the answers as letters."
            )
    return [LETTERS[reading[possible[0]]] for reading in readings]


def _readings(choice: Choice) -> dict[str, int]:
    """The option that the answer names, for each way to read it that fits."""
    texts, labels, _ = choice.options
    if len(texts) > len(LETTERS):
        raise ValueError(f"{choice.place}: at most {len(LETTERS)} options can be graded.")
    answer, found = choice.answer, dict[str, int]()
    letter = LETTER.fullmatch(answer)
    if letter and letter[1].upper() in labels:
        return dict.fromkeys(_READINGS, labels.index(letter[1].upper()))
    if letter and letter[1].upper() in LETTERS[: len(texts) or None]:
        return dict.fromkeys(_READINGS, LETTERS.index(letter[1].upper()))
    if texts.count(answer) == 1:
        found["text"] = texts.index(answer)
    answer = re.sub(r"(?<=\d)(?:\.0+)?(?:[eE]\+00)?$", "", answer)  # A position that was saved as a float.
    if answer in labels:
        found["label"] = labels.index(answer)
    for first in (0, 1):
        if answer.isdecimal() and first <= int(answer) < first + len(texts):
            found[f"from {first}"] = int(answer) - first
    return found


def _likeliest(possible: list[str], choices: Sequence[Choice]) -> list[str]:
    """Options that the file numbers keep those numbers, and a list counts from 0, as in MMLU."""
    if "label" in possible:
        return [name for name in possible if name in ("label", "text")]
    if "from 0" in possible and not any(choice.options.labels for choice in choices):
        may_be_text = "text" in possible and not all(choice.is_number for choice in choices)
        return ["from 0", "text"] if may_be_text else ["from 0"]
    return possible
