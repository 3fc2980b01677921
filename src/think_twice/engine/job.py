"""One question, and all that its chains share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda

from think_twice.core.failures import NoCheckpointerError
from think_twice.core.internals import checkpointer_of
from think_twice.core.options import VoteOptions
from think_twice.core.waiting import T, Waiting, arun, invoke, run
from think_twice.engine.log import Steps
from think_twice.engine.samplers import Lineup, Sampler
from think_twice.engine.streams import Announce, Show, unstreamed
from think_twice.rules.conversation import check_question


@dataclass
class Job:
    question: list[BaseMessage]
    options: VoteOptions
    lineup: Lineup
    sampler: Sampler
    config: RunnableConfig
    steps: Steps = field(default_factory=Steps)
    announce: Announce | None = None
    show: Show | None = None
    """Where drafts go, under `stream_drafts="reasoning"`."""
    drafts_id: str = ""
    """Of the drafts' message. Not the answer's: a message whose id has been streamed is not sent again."""
    has_tools: bool = False
    """Most of an agent's turns only call a tool, so nothing starts beside the first call."""
    request: str | None = None
    """The user's last message as the model got it, where that differs."""

    def __post_init__(self) -> None:
        if self.options["stream_drafts"] == "reasoning" and not self.drafts_id:
            self.drafts_id = f"drafts-{token_hex(8)}"

    def check(self) -> None:
        """Refuse a run that could not finish, before it costs anything."""
        check_question(self.question)
        if self.options["review"] and not checkpointer_of(self.config):
            raise NoCheckpointerError("review=True needs a checkpointer, on this graph or on its parent.")

    def consult(self, place: str, arguments: Any, work: Callable[[], Waiting[T]]) -> Waiting[T]:
        """Run one of the user's functions, once. Any model call inside it stays out of the streams."""

        async def awaitable(_: None) -> T:
            return await arun(work())

        function = RunnableLambda(lambda _: run(work()), awaitable, name=place.rpartition("/")[2])
        return self.steps.once(
            place, arguments, lambda own: invoke(function, None, own), unstreamed(self.config)
        )
