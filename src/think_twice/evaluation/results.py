"""The small graded result that a run stores for each round. Analysis reads these, and seldom a reply."""

import hashlib
import re
from collections.abc import Mapping
from typing import NamedTuple, NotRequired

from langchain_core.messages import AIMessage
from typing_extensions import TypedDict

from think_twice.core.records import Cost, Status
from think_twice.rules.course import Judged
from think_twice.rules.rounds import Reading, StoredRound, compared_text, key_of
from think_twice.text.json_text import object_in
from think_twice.text.reasoning import strip_reasoning

WORDS = ("but", "wait", "maybe", "therefore")
# Each pattern opens with its word, which is sought many times faster than a word boundary.
_PATTERNS = {word: re.compile(rf"{word}\b(?<!\w{word})") for word in WORDS}
_LONGEST_KEY = 100

QuestionId = tuple[str, str]
"""Its benchmark, and its id there."""


class ChainId(NamedTuple):
    benchmark: str
    id: str
    sample: int

    @property
    def question(self) -> QuestionId:
        return self.benchmark, self.id


class Result(TypedDict):
    benchmark: str
    id: str
    sample: int
    round: int
    status: Status
    key: str | None
    reading: NotRequired[Reading]
    """Under the user's `agree`, its `like` holds across all the samples of the question."""
    reader: NotRequired[Cost]
    lacks_reading: NotRequired[bool]
    """It needs the reader, but was graded when no model was at hand."""
    correct: bool
    unread: NotRequired[bool]
    """The reply is complete, but the grader found no answer in it. Older runs do not say."""
    input_tokens: int
    cached_tokens: NotRequired[int]
    output_tokens: int
    estimated: bool
    seconds: float
    fallback: NotRequired[bool]
    is_plain: NotRequired[bool]
    """The rules need only its key, and none of its text."""
    words: dict[str, int] | None
    """`None` where the provider hid the reasoning."""
    reply_at: int


ResultsByChain = Mapping[ChainId, list[Result]]


def chain_id(row: Result) -> ChainId:
    return ChainId(row["benchmark"], row["id"], row["sample"])


def ungraded_result(id_: ChainId, judged: Judged, message: AIMessage, reply_at: int) -> Result:
    """`message` is the reply with its reasoning."""
    round_ = judged.round
    key = stored_key(key_of(round_))
    result: Result = {
        "benchmark": id_.benchmark,
        "id": id_.id,
        "sample": id_.sample,
        "round": round_["round"],
        "status": judged.status,
        "key": key,
        "correct": False,
        "unread": False,
        "input_tokens": round_["input_tokens"],
        "output_tokens": round_["output_tokens"],
        "estimated": round_.get("estimated", False),
        "seconds": round_["seconds"],
        "is_plain": _is_plain(round_),
        "words": _count_words(message),
        "reply_at": reply_at,
    }
    if "reading" in round_:
        result["reading"] = {**round_["reading"], "key": key}
    if "reader" in round_:
        result["reader"] = round_["reader"]
    if "cached_tokens" in round_:
        result["cached_tokens"] = round_["cached_tokens"]
    if "fallback" in round_:
        result["fallback"] = True
    return result


def stored_key(key: str | None) -> str | None:
    """A program is kept as its hash, so that memory does not grow with a run's text."""
    if key is None or len(key) <= _LONGEST_KEY:
        return key
    return f"sha256:{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:32]}"


def _is_plain(round_: StoredRound) -> bool:
    if "reading" not in round_:
        return True
    reading = round_["reading"]
    is_sure_value = reading["kind"] == "value" and reading["source"] != "reader"
    return is_sure_value and object_in(compared_text(round_)) is None


def _count_words(message: AIMessage) -> dict[str, int] | None:
    reply = strip_reasoning(message)
    reasoning = reply.reasoning or (message.text if reply.truncated else "")
    details = message.usage_metadata.get("output_token_details", {}) if message.usage_metadata else {}
    if len(reasoning.encode(errors="replace")) <= details.get("reasoning", 0):  # Nothing, or only a summary.
        return None
    text = f"{reasoning} {reply.answer or ''}".lower()
    return {word: len(pattern.findall(text)) for word, pattern in _PATTERNS.items()}
