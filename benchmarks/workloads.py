"""The questions and replies of `features.py`, in a small and a large size. They are made up at random."""

import json
import random
from typing import NamedTuple

VOCABULARY = """the a of and to in that for with each order parcel price total week supplier delivery invoice
customer warehouse because however so first then next check again remaining weight route discount stock
café naïve answer analysis (see above) 12 3.5 1,200 48% x=4 <b> **note** `code` don't "quoted" →"""
WORDS = VOCABULARY.split()


class Size(NamedTuple):
    question: int
    """In words, as are the next two."""
    reasoning: int
    answer: int
    labels: int
    lines: int
    """Of an invoice, or of a refund."""
    turns: int


SIZES = {
    "small": Size(question=40, reasoning=150, answer=40, labels=5, lines=3, turns=8),
    "large": Size(question=8000, reasoning=15_000, answer=1500, labels=200, lines=300, turns=200),
}


def prose(words: int, chance: random.Random) -> str:
    """Sentences of twelve words, four to a paragraph."""
    sentences = [" ".join(chance.choices(WORDS, k=12)).capitalize() + "." for _ in range(words // 12)]
    return "\n\n".join(" ".join(sentences[start : start + 4]) for start in range(0, len(sentences), 4))


def labels(size: Size) -> dict[str, str]:
    return {f"queue {number}": prose(12, random.Random(number)) for number in range(size.labels)}


def invoice(size: Size) -> dict:
    lines = [{"item": f"part {number}", "euros": number + 0.5} for number in range(size.lines)]
    return {"customer": "Ortega & Sons", "lines": lines}


def reply(kind: str, size: Size, chance: random.Random) -> dict:
    """An assistant's message. Replies of one kind have the same answer, in other words."""
    if kind == "reading":
        return {"content": "Lisbon"}
    if kind == "object":
        return {"content": json.dumps(invoice(size), indent=chance.choice([None, 1, 2]))}
    if kind == "call":
        function = {"name": "refund", "arguments": json.dumps(invoice(size))}
        call = {"index": 0, "id": f"call_{chance.random()}", "type": "function", "function": function}
        return {"content": None, "tool_calls": [call]}
    ending = {
        "box": "So the total is \\boxed{1284.50}.",
        "other box": "So the total is \\boxed{1310}.",
        "words": "The parcel should go through Lisbon, as it is nearest.",
        "label": "Label: queue 3",
    }[kind]
    thoughts = prose(size.reasoning, chance)
    return {"content": f"<think>\n{thoughts}\n</think>\n\n{prose(size.answer, chance)}\n\n{ending}"}
