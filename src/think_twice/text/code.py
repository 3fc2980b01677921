"""Find the code in an answer, and spell it so that layout does not count."""

import ast
import re
import warnings
from functools import lru_cache
from typing import NamedTuple

_MAX_PARSED_CODE = 20_000  # Characters. Longer programs compare as text.

_FENCE_LINE = re.compile(r"^[ \t]{0,8}(?P<ticks>`{3,})(?P<language>[^`\n]{0,40})$", re.M)
SHELLS = ("bash", "sh", "shell", "console", "zsh", "powershell")
_NOT_CODE = ("text", "txt", "plain", "plaintext", "markdown", "md", "output", "log", "math", "json")
# Without a language on its fence, a block is code if a line opens or ends as only a statement does.
_STATEMENT = re.compile(r"^(?:def|class|import|from \S+ import|#include) |(?:[;{]|\):)$", re.M)
_DIFF_HEADER = re.compile(r"^@@ .{0,80}@@", re.M)
_SQL_VERB = re.compile(r"\b(?:select|insert|update|delete|create|alter|drop)\b", re.I)
# Dots that stand for what is left out: alone, opening a line of words, or at either end of a comment.
_ELISION = re.compile(
    r"(?:^|#|//|--|/\*)[ \t]{0,40}[(\[]?(?:\.{3}|…)(?![\w.\[(]{1,80}+(?! [a-z]))"
    r"|^[ \t]{0,40}(?:#|//|--)[^\n]{0,80}(?:\.{3}|…)$",
    re.M,
)
_SQL_OPENING = re.compile(
    r"(?:select\s.{1,2000}?\sfrom|with\s+(?:recursive\s+)?\w+\s+as(?=\s*\()|insert\s+into|update\s+\S+\s+set"
    r"|delete\s+from|(?:create|alter|drop)\s+(?:table|index|view))\b",
    re.I | re.S,
)
_SQL_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))"""
    r"""|(?P<quoted>'(?:[^'\\]|\\.|'')*+'?|"[^"]*"?|`[^`]*`?|\$\$.*?(?:\$\$|\Z))"""
    r"|[\w.]+|[<>=!|:]+|\S",
    re.S,
)


class Block(NamedTuple):
    language: str
    code: str


@lru_cache(maxsize=8)  # Several rules split the same reply.
def split_code(text: str) -> tuple[str, tuple[Block, ...]]:
    """The text outside fenced blocks, and the blocks."""
    if "```" not in text:
        return text, ()
    prose = []
    blocks = []
    position = 0
    opener = None
    for fence in _FENCE_LINE.finditer(text):
        if opener is None:
            opener = fence
        elif len(fence["ticks"]) >= len(opener["ticks"]) and not fence["language"].strip():
            prose.append(text[position : opener.start()])
            code = text[opener.end() + 1 : fence.start()].rstrip()
            blocks.append(Block(opener["language"].strip().lower(), code))
            position = fence.end()
            opener = None
    return "".join([*prose, text[position:]]), tuple(blocks)


def without_fence_margin(text: str) -> str:
    """A block in a list item is indented as a whole, fence and all. That is no part of its code."""
    fence = _FENCE_LINE.search(text)
    margin = fence[0].partition("`")[0] if fence else ""
    return text.replace(f"\n{margin}", "\n") if margin else text


def is_bare_sql(text: str) -> bool:
    """Whether unfenced text is a query, and not a sentence such as "Select a file from the menu."."""
    opening = _SQL_OPENING.match(text)
    if not opening or text.endswith("."):
        return False
    return text[:4].isupper() or text[:4].islower() or text.endswith(";")


def code_key(block: Block) -> str:
    """Python by its syntax tree, SQL by its tokens, and any other language as it is written."""
    language, code = block
    if len(code) > _MAX_PARSED_CODE:
        return code
    if "sql" in language or (not language and is_bare_sql(code.strip())):
        return _sql_key(code)
    return _python_key(block) or code


def is_code(block: Block) -> bool:
    """Whether a block holds a program, and not text, a table or a program's output."""
    if not block.code.strip() or block.language in _NOT_CODE:
        return False
    return bool(block.language or is_bare_sql(block.code.strip()) or _STATEMENT.search(block.code))


def is_piece(block: Block, prose: str) -> bool:
    """Whether the code's shape shows that it is only a part of a program, or a change to one."""
    language, code = block
    is_indented = code.lstrip("\n")[:1].isspace()
    if language in ("diff", "patch") or is_indented or _DIFF_HEADER.search(code):
        return True
    if _ELISION.search(f"{code}\n{prose}"):
        return True
    if "sql" in language or is_bare_sql(code.strip()):
        return not _SQL_VERB.search(code)
    if language.startswith("py") and len(code) <= _MAX_PARSED_CODE and not _is_whole_python(code):
        return True
    # Two opposite pieces of advice often end in the same command.
    return bool(prose.strip()) and "\n" not in code and language in SHELLS


def _python_key(block: Block) -> str | None:
    if block.language not in ("", "py", "python", "python3"):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # The parser warns about the model's escapes.
            return ast.unparse(ast.parse(block.code))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _is_whole_python(code: str) -> bool:
    """It is compiled, and never run. Unlike parsing, that also refuses a `return` outside a function."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(code, "<reply>", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _sql_key(code: str) -> str:
    tokens = (token for token in _SQL_TOKEN.finditer(code) if not token["comment"])
    return " ".join(token["quoted"] or token[0].lower() for token in tokens).rstrip("; ") or code
