"""The settings that we add to a model's requests, none of which may cost the user their answer.

If the provider refuses a request, it is sent again with one of them left out, until it is as the user
configured it. The model remembers what was refused.

This happens inside the chat model, so a user's retries, fallbacks and middleware never see the refusal,
and we see every setting of the call, whoever bound it.
"""

import logging
import re
import time
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import RunnableConfig, ensure_config

from think_twice.core.errors import describe, failure_kind, without_remedy
from think_twice.models.providers import name_of
from think_twice.models.requests import Request, for_its_api
from think_twice.models.wrappers import reverted

logger = logging.getLogger("think_twice")

MID_REPLY = "The reply had begun."
"""A note on an error that is no refusal, whatever its status."""
SENT_AGAIN = "think_twice_sent_again"
"""Set in the metadata of a request that follows a refused one."""

_REMEMBERED_SECONDS = 3600  # Not for ever, because a provider may have refused for a passing reason.
_MOST_REMEMBERED = 1000  # A server's clients can send any number of different settings.
_NO_HOST = "requested parameters"  # In OpenRouter's 404, when no host takes them all.
_ABOUT_THE_TEXT = re.compile(r"content.(?:filter|policy|management)|tool_use_failed|failed_generation", re.I)
_MAY_NAME_A_SETTING = (
    exceptions.ModelInvalidRequestError,
    exceptions.ContextOverflowError,
    exceptions.ModelNotFoundError,
    exceptions.ModelAPIError,
)

Change = Callable[[Request], Request]
Refusals = dict[Hashable, float]
"""When each extra was last refused."""


def _unchanged(request: Request) -> Request:
    return request


@dataclass(frozen=True)
class Extra:
    """A setting of ours. `add` puts it in each request, or the model has it and `remove` takes it out."""

    name: str
    words: str
    """A pattern for the words by which an error would name it."""
    add: Change = _unchanged
    remove: Change = _unchanged
    only_if_named: bool = False
    is_remembered: bool = True


def class_of(model: object) -> type:
    """The model's own class, and not the subclass that `with_extras` may have given it."""
    found = type(model)
    is_ours = isinstance(model, GivesWay) and found.__name__ == found.__bases__[-1].__name__
    return found.__bases__[-1] if is_ours else found


def has_extra(model: BaseChatModel, extra: Extra) -> bool:
    held: _Held | None = vars(model).get("_extras")
    return held is not None and extra in held.extras


def default(name: str, words: str, without: BaseChatModel, having: BaseChatModel) -> Extra:
    """The extra that is the difference between two forms of one model."""
    revert = partial(reverted, before=vars(without), after=vars(having))
    return Extra(name, words, remove=partial(Request.with_model, change=revert))


def with_extras(model: BaseChatModel, *extras: Extra) -> BaseChatModel:
    """A copy with these extras too. They are added, and given up, in this order and before older ones."""
    held = vars(model).get("_extras") or _Held((), _refusals_of(model))
    names = {extra.name for extra in extras}
    older = [extra for extra in held.extras if extra.name not in names]
    copy = model.model_copy()
    vars(copy)["_extras"] = _Held((*extras, *older), held.refusals)
    if not isinstance(copy, GivesWay):
        # A subclass and not a wrapper, because agents and middleware go by the model's class.
        object.__setattr__(copy, "__class__", _giving_way(type(model)))
    return copy


class _Held(NamedTuple):
    extras: Sequence[Extra]
    refusals: Refusals


_refusals_by_model: dict[int, Refusals] = {}


def _refusals_of(model: BaseChatModel) -> Refusals:
    """Kept beside the model, because the user's own object is never changed."""
    if id(model) not in _refusals_by_model:
        weakref.finalize(model, _refusals_by_model.pop, id(model), None)
    return _refusals_by_model.setdefault(id(model), {})


@cache
def _giving_way(chat_class: type[BaseChatModel]) -> type:
    """It keeps the class's name, by which traces, caches and saved runs know the model."""
    names = {"__module__": chat_class.__module__, "__qualname__": chat_class.__qualname__}
    return type(chat_class.__name__, (GivesWay, chat_class), names)


