"""One round's request, and how a model is asked for text."""

from collections.abc import Mapping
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
from think_twice.engine.choosing import FOR_OBJECTS, NamedModel, sample_number
from think_twice.engine.origins import content_of, origin_of
from think_twice.engine.replies import restore, store, view_of, with_text
from think_twice.engine.storable import storable
from think_twice.engine.streams import with_handler
from think_twice.models.extras import SENT_AGAIN
from think_twice.models.samples import fixed_draw
from think_twice.models.thinking import keeps_reasoning_out_of_text
from think_twice.models.wrappers import AnyRunnable, parts_of
from think_twice.rules.conversation import (
    asking_for_a_label,
    in_reverse,
    last_request,
    with_re_ask,
)
from think_twice.rules.rounds import Origin, StoredReply, StoredRound
from think_twice.text.reasoning import strip_reasoning


class NotAChatModelError(MistakeError, TypeError):
    """The model's output was no AI message."""


class Call(NamedTuple):
    """One round's request."""

    model: NamedModel
    question: list[BaseMessage]
    """Already without the reasoning and the records of earlier turns."""
    labels: Labels | None
    re_ask: str | None
    role: Role
    round: int
    chain: int | None
    standing: StoredRound | None
    needs_origin: bool
    """Whether the reply may be checked for being a copy of another, or another for being a copy of it."""

    @property
    def is_first(self) -> bool:
        """Whether this is the call that would have been made without us."""
        return self.role == "main" and self.round == 1 and self.chain in (None, 1)

    @property
    def is_later_sample(self) -> bool:
        return sample_number(self.role, self.chain) > 1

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
        if self.is_first and self.chain is None:
            return list(question)
        sample: dict[str, object] = {"round": self.round, "chain": self.chain}
        if self.role != "main":
            sample["role"] = self.role
        return with_re_ask(question, self.re_ask, self.model.cache_unit, sample)


class Sampler:
    """Asks a model for text. Subclasses ask for an object, or through an agent's handler."""

    may_change_prompts = False
    """Whether the user's code runs between this sampler and the model, as an agent's middleware does."""
    settings: Mapping[str, Any] = {}
    """Those that this sampler will bind to the model."""

    def ask(self, call: Call, config: RunnableConfig) -> Waiting[StoredReply]:
        model = call.model.runnable
        watcher = Watcher()
        if _needs_watching(call):
            config = with_handler(config, watcher)
        message = yield from invoke(model, call.prompt(), config)
        if not isinstance(message, AIMessage):
            raise NotAChatModelError(
                f"The model returned {type(message).__name__}, not an AIMessage. {FOR_OBJECTS}"
            )
        return watcher.marked(store(message), call, message)

    def rewritten(self, reply: StoredReply, text: str) -> StoredReply:
        """`reply` with a reviewer's answer. Raises `ValueError` if the caller could not take that."""
        return with_text(reply, text)

    def delivered(self, reply: StoredReply) -> tuple[AIMessage, Any]:
        """The message for the caller, and any object that it stands for."""
        return restore(reply), None


class _Answered(NamedTuple):
    reply: AIMessage
    name: str | None
    settings: Mapping[str, Any]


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
        self._settings: dict[str, Any] = {}
        self._answered: list[_Answered] = []

    def marked(self, reply: StoredReply, call: Call, message: AIMessage | None = None) -> StoredReply:
        """`reply`, with who gave it and to what. `message` is the one that it stores, if that is at hand."""
        name = self._name if self.attempts else call.model.name
        reply["model"] = name or reply["message"].get("response_metadata", {}).get("model_name")
        message = message or view_of(reply)
        if call.needs_origin:
            reply["origin"] = self._origin_of(message, call)
        if _is_cut_off(message) and self._writes_only_answers(call):
            reply["is_all_answer"] = True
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
        metadata = kwargs.get("metadata") or {}
        self._name = metadata.get("ls_model_name")
        self._settings = {
            "temperature": metadata.get("ls_temperature"),
            **(kwargs.get("invocation_params") or {}),
        }
        # A second model gets the same prompt only if the first one failed.
        prompt = (self._prompt[0].text, self._prompt[-1].text)
        model = (serialized, self._name)
        if not metadata.get(SENT_AGAIN):  # That is the same model, without a setting of ours.
            self._is_fallback = self._first_asked.setdefault(prompt, model) != model

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        self.reply = getattr(response.generations[0][0], "message", None)
        if self.reply:
            self._answered.append(_Answered(self.reply, self._name, self._settings))

    def _origin_of(self, message: AIMessage, call: Call) -> Origin:
        source = self._source_of(message)
        settings = {} if call.re_ask else source.settings
        return origin_of(source.reply, source.name, settings, had_to_be_fresh=call.is_later_sample)

    def _source_of(self, message: AIMessage) -> _Answered:
        """The model's call that `message` came from. A middleware or a pipe may have dropped its ids."""
        if len(self._answered) == 1:
            return self._answered[0]
        # Other models ran too, such as a guardrail's.
        sources = (each for each in reversed(self._answered) if content_of(each.reply) == content_of(message))
        return next(sources, _Answered(message, None, {}))

    def _writes_only_answers(self, call: Call) -> bool:
        models = parts_of(call.model.runnable)
        is_that_model = not self.attempts or self._name == call.model.name
        return bool(models) and is_that_model and all(map(keeps_reasoning_out_of_text, models))


def _needs_watching(call: Call) -> bool:
    """Watching takes time, and a bare model hides nothing unless its reply to the question is predictable."""
    model = call.model.runnable
    if not isinstance(model, BaseChatModel) or call.is_later_sample:
        return True
    return call.needs_origin and call.re_ask is None and fixed_draw(vars(model)) is not None


def _is_cut_off(message: AIMessage) -> bool:
    """Most replies say that they simply stopped, and need not be taken apart for this."""
    return message.response_metadata.get("finish_reason") != "stop" and strip_reasoning(message).truncated
