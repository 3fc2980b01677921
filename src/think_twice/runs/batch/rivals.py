"""What the other answers to a row said, for the person who checks it."""

from itertools import takewhile

from think_twice.core.records import Record, all_rounds
from think_twice.rules.fields import ABSENT, field_at, path_names
from think_twice.runs.batch.columns import BETWEEN_RIVALS
from think_twice.runs.tables.rows import as_json
from think_twice.text.json_text import canonical_json, object_in


def rival_of(record: Record) -> str | None:
    rounds = all_rounds(record)
    value = object_in(record["answer"] or "")
    if isinstance(value, dict) and record["disputed"]:
        others = [object_in(each["answer"] or "") for each in rounds if each["key"] is not None]
        rivals = _other_values(value, [each for each in others if isinstance(each, dict)], record["disputed"])
    else:
        rivals = [each["key"] for each in rounds if each["key"] is not None and each["key"] != record["key"]]
    return BETWEEN_RIVALS.join(dict.fromkeys(rivals)) or None


def _other_values(value: object, others: list[dict[str, object]], disputed: list[str]) -> list[str]:
    found = []
    for path in dict.fromkeys(map(_outside_lists, disputed)):
        ours = field_at(value, path)
        for theirs in (field_at(other, path) for other in others):
            if _spelled(theirs) != _spelled(ours):
                found.append(f"{path}: {'(absent)' if theirs is ABSENT else as_json(theirs)}")
    return found


def _outside_lists(path: str) -> str:
    """A list is shown whole, as an item's position means little once another is added."""
    first, *rest = path_names(path)
    return ".".join([first, *takewhile(lambda name: not name.isdecimal(), rest)])


def _spelled(value: object) -> str | None:
    return None if value is ABSENT else canonical_json(value)