class _Attempts:
    """The requests of one call, each with one extra fewer than the last."""

    def __init__(self, given: Request, config: RunnableConfig | None) -> None:
        self._given = given
        held: _Held = vars(given.model).get("_extras") or _Held((), {})
        self._extras = held.extras
        self._refusals = held.refusals
        self._kept = [extra for extra in self._extras if not self._was_refused(extra)]
        self._blamed: list[tuple[Extra, Exception]] = []
        self._last_guess: list[tuple[Extra, Exception]] = []
        self.request = self._with(self._kept)
        self.config = config

    def give_way(self, error: Exception) -> bool:
        """Leave out the extra that is most likely the cause of `error`. False if none can be."""
        if not _may_be_about_a_setting(error):
            return False
        # A model's name may hold a word such as "thinking" or "seed".
        own_name = rf"(?<!\w){re.escape(name_of(self.request.model))}(?!\w)"
        said = re.sub(own_name, "", without_remedy(str(error)))
        named = [extra for extra in self._kept if re.search(extra.words, said, re.I)]
        is_refusal = failure_kind(error) is exceptions.ModelInvalidRequestError or _NO_HOST in said
        unnamed = [extra for extra in self._kept if is_refusal and not extra.only_if_named]
        for suspect in named + unnamed:
            kept = [extra for extra in self._kept if extra is not suspect]
            request = self._with(kept)
            if request.is_same_as(self.request):
                continue
            # Of the guesses, only the last one before a success is known to be right.
            self._last_guess = [] if suspect in named else [(suspect, error)]
            self._blamed += [(suspect, error)] if suspect in named else []
            self._kept = kept
            self.request = request
            self.config = _for_another_run(self.config)
            return True
        return False

    def succeeded(self) -> None:
        for extra, error in self._blamed + self._last_guess:
            # An overflow depends on the prompt, and the next one may fit.
            if extra.is_remembered and failure_kind(error) is not exceptions.ContextOverflowError:
                if len(self._refusals) >= _MOST_REMEMBERED:
                    self._refusals.clear()
                self._refusals[self._key(extra)] = time.monotonic()
                logger.warning(
                    "The model refused %s, so it is asked without: %r", extra.name, describe(error)
                )

    def _with(self, kept: Sequence[Extra]) -> Request:
        request = self._given
        for extra in self._extras:
            if extra not in kept:
                request = extra.remove(request)
        for extra in kept:
            request = extra.add(request)
        return for_its_api(request)

    def _was_refused(self, extra: Extra) -> bool:
        when = self._refusals.get(self._key(extra)) if self._refusals else None
        return when is not None and time.monotonic() - when < _REMEMBERED_SECONDS

    def _key(self, extra: Extra) -> Hashable:
        """What is refused beside tools, or beside one client's tiny limit, may still suit other requests."""
        return extra.name, self._given.shape()


def _may_be_about_a_setting(error: Exception) -> bool:
    if MID_REPLY in getattr(error, "__notes__", ()) or _ABOUT_THE_TEXT.search(str(error)):
        return False
    # An SDK raises TypeError for an argument that it does not know.
    return isinstance(error, TypeError) or failure_kind(error) in _MAY_NAME_A_SETTING


def _for_another_run(config: RunnableConfig | None) -> RunnableConfig:
    config = ensure_config(config)
    config.pop("run_id", None)
    return {**config, "metadata": {**config.get("metadata", {}), SENT_AGAIN: True}}


# At run time it has no base, because pydantic would take that base's defaults over the model's own.
if TYPE_CHECKING:
    _ChatModel = BaseChatModel
else:
    _ChatModel = object


class GivesWay(_ChatModel):
    """Mixed into a chat model's class. It sends the model's extras, and gives up those that are refused."""

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        attempts = _Attempts(Request(self, input, kwargs), config)
        while True:
            model, prompt, settings = attempts.request
            try:
                reply = _plain(model).invoke(prompt, attempts.config, **settings)
            except Exception as error:
                if not attempts.give_way(error):
                    raise
            else:
                attempts.succeeded()
                return reply

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        attempts = _Attempts(Request(self, input, kwargs), config)
        while True:
            model, prompt, settings = attempts.request
            try:
                reply = await _plain(model).ainvoke(prompt, attempts.config, **settings)
            except Exception as error:
                if not attempts.give_way(error):
                    raise
            else:
                attempts.succeeded()
                return reply

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessageChunk]:
        attempts = _Attempts(Request(self, input, kwargs), config)
        has_begun = False
        while True:
            model, prompt, settings = attempts.request
            try:
                for chunk in _plain(_without_extras(model)).stream(prompt, attempts.config, **settings):
                    has_begun = True
                    yield chunk
            except Exception as error:
                if has_begun or not attempts.give_way(error):
                    raise
            else:
                attempts.succeeded()
                return

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        attempts = _Attempts(Request(self, input, kwargs), config)
        has_begun = False
        while True:
            model, prompt, settings = attempts.request
            chunks = _plain(_without_extras(model)).astream(prompt, attempts.config, **settings)
            try:
                async with aclosing(cast(AsyncGenerator[AIMessageChunk, None], chunks)):
                    async for chunk in chunks:
                        has_begun = True
                        yield chunk
            except Exception as error:
                if has_begun or not attempts.give_way(error):
                    raise
            else:
                attempts.succeeded()
                return


def _plain(model: BaseChatModel) -> BaseChatModel:
    """The model with the methods of its own class."""
    return cast(BaseChatModel, super(GivesWay, cast(GivesWay, model)))


def _without_extras(model: BaseChatModel) -> BaseChatModel:
    """A model that cannot stream calls its own `invoke`, which must not add the extras again."""
    return model.model_copy(update={"_extras": None})
