"""Tell from a file's answers how to grade it, and refuse where a guess could grade it wrongly."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from think_twice.evaluation.datasets.dates import dates_in
from think_twice.evaluation.datasets.questions import Kind
from think_twice.evaluation.datasets.references import LETTER, final_value
from think_twice.runs.tables.numbers import is_typed_number

Shape = Literal["choice", "whole number", "math", "label", "other text"]

_LISTS_OPTIONS = re.compile(r"\b[Aa][).:].*\b[Bb][).:]", re.S)
_ALGEBRA = re.compile(r"(?!.*[a-zA-Z]{3})(?=.*\d)[\w\s+*/^=<>()\[\]{},.$%!−-]+")
_CODE = re.compile(r"[A-Z]{1,2}\d[A-Z\d.]*")  # Such as P1 or E11.9, which algebra would multiply out.
_DATE = re.compile(r"\d+([-/.])\d\d?\1\d+")
_MOST_WORDS_OF_A_LABEL = 5
_NEARLY_ALL = 0.9  # A few maths answers are words, and a few names hold digits.


def shape_of(prompt: str, answer: str, *, has_options: bool) -> Shape:
    if has_options or (LETTER.fullmatch(answer) and _LISTS_OPTIONS.search(prompt)):
        return "choice"
    value = final_value(answer)
    if value.isdecimal():
        return "whole number"
    if value.startswith('{"') or _CODE.fullmatch(value) or dates_in(value):
        return "label"
    is_formula = _ALGEBRA.fullmatch(value) or is_typed_number(value)
    if "\\" in value or (is_formula and not _DATE.match(value)):
        return "math"
    is_label = len(value.split()) <= _MOST_WORDS_OF_A_LABEL and not re.search(r"\d", value)
    return "label" if is_label else "other text"


def kind_of(shapes: Sequence[tuple[Shape, str]], name: str, *, has_key: bool) -> Kind:
    """`shapes` has each answer's shape, and its place in the file."""
    counts = Counter(shape for shape, _ in shapes)
    enough, labels, whole_numbers = _NEARLY_ALL * len(shapes), counts["label"], counts["whole number"]
    if counts["choice"] == len(shapes):
        return "choice"
    if whole_numbers + counts["math"] >= enough:
        return "math"
    if has_key or (labels + whole_numbers >= enough and labels >= whole_numbers):
        return "text"
    firsts = dict(reversed(shapes))
    found = "".join(f"\n  {count} × {shape}, first at {firsts[shape]}" for shape, count in counts.items())
    raise ValueError(
        f"Cannot tell how to grade {name}. Pass --kind math, choice, code or text. Its answers are:{found}"
    )
