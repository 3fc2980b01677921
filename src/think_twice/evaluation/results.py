"""What a run stores about each round: the reply, and the small graded result that analysis reads."""

import re
from typing import Any, NamedTuple, NotRequired

from langchain_core.messages import AIMessage
from typing_extensions import TypedDict

from think_twice.core.records import Status, WorkingRound
from think_twice.text.answers import Comparable, is_sentence
from think_twice.text.reasoning import strip_reasoning

WORDS = ("but", "wait", "maybe", "therefore")
# Each pattern opens with its word, which is sought many times faster than a word boundary.
_PATTERNS = {word: re.compile(rf"{word}\b(?<!\w{word})") for word in WORDS}


class ChainId(NamedTuple):
    benchmark: str
    id: str
    sample: int


class InChain(TypedDict):
    benchmark: str
    id: str
    sample: int


class StoredReply(InChain):
    record: WorkingRound
    message: dict[str, Any]


class Result(InChain):
    round: int
    status: Status
    key: str | None
    correct: bool
    unread: NotRequired[bool]
    """The reply is complete, but the grader found no answer in it. Older runs do not say."""
    input_tokens: int
    output_tokens: int
    estimated: bool
    seconds: float
    agrees: bool
    compared_as: Comparable | None
    """Two answers to a question agree if these match, under the user's own `key` or `agree` too."""
    is_plain: NotRequired[bool]
    """A vote needs nothing else from the reply, as it does from a sentence or a fallback model's answer."""
    words: dict[str, int] | None
    """`None` where the provider hid the reasoning."""
    reply_at: int


class Grade(NamedTuple):
    correct: bool = False
    unread: bool = False


class Comparison(NamedTuple):
    key: str | None = None
    compared_as: Comparable | None = None
    agrees: bool = False


def chain_id(row: InChain) -> ChainId:
    return ChainId(row["benchmark"], row["id"], row["sample"])


def make_result(reply: StoredReply, reply_at: int, grade: Grade, comparison: Comparison) -> Result:
    record = reply["record"]
    is_worded = record["status"] == "patch" or bool(record["answer"] and is_sentence(record["answer"]))
    return {
        "benchmark": reply["benchmark"],
        "id": reply["id"],
        "sample": reply["sample"],
        "round": record["round"],
        "status": record["status"],
        "key": comparison.key,
        "correct": grade.correct,
        "unread": grade.unread,
        "input_tokens": record["input_tokens"],
        "output_tokens": record["output_tokens"],
        "estimated": record.get("estimated", False),
        "seconds": record["seconds"],
        "agrees": comparison.agrees,
        "compared_as": comparison.compared_as,
        "is_plain": not is_worded and not record.get("fallback"),
        "words": _count_words(AIMessage(**reply["message"])),
        "reply_at": reply_at,
    }


def _count_words(message: AIMessage) -> dict[str, int] | None:
    reply = strip_reasoning(message)
    reasoning = reply.reasoning or (message.text if reply.truncated else "")
    details = message.usage_metadata.get("output_token_details", {}) if message.usage_metadata else {}
    if len(reasoning.encode(errors="replace")) <= details.get("reasoning", 0):  # Nothing, or only a summary.
        return None
    text = f"{reasoning} {reply.answer or ''}".lower()
    return {word: len(pattern.findall(text)) for word, pattern in _PATTERNS.items()}
