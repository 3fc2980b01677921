"""Numbers on the command line."""

import math
from argparse import ArgumentTypeError
from contextlib import suppress


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"must be a positive whole number, got {text!r}")
    return int(text)


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"must be 0 or a positive whole number, got {text!r}")
    return int(text)


def positive_number(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"must be a positive number, got {text!r}")
