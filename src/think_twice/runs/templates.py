"""Templates such as `Ticket: {body}`. They are Python's format strings, but may also hold plain JSON."""

import re
from collections.abc import Mapping

_PART = re.compile(r"""\{\{|\}\}|\{([^\W\d][^{}"':,\n]*)\}""")


def placeholders(template: str) -> list[str]:
    return [part[1] for part in _PART.finditer(template) if part[1]]


def fill(template: str, values: Mapping[str, str]) -> str:
    doubles_braces = "{{" in template  # Otherwise `}}` is the end of some nested JSON.

    def filled(part: re.Match[str]) -> str:
        if part[1]:
            return values[part[1]]
        return part[0][0] if doubles_braces else part[0]

    return _PART.sub(filled, template)


def as_format_string(template: str) -> str:
    """The same template with every plain brace doubled, as `str.format` and LangChain need."""
    marked = fill(template, {name: f"\0{name}\1" for name in placeholders(template)})
    return marked.replace("{", "{{").replace("}", "}}").replace("\0", "{").replace("\1", "}")
