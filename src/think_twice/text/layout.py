"""Tell a text's layout, which means nothing, from its indentation, which can change a program."""

import re

_BULLET = re.compile(r"^([ \t]{0,12})[*•] ", re.M)
# Each choice looks behind only after its first character. That lets the search skip all other text.
_HEADING_OR_BOLD = re.compile(r"#(?<=^#)#{1,5} |\*(?<![\w)\]]\*)\*(\w[^*\n]{0,200}+)\*\*(?![\w(])", re.M)
_INDENTED_LINE = re.compile(r"\n[ \t]++\S")


def plain_text(text: str) -> str:
    """`text` without its spacing and Markdown layout. Indentation stays."""
    text = text.strip()
    if "```" in text:  # In code, Markdown's marks mean something too.
        return _without_blank_lines(text)
    if "* " in text or "• " in text:
        text = _BULLET.sub(r"\1- ", text)
    text = _HEADING_OR_BOLD.sub(r"\1", text)
    return _without_blank_lines(text) if is_indented(text) else " ".join(text.split())


def trimmed(text: str) -> str:
    """`text` without the space around it, unless that is the indentation of its first line."""
    stripped = text.strip()
    if not text[:1].isspace():
        return stripped
    margin = text[: len(text) - len(text.lstrip())].rpartition("\n")[2]
    # Some models put a space or two before any reply.
    least = 2 if "\n" in stripped else 4
    is_indentation = len(margin.expandtabs(4)) >= least
    return margin + stripped if stripped and is_indentation else stripped


def is_indented(text: str) -> bool:
    """Whether any line after the first is indented."""
    return bool(_INDENTED_LINE.search(text))


def _without_blank_lines(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.splitlines() if line.strip())
