"""The `think-twice` command. Each subcommand's module is imported only when it runs."""

import logging
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper

from think_twice.cli.arguments import build_parser
from think_twice.runs import import_extra


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    logging.getLogger("think_twice").addHandler(logging.NullHandler())  # Commands report failures themselves.
    if isinstance(sys.stdout, TextIOWrapper):  # A narrow locale must not cost the user an answer.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        module, _, function = arguments.function.partition(":")
        status: int = getattr(import_extra(f"{__name__}.{module}", "This command needs"), function)(arguments)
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
        from think_twice.cli.terminal import printable
        from think_twice.core.errors import describe

        print(f"think-twice: {printable(describe(error))}", file=sys.stderr)
        return 1
