"""What a person's decision makes of a row."""

import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import NamedTuple

from think_twice.runs.audit.cells import listed, value_in
from think_twice.runs.audit.sheet import Sheet
from think_twice.runs.batch.checks import SAMPLE, TRUSTED
from think_twice.runs.labels import find_label
from think_twice.runs.schemas import Validator
from think_twice.runs.tables.numbers import plain_number
from think_twice.runs.tables.rows import Row, as_text, caseless
from think_twice.text.json_text import bare_json, canonical_json, object_in

_OK = ("ok", "okay", "o.k")
# These judge the answer without giving the right one, so they are never taken for a label that is new.
_VERDICTS = ("yes", "y", "no", "n", "correct", "right", "wrong", "true", "false", "fixed", "x", "good", "bad")
_AS_A_LABEL = re.compile(r"label\s*:\s*(.+)", re.I)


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


class Decisions:
    def __init__(self, sheet: Sheet, labels: Sequence[str] | None) -> None:
        """Without `labels`, they come from the batch's folder, or else from the table."""
        self._sheet = sheet
        settings = sheet.run_settings()
        known = labels or settings.get("labels")
        self._knows_every_label = bool(known)
        self.labels = list(known or sheet.labels_seen)
        self._validator = Validator(settings["schema"]) if "schema" in settings else None

    def verdict(self, row: Row) -> Verdict:
        undecided = Verdict(self._check(row), self._given(row))
        decision = self._sheet.text(row, "decision")
        try:
            if self._sheet.fields:
                return self._of_fields(row, undecided, decision)
            if not decision:
                return _without_decision(undecided)
            if self._is_ok(decision, undecided.given):
                return _confirmed(undecided)
            return self._of_value(row, undecided, decision)
        except ValueError as error:
            return undecided._replace(remark=f"{str(error).rstrip('.')}.", is_unclear=True)

    def _check(self, row: Row) -> str:
        check = caseless(self._sheet.text(row, "check"))
        agreement = caseless(self._sheet.text(row, "agreement"))
        is_cleared = not check and agreement and agreement not in TRUSTED  # People clear what they have done.
        return agreement if is_cleared else check

    def _given(self, row: Row) -> object:
        key, answer = self._sheet.text(row, "key"), self._sheet.text(row, "answer")
        if self.labels:
            return (find_label(key, self.labels) or key) if key else None
        if self._sheet.fields or key.startswith(("{", "[")):
            value = object_in(answer)
            if value is not None:
                return value
        return key or answer or None

    def _is_ok(self, decision: str, given: object) -> bool:
        if caseless(decision) not in _OK:
            return False
        label = find_label(decision, self.labels)
        if label and label != given:
            raise ValueError(
                f"{decision!r} is also a label. Write 'Label: {label}' for it, or else the row's own label"
            )
        return True

    def _of_value(self, row: Row, undecided: Verdict, decision: str) -> Verdict:
        given, remark = undecided.given, ""
        final: object = decision
        if self.labels:
            final, remark = self._label(decision)
        elif caseless(decision) in ("fixed", "?", "wrong"):
            raise ValueError(f"the decision {decision!r} gives no answer. Write `ok`, or the right answer")
        elif isinstance(given, list) or decision.startswith('["'):
            final = listed(decision)
        elif isinstance(given, dict):
            final = _written_object(decision)
        if given is not None and _compared(final, row) == _compared(given, row):
            return _confirmed(undecided)
        return undecided._replace(is_decided=True, final=final, is_wrong=True, remark=remark)

    def _label(self, decision: str) -> tuple[str, str]:
        """The label that `decision` names, and any remark."""
        marked = _AS_A_LABEL.fullmatch(decision)
        written = marked[1] if marked else decision
        if label := find_label(decision, self.labels) or find_label(written, self.labels):
            return label, ""
        close = self._close_label(written)
        is_verdict = caseless(written) in _VERDICTS or not any(map(str.isalnum, written))
        if self._knows_every_label or (not marked and (close or is_verdict)):
            hint = f"Did you mean {close!r}?" if close else "Write `ok`, or the right label."
            unseen = "" if self._knows_every_label else f" If it is a label, write 'Label: {written}'."
            raise ValueError(f"the decision {decision!r} is none of the labels. {hint}{unseen}".rstrip("."))
        # The table shows only the labels that a model chose, and a rare one may be missing.
        return (
            written,
            f"the decision {decision!r} is none of the labels in the table. It is taken as written.",
        )

    def _close_label(self, written: str) -> str | None:
        spellings = {caseless(label): label for label in [*self.labels, "ok"]}
        for close in get_close_matches(caseless(written), spellings, cutoff=0.75):
            if re.sub(r"\d", "", close) != re.sub(r"\d", "", caseless(written)):  # tier3 is no typo of tier2.
                return spellings[close]
        return None

    def _of_fields(self, row: Row, undecided: Verdict, decision: str) -> Verdict:
        given = undecided.given if isinstance(undecided.given, dict) else {}
        edited = self._edited(row, given)
        if decision.startswith("{"):
            edited = _written_object(decision)
        elif decision and caseless(decision) not in (*_OK, "fixed"):
            raise ValueError(
                f"the decision is {decision!r}. Write `ok`, or correct the cells and write `fixed`"
            )
        changed = [name for name in given | edited if not _is_same(given.get(name), edited.get(name))]
        if not decision or caseless(decision) in _OK:
            if changed:
                raise ValueError(f"`{changed[0]}` is not as the model gave it. Write `fixed`, or put it back")
            return _confirmed(undecided) if decision else _without_decision(undecided)
        if misfit := self._validator and self._validator.misfit(edited):
            raise ValueError(f"the fields do not fit the schema: {misfit}")
        remark = "" if changed else "it is marked `fixed`, but no field has changed. It counts as wrong."
        return undecided._replace(
            is_decided=True, final=edited, is_wrong=True, wrong_fields=changed, remark=remark
        )

    def _edited(self, row: Row, given: dict[str, object]) -> dict[str, object]:
        """The object that the row's cells now hold."""
        edited = dict(given)
        for name, header in self._sheet.fields.items():
            usual_type = self._sheet.field_types.get(name, object)
            try:
                value = value_in(row.cells.get(header), given.get(name), usual_type, row.origin)
            except ValueError as error:
                raise ValueError(f"in `{header}`, {error}") from None
            if value is not None or name in given:
                edited[name] = value
        return edited


def _without_decision(undecided: Verdict) -> Verdict:
    return undecided if undecided.check else undecided._replace(final=undecided.given)


def _confirmed(undecided: Verdict) -> Verdict:
    if undecided.given is None and undecided.check != "blank":
        raise ValueError("the decision is `ok`, but the row has no answer. Write the right one")
    return undecided._replace(is_decided=True, final=undecided.given)


def _written_object(decision: str) -> dict[str, object]:
    if not isinstance(value := bare_json(decision), dict):
        raise ValueError(f"the decision is {decision[:60]!r}. Write `ok`, or the right JSON object")
    return value


def _is_same(a: object, b: object) -> bool:
    return a is b or canonical_json(a) == canonical_json(b)


def _compared(value: object, row: Row) -> object:
    """A spelling in which case, a number's form and the order of several labels do not count."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return set(map(caseless, value))
    if isinstance(value, list | dict):
        return canonical_json(value)
    text = as_text(value)
    with suppress(ValueError):
        text = plain_number(text, row.origin, others_have_decimal_commas=False)
    return caseless(re.sub(r"^(-?\d+)\.0+$|^(-?\d+\.\d*?[1-9])0+$", r"\1\2", text))
