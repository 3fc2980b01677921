"""What confirming keeps in the agent's state. A change to the stored keys takes a migration."""

from typing import Annotated, Any, Literal, NotRequired

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langgraph.channels import UntrackedValue
from typing_extensions import TypedDict

CLEARANCE_KEY = "think_twice_clearance"
RUN_KEY = "think_twice_run"
BLOCKS = "think_twice_blocks"
"""In a tool message's metadata: the tool that needs a person from here on, or `None` for a harmless error."""


class Refusal(TypedDict):
    status: Literal["success", "error"]
    content: str


class CallRecord(TypedDict):
    id: str
    name: str
    args: dict[str, Any]
    cleared_by: Literal["model", "person", "condition"] | None
    """`condition` if the tool's `when` let it pass, beside a call that needed confirming."""
    is_edited: NotRequired[bool]
    refusal: NotRequired[Refusal]
    """What the agent is told in place of a result."""


class Clearance(TypedDict):
    """The verdict on the agent's latest proposal, and what this branch of the thread knows of its turn."""

    message: str
    """The id of the proposal."""
    calls: list[CallRecord]
    question: NotRequired[str | None]
    """The ledger's name for the question that a person answered about it."""
    since: str | None
    """The id of the user's message that began the turn."""
    request: str
    """A digest of the conversation up to there, for a parent that restarts the agent with new ids."""
    blocked: list[str]
    """Tools that need a person, because retries might agree by chance."""
    results: list[str]
    """The calls whose results the model got. A summary may have removed those from the messages."""


class Run(TypedDict):
    """What the last model step left for the next. It is not saved, so any pause or fork loses it."""

    input: str | None
    """The id of the user's message that this run began with."""
    proposal: str | None
    """The id of that step's message, if it had calls that needed confirming."""


class GateState(AgentState[Any]):
    think_twice_clearance: NotRequired[Annotated[Clearance, PrivateStateAttr]]
    think_twice_run: NotRequired[Annotated[Run, UntrackedValue, PrivateStateAttr]]
