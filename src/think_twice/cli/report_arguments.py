"""The flags of `report` and `recommend`. It imports nothing heavy, so that `--help` is instant."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from pathlib import Path

from think_twice.cli.argument_types import count, positive_number


def add_report(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--regrade", action="store_true", help="first grade the stored replies again")
    add_no_sandbox(parser)


def add_recommend(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="one run, or one for each model")
    parser.add_argument(
        "--tolerance",
        type=_amount,
        metavar="POINTS",
        help="the accuracy that a cheaper setting may lose; default between models: 1",
    )
    parser.add_argument(
        "--price",
        dest="prices",
        type=_price,
        action="append",
        default=[],
        metavar="MODEL=IN,OUT",
        help="dollars for a million tokens; a third figure is for cached input; repeatable",
    )
    parser.add_argument("--budget", type=count, metavar="TOKENS", help="the most per question, on average")
    parser.add_argument(
        "--seconds", type=positive_number, metavar="S", help="the longest wait per question, on average"
    )
    parser.add_argument("--all", action="store_true", help="also list the settings that others beat")
    parser.add_argument("--json", action="store_true", help="print the recommendation as JSON")


def add_no_sandbox(parser: ArgumentParser) -> None:
    parser.add_argument("--no-sandbox", action="store_true", help="unsafe: run model-written code unconfined")


def _amount(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"must be 0 or a positive number, got {text!r}")


def _price(text: str) -> tuple[str, tuple[float, float, float]]:
    """A model's name, and its price for input, output and cached input."""
    model, _, figures = text.rpartition("=")
    with suppress(ArgumentTypeError):
        match list(map(_amount, figures.split(","))):
            case [read, written] if model:
                return model, (read, written, read)
            case [read, written, cached] if model:
                return model, (read, written, cached)
    raise ArgumentTypeError(f"must look like my-model=0.15,0.60, got {text!r}")
