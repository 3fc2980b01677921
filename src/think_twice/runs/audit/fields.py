"""A decision about a row's fields, which a person corrects in their cells."""

from think_twice.runs.audit.cells import value_in
from think_twice.runs.audit.sheet import Sheet
from think_twice.runs.audit.verdicts import Verdict, is_fixed, is_ok, written_object
from think_twice.runs.schemas import Validator
from think_twice.runs.tables.rows import Row
from think_twice.text.json_text import canonical_json


def verdict_on_fields(
    undecided: Verdict, decision: str, row: Row, sheet: Sheet, validator: Validator | None
) -> Verdict:
    given = undecided.given if isinstance(undecided.given, dict) else {}
    if not decision or is_ok(decision):
        changed = _changed(given, _edited(given, row, sheet, sheet.fields))
        if changed:
            raise ValueError(f"`{changed[0]}` is not as the model gave it. Write `fixed`, or put it back")
        return undecided.confirmed() if decision else undecided.untouched()

    if is_fixed(decision):
        final = _edited(given, row, sheet, sheet.fields | sheet.possible_fields)
    elif decision.startswith("{"):
        final = written_object(decision)
    else:
        raise ValueError(f"the decision is {decision!r}. Write `ok`, or correct the cells and write `fixed`")
    if validator:
        final = _fitting(final, validator)
    changed = _changed(given, final)
    remark = "" if changed else "it is marked as corrected, but no field has changed. It counts as wrong."
    return undecided.corrected(final, remark)._replace(wrong_fields=changed)


def _edited(given: dict[str, object], row: Row, sheet: Sheet, headers: dict[str, str]) -> dict[str, object]:
    """The object that the row's cells now hold."""
    edited = dict(given)
    for name, header in headers.items():
        usual_type = sheet.field_types.get(name, object)
        try:
            value = value_in(row.cells.get(header), given.get(name), usual_type, row.origin)
        except ValueError as error:
            raise ValueError(f"in `{header}`, {error}") from None
        if value is not None or name in given:
            edited[name] = value
    return edited


def _fitting(value: dict[str, object], validator: Validator) -> dict[str, object]:
    """A cell that was cleared is null or, where the schema allows no null, an absent field."""
    misfit = validator.misfit(value)
    if not misfit:
        return value
    without_nulls = {name: each for name, each in value.items() if each is not None}
    if validator.misfit(without_nulls):
        raise ValueError(f"the fields do not fit the schema: {misfit}")
    return without_nulls


def _changed(given: dict[str, object], edited: dict[str, object]) -> list[str]:
    def is_same(a: object, b: object) -> bool:
        return a is b or canonical_json(a) == canonical_json(b)

    return [name for name in given | edited if not is_same(given.get(name), edited.get(name))]
