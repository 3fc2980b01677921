"""The graph's state, and how a reply passes through it.

Working keys hold only JSON: LangGraph would stream any message object that a node returns.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NotRequired, cast

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import add_messages
from langgraph.managed import RemainingSteps
from typing_extensions import TypedDict

from think_twice.core.records import RECORD_KEY, WorkingRound


class Stored(TypedDict):
    message: dict[str, Any]
    extra: Any


class Raw(TypedDict):
    """One paid call, between `think` and `strip-reasoning`."""

    seconds: float
    reply: NotRequired[Stored]
    error: NotRequired[str]
    is_draft: NotRequired[bool]


class Input(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]


class Output(Input):
    think_twice: dict[str, Any] | None


class NestedInput(Input, total=False):
    """What our own entry points may also pass."""

    chain: int
    limits: dict[str, Any]
    earlier_rounds: list[WorkingRound]
    stamp: list[str]


class NestedOutput(TypedDict):
    think_twice: dict[str, Any]
    kept: Stored | None
    stamp: NotRequired[list[str]]


def _extended(rounds: list[WorkingRound], writes: Sequence[list[WorkingRound]]) -> list[WorkingRound]:
    return [*rounds, *(round_ for write in writes for round_ in write)]


class State(Output):
    chain: NotRequired[int]
    earlier_rounds: NotRequired[list[WorkingRound]]
    limits: dict[str, Any]
    """What this run's context asked for. Kept here because contexts are not checkpointed."""
    re_ask: str | None
    raw: Raw | None
    rounds: Annotated[list[WorkingRound], DeltaChannel(_extended)]
    """Saved as changes. Otherwise every checkpoint would repeat all the earlier answers."""
    kept: Stored | None
    """The message to return, as things stand."""


class StartState(State):
    steps_left: RemainingSteps


def store(message: BaseMessage, extra: Any = None) -> Stored:
    return {
        "message": _encodable(message.model_dump(exclude={"type"}, exclude_defaults=True)),
        "extra": extra,
    }


def _encodable(value: Any) -> Any:
    """JSON allows half of a surrogate pair, but no checkpoint or later request could hold it."""
    if isinstance(value, str):
        return (
            value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    if isinstance(value, dict):
        return {name: _encodable(each) for name, each in value.items()}
    return list(map(_encodable, value)) if isinstance(value, list) else value


def restore(stored: Stored) -> AIMessage:
    return AIMessage(**stored["message"])


def final_message(kept: Stored | None, record: Mapping[str, Any]) -> AIMessage:
    message = restore(cast(Stored, kept))
    message.response_metadata = {**message.response_metadata, RECORD_KEY: record}
    return message
