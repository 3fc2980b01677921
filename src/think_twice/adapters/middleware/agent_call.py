"""One execution of an agent's model node, as the source of the loop's replies."""

from collections.abc import Callable
from typing import Any, cast

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain.agents.structured_output import StructuredOutputError
from langchain_core.exceptions import ModelError
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.types import Command

from think_twice.adapters.codecs import (
    CallCodec,
    Codec,
    ObjectCodec,
    Response,
    TextCodec,
    is_bare_json,
    read_json,
)
from think_twice.adapters.schemas import Schema
from think_twice.core.errors import MistakeError
from think_twice.core.internals import with_own_updates
from think_twice.core.waiting import Waiting, invoke
from think_twice.loop.asking import Call, Watcher, prepared
from think_twice.loop.events import with_handler
from think_twice.loop.replies import StoredReply, store
from think_twice.text.cleaning import clean_copy
from think_twice.text.reasoning import strip_reasoning

Request = ModelRequest[Any]


class HandBack(Exception):
    """Carries a response that the agent gets as it is."""

    def __init__(self, response: Response, why: str) -> None:
        super().__init__(why)
        self.response = response
        self.updates: list[Any] = []


class _NothingToRethink(HandBack, MistakeError):
    """Ends the run at once."""


class _Unusable(HandBack, ModelError):
    """Fails one round. The agent gets the response only if no round has an answer."""


