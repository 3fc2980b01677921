"""Give an answer its key: find its conclusion, then spell that one way.

Equality is cautious: a false "different" costs a round, and a false "same" costs accuracy.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from think_twice.conclusions.finding import Conclusion, find_conclusion
from think_twice.conclusions.spelling import Spelled, normalise
from think_twice.conclusions.statements import final_claims
from think_twice.text.grounding import as_written, is_drawn_from
from think_twice.text.notation import plain_forms

_MAX_VALUE_WORDS = 3
_OPTIONS = frozenset("ABCDEFGHIJ")
_MAX_READING = 200  # Characters.
_MAX_READING_WORDS = 20
_BULLET = re.compile(r"^[ \t]{0,12}[*•] ", re.M)
_HEADING_OR_BOLD = re.compile(r"^#{2,6} |(?<![\w)\]])\*\*(\w[^*\n]{0,200}+)\*\*(?![\w(])", re.M)
_MARKUP = re.compile(r"</?[a-z]{1,12}>|\\[a-z]{1,12}\{|^(?:[-•>#]+ )|[\s*_`\"'“”$\\{}()\[\]]|[.!。](?!\w)")
_BEFORE_A_LABEL = re.compile(r"(?<=[.!?]) (?=\**Label\**:)")
_WORDS = re.compile(r"[^\W\d]{2}\D*")
_WORD_OR_IDEOGRAPHS = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{2}|[^\W\d_]{2}\S*")


class Comparable(NamedTuple):
    """All that `same_answer` reads from one answer."""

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


@lru_cache(maxsize=32)  # A later round often gives the same text.
def sure_key(text: str) -> str | None:
    """The key of a stripped answer, with its unit, or `None` if a model has to read it."""
    conclusion = find_conclusion(text, may_guess=False)
    return _key(conclusion) if conclusion.is_sure else None


def reading_key(reading: str, reply: str) -> str | None:
    """The key of what a model read in `reply`, or `None` if that is long or is not drawn from it."""
    reading = reading.strip()
    if not is_short(reading):
        return None
    conclusion = find_conclusion(reading, may_guess=False)
    if not conclusion.parts:
        conclusion = Conclusion("whole", (reading,))
    value = " ".join(conclusion.parts)
    if reading != reply.strip() and not is_drawn_from(value, reply):
        return None
    if len(conclusion.parts) == 1:
        conclusion = conclusion._replace(parts=(as_written(value, reply),))
    return _key(conclusion)


def bare_key(text: str) -> str | None:
    """The key of a reply that is only a value, such as a word or a name."""
    is_bare = is_short(text) and find_conclusion(text).source == "whole" and not is_sentence(text)
    return reading_key(text, text) if is_bare else None


def is_short(reading: str) -> bool:
    return len(reading) <= _MAX_READING and len(reading.split()) <= _MAX_READING_WORDS


def is_same_sort(earlier: str, earlier_key: str | None, later: str, later_key: str) -> bool:
    """Whether `later` may answer the same question. "Verdict: correct" after a number only judges it."""
    before, after = (find_conclusion(text, may_guess=False) for text in (earlier, later))
    if before.source == "code" or (earlier_key is None and "```" in earlier):
        return after.source == "code"
    if before.source == "boxed" and len(before.parts) > len(after.parts):
        return False
    if earlier_key in _OPTIONS and later_key[0].isdecimal():  # "15.8" after "B) 15.8".
        return False
    if after.source != "stated" or not _WORDS.fullmatch(later_key):
        return True
    was_words = earlier_key is None or bool(_WORDS.fullmatch(earlier_key))
    return was_words and (before.is_verdict or not after.is_verdict)


def label_key(text: str, labels: Sequence[str]) -> str | None:
    """The label, as it is listed, that stands alone on the last line, or ends it after a name and a colon."""
    lines = (line.strip() for line in reversed(text.splitlines()) if not line.startswith("```"))
    line = next((line for line in lines if line in labels or _without_markup(line)), "")
    name, _, value = _BEFORE_A_LABEL.split(plain_forms(line))[-1].partition(":")
    for written in (line, value.strip()) if len(name.split()) <= _MAX_VALUE_WORDS else (line,):
        if written in labels:
            return written
        bare = _without_markup(written)
        found = {label for label in labels if bare and _without_markup(label) == bare}
        if len(found) == 1:
            return found.pop()
    return None


def plain_text(text: str) -> str:
    """`text` without its spacing and Markdown layout."""
    if "```" in text:  # In code, indentation and Markdown's marks mean something.
        return "\n".join(filter(None, map(str.rstrip, text.strip().splitlines())))
    return " ".join(_HEADING_OR_BOLD.sub(r"\1", _BULLET.sub("- ", text)).split())


def answer_key(text: str) -> str | None:
    """The conclusion of a stripped answer in one spelling, without its unit, or `None` for long prose."""
    found = comparable(text)
    return found.value if found.is_key else None


def same_answer(a: str, b: str) -> bool:
    """Whether two stripped answers reach the same conclusion, or are the same text where they have none."""
    return comparable(a).matches(comparable(b))


def comparable(text: str) -> Comparable:
    name, spelling, unit = _value(find_conclusion(text))
    return Comparable(spelling, name, unit=unit) if spelling else Comparable(plain_text(text), is_key=False)


def is_sentence(text: str) -> bool:
    """Whether an answer is a sentence or prose, and not a value."""
    source = find_conclusion(text).source
    if source != "whole":
        return source == "prose"
    ends_as_one = text.rstrip().endswith((".", "!", "?")) and not text.istitle()
    return len(_WORD_OR_IDEOGRAPHS.findall(text)) + ends_as_one > _MAX_VALUE_WORDS


def final_boxes(text: str) -> list[str]:
    """Each part of the answer, where `text` concludes with boxes."""
    return [claim.value for claim in final_claims(text) or () if claim.is_boxed]


def _key(conclusion: Conclusion) -> str | None:
    value = _value(conclusion)
    # `k = 7` is `7` and "B. Paris" is `B`, but the line `y = 7` is not `x = 7`, nor "J. Smith" "J. Jones".
    is_told_by_name = value.name in ("y", "z") or value.spelling in ("F", "G", "H", "I", "J")
    if value.unit == "$":  # It also delimits maths, and is left out more often than not. `€5` is not `5`.
        value = value._replace(unit=None)
    return _in_full(value if is_told_by_name else value._replace(name=None)) or None


def _value(conclusion: Conclusion) -> Spelled:
    if conclusion.source in ("json", "code"):
        return Spelled(None, "\n\n".join(conclusion.parts))
    values = [normalise(part, is_boxed=conclusion.source == "boxed") for part in conclusion.parts]
    return values[0] if len(values) == 1 else Spelled(None, "; ".join(map(_in_full, values)))


def _in_full(value: Spelled) -> str:
    named = f"{value.name}={value.spelling}" if value.name else value.spelling
    return f"{named} {value.unit}" if value.unit else named


def _without_markup(text: str) -> str:
    return _MARKUP.sub("", plain_forms(text).casefold())
