"""Show text that a model or a file wrote as text, never as markup or control codes."""

import re

from rich import box
from rich.console import Console
from rich.table import Column, Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 60) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_table(out: Console, title: str, columns: list[str], rows: list[list[str]], note: str) -> None:
    out.print(printable(title), style="bold")
    headers = [
        Column(column, justify="right" if index else "left", overflow="fold")
        for index, column in enumerate(columns)
    ]
    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*row)
    out.print(table)
    out.print(f"{note}\n" if note else "", style="dim")
