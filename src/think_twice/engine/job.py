"""One question, and all that its chains share."""

from dataclasses import dataclass, field
from functools import cached_property
from secrets import token_hex

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from think_twice.core.failures import NoCheckpointerError
from think_twice.core.internals import checkpointer_of
from think_twice.core.options import VoteOptions
from think_twice.engine.choosing import Models
from think_twice.engine.log import Steps
from think_twice.engine.samplers import Sampler
from think_twice.engine.streams import Announce, Show
from think_twice.rules.conversation import check_question, last_request, without_old_reasoning
from think_twice.rules.rounds import Reading, StoredReply


@dataclass
class Job:
    question: list[BaseMessage]
    options: VoteOptions
    models: Models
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
    first_reply: StoredReply | None = None
    """The main model's reply to the question itself, which notes what that model was really sent."""
    readings: dict[str, Reading] = field(default_factory=dict)
    """What the reader has made of each text so far, so that none is paid for twice."""

    def __post_init__(self) -> None:
        if self.options["stream_drafts"] == "reasoning" and not self.drafts_id:
            self.drafts_id = f"drafts-{token_hex(8)}"

    def check(self) -> None:
        """Refuse a run that could not finish, before it costs anything."""
        check_question(self.question)
        if self.options["review"] and not checkpointer_of(self.config):
            raise NoCheckpointerError("review=True needs a checkpointer, on this graph or on its parent.")

    @cached_property
    def clean_question(self) -> list[BaseMessage]:
        """What every call begins with. In a long conversation, that is too much work to repeat."""
        return without_old_reasoning(self.question)

    @cached_property
    def question_text(self) -> str:
        """All that a reply might quote. The model's earlier turns are left out, as it may repeat those."""
        return "\n".join(message.text for message in self.question if message.type != "ai")

    def request_as_sent(self) -> str | None:
        """The user's last message as the main model got it, or `None` if we do not know.

        A guardrail may take text out on the way to the model. The reader is asked past that guardrail, so
        it must be shown nothing else.
        """
        if not self.sampler.may_change_prompts and not self.models.main_may_change_prompts:
            return last_request(self.question)
        if self.first_reply is None:
            return None
        if self.first_reply.get("was_sent_as_asked"):
            return last_request(self.question)
        return self.first_reply.get("request")
