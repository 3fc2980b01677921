"""Compare answers: find each one's conclusion, then normalise it.

Equality is cautious: a false "different" costs a round, and a false "same" costs accuracy.
"""

import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

from think_twice.text.code import is_substance, json_key, split_code
from think_twice.text.conclusions import find_conclusion
from think_twice.text.notation import Value, normalise
from think_twice.text.statements import final_claims

_MAX_VALUE_WORDS = 3
_BULLET = re.compile(r"^[ \t]{0,12}[*•] ", re.M)
_HEADING_OR_BOLD = re.compile(r"^#{2,6} |(?<![\w)\]])\*\*(\w[^*\n]{0,200}+)\*\*(?![\w(])", re.M)


class Comparable(NamedTuple):
    """All that `same_answer` reads from one answer. Run folders store it as a list."""

    value: str
    name: str | None = None
    is_key: bool = True
    unit: str | None = None

    def matches(self, other: "Comparable") -> bool:
        """A name or a unit may be left out, but not changed."""
        return (
            self.value == other.value
            and self.is_key == other.is_key
            and (self.name == other.name or None in (self.name, other.name))
            and (self.unit == other.unit or None in (self.unit, other.unit))
        )


def answer_key(text: str) -> str | None:
    """The conclusion of a stripped answer in one spelling, without its unit, or `None` for long prose."""
    found = comparable(text)
    return found.value if found.is_key else None


def same_answer(a: str, b: str) -> bool:
    """Whether two stripped answers reach the same conclusion, or are the same text where they have none."""
    return comparable(a).matches(comparable(b))


@lru_cache(maxsize=32)  # Each answer is compared several times a round.
def comparable(text: str) -> Comparable:
    source, parts = find_conclusion(text)
    if source in ("json", "code"):
        return Comparable("\n\n".join(parts))
    values = [normalise(part, keep_case=source == "boxed") for part in parts]
    if len(values) > 1:
        return Comparable("; ".join(map(_in_full, values)))
    if values and values[0].spelling:
        name, spelling, unit = values[0]
        return Comparable(spelling, name, unit=unit)
    return Comparable(_without_layout(text), is_key=False)


def is_json(text: str) -> bool:
    """Whether the substance of an answer is a JSON object or array, bare or fenced."""
    try:
        json_value(text)
    except ValueError:
        return False
    return True


def json_value(text: str) -> Any:
    """The value of an answer whose substance is JSON, bare or fenced. Raises `ValueError` for any other."""
    text = text.strip()
    prose, blocks = split_code(text)
    source = blocks[0].code.strip() if len(blocks) == 1 and is_substance(blocks, prose) else text
    if json_key(source) is None:
        raise ValueError("The answer is not a JSON object or array.")
    return json.loads(source)


def is_sentence(text: str) -> bool:
    """Whether an answer is a sentence or prose, and not a value. A short sentence has a key all the same."""
    source, parts = find_conclusion(text)
    if source != "whole":
        return source == "prose"
    spelling = normalise(parts[0]).spelling
    words = [word for word in spelling.split() if re.search(r"[^\W\d_]{2}", word)]
    ends_as_one = text.rstrip().endswith((".", "!", "?")) and len(words) > 2 and not spelling.istitle()
    ideographs = len(
        re.findall(r"[\u3040-\u30ff\u4e00-\u9fff]", spelling)
    )  # These are written without spaces.
    return len(words) > _MAX_VALUE_WORDS or ends_as_one or ideographs > 2 * _MAX_VALUE_WORDS


def final_boxes(text: str) -> list[str]:
    """Each part of the answer, where `text` concludes with boxes."""
    return [claim.value for claim in final_claims(text) or () if claim.is_boxed]


def _without_layout(prose: str) -> str:
    if "```" not in prose:  # In code, Markdown's marks mean something else.
        prose = _HEADING_OR_BOLD.sub(r"\1", _BULLET.sub("- ", prose))
    return " ".join(prose.split())


def _in_full(value: Value) -> str:
    named = f"{value.name}={value.spelling}" if value.name else value.spelling
    return f"{named} {value.unit}" if value.unit else named
