"""One round's request, and how a model is asked for text."""

from typing import Any, NamedTuple

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig

from think_twice.core.errors import MistakeError
from think_twice.core.options import Labels
from think_twice.core.records import Role
from think_twice.core.waiting import Waiting, invoke
from think_twice.engine.choosing import FOR_OBJECTS, NamedModel
from think_twice.engine.replies import restore, store, with_text
from think_twice.engine.storable import storable
from think_twice.engine.streams import with_handler
from think_twice.models.wrappers import AnyRunnable
from think_twice.rules.conversation import (
    as_new_sample,
    asking_for_a_label,
    build_prompt,
    in_reverse,
    last_request,
)
from think_twice.rules.rounds import StoredReply, StoredRound


class NotAChatModelError(MistakeError, TypeError):
    """The model's output was no AI message."""


class Call(NamedTuple):
    """One round's request."""

    model: NamedModel
    question: list[BaseMessage]
    labels: Labels | None
    re_ask: str | None
    role: Role
    round: int
    chain: int | None
    standing: StoredRound | None

    @property
    def is_first(self) -> bool:
        """Whether this is the call that would have been made without us."""
        return self.role == "main" and self.round == 1 and self.chain in (None, 1)

    def sent_to(self, runnable: AnyRunnable) -> "Call":
        """The same call, for the same model with other settings."""
        if runnable is self.model.runnable:
            return self
        return self._replace(model=self.model._replace(runnable=runnable))

    def prompt(self, *, labels_in_system: bool = False) -> list[BaseMessage]:
        question = self.question
        if self.labels:
            is_blind = self.role != "main" or self.chain not in (None, 1)
            labels = in_reverse(self.labels) if is_blind else self.labels
            question = asking_for_a_label(question, labels, in_system=labels_in_system)
        prompt = build_prompt(question, self.re_ask, self.model.cache_unit)
        if self.is_first and self.chain is None:
            return prompt
        sample: dict[str, object] = {"round": self.round, "chain": self.chain}
        if self.role != "main":
            sample["role"] = self.role
        return as_new_sample(prompt, sample)


class Sampler:
    """Asks a model for text. Subclasses ask for an object, or through an agent's handler."""

    may_change_prompts = False
    """Whether the user's code runs between this sampler and the model, as an agent's middleware does."""

    def ask(self, call: Call, config: RunnableConfig) -> Waiting[StoredReply]:
        model = call.model.runnable
        watcher = Watcher()
        if not isinstance(model, BaseChatModel):  # A bare model hides nothing, and watching takes time.
            config = with_handler(config, watcher)
        message = yield from invoke(model, call.prompt(), config)
        if not isinstance(message, AIMessage):
            raise NotAChatModelError(
                f"The model returned {type(message).__name__}, not an AIMessage. {FOR_OBJECTS}"
            )
        return watcher.marked(store(message), call)

    def rewritten(self, reply: StoredReply, text: str) -> StoredReply:
        """`reply` with a reviewer's answer. Raises `ValueError` if the caller could not take that."""
        return with_text(reply, text)

    def delivered(self, reply: StoredReply) -> tuple[AIMessage, Any]:
        """The message for the caller, and any object that it stands for."""
        return restore(reply), None


class Watcher(BaseCallbackHandler):
    """Sees which models really ran behind one call, whatever retries and fallbacks are wrapped round them."""

    run_inline = True

    def __init__(self) -> None:
        self.attempts = 0
        self.reply: AIMessage | None = None
        """The model's own reply to the latest attempt, if it gave one."""
        self._first_asked: dict[tuple[str, str], object] = {}
        self._is_fallback = False
        self._name: str | None = None
        self._prompt: list[BaseMessage] = []

    def marked(self, reply: StoredReply, call: Call) -> StoredReply:
        """`reply`, with who gave it and to what."""
        name = self._name if self.attempts else call.model.name
        reply["model"] = name or reply["message"].get("response_metadata", {}).get("model_name")
        if self._is_fallback:
            reply["fallback"] = True
        elif self._prompt and not call.re_ask:
            sent = last_request(self._prompt)
            if sent == last_request(call.question):
                reply["was_sent_as_asked"] = True
            else:
                reply["request"] = storable(sent)
        return reply

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        self.attempts += 1
        self.reply = None
        self._prompt = messages[0]
        self._name = (kwargs.get("metadata") or {}).get("ls_model_name")
        # A second model gets the same prompt only if the first one failed.
        prompt = (self._prompt[0].text, self._prompt[-1].text)
        model = (serialized, self._name)
        self._is_fallback = self._first_asked.setdefault(prompt, model) != model

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        self.reply = getattr(response.generations[0][0], "message", None)
