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
from think_twice.runs.audit.wording import as_the_reply_wrote
from think_twice.runs.batch.checks import SAMPLE, TRUSTED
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
        self._keys_are_labels = bool(known) or (sheet.has_label_lines and not sheet.run_settings)
        """Otherwise any `labels` are only a guess, from how often the answers repeat."""
        schema = sheet.run_settings.get("schema")
        self._validator = Validator(schema) if schema else None

    def verdict(self, row: Row) -> Verdict:
        undecided = Verdict(self._check(row), self._given(row))
        decision = self._sheet.text(row, "decision")
        written = self._as_written(row, undecided.given)
        if written is None:
            return self._decided(undecided, decision, row)

        # A key is spelled for comparing, so `final` holds the model's or the person's own words.
        if decision and _compared(decision, row.origin) == _compared(written, row.origin):
            verdict = undecided.confirmed()
        else:
            verdict = self._decided(undecided, decision, row)
        if not isinstance(verdict.final, str):
            return verdict
        final = verdict.final if verdict.is_wrong else written
        is_retyped = caseless(decision) == caseless(final) and not is_ok(decision)
        return verdict._replace(final=decision if is_retyped else final)

    def _as_written(self, row: Row, given: object) -> str | None:
        """A free answer in the reply's words. `None` for a label, an object, a field's value or an essay."""
        key = self._sheet.text(row, "key")
        answer = self._sheet.text(row, "answer")
        if self._keys_are_labels or not key or not isinstance(given, str) or object_in(answer) is not None:
            return None
        return as_the_reply_wrote(key, answer)

    def _decided(self, undecided: Verdict, decision: str, row: Row) -> Verdict:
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
        """People clear or overwrite the marks of the rows that they have done, so other cells count too."""
        sheet = self._sheet
        if sheet.sample_number(row):
            return SAMPLE
        check = caseless(sheet.text(row, "check"))
        was_not_drawn = check == SAMPLE and bool(sheet.sample_numbers)
        if check and not was_not_drawn:
            return check
        if sheet.text(row, "error"):
            return "error"
        agreement = caseless(sheet.text(row, "agreement"))
        if agreement in _UNTRUSTED:
            return agreement
        return "disputed" if sheet.text(row, "disputed") else ""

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