class AgentCall:
    def __init__(
        self,
        request: Request,
        handler: Callable[[Request], Any],
        calls: CallCodec | None,
        live_config: RunnableConfig | None,
    ) -> None:
        """`live_config` is given where only tool calls are rethought, so that text streams as usual."""
        self.request, self.calls, self.live_config = request, calls, live_config
        self.handler = handler
        self.schema = Schema(request.response_format)
        self.text, self.objects = TextCodec(), ObjectCodec(self.schema)
        self._re_asks: set[str | None] = set()

    def question(self) -> list[BaseMessage]:
        system = self.request.system_message
        return [*([system] if system else []), *self.request.messages]

    def codec(self, reply: StoredReply) -> Codec:
        codecs = filter(None, [self.calls, self.objects, self.text])
        return next((each for each in codecs if each.form == reply.get("form")), self.text)

    def response(self, reply: StoredReply) -> Response:
        response = self.codec(reply).decode(reply)
        value = response.structured_response
        if isinstance(value, dict) and self.schema.is_known:  # A strict checkpointer saves no classes.
            names = (each.name for each in response.result[1:] if each.name in self.schema.variants)
            response.structured_response = self.schema.parse(next(names, None), value)
        return response

    def rewritten(self, reply: StoredReply, text: str) -> StoredReply:
        return self.codec(reply).rewritten(reply, text)

    def ask(self, call: Call) -> Waiting[StoredReply]:
        watcher, (handler, commands) = Watcher(), with_own_updates(self.handler)
        try:
            response = yield from self._call_model(call, handler, watcher)
            reply = watcher.marked(self._encoded(response, call, watcher))
        except HandBack as signal:
            signal.updates = _updates_in(commands)
            raise
        return reply | {"updates": _updates_in(commands)} if commands else reply

    def _encoded(self, response: Response, call: Call, watcher: Watcher) -> StoredReply:
        message = cast(AIMessage, response.result[0])
        if self._is_echo(call, watcher):
            return store(clean_copy(message, ""))
        # After an answer in text, a call is only a doubt: it never runs.
        may_call = call.standing is None or call.standing.get("form") == "call"
        if self.calls and may_call and (proposal := self.calls.encode(response)):
            return proposal
        if self.live_config and call.is_first:
            raise _NothingToRethink(response, "`when` skips this turn.")
        return self.objects.encode(response) or self._as_text(response, call)

    def _as_text(self, response: Response, call: Call) -> StoredReply:
        message, following = cast(AIMessage, response.result[0]), response.result[1:]
        reply, form = strip_reasoning(message), call.standing and call.standing.get("form")
        is_silent = not (reply.answer or reply.truncated or reply.refused or message.tool_calls)
        if is_silent and call.is_first and call.question[-1].type == "tool":
            raise _NothingToRethink(ModelResponse([clean_copy(message, "")]), "The tools said it all.")
        if form == "call" and message.invalid_tool_calls and not message.tool_calls:
            return store(clean_copy(message, ""))  # A garbled repeat is no turn to another tool.

        needs_object = self.schema.is_known or form == "object" or bool(following)
        is_no_attempt = reply.refused or (not following and (bool(message.tool_calls) or reply.truncated))
        if not needs_object or is_no_attempt:
            return self.text.encode(response)
        if call.standing:  # It does not fit the schema, so it must not replace an answer that does.
            return store(clean_copy(message, ""))
        if not message.tool_calls:
            response = ModelResponse([clean_copy(message, reply.answer or "")])
        # The agent has its own way to ask for a correction.
        raise _Unusable(response, "The reply does not fit the response format.")

    def _call_model(self, call: Call, handler: Callable[..., Any], watcher: Watcher) -> Waiting[Response]:
        """What the model itself replied, whatever the middleware after ours made of a failure."""
        live_config = self.live_config if call.is_first else None
        config = with_handler(live_config or call.config, watcher)
        model = prepared(self.request.model, config)
        if self.calls and not call.is_first and hasattr(model, "cache"):
            model = model.model_copy(update={"cache": False})  # A cache would confirm its own reply.
        prompt: Any = call.prompt_for(model)[1 if self.request.system_message else 0 :]
        request = self.request.override(model=model, messages=prompt)
        try:
            response: Response = yield from invoke(
                RunnableLambda(handler, name="agent-model"), request, config
            )
        except StructuredOutputError as error:
            return self._salvaged(error.ai_message) or _cut_or_emptied(error, call)
        if not _stands_in(response, watcher, self.schema):
            return response
        if watcher.reply and (salvaged := self._salvaged(watcher.reply)):
            return salvaged
        raise _Unusable(response, response.result[0].text)

    def _salvaged(self, message: AIMessage) -> Response | None:
        """The agent parses native JSON before we can take the reasoning or a fence off it."""
        answer = strip_reasoning(message).answer or ""
        if not self.schema.is_known or message.tool_calls or is_bare_json(message.text):
            return None
        try:
            return ModelResponse([message], self.schema.parse(None, read_json(answer)))
        except ValueError:
            return None

    def _is_echo(self, call: Call, watcher: Watcher) -> bool:
        """Whether a later middleware served this from its cache, where it would only fake agreement."""
        could_confirm_a_call = self.calls is not None and not call.is_first
        if not watcher.attempts and (call.re_ask in self._re_asks or could_confirm_a_call):
            return True
        self._re_asks.add(call.re_ask)
        return False


def _updates_in(commands: list[Command[Any]]) -> list[Any]:
    updates = (
        each.update.items() if isinstance(each.update, dict) else each.update or () for each in commands
    )
    return [list(pair) for update in updates for pair in update]


def _cut_or_emptied(error: StructuredOutputError, call: Call) -> Response:
    message = error.ai_message
    if not (call.standing or strip_reasoning(message).truncated):
        raise error
    return ModelResponse([clean_copy(message, "") if message.tool_calls else message])


def _stands_in(response: Response, watcher: Watcher, schema: Schema) -> bool:
    """Whether another middleware wrote this because the model failed, as retry does when it gives up."""
    message = response.result[0]
    if not isinstance(message, AIMessage):
        return True
    if message.response_metadata or message.usage_metadata or not watcher.attempts:
        return False
    if watcher.reply is None:
        return True
    could_not_be_parsed = response.structured_response is None and (schema.is_known or watcher.attempts > 1)
    return could_not_be_parsed and not message.tool_calls and message.text != watcher.reply.text
