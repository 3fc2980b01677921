"""Which model each call goes to, and how one is asked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, RunnableConfig

from think_twice.core.errors import MistakeError
from think_twice.core.options import Model, VoteOptions, chain_limit, round_limit, votes
from think_twice.core.records import Role, WorkingRound
from think_twice.core.waiting import Waiting, invoke
from think_twice.engine.replies import StoredReply, restore, store, with_text
from think_twice.engine.streams import with_handler
from think_twice.models import load_model
from think_twice.models.sampling import as_reader, as_sample, cache_unit, model_name, returns_objects
from think_twice.rules.conversation import (
    CacheUnit,
    as_new_sample,
    asking_for_a_label,
    build_prompt,
    last_request,
)

AnyRunnable = Runnable[Any, Any]

_FOR_OBJECTS = (
    "Pass the plain model, and write with_think_twice(model).with_structured_output(schema), "
    "or create_think_twice(model, response_format=schema)."
)


class NotAChatModelError(MistakeError, TypeError):
    """The model's output was no AI message."""


class Member(NamedTuple):
    """A model, and what every call needs to know about it."""

    model: AnyRunnable
    name: str | None
    cache_unit: CacheUnit

    @classmethod
    def of(cls, model: AnyRunnable) -> Self:
        return cls(model, model_name(model), cache_unit(model))


@dataclass(frozen=True)
class Lineup:
    main: Sequence[Member]
    """One for each round. The last one repeats."""
    others: Sequence[Member]
    """Those in `second_opinion`."""
    strong: Member | None
    chosen_reader: AnyRunnable | Literal[False] | None
    keeps_temperature: bool = False
    """An evaluation measures the user's own temperature, so its samples differ only in their seeds."""

    @classmethod
    def of(
        cls, model: Model | Sequence[Model] | None, options: VoteOptions, *, is_vote: bool = False
    ) -> Self:
        """Loads each model string once. Without a `model`, an agent's request supplies it later."""
        loaded: dict[str, AnyRunnable] = {}

        def members(given: Any) -> list[Member]:
            models = list(given) if isinstance(given, list | tuple) else [given]
            if not models or not all(isinstance(each, str | Runnable) for each in models):
                raise TypeError(
                    f"model must be a chat model, a model string or a list of these, got {given!r}."
                )
            loaded.update(
                {each: load_model(each) for each in models if isinstance(each, str) and each not in loaded}
            )
            models = [loaded[each] if isinstance(each, str) else each for each in models]
            if any(map(returns_objects, models)):
                raise TypeError(f"The model returns objects or text, and not messages. {_FOR_OBJECTS}")
            return list(map(Member.of, models))

        others, strong, reader = options["second_opinion"], options["escalate_to"], options["reader"]
        lineup = cls(
            [] if model is None else members(model),
            [] if isinstance(others, bool) else members(others),
            None if strong is None else members(strong)[0],
            reader if reader is None or reader is False else members(reader)[0].model,
        )
        lineup._refuse_unasked(options, is_vote or votes(options))
        return lineup

    def led_by(self, model: AnyRunnable) -> Self:
        return replace(self, main=[Member.of(model)])

    @cached_property
    def reader(self) -> AnyRunnable | None:
        return None if self.chosen_reader is False else as_reader(self.chosen_reader or self.main[0].model)

    def turn_of(self, sample: int) -> int:
        """Independent samples take the models in turn. The main model's turn is 0."""
        return (sample - 1) % (1 + len(self.others))

    def pick(self, role: Role, round_: int, chain: int | None) -> Member:
        """The model for one call, set up so that it does not just repeat another sample."""
        sample = chain or {"main": 1, "second_opinion": 2, "escalation": 3}[role]
        turn = self.turn_of(sample)
        member = self.others[turn - 1] if turn else self.main[min(round_, len(self.main)) - 1]
        member = self.strong or member if role == "escalation" else member
        if sample == 1:
            return member
        is_first_call = role == "escalation" or sample == turn + 1
        names = [each.name for each in (*self.main, *self.others, self.strong) if each]
        if is_first_call and member.name and names.count(member.name) == 1:
            return member
        model = as_sample(member.model, sample, keeps_temperature=self.keeps_temperature)
        return member._replace(model=model)

    def _refuse_unasked(self, options: VoteOptions, is_vote: bool) -> None:
        rounds = 1 if self.strong and not is_vote else round_limit(options)
        if len(self.main) > rounds:
            raise ValueError(
                f"A list gives one model for each round, and this run has {rounds}, so some of the "
                f"{len(self.main)} models would never be asked. For a vote, list them in second_opinion."
            )
        if is_vote and len(self.others) >= chain_limit(options):
            raise ValueError(
                f"With max_chains={chain_limit(options)}, some models in second_opinion would never be "
                f"asked. Allow at least {1 + len(self.others)} chains."
            )


class Call(NamedTuple):
    """One round's request."""

    member: Member
    question: list[BaseMessage]
    labels: Sequence[str] | None
    re_ask: str | None
    role: Role
    round: int
    chain: int | None
    standing: WorkingRound | None

    @property
    def is_first(self) -> bool:
        """Whether this is the call that would have been made without us."""
        return self.role == "main" and self.round == 1 and self.chain in (None, 1)

    def prompt(self, *, labels_in_system: bool = False) -> list[BaseMessage]:
        question = self.question
        if self.labels:
            question = asking_for_a_label(question, self.labels, in_system=labels_in_system)
        prompt = build_prompt(question, self.re_ask, self.member.cache_unit)
        if self.is_first and self.chain is None:
            return prompt
        role = {} if self.role == "main" else {"role": self.role}
        return as_new_sample(prompt, {"round": self.round, "chain": self.chain, **role})


class Sampler:
    """Asks a model for text. Subclasses ask for an object, or through an agent's handler."""

    def ask(self, call: Call, config: RunnableConfig) -> Waiting[StoredReply]:
        model, watcher = call.member.model, Watcher()
        config = config if isinstance(model, BaseChatModel) else with_handler(config, watcher)
        message = yield from invoke(model, call.prompt(), config)
        if not isinstance(message, AIMessage):
            raise NotAChatModelError(
                f"The model returned {type(message).__name__}, not an AIMessage. {_FOR_OBJECTS}"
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
        self._first_asked: dict[tuple[str, str], Any] = {}
        self._is_fallback = False
        self._name: str | None = None
        self._prompt: list[BaseMessage] = []

    def marked(self, reply: StoredReply, call: Call) -> StoredReply:
        """`reply`, with who gave it and to what."""
        reported = reply["message"].get("response_metadata", {}).get("model_name")
        reply["model"] = (self._name if self.attempts else call.member.name) or reported
        if self._is_fallback:
            reply["fallback"] = True
        is_the_question = self._prompt and not call.re_ask
        if is_the_question and (sent := last_request(self._prompt)) != last_request(call.question):
            reply["request"] = sent  # The reader must not see what a guardrail took out.
        return reply

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        self.attempts, self.reply, self._prompt = self.attempts + 1, None, messages[0]
        self._name = (kwargs.get("metadata") or {}).get("ls_model_name")
        # A second model gets the same prompt only if the first one failed.
        prompt, model = (messages[0][0].text, messages[0][-1].text), (serialized, self._name)
        self._is_fallback = self._first_asked.setdefault(prompt, model) != model

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        self.reply = getattr(response.generations[0][0], "message", None)
