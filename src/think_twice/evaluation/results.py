"""What a run stores about each round: the reply, and the small graded result that analysis reads."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired, cast

from langchain_core.messages import AIMessage
from typing_extensions import TypedDict

from think_twice.conclusions.answers import is_sentence
from think_twice.core.records import Status, WorkingRound
from think_twice.rules.policy import spending
from think_twice.text.json_text import object_in
from think_twice.text.reasoning import strip_reasoning

WORDS = ("but", "wait", "maybe", "therefore")
# Each pattern opens with its word, which is sought many times faster than a word boundary.
_PATTERNS = {word: re.compile(rf"{word}\b(?<!\w{word})") for word in WORDS}
_LONGEST_KEY = 100
_COPIED = ("round", "status", "group", "standing", "input_tokens", "output_tokens", "seconds")


class ChainId(NamedTuple):
    benchmark: str
    id: str
    sample: int

    @property
    def question(self) -> tuple[str, str]:
        return self.benchmark, self.id


class Result(TypedDict):
    benchmark: str
    id: str
    sample: int
    round: int
    status: Status
    group: int | None
    standing: int | None
    key: str | None
    no_key: NotRequired[str]
    like: NotRequired[int]
    """Under the user's `agree`, the answers to a question that agree share this."""
    readings: dict[str, dict[str, Any]]
    """The keys that were sought in this round, and their cost, by the round that they are of."""
    correct: bool
    unread: NotRequired[bool]
    """The reply is complete, but the grader found no answer in it. Older runs do not say."""
    input_tokens: int
    output_tokens: int
    spent_tokens: int
    """The loop's output tokens so far, the reader's too."""
    estimated: bool
    seconds: float
    is_plain: NotRequired[bool]
    """A replay needs nothing else from the reply, as it does from prose, an object or a fallback's answer."""
    words: dict[str, int] | None
    """`None` where the provider hid the reasoning."""
    reply_at: int


def chain_id(row: Result) -> ChainId:
    return ChainId(row["benchmark"], row["id"], row["sample"])


def make_result(
    reply: Any, reply_at: int, rounds: Sequence[WorkingRound], new: Any, read: Sequence[WorkingRound]
) -> Result:
    """Not yet graded. `new` is the last of `rounds` with its key, and `read` those that were just read."""
    answer = new["answer"] or ""
    is_worded = answer and (read or not new["key"] or is_sentence(answer) or object_in(answer) is not None)
    result: Any = chain_id(reply)._asdict() | {name: new[name] for name in _COPIED} | _key_of(new)
    result |= {
        "readings": {str(each["round"]): _key_of(each, "reader") for each in read},
        "correct": False,
        "unread": False,
        "spent_tokens": spending(rounds)[0],
        "estimated": new.get("estimated", False),
        "is_plain": not is_worded and "fallback" not in new,
        "words": _count_words(AIMessage(**reply["message"])),
        "reply_at": reply_at,
    }
    return cast(Result, result)


def _key_of(round_: Any, *more: str) -> dict[str, Any]:
    """A program is kept as its hash, so that memory does not grow with a run's text."""
    if len(key := round_["key"] or "") > _LONGEST_KEY:
        round_ = round_ | {"key": f"sha256:{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:32]}"}
    return {name: round_[name] for name in ("key", "no_key", *more) if name in round_}


def _count_words(message: AIMessage) -> dict[str, int] | None:
    reply = strip_reasoning(message)
    reasoning = reply.reasoning or (message.text if reply.truncated else "")
    details = message.usage_metadata.get("output_token_details", {}) if message.usage_metadata else {}
    if len(reasoning.encode(errors="replace")) <= details.get("reasoning", 0):  # Nothing, or only a summary.
        return None
    text = f"{reasoning} {reply.answer or ''}".lower()
    return {word: len(pattern.findall(text)) for word, pattern in _PATTERNS.items()}
