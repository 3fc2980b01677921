"""The `think-twice` command. Each subcommand's module is imported only when it runs."""

import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from types import ModuleType

from think_twice.cli.arguments import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    logging.getLogger("think_twice").addHandler(logging.NullHandler())  # Commands report failures themselves.
    if isinstance(sys.stdout, TextIOWrapper):  # A narrow locale must not cost the user an answer.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = _load(arguments.module).run(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # The reader has left, as `head` does. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.environ.get("THINK_TWICE_DEBUG"):
            raise
        print(f"think-twice: {_explain(error)}", file=sys.stderr)
        return 1


def _load(module: str) -> ModuleType:
    try:
        return import_module(f"think_twice.cli.{module}")
    except ModuleNotFoundError as error:  # Only `ask` and `batch` run on the base install.
        raise ImportError(
            f"This command needs the `eval` extra ({error.name} is missing). "
            "In a clone of think-twice, run: pip install '.[eval]'"
        ) from None


def _explain(error: Exception) -> str:
    from think_twice.cli.terminal import printable
    from think_twice.core.errors import describe

    return printable(describe(error))
