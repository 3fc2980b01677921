"""The flags of `report` and `recommend`. It imports nothing heavy, so that `--help` is instant."""

from argparse import ArgumentParser
from pathlib import Path

from think_twice.cli.argument_types import count, positive_number


def add_report(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--regrade", action="store_true", help="first grade the stored replies again")
    add_no_sandbox(parser)


def add_recommend(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--budget", type=count, metavar="TOKENS", help="the most per question, on average")
    parser.add_argument(
        "--seconds", type=positive_number, metavar="S", help="the longest wait per question, on average"
    )
    parser.add_argument("--all", action="store_true", help="list every setting, not only the frontier")


def add_no_sandbox(parser: ArgumentParser) -> None:
    parser.add_argument("--no-sandbox", action="store_true", help="unsafe: run model-written code unconfined")
