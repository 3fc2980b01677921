"""What a run reports. Everything here is plain JSON."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

RECORD_KEY = "think_twice"

Status = Literal[
    "complete", "remark", "dissent", "copy", "truncated", "empty", "refused", "tool_call", "error"
]
Role = Literal["main", "second_opinion", "escalation"]
StopReason = Literal[
    "converged",
    "verified",
    "accepted",
    "escalated",
    "incomparable",
    "withdrawn",
    "max_rounds",
    "max_chains",
    "budget",
    "refused",
    "tool_call",
    "error",
    "cancelled",
]
Agreement = Literal["unanimous", "settled", "repeated", "split", "unknown"]


class Usage(TypedDict):
    input_tokens: int
    output_tokens: int
    total_tokens: int
    input_token_details: NotRequired[dict[str, int]]
    output_token_details: NotRequired[dict[str, int]]


class Cost(TypedDict):
    """Of one model call."""

    input_tokens: int
    output_tokens: int
    seconds: float
    cached_tokens: NotRequired[int]
    reasoning_tokens: NotRequired[int]
    estimated: NotRequired[bool]
    """The model reported no usage, so the token counts come from the text's length."""
    error: NotRequired[str]


class RoundFacts(Cost):
    """What a round in the record shares with the engine's own."""

    round: int
    status: Status
    answer: str | None
    verified: bool | None
    model: str | None
    role: NotRequired[Role]
    """Why the model was asked blind. The loop's own rounds have none."""
    reader: NotRequired[Cost]
    """The call that read this reply's answer."""
    form: NotRequired[Literal["object", "call"]]
    """What `answer` shows as JSON."""
    fallback: NotRequired[bool]
    """Another model answered, because the first one failed."""
    replaced: NotRequired[str]
    """The model's answer, where a reviewer put another in `answer`."""
    feedback: NotRequired[str]
    ending: NotRequired[str]
    """The provider's finish reason, if it was not an ordinary stop."""
    reasoning: NotRequired[str]


class Round(RoundFacts):
    """One reply, as the record shows it."""

    key: str | None


class Votes(TypedDict):
    key: str | None
    count: int
    chains: list[int]


class Record(TypedDict):
    """What came of a run. A single chain has `rounds`, and a vote has `votes`, `chains` and `cancelled`."""

    answer: str | None
    key: str | None
    agreement: Agreement
    stop_reason: StopReason
    verified: bool | None
    disputed: list[str]
    unchecked: list[str]
    usage: Usage
    rounds: NotRequired[list[Round]]
    votes: NotRequired[list[Votes]]
    chains: NotRequired[list["Record"]]
    cancelled: NotRequired[int]


def all_rounds(record: Record) -> list[Round]:
    """The rounds of a chain's record, or of every chain in a vote's."""
    return [round_ for chain in record.get("chains", [record]) for round_ in chain["rounds"]]


def costs(rounds: Sequence[RoundFacts]) -> list[Cost]:
    """Of every call that these rounds took, the reader's too."""
    return [*rounds, *(round_["reader"] for round_ in rounds if "reader" in round_)]


def round_name(event: Mapping[str, Any]) -> str:
    if "role" in event:
        return str(event["role"]).replace("_", " ").capitalize()
    number = event["round"]
    return f"Chain {event['chain']}, round {number}" if "chain" in event else f"Round {number}"


def total_usage(rounds: Sequence[RoundFacts]) -> Usage:
    """In the shape of LangChain's `usage_metadata`."""
    calls = costs(rounds)
    read = sum(call["input_tokens"] for call in calls)
    written = sum(call["output_tokens"] for call in calls)
    usage: Usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    if cached := sum(call.get("cached_tokens", 0) for call in calls):
        usage["input_token_details"] = {"cache_read": cached}
    if reasoning := sum(call.get("reasoning_tokens", 0) for call in calls):
        usage["output_token_details"] = {"reasoning": reasoning}
    return usage
