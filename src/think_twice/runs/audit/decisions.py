"""What a person's decision makes of a row."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import get_args

from think_twice.core.records import Agreement
from think_twice.runs.audit.cells import listed
from think_twice.runs.audit.fields import verdict_on_fields
from think_twice.runs.audit.labels import verdict_on_label
from think_twice.runs.audit.sheet import Sheet
from think_twice.runs.audit.verdicts import Verdict, is_ok, written_object
from think_twice.runs.batch.checks import TRUSTED
from think_twice.runs.labels import find_label
from think_twice.runs.schemas import Validator
from think_twice.runs.tables.numbers import plain_number
from think_twice.runs.tables.rows import Origin, Row, as_text, caseless
from think_twice.text.json_text import canonical_json, object_in

_UNTRUSTED = set(get_args(Agreement)) - set(TRUSTED)


class Decisions:
    def __init__(self, sheet: Sheet, labels: Sequence[str] | None) -> None:
        """Without `labels`, they come from the batch's folder, or else from the table."""
        self._sheet = sheet
        known = labels or sheet.run_settings.get("labels")
        self._knows_every_label = bool(known)
        self.labels = list(known or sheet.labels_seen)
        schema = sheet.run_settings.get("schema")
        self._validator = Validator(schema) if schema else None

    def verdict(self, row: Row) -> Verdict:
        undecided = Verdict(self._check(row), self._given(row))
        decision = self._sheet.text(row, "decision")
        try:
            if self._sheet.fields:
                return verdict_on_fields(undecided, decision, row, self._sheet, self._validator)
            if not decision:
                return undecided.untouched()
            if self.labels:
                return verdict_on_label(
                    undecided, decision, self.labels, are_all_known=self._knows_every_label
                )
            return self._on_value(undecided, decision, row.origin)
        except ValueError as error:
            remark = str(error) if str(error).endswith((".", "?")) else f"{error}."
            return undecided._replace(remark=remark, is_unclear=True)

    def _check(self, row: Row) -> str:
        check = caseless(self._sheet.text(row, "check"))
        agreement = caseless(self._sheet.text(row, "agreement"))
        is_cleared = not check and agreement in _UNTRUSTED  # People clear what they have done.
        return agreement if is_cleared else check

    def _given(self, row: Row) -> object:
        key = self._sheet.text(row, "key")
        if self.labels:
            return find_label(key, self.labels) or key or None
        answer = self._sheet.text(row, "answer")
        if self._sheet.fields or key.startswith(("{", "[")):  # The key of an object lacks its long texts.
            value = object_in(answer)
            if value is not None:
                return value
        return key or answer or None

    def _on_value(self, undecided: Verdict, decision: str, origin: Origin) -> Verdict:
        if is_ok(decision):
            return undecided.confirmed()
        if caseless(decision) in ("fixed", "?", "wrong"):
            raise ValueError(f"the decision {decision!r} gives no answer. Write `ok`, or the right answer")
        given = undecided.given
        final: object = decision
        if isinstance(given, list) or self._sheet.holds_lists:
            final = listed(decision)
        elif isinstance(given, dict):
            final = written_object(decision)
        if given is not None and _compared(final, origin) == _compared(given, origin):
            return undecided.confirmed()
        misfit = self._validator.misfit(final) if self._validator else None
        if misfit:
            raise ValueError(f"the decision does not fit the schema: {misfit}")
        return undecided.corrected(final)


def _compared(value: object, origin: Origin) -> object:
    """A spelling in which case, a number's form and the order of several labels do not count."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return set(map(caseless, value))
    if isinstance(value, list | dict):
        return canonical_json(value)
    text = as_text(value)
    with suppress(ValueError):
        text = plain_number(text, origin, others_have_decimal_commas=False)
    if re.fullmatch(r"-?\d+\.\d+", text):
        text = text.rstrip("0").rstrip(".")
    return caseless(text)
