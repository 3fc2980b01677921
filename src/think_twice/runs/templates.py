"""Templates such as `Ticket: {body}`. A column's name in braces is filled in, and JSON is left alone."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache

from think_twice.runs.tables.rows import column_name

_BRACED = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")
_PLAIN_NAME = re.compile(r"""[^\W\d][^"':,\n]*""")
_JSON_MEMBER = re.compile(r'\s*"[^"]*"\s*:')
# As in `{price:.2f}`, `{day:%d %B}` or `{name!r}`, but not `{team: "billing"}`.
_FORMATTED = re.compile(r"""(.+?)(?:![rsa](?::.*)?|:[^\s"'].*|: (?:[<>^,]|\d*\.\d+[a-z%]).*)""")


def possible_names(template: str) -> list[str]:
    """The columns that `template` may name, before the file is read. The likeliest come first."""
    braced = [each for each in _braced(template) if each.strip() and not _JSON_MEMBER.match(each)]
    braced.sort(key=lambda each: not _PLAIN_NAME.fullmatch(each))
    unformatted = [found[1] for found in map(_FORMATTED.fullmatch, braced) if found]
    return [column_name(name) for name in (*braced, *unformatted)]


@lru_cache(64)
def placeholders(template: str, columns: tuple[str, ...]) -> list[str]:
    """All that is meant to be filled in, whether or not it is among `columns`."""
    found = []
    for braced in _braced(template):
        name, formatted = column_name(braced), _FORMATTED.fullmatch(braced)
        unformatted = column_name(formatted[1]) if formatted else name
        if formatted and name not in columns and unformatted in columns:
            raise ValueError(
                f"--prompt has {{{braced}}}, but a cell is filled in as it is. Write {{{formatted[1]}}}."
            )
        if name and (name in columns or _PLAIN_NAME.fullmatch(braced) or _is_misspelt(unformatted, columns)):
            found.append(braced)
    for name in columns:
        if set(name) & set("{}") and f"{{{name}}}" in template.lower():
            raise ValueError(f"--prompt cannot fill in `{name}`. Rename that column, without braces.")
    return found


def fill(template: str, values: Mapping[str, str]) -> str:
    doubles_braces = "{{" in template  # Otherwise `}}` is the end of some nested JSON.
    parts = ["{{", "}}", *(f"{{{name}}}" for name in values)]

    def filled(part: re.Match[str]) -> str:
        if part[0] in ("{{", "}}"):
            return part[0][0] if doubles_braces else part[0]
        return values[part[0][1:-1]]

    return re.sub("|".join(map(re.escape, parts)), filled, template)


def as_format_string(template: str, names: Collection[str]) -> str:
    """The same template with every plain brace doubled, as `str.format` and LangChain need."""
    marked = fill(template, {name: f"\0{name}\1" for name in names})
    return marked.replace("{", "{{").replace("}", "}}").replace("\0", "{").replace("\1", "}")


def _braced(template: str) -> Iterator[str]:
    return (part[1] for part in _BRACED.finditer(template) if part[1])


def _is_misspelt(name: str, columns: tuple[str, ...]) -> bool:
    if '"' in name or not any(map(str.isalpha, name)):  # JSON, or a number.
        return False
    if name.partition(":")[0].strip("' ") in columns:  # An example of an answer, as in `{category: ...}`.
        return False
    return bool(get_close_matches(name, columns, n=1, cutoff=0.8))
