"""Read 1.3 MB of output that a model stuck in a loop might write, and then a usual reply."""

import time

from benchmarks.tools import judge
from think_twice import same_answer, strip_reasoning
from think_twice.text.labels import label_copied, labels_stated
from think_twice.text.values import is_long, value_by_rule, value_copied
from think_twice.text.wrappers import without_stray_tags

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
PIECES += ["1 + 1 = ", "1,", "**1** ", "#### 1\n", "Label: a\n", "A. ", "(a) ", "option A is correct ", "."]
PIECES += [
    "[[A]] ",
    "[[",
    "# ...",
    ". Verdict: ",
    "A, ",
    "\\pi ",
    "১",
    "[1.5],",
    '"',
    "'",
    "/*",
    "$$",
    "select ",
    "１",
    "正确",
    "1 km per ",
    "<|begin_of_box|>",
    "answer\n",
    "a, b or (",
    "Label: a, ",
]
SURROUNDINGS = [
    ("", ""),
    ("</think>\\boxed{", "}"),
    ("```sql\n", "\n```"),
    ("```\n", "\n```"),
    ("Answer: ", ""),
    ("\\boxed{1}", "\\boxed{2}"),
]
SIZES = [1_300_000, 19_000, 900]  # Some readers take only shorter texts, and those cost them most.


def seconds(text: str) -> float:
    started = time.process_time()
    answer = strip_reasoning(text).answer or text
    same_answer(answer, f"{answer}.")
    value_by_rule(without_stray_tags(answer), "Which is it?")
    labels_stated(answer, ["billing", "shipping"])
    label_copied("billing", answer, ["billing", "shipping"])
    is_long("take breaks", answer)
    value_copied("1.5", answer)
    return time.process_time() - started


def microseconds_to_read(reply: str, count: int = 5000) -> float:
    replies = [reply % number for number in range(count)]  # All different, so that none is in the cache.
    started = time.process_time()
    for each in replies:
        value_by_rule(each, "")
    return (time.process_time() - started) / count * 1e6


timings = {
    repr(opening + piece): max(seconds(opening + piece * (size // len(piece)) + closing) for size in SIZES)
    for piece in PIECES
    for opening, closing in SURROUNDINGS
}
slowest = max(timings, key=timings.get)
judge(
    (f"degenerate text, CPU seconds for the slowest of {len(timings)}, {slowest}", timings[slowest], 2),
    ("microseconds to read a short reply with a box", microseconds_to_read("So it is \\boxed{%d}."), 100),
    ("microseconds to read a short stated answer", microseconds_to_read("The answer is %d."), 100),
)
