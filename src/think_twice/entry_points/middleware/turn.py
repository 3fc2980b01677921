"""What has happened to the listed tools since the user's last message.

The agent's state holds one record for each call of its latest proposal. What must also outlast a retry,
a fork or `update_state` is in a log of the whole thread: the questions put to a person, and each start.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from typing import Annotated, Any, Literal, NotRequired, Self

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import UntrackedValue
from typing_extensions import TypedDict

from think_twice.core.internals import checkpointer_of, is_resuming
from think_twice.core.waiting import Waiting
from think_twice.engine.checkpoint_log import CheckpointLog
from think_twice.engine.log import digest

STATE_KEY = "think_twice_clearance"
INPUT_KEY = "think_twice_input"
BLOCKS = "think_twice_blocks"
"""In a tool message's metadata: the tool that needs a person from here on, or `None` if nothing ran."""


class Refusal(TypedDict):
    status: Literal["success", "error"]
    content: str


class CallRecord(TypedDict):
    id: str
    name: str
    args: dict[str, Any]
    cleared_by: Literal["model", "person"] | None
    is_edited: NotRequired[bool]
    refusal: NotRequired[Refusal]
    """What the agent is told in place of a result."""


class Clearance(TypedDict):
    """The verdict on the agent's latest proposal."""

    message: str
    calls: list[CallRecord]
    blocked: list[str]
    """Tools that need a person, because retries might agree by chance."""
    since: str | None
    """The user's message that began the turn."""
    request: str
    """A digest of the conversation up to there, for a parent that restarts the agent with new ids."""
    earlier: list[str]
    """The turn's earlier proposals on this branch, which a summary may have removed."""


class GateState(AgentState[Any]):
    think_twice_clearance: NotRequired[Annotated[Clearance, PrivateStateAttr]]
    think_twice_input: NotRequired[Annotated[str | None, UntrackedValue, PrivateStateAttr]]


class Turn:
    def __init__(self, state: Mapping[str, Any], config: RunnableConfig) -> None:
        messages: Sequence[BaseMessage] = state["messages"]
        latest = sum(1 for _ in takewhile(lambda message: not _is_from_user(message), reversed(messages)))
        opening = messages[: len(messages) - latest]
        clearance = state.get(STATE_KEY) or {}
        self.since = opening[-1].id if opening else clearance.get("since")
        self._own: Mapping[str, Any] = clearance if clearance.get("since") == self.since else {}
        self._request = self._own.get("request") or digest([each.text for each in opening])
        self._config = config
        # Only a run's input is the user's. A human message that appears during the run frees no tool.
        self.input = state.get(INPUT_KEY) or (
            _surely_from_user(messages) if is_resuming(config) else self.since
        )
        self._recent = list(
            takewhile(lambda each: not _is_from_user(each) or each.id != self.input, reversed(messages))
        )
        self.log = CheckpointLog(config, "calls") if checkpointer_of(config) else None
        self.caller = next((message for message in reversed(messages) if message.type == "ai"), None)
        graph = config["configurable"]["checkpoint_ns"].rpartition("|")[0]
        # Of two branches that share a call, only one got its result. The other's question is its own.
        results = takewhile(lambda message: message is not self.caller, reversed(messages))
        blocks = list(filter(None, (each.response_metadata.get(BLOCKS) for each in results)))
        self.position = digest(graph, clearance.get("message"), self.caller and self.caller.id, blocks)

    def loaded(self) -> Waiting[Self]:
        if self.log:
            yield from self.log.load()
        return self

    def needing_a_person(self, listed: Collection[str]) -> set[str]:
        """After a rejection, an edit, an open question, or a call whose outcome this branch does not know."""
        names = {
            call["id"]: call["name"] for each in self._recent for call in getattr(each, "tool_calls", ())
        }
        blocked = {*self._own.get("blocked", ()), *self.in_doubt()}
        for result in (each for each in self._recent if isinstance(each, ToolMessage)):
            failed = (result.name or names.get(result.tool_call_id)) if result.status == "error" else None
            blocked.add(result.response_metadata.get(BLOCKS, failed))
        return blocked & set(listed)

    def in_doubt(self, *, apart_from: str | None = None) -> set[str]:
        """The tools that any branch of this turn asked about in vain, or started with no result seen here."""
        entries, tools = self.log.entries if self.log else {}, set[str]()
        seen = {*(each.id for each in self._recent), *self._proposals()}
        for key, entry in entries.items():
            kind, _, name = key.partition("/")
            if kind == "asked" and self._owns(entry) and f"approved/{name}" not in entries:
                tools.update(entry["tools"])
            elif kind == "started" and self._owns(entry) and entry["message"] != apart_from:
                ending = entries.get(f"ended/{name}")
                if ending != "without effect" and not (ending and entry["message"] in seen):
                    tools.add(entry["tool"])
        return tools

    def clearance(self, message: str, calls: list[CallRecord], blocked: set[str]) -> Clearance:
        return {
            "message": message,
            "calls": calls,
            "blocked": sorted(blocked),
            "since": self.since,
            "request": self._request,
            "earlier": self._proposals(),
        }

    def stamped(self, entry: dict[str, Any]) -> dict[str, Any]:
        return entry | {"since": self.since, "request": self._request}

    def open_question(self) -> Waiting[tuple[str, Any] | None]:
        """What a person was asked at this very point. Their decision is about that, whatever came between."""
        if self.log is None:
            return None
        if entry := self.log.get(f"asked/{self._question_name()}"):
            return self._question_name(), entry
        for key, entry in list(self.log.entries.items()):
            name = key.removeprefix("asked/")
            if key.startswith(f"asked/{self.position}") and not self.log.get(f"passed/{name}"):
                if is_resuming(self._config):  # `update_state` added a message of the user's.
                    return name, entry
                yield from self.log.put(f"passed/{name}", True)  # The user wrote again instead of deciding.
        return None

    def note_question(self, entry: dict[str, Any]) -> Waiting[tuple[str, Any]]:
        assert self.log is not None
        name = self._question_name()
        return name, (yield from self.log.put_first(f"asked/{name}", self.stamped(entry)))

    def close(self) -> Waiting[None]:
        """The agent has answered, so the same words from the user now begin another turn."""
        if self.log and self._own and not self.log.get(f"closed/{self.since}"):
            yield from self.log.put(f"closed/{self.since}", True)

    def _question_name(self) -> str:
        return f"{self.position}.{self.since}"

    def _proposals(self) -> list[str]:
        return [*self._own.get("earlier", ()), self._own["message"]] if self._own else []

    def _owns(self, entry: Mapping[str, Any]) -> bool:
        is_restarted = (
            entry["request"] == self._request and self.log and not self.log.get(f"closed/{entry['since']}")
        )
        return bool(entry["since"] == self.since or is_restarted)


def _surely_from_user(messages: Sequence[BaseMessage]) -> str | None:
    """The id of the last human message that cannot be a tool's attachment, or a reminder after its result."""
    found = None
    for message in reversed(messages):
        if _is_from_user(message):
            found = found or message.id
        elif message.type == "tool":
            found = None
        elif found:
            break
    return found


def _is_from_user(message: BaseMessage) -> bool:
    """Middleware writes human messages too, such as summaries, and marks them with their source."""
    return message.type == "human" and "lc_source" not in message.additional_kwargs
