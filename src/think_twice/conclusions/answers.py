"""Give an answer its key without asking a model: find its conclusion, then spell that one way.

Equality is cautious, since calling two different answers the same is the worse mistake.
"""

from typing import NamedTuple

from think_twice.conclusions.finding import Conclusion, find_conclusion
from think_twice.conclusions.spelling import Spelled, normalise
from think_twice.conclusions.statements import final_claims
from think_twice.text.layout import plain_text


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


def answer_key(text: str) -> str | None:
    """The conclusion of a stripped answer in one spelling, without its unit, or `None` for long prose."""
    return _spelled(find_conclusion(text)).spelling or None


def same_answer(a: str, b: str) -> bool:
    """Whether two stripped answers reach the same conclusion, or are the same text where they have none."""
    return _comparable(a).matches(_comparable(b))


def final_boxes(text: str) -> list[str]:
    """Each part of the answer, where `text` concludes with boxes."""
    claims = final_claims(text) or []
    return [claim.value for claim in claims if claim.is_boxed]


def _comparable(text: str) -> Comparable:
    value = _spelled(find_conclusion(text))
    if not value.spelling:
        return Comparable(plain_text(text), is_key=False)
    return Comparable(value.spelling, value.name, unit=value.unit)


def _spelled(conclusion: Conclusion) -> Spelled:
    if conclusion.source in ("json", "code"):
        return Spelled(None, "\n\n".join(conclusion.parts))
    values = [normalise(part, is_boxed=conclusion.source == "boxed") for part in conclusion.parts]
    return values[0] if len(values) == 1 else Spelled(None, "; ".join(map(_in_full, values)))


def _in_full(value: Spelled) -> str:
    named = f"{value.name}={value.spelling}" if value.name else value.spelling
    return f"{named} {value.unit}" if value.unit else named
