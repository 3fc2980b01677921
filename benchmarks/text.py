"""Strip and compare 1.3 MB of output that a model stuck in a loop might write."""

import time

from benchmarks.tools import judge
from think_twice import same_answer, strip_reasoning

PIECES = [
    "<think>",
    "</think>",
    "<think></think>",
    "a <think> ",
    "\\boxed{",
    "\\boxed{1}",
    "{",
    "[",
    "(",
    "}",
]
PIECES += ["`", "```\n", "9", " ", "\n", "<answer>", "answer: ", "*"]


def seconds(text: str) -> float:
    started = time.perf_counter()
    answer = strip_reasoning(text).answer or text
    same_answer(answer, f"{answer}.")
    return time.perf_counter() - started


timings = {
    repr(opening + piece): seconds(opening + piece * (1_300_000 // len(piece)) + closing)
    for piece in PIECES
    for opening, closing in [("", ""), ("</think>\\boxed{", "}")]
}
slowest = max(timings, key=timings.get)
judge((f"degenerate text, seconds for the slowest of {len(timings)}, {slowest}", timings[slowest], 2))
