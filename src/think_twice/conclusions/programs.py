"""Tell whether a reply's fenced code is its answer, or only illustrates it."""

import re

from think_twice.text.code import SHELLS, Block

_MAX_LEAD_IN = 200  # Characters. Prose this short beside code only introduces it.
_MAX_SHELL_LEAD_IN = 80
_PRESENTS_CODE = re.compile(
    r"\b(?:this|the following|here(?: is|['’]s) (?:the|a|an|my)|the (?=\w+ (?:above|below)))"
    r" ?(?:\w+ ){0,2}(?:query|code|function|script|program|implementation|statement|json|object)\b",
    re.I,
)


def is_substance(blocks: tuple[Block, ...], prose: str) -> bool:
    """Whether the code is the answer, and the prose only presents it."""
    code = "\n".join(block.code for block in blocks)
    prose_length = len(prose.strip())
    if not code.strip():
        return False
    if all(block.language in SHELLS for block in blocks):  # Commands often end a piece of advice.
        return len(code) >= 2 * prose_length or prose_length <= _MAX_SHELL_LEAD_IN
    if prose_length <= max(_MAX_LEAD_IN, len(code)):
        return True
    is_a_program = code.count("\n") >= 8 or bool(_PRESENTS_CODE.search(prose))
    return is_a_program and prose_length <= 8 * len(code)
