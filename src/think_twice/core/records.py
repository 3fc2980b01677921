"""What a run reports. Everything here is plain JSON."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypeVar, cast

from typing_extensions import TypedDict

RECORD_KEY = "think_twice"

Status = Literal[
    "complete", "remark", "patch", "dissent", "truncated", "empty", "refused", "tool_call", "error"
]
StopReason = Literal[
    "converged", "max_rounds", "verified", "budget", "accepted", "refused", "tool_call", "error", "cancelled"
]
Agreement = Literal["unanimous", "settled", "split", "unknown"]
Form = Literal["object", "call"]
"""What an answer is, where it is not text: an agent's structured response, or its tool calls."""


class Usage(TypedDict):
    input_tokens: int
    output_tokens: int
    total_tokens: int
    input_token_details: NotRequired[dict[str, int]]
    output_token_details: NotRequired[dict[str, int]]


class Round(TypedDict):
    round: int
    status: Status
    answer: str | None
    key: str | None
    verified: bool | None
    input_tokens: int
    output_tokens: int
    seconds: float
    cached_tokens: NotRequired[int]
    reasoning_tokens: NotRequired[int]
    estimated: NotRequired[bool]
    """The model reported no usage, so the token counts come from the text's length."""
    form: NotRequired[Form]
    fallback: NotRequired[bool]
    """Another model answered, because the first one failed."""
    said: NotRequired[str]
    """The model's own words, where they agree with an earlier answer that `answer` repeats."""
    endorsed: NotRequired[bool]
    """Those words only approved that answer."""
    replaced: NotRequired[str]
    """The model's answer, where a reviewer put another in `answer`."""
    feedback: NotRequired[str]
    ending: NotRequired[str]
    """The provider's finish reason, if it was not an ordinary stop."""
    error: NotRequired[str]
    reasoning: NotRequired[str]


class WorkingRound(Round):
    """A round, with the facts that only the rules need."""

    agrees: bool
    """Whether its answer equals the complete one before it."""
    validated: NotRequired[str]
    """An object or a call as JSON after validation, which is compared in place of the answer."""
    draft_tokens: NotRequired[int]
    """The output tokens of a draft, which cost this run nothing."""


_WORKING_ONLY = WorkingRound.__annotations__.keys() - Round.__annotations__.keys()


class Result(TypedDict):
    """What the records of a chain and of a vote have in common."""

    answer: str | None
    key: str | None
    agreement: Agreement
    verified: bool | None
    usage: Usage


class Record(Result):
    stop_reason: StopReason
    rounds: list[Round]


AnyRound = TypeVar("AnyRound", bound=Mapping[str, Any])


def last_complete(rounds: Sequence[AnyRound]) -> AnyRound | None:
    """The round whose answer stands: it is carried forward, and returned."""
    return next((round_ for round_ in reversed(rounds) if round_["status"] == "complete"), None)


def all_rounds(record: Mapping[str, Any]) -> list[Round]:
    """The rounds of a chain's record, or of every chain in a vote's."""
    return [round_ for chain in record.get("chains", [record]) for round_ in chain["rounds"]]


def round_name(event: Mapping[str, Any]) -> str:
    return (
        f"Chain {event['chain']}, round {event['round']}" if "chain" in event else f"Round {event['round']}"
    )


def published(round_: WorkingRound) -> Round:
    return cast(Round, {name: value for name, value in round_.items() if name not in _WORKING_ONLY})


def total_usage(rounds: Sequence[Round]) -> Usage:
    """In the shape of LangChain's `usage_metadata`."""
    read = sum(round_["input_tokens"] for round_ in rounds)
    written = sum(round_["output_tokens"] for round_ in rounds)
    usage: Usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    if cached := sum(round_.get("cached_tokens", 0) for round_ in rounds):
        usage["input_token_details"] = {"cache_read": cached}
    if reasoning := sum(round_.get("reasoning_tokens", 0) for round_ in rounds):
        usage["output_token_details"] = {"reasoning": reasoning}
    return usage


def without_model_text(record: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a record that is small, and that no guardrail would need to redact."""
    facts = {name: record[name] for name in ("stop_reason", "agreement", "verified", "usage")}
    return facts | {"calls": len(all_rounds(record)) + record.get("cancelled", 0)}
