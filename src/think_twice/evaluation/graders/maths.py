"""Grade a mathematical answer with math-verify, after ruling out what it is known to get wrong."""

import json
import re
import subprocess
import sys
import threading
from pathlib import Path

from think_twice.conclusions.figures import QUALIFIES, only_figure
from think_twice.conclusions.finding import find_conclusion
from think_twice.conclusions.spelling import is_plain_value, normalise
from think_twice.text.notation import plain_forms, undecorate
from think_twice.text.quantities import exact_number

_MAX_LENGTH = 1000
_WORDS = re.compile(r"[^\W\d_]{2,}(?: [^\W\d_]+)*")
# math-verify drops these, so that 5 m equals 5 km, 101_2 equals 101_3, and 3:30 equals 1:10.
_QUALIFIERS = tuple(
    re.compile(pattern)
    for pattern in (
        r"\d\s*(?:\\[ ,;!])?\\(?:text|mathrm|mbox)\s*\{\s*([a-zA-Z.]+?)s?\s*\}",
        r"\d_\{?(\d+)",
        r"(\d+:\d\d)",
    )
)
_SENTENCE = re.compile(r"(?<![\\\w{])(?!and|or|sin|cos|tan|log|ln|exp)[a-zA-Z]{2,} (?:[a-z]{2,}|\d)")
_CLAUSE = re.compile(r",? (?:after|before|when|once|where)\b")
# A range, a score or an address. As sums or products, 1914-1918 would equal 1939-1943.
_JOINED_NUMBERS = re.compile(r"\d+(?:-\d+)+|\d+(?:\.\d+){2,}")
_SCALE = re.compile(r"hundred|thousand|[mb]illion")
# As programs and spreadsheets write numbers, which LaTeX would read as products of letters.
_SPELLINGS = (
    (re.compile(r"^(-?[\d.]+)[eE]([-+]?\d{1,3})$"), lambda found: f"{found[1]}\\times10^{{{int(found[2])}}}"),
    (re.compile(r"(?:\*\*|\^)(-?\d+)(?![\d.])"), lambda found: f"^{{{found[1]}}}"),
    (re.compile(r"(?<![\\\w])sqrt\(([^()]*)\)"), lambda found: f"\\sqrt{{{found[1]}}}"),
    (re.compile(r"(?<![\\a-zA-Z{])pi\b"), lambda found: "\\pi"),
    (re.compile(r"(?<=\d)(?:\\,| )(?=\d{3}\b)"), lambda found: ""),
    (re.compile(r"\\(?:mathrm|text)\{([ei])\}"), lambda found: found[1]),  # Constants, and not units.
)


class MathGrader:
    def __init__(self) -> None:
        self._worker: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()

    def is_correct(self, reference: str, answer: str) -> bool:
        value = given_value(answer)
        if not value or len(value) > _MAX_LENGTH:
            return False
        reference = _as_latex(reference)
        value = _as_latex(value)
        (name, expected, unit) = normalise(reference)
        (given_name, given, given_unit) = normalise(value)
        if unit and given_unit and unit != given_unit:
            return False
        if expected == given:
            return None in (name, given_name) or name == given_name
        if None not in (numbers := (exact_number(expected), exact_number(given))):
            return numbers[0] == numbers[1]
        if _WORDS.fullmatch(expected) and _WORDS.fullmatch(given):  # As products, listen would equal silent.
            is_product = len(expected) <= 3 and expected.islower() and "\\text" not in reference
            return sorted(expected) == sorted(given) if is_product else expected.lower() == given.lower()
        if _JOINED_NUMBERS.fullmatch(expected) or _qualifiers_differ(reference, value):
            return False
        return self._verify(_as_number(reference), _as_number(value))

    def close(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.kill()
            worker.communicate()

    def _verify(self, reference: str, value: str) -> bool:
        with self._lock:
            worker = self._worker = self._worker or _start_worker()
            assert worker.stdin and worker.stdout
            print(json.dumps([reference, value]), file=worker.stdin, flush=True)
            verdict = worker.stdout.readline()
            if not verdict:  # It ran out of time or memory on this answer.
                self.close()
            return verdict == "True\n"


def given_value(answer: str) -> str:
    """What a reply gives as its value. Empty if none can be read."""
    source, parts, *_ = find_conclusion(answer)
    value = ", ".join(parts)
    if source == "boxed" or (value and not _SENTENCE.search(value)) or is_plain_value(value):
        return value
    # From a sentence math-verify takes any number, even in "never take 2".
    if source == "stated" and not QUALIFIES.search(value):
        value = _CLAUSE.split(value, maxsplit=1)[0]
    sentence = value or ("" if "\\boxed" in answer else answer)
    return only_figure(sentence) or (value if _WORDS.fullmatch(undecorate(value)) else "")


def _start_worker() -> subprocess.Popen[str]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("maths_worker.py"))]
    pipe = subprocess.PIPE
    worker = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True, start_new_session=True
    )
    if not worker.stdout or worker.stdout.readline() != "ready\n":
        raise RuntimeError(f"The maths grader does not start. To see why, run: {' '.join(command)}")
    return worker


def _as_latex(text: str) -> str:
    text = undecorate(plain_forms(text))
    for pattern, spelled in _SPELLINGS:
        text = pattern.sub(spelled, text)
    return text


def _as_number(text: str) -> str:
    """A quantity without its unit, and `1 1/2` as one number. Other text stays as it is."""
    _, spelling, unit = normalise(text)
    number = exact_number(spelling)
    if unit and number is None:
        return spelling
    is_decimal = "." in text  # math-verify allows for rounding only in these.
    return text if number is None or is_decimal or "=" in text else str(number)


def _qualifiers_differ(reference: str, value: str) -> bool:
    """A unit or a base may be left out, but not changed."""
    found = [(pattern.findall(reference), pattern.findall(value)) for pattern in _QUALIFIERS]
    return any(a and b and a != b for a, b in found) or _SCALE.findall(reference) != _SCALE.findall(value)
