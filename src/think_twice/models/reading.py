"""Set a model up as the reader: plain text, greedy, short, and with as little thinking as it allows."""

import re
from functools import partial
from typing import cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import add_usage
from langchain_core.runnables import RunnableConfig, RunnableSequence
from langchain_core.runnables.base import RunnableBindingBase

from think_twice.core.waiting import Node, Waiting, invoke
from think_twice.models.chunked import ChunkedModel
from think_twice.models.extras import Extra, with_extras
from think_twice.models.providers import UNLISTED, name_of, profile_of, provider_of
from think_twice.models.requests import Request
from think_twice.models.thinking import SWITCHES, THINKING_WORDS, is_thinking_off, with_effort
from think_twice.models.tuning import LIMIT_WORDS, LIMITS, RANDOMNESS, tuned
from think_twice.models.wrappers import (
    AnyRunnable,
    Edits,
    edited,
    extended,
    is_configurable,
    parts_of,
    rebuilt,
    resolved,
)
from think_twice.text.reasoning import strip_reasoning

VALUE_MARK = "Value:"
"""What the reader is told to write before the answer that it copies."""
_MARKED = re.compile(r"\A[\s*]*Value(?:\**:(?:\*\*)?\s*|\W*\Z)")

_SHAPES_THE_REPLY = (
    *("tools", "tool_choice", "toolConfig", "tool_config", "parallel_tool_calls", "mcp_servers"),
    *("functions", "function_call", "stop", "stop_sequences", "ls_structured_output_format"),
    *("response_format", "format", "response_mime_type", "response_schema", "response_json_schema"),
    *("structured_outputs", "guided_json", "guided_choice", "guided_regex", "grammar", "grammar_type"),
)
_TEMPLATE_SWITCH_OFF: Edits = {"enable_thinking": lambda _: False}
_COPYING_TOKENS = 32  # Enough for a short answer, and too few for an essay.
_QUOTED_CHARACTERS = 20
_THINKING_TOKENS = 4096  # Some models cannot stop thinking.


def reader_of(model: AnyRunnable) -> AnyRunnable:
    """The reader for a run: `model` with little room, unless it turns out to think before it copies."""
    return Node(_Reader(model).read)


def without_value_mark(text: str) -> str:
    return _MARKED.sub("", text)


class _Reader:
    def __init__(self, model: AnyRunnable) -> None:
        self._model = model
        self._is_configurable = is_configurable(model)
        self._brief = as_reader(model, thinks=False)
        self._thinks: bool | None = None
        """Whether it thinks in spite of our switch, once a reply has shown that."""

    def read(self, prompt: list[BaseMessage], config: RunnableConfig) -> Waiting[AIMessage]:
        model = resolved(self._model, config) if self._is_configurable else self._model
        if self._thinks:
            return cast(AIMessage, (yield from invoke(as_reader(model, thinks=True), prompt, config)))
        brief = self._brief if model is self._model else as_reader(model, thinks=False)
        first: AIMessage = yield from invoke(brief, prompt, config)
        if brief is model or not self._may_have_been_thinking(first, prompt):
            return first
        second: AIMessage = yield from invoke(as_reader(model, thinks=True), prompt, config)
        self._thinks = _shows_thinking(second) or _shows_thinking(first)
        if first.usage_metadata and second.usage_metadata:
            second.usage_metadata = add_usage(first.usage_metadata, second.usage_metadata)
        return second

    def _may_have_been_thinking(self, message: AIMessage, prompt: list[BaseMessage]) -> bool:
        """Whether our small limit cut it off before it had begun to copy."""
        reply = strip_reasoning(message)
        had_room = message.usage_metadata and message.usage_metadata["output_tokens"] > 2 * _COPYING_TOKENS
        if not reply.truncated or had_room:
            return False
        if _shows_thinking(message):
            return True
        # Where the chat template opens the reasoning, it has no tag, and only its words tell it from a copy.
        copy = without_value_mark(message.text)
        is_quoting = _words(copy)[:_QUOTED_CHARACTERS] in _words(prompt[-1].text)
        return self._thinks is None and not is_quoting and not _is_surely_off(self._model)


def _shows_thinking(message: AIMessage) -> bool:
    reply = strip_reasoning(message)
    return bool(reply.reasoning) or (reply.truncated and not message.text.strip())


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _is_surely_off(model: AnyRunnable) -> bool:
    return any(map(is_thinking_off, parts_of(model, (BaseChatModel, RunnableBindingBase))))


