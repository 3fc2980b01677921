"""The facts of a chain. Each is plain JSON, is made once, and never changes.

Which reply stands, the next step and the label are worked out from these: see `course.py`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import ReadOnly, TypedDict, TypeIs

from think_twice.core.records import RoundFacts, costs
from think_twice.text.values import Form

ReadingKind = Literal["value", "long", "no answer", "unread"]
ReadingSource = Literal["declaration", "rule", "reader"]


class Reading(TypedDict):
    """What one reply answers."""

    kind: ReadOnly[ReadingKind]
    source: ReadOnly[ReadingSource]
    """What read it: the user's `key`, labels or schema, one of our rules, or a model."""
    key: ReadOnly[str | None]
    """The value, in one spelling. The other kinds have none."""
    form: ReadOnly[NotRequired[Form]]
    was_made_up: ReadOnly[NotRequired[bool]]
    """It is `unread` because the reader's value is not in the reply."""
    like: ReadOnly[NotRequired[str]]
    """Under the user's `agree`, the replies that it found equal share this name."""


class Origin(TypedDict):
    """What may show that a reply is a copy of another. The texts are digests."""

    content: str
    """Its text and its tool calls."""
    ids: NotRequired[list[str]]
    """Those that the provider gave it. A gateway's cache gives them again."""
    draw: NotRequired[str]
    """The model, and the greedy settings or the seed that left nothing to chance."""
    was_cached: NotRequired[bool]
    """A LangChain cache that we could not turn off gave it."""


class StoredReply(TypedDict):
    """A model's message, and what is needed to hand it to the caller."""

    message: dict[str, Any]
    model: NotRequired[str | None]
    fallback: NotRequired[bool]
    origin: NotRequired[Origin]
    is_all_answer: NotRequired[bool]
    """It was cut off, and its model is known to write no reasoning in the text."""
    request: NotRequired[str]
    """The user's last message as the model got it, if something on the way was seen to change it."""
    was_sent_as_asked: NotRequired[bool]
    """The model was seen to get the user's last message unchanged."""
    following: NotRequired[list[Any]]
    """The messages that an agent adds after it."""
    object: NotRequired[dict[str, Any]]
    """A structured response: its `name` and `arguments`, its `type`, and any `call` that it came as."""
    validated: NotRequired[str]
    """That object as JSON after validation, which is compared in place of the answer."""
    unfit: NotRequired[str]
    """Why the reply is not the object that was asked for."""
    as_it_came: NotRequired[list[Any]]
    """The messages that an agent gets unchanged, if the reply has one of the next two."""
    failure: NotRequired[str]
    """Why it counts as a failed call. It is still returned if no round gives an answer."""
    ends_turn: NotRequired[bool]
    """An agent's silence after its tools. Like a tool call, it leaves nothing to rethink."""
    answered_by: NotRequired[int]
    """In an agent with several models, the turn of the one that was seen to answer."""
    later_updates: NotRequired[int]
    """The number of what an agent's later middleware wrote to the state for this call."""


class StoredRound(RoundFacts):
    """Who was asked, the reply, and its reading."""

    log_name: ReadOnly[str]
    """Its chain, number and role. The paid calls about this reply are saved under that name."""
    reply: ReadOnly[NotRequired[StoredReply]]
    """Without the reasoning. A call that failed has none."""
    reading: ReadOnly[NotRequired[Reading]]
    """Only a `complete` reply has one."""
    draft_tokens: ReadOnly[NotRequired[int]]
    """The output tokens of a draft, which cost this run nothing."""
    waited: ReadOnly[NotRequired[bool]]
    """A second opinion that started only once the round before it had ended."""


class Review(TypedDict):
    """A person's decision on the standing answer."""

    action: ReadOnly[Literal["accept", "continue"]]
    edit: ReadOnly[NotRequired[StoredRound]]
    """The round that they corrected, with their answer in it."""


Fact = StoredRound | Review

UNREAD: Reading = {"kind": "unread", "source": "reader", "key": None}
MISREAD: Reading = {**UNREAD, "was_made_up": True}


def is_review(fact: Fact) -> TypeIs[Review]:
    return "action" in fact


def is_blind(round_: RoundFacts) -> bool:
    """Whether it is a second opinion or an escalation, and not one of the loop's own rounds."""
    return "role" in round_


def has_value(round_: StoredRound) -> bool:
    """Whether its answer can be compared: it has a key, or the user's `agree` has judged it."""
    reading = round_["reading"]
    return reading["kind"] == "value" or "like" in reading


def key_of(round_: StoredRound) -> str | None:
    return round_["reading"]["key"] if "reading" in round_ else None


def compared_text(round_: StoredRound) -> str:
    reply: Mapping[str, Any] = round_.get("reply", {})
    return reply.get("validated") or round_["answer"] or ""


def tokens_written(rounds: Sequence[StoredRound]) -> int:
    return sum(call["output_tokens"] for call in costs(rounds))


def seconds_waited(rounds: Sequence[StoredRound]) -> float:
    seconds = sum(call["seconds"] for call in costs(rounds))
    if len(rounds) < 2:
        return seconds
    first, second = rounds[:2]
    ran_at_once = second.get("role") == "second_opinion" and "waited" not in second
    if ran_at_once:
        seconds -= min(first["seconds"], second["seconds"])
    return seconds
