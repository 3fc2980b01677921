"""The columns that `batch` adds to a table. `audit` finds them again by their names alone."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from think_twice.runs.tables.rows import column_name

PREFIX = "think_twice_"
OUTCOME = ("answer", "key", "agreement", "output_tokens", "error")
REVIEW = ("sample_number", "check", "rival", "decision")
BETWEEN_RIVALS = " | "  # A label may hold a comma.


class Headers(NamedTuple):
    """The header of each added column."""

    outcome: dict[str, str]
    fields: dict[str, str]
    review: dict[str, str]

    def listed(self) -> list[str]:
        return [*self.outcome.values(), *self.fields.values(), *self.review.values()]


def added_headers(columns: Iterable[str], fields: Sequence[str], *, has_objects: bool) -> Headers:
    """The columns are named in order, so that a later one never changes the name of an earlier one."""
    taken = set(map(column_name, columns))
    prefix = ""
    while any(prefix + name in taken for name in OUTCOME):
        prefix += PREFIX
    outcome = {name: prefix + name for name in OUTCOME}
    if has_objects:
        outcome["disputed"] = prefix + "disputed"
        while outcome["disputed"] in taken:
            outcome["disputed"] = PREFIX + outcome["disputed"]
    taken.update(outcome.values())

    def claimed(names: Sequence[str]) -> dict[str, str]:
        headers = {}
        for name in names:
            headers[name] = free_header(name, taken)
            taken.add(column_name(headers[name]))
        return headers

    return Headers(outcome, claimed(fields), claimed(REVIEW))


def free_header(name: str, columns: Collection[str]) -> str:
    """`name`, with more prefixes than any column of that name has. That is how it is found again."""
    latest = latest_header(name, columns)
    return name if latest is None else PREFIX * (_prefixes(latest) + 1 - _prefixes(name)) + name


def latest_header(name: str, columns: Iterable[str]) -> str | None:
    """Of the columns that go by `name`, the one that was added last."""
    return max((each for each in columns if _bare(each) == _bare(name)), key=_prefixes, default=None)


def outcome_headers(columns: Sequence[str]) -> dict[str, str]:
    """Those of OUTCOME, which share one prefix. If two sets are as complete, the later is ours."""
    by_prefixes: dict[int, dict[str, str]] = {}
    for header in reversed(columns):
        if _bare(header) in OUTCOME:
            by_prefixes.setdefault(_prefixes(header), {})[_bare(header)] = header
    return max(by_prefixes.values(), key=len, default={})


def _bare(header: str) -> str:
    return column_name(header)[len(PREFIX) * _prefixes(header) :]


def _prefixes(header: str) -> int:
    count = 0
    while column_name(header).startswith(PREFIX * (count + 1)):
        count += 1
    return count
