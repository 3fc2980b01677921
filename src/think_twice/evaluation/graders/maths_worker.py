"""Runs math-verify as a process of its own: one power tower would freeze the process that it is in."""

import faulthandler
import json
import sys
from typing import Any

from math_verify import LatexExtractionConfig, parse, verify
from sympy import Expr, Float

SECONDS = 5
MEMORY_BYTES = 2 * 2**30


def are_equal(reference: str, value: str) -> bool:
    expected, given = (
        parse(f"\\boxed{{{text.strip('$')}}}", [LatexExtractionConfig()], parsing_timeout=None)
        for text in (reference, value)
    )
    if not verify(expected, given, timeout_seconds=None):
        return False
    return not _are_different_small_numbers(expected[0], given[0])


def _are_different_small_numbers(a: Any, b: Any) -> bool:
    """math-verify rounds, and so finds all tiny numbers equal."""
    if not all(isinstance(each, Expr) and each.is_number for each in (a, b)):
        return False
    a, b = (abs(each.evalf(30)) for each in (a, b))
    return all(isinstance(each, Float) or each == 0 for each in (a, b)) and bool(
        max(a, b) < 1e-3 and abs(a - b) > max(a, b) * 1e-4
    )


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    are_equal("x + 1", "1 + x")  # The first call loads the parser, which must not count against an answer.
    print("ready", flush=True)
    for line in sys.stdin:
        faulthandler.dump_traceback_later(SECONDS, exit=True)  # Works even while C code holds the GIL.
        print(are_equal(*json.loads(line)), flush=True)
        faulthandler.cancel_dump_traceback_later()