def as_reader(model: AnyRunnable, *, thinks: bool | None = None) -> AnyRunnable:
    """`model` for a short call that copies an answer out.

    A server may ignore our switch for thinking without a word. `thinks` says whether to expect that.
    """
    if thinks is None and _is_surely_off(model):
        thinks = False

    def for_reading(part: AnyRunnable) -> AnyRunnable:
        if isinstance(part, RunnableSequence):  # The user's prompt is not for the reader.
            steps = list(filter(parts_of, part.steps))
            return steps[0] if len(steps) == 1 else part
        if isinstance(part, BaseChatModel):
            return _reading_model(part, thinks)
        assert isinstance(part, RunnableBindingBase)
        return edited(part, dict.fromkeys(_SHAPES_THE_REPLY))

    return rebuilt(model, for_reading, (BaseChatModel, RunnableBindingBase, RunnableSequence))


def _reading_model(model: BaseChatModel, thinks: bool | None) -> BaseChatModel:
    if not isinstance(model, ChunkedModel) and provider_of(model) is UNLISTED:
        return _unlisted_reader(model)
    reader = with_extras(
        model,
        Extra("the reader's switch for thinking", f"{THINKING_WORDS}|template|context", add=_least_thinking),
        Extra("the reader's low effort", THINKING_WORDS, add=_low_effort),
        Extra("the reader's temperature", "temperature", add=_greedy),
        Extra("the reader's token limit", f"{LIMIT_WORDS}|context", add=partial(_bounded, thinks)),
    )
    return edited(reader, dict.fromkeys(_SHAPES_THE_REPLY))


def _unlisted_reader(model: BaseChatModel) -> BaseChatModel:
    """Of a model that we do not know, only the fields with the usual names are set."""
    wanted = {"temperature": 0, "max_tokens": _THINKING_TOKENS}
    extras = [
        Extra(f"the reader's {name}", name, add=partial(Request.with_settings, settings={name: value}))
        for name, value in wanted.items()
        if name in vars(model)
    ]
    return with_extras(model, *extras) if extras else model


def _least_thinking(request: Request) -> Request:
    model = request.model
    switched = request.edited({**dict.fromkeys(SWITCHES), **_TEMPLATE_SWITCH_OFF})
    if isinstance(model, ChunkedModel):
        # A server on which the user sets an effort may read no other switch, as with Ollama's /v1.
        effort = {"reasoning_effort": "none"} if request.values(["reasoning_effort"]) else {}
        off = model.thinking_off | (effort if model.takes_effort_none else {})
        return switched.with_model(lambda each: extended(each, {"sampling": off}))
    can_think = profile_of(model).get("reasoning_output") or provider_of(model).name == "ollama"
    if not (can_think or request.values(SWITCHES)):
        return switched
    lowest = "medium" if re.match(r"gpt-.*-pro", name_of(model)) else "none"
    # From the model as it was, whose `reasoning` may also choose OpenAI's API.
    return switched._replace(model=with_effort(edited(model, _TEMPLATE_SWITCH_OFF), lowest))


def _low_effort(request: Request) -> Request:
    """For a model that refused `none`. Behind a gateway, no profile says which models must think."""
    model = request.model
    if is_thinking_off(model):
        return request
    if isinstance(model, ChunkedModel):
        return request.edited({"reasoning_effort": lambda own: own if own in ("none", "minimal") else "low"})
    if provider_of(model).name == "openrouter" and request.values(SWITCHES):
        return request.with_model(lambda each: with_effort(each, "low"))
    return request


def _greedy(request: Request) -> Request:
    request = request.edited(dict.fromkeys(RANDOMNESS))
    if provider_of(request.model).name == "google_genai":  # Its newer models warn of any temperature.
        return request
    return request.with_model(lambda each: tuned(each, temperature=0))


def _bounded(thinks: bool | None, request: Request) -> Request:
    model = request.model
    is_off = not thinks and is_thinking_off(model)
    if isinstance(model, ChunkedModel):  # Its switch proves nothing.
        is_off = thinks is False
    limit = _COPYING_TOKENS if is_off else _THINKING_TOKENS
    return request.edited(dict.fromkeys(LIMITS)).with_model(lambda each: tuned(each, max_tokens=limit))
