"""What came of a row once a person had looked at it."""

from collections.abc import Sequence
from typing import NamedTuple

from think_twice.runs.batch.checks import SAMPLE
from think_twice.runs.tables.rows import caseless
from think_twice.text.json_text import bare_json


class Verdict(NamedTuple):
    check: str
    """Empty for a row that was accepted and not sampled."""
    given: object
    """The model's answer, or `None`."""
    is_decided: bool = False
    final: object = None
    is_wrong: bool = False
    wrong_fields: Sequence[str] = ()
    remark: str = ""
    """What the person should know about this row."""
    is_unclear: bool = False
    """The person did something that cannot be used as it is."""

    @property
    def is_accepted(self) -> bool:
        return self.check == SAMPLE or (not self.check and self.given is not None)

    @property
    def is_waiting(self) -> bool:
        return self.is_unclear or (bool(self.check) and not self.is_decided)

    def untouched(self) -> "Verdict":
        return self if self.check else self._replace(final=self.given)

    def confirmed(self) -> "Verdict":
        if self.given is None and self.check != "blank":
            raise ValueError("the decision is `ok`, but the row has no answer. Write the right one")
        return self._replace(is_decided=True, final=self.given)

    def corrected(self, final: object, remark: str = "") -> "Verdict":
        return self._replace(is_decided=True, final=final, is_wrong=True, remark=remark)


def is_ok(decision: str) -> bool:
    return caseless(decision) in ("ok", "okay", "o.k")


def is_fixed(decision: str) -> bool:
    return caseless(decision) == "fixed"


def written_object(decision: str) -> dict[str, object]:
    value = bare_json(decision)
    if not isinstance(value, dict):
        raise ValueError(f"the decision is {decision[:60]!r}. Write `ok`, or the right JSON object")
    return value
