"""What a run reports. Everything here is plain JSON."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypeVar, cast

from typing_extensions import TypedDict

RECORD_KEY = "think_twice"

Status = Literal["complete", "truncated", "empty", "refused", "tool_call", "error"]
StopReason = Literal[
    "converged", "max_rounds", "verified", "budget", "accepted", "refused", "tool_call", "error"
]


class Usage(TypedDict):
    input_tokens: int
    output_tokens: int
    total_tokens: int


class Round(TypedDict):
    round: int
    status: Status
    answer: str | None
    key: str | None
    verified: bool | None
    input_tokens: int
    output_tokens: int
    seconds: float
    estimated: NotRequired[bool]
    """The model reported no usage, so the token counts come from the text's length."""
    endorsed: NotRequired[bool]
    """The model only approved the previous answer, which `answer` repeats."""
    replaced: NotRequired[str]
    """The model's answer, where a reviewer put another in `answer`."""
    feedback: NotRequired[str]
    error: NotRequired[str]
    reasoning: NotRequired[str]


class WorkingRound(Round):
    """A round, with two facts that only the stop rules need."""

    agrees: bool
    """Whether its answer equals the complete one before it."""
    effort: int
    """Output tokens, also where the round was a draft and cost this run nothing."""


class Record(TypedDict):
    answer: str | None
    stop_reason: StopReason
    verified: bool | None
    usage: Usage
    rounds: list[Round]


AnyRound = TypeVar("AnyRound", bound=Mapping[str, Any])


def last_complete(rounds: Sequence[AnyRound]) -> AnyRound | None:
    """The round whose answer is carried forward, and returned."""
    return next((round_ for round_ in reversed(rounds) if round_["status"] == "complete"), None)


def round_name(event: Mapping[str, Any]) -> str:
    return (
        f"Chain {event['chain']}, round {event['round']}" if "chain" in event else f"Round {event['round']}"
    )


def published(round_: WorkingRound) -> Round:
    return cast(Round, {name: value for name, value in round_.items() if name not in ("agrees", "effort")})


def total_usage(rounds: Sequence[Round]) -> Usage:
    read = sum(round_["input_tokens"] for round_ in rounds)
    written = sum(round_["output_tokens"] for round_ in rounds)
    return {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}


def make_record(rounds: Sequence[WorkingRound], stop_reason: StopReason) -> Record:
    best = last_complete(rounds)
    return {
        "answer": best["answer"] if best else None,
        "stop_reason": stop_reason,
        "verified": best["verified"] if best else None,
        "usage": total_usage(rounds),
        "rounds": [published(round_) for round_ in rounds],
    }
