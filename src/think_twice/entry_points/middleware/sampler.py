"""Ask a model through an agent's handler, and so through the middleware that is listed after ours."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, cast

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain.agents.structured_output import StructuredOutputError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    HumanMessage,
    SystemMessage,
    messages_from_dict,
    messages_to_dict,
)
from langchain_core.runnables import RunnableConfig, RunnableLambda

from think_twice.core.internals import with_own_updates
from think_twice.core.waiting import Waiting, invoke
from think_twice.engine.choosing import Models
from think_twice.engine.objects import Objects
from think_twice.engine.replies import restore, store
from think_twice.engine.samplers import Call, Sampler, Watcher
from think_twice.engine.schemas import Schema
from think_twice.engine.storable import from_storable, storable
from think_twice.engine.streams import Relay, with_handler
from think_twice.entry_points.middleware.later_updates import LaterUpdates
from think_twice.entry_points.middleware.witness import Witness
from think_twice.models.extras import class_of
from think_twice.models.sampling import portable_history, with_usage_in_stream
from think_twice.rules.conversation import last_request
from think_twice.rules.rounds import StoredReply
from think_twice.text.cleaning import clean_copy
from think_twice.text.excerpts import shortened
from think_twice.text.json_text import bare_json
from think_twice.text.reasoning import strip_reasoning

Request = ModelRequest[Any]
Response = ModelResponse[Any]
Handler = Callable[[Request], Any]
"""It gives a `Response`, or for an async agent something to await."""

_MOST_CHARACTERS_OF_A_REQUEST = 2000


class _Received(NamedTuple):
    response: Response
    is_stand_in: bool = False
    """Another middleware wrote it because the model failed, as retry does when it gives up."""


class AgentSampler(Sampler):
    """Serves one execution of an agent's model node."""

    may_change_prompts = True

    def __init__(self, request: Request, handler: Handler, models: Models, updates: LaterUpdates) -> None:
        self.request = request
        self.updates = updates
        self.settings = request.model_settings
        self.relay: Relay | None = None
        """Streams the first call's text, in a turn that is not rethought."""
        self.first_response: Response | None = None
        """What the agent would have got without us, unless that call was taken from the log."""
        self.has_asked = False
        self._handler = handler
        self._models = models
        self._re_asks: set[str | None] = set()
        self._values: dict[str, object] = {}
        """The agent's own structured responses, by their stored form."""

    @cached_property
    def objects(self) -> Objects:
        return Objects(Schema(self.request.response_format))

    def ask(self, call: Call, config: RunnableConfig) -> Waiting[StoredReply]:
        self.has_asked = True
        watcher = Watcher()
        config = with_handler(config, watcher)
        witness = Witness(self._models) if self._models.others else None
        if witness:
            config = with_handler(config, witness)

        handler, later_updates = with_own_updates(self._handler)
        received = yield from self._receive(handler, call, config, watcher)
        if call.is_first:
            self.first_response = received.response
        reply = watcher.marked(self._stored(received, call, watcher), call)
        if witness:
            sample = call.chain or (2 if call.role == "second_opinion" else 1)
            reply["answered_by"] = witness.who_answered(asked=self._models.turn_of(sample))
        if updates := later_updates():
            reply["later_updates"] = yield from self.updates.add(updates)
        return reply

    def rewritten(self, reply: StoredReply, text: str) -> StoredReply:
        return self.objects.rewritten(reply, text)

    def response(self, reply: StoredReply) -> Response:
        if "as_it_came" in reply:
            return ModelResponse(messages_from_dict(from_storable(reply["as_it_came"])))
        following = messages_from_dict(from_storable(reply.get("following", [])))
        if "object" not in reply:
            message = restore(reply)
            return ModelResponse([message, *following] if message.tool_calls else [message])
        if "validated" in reply:
            for each in following:
                each.name = reply["object"]["name"]  # A reviewer may have chosen another variant.
        value = self._values.get(repr(reply["object"]))
        if value is None:  # The reply comes from the log.
            value = self.objects.value_of(reply)
        return ModelResponse([self.objects.as_it_came(reply), *following], value)

    def _receive(
        self, handler: Handler, call: Call, config: RunnableConfig, watcher: Watcher
    ) -> Waiting[_Received]:
        if self.relay and call.is_first:
            call = call.sent_to(with_usage_in_stream(call.model.runnable))
            config = with_handler(config, self.relay)
        traced = RunnableLambda[Request, Response](handler, name="agent-model")
        try:
            response = yield from invoke(traced, self._request_for(call), config)
        except StructuredOutputError as error:
            return _Received(self._salvaged(error.ai_message) or _cut_or_emptied(error, call))
        if not _is_stand_in(response, watcher, self.request):
            return _Received(response)
        salvaged = self._salvaged(watcher.reply) if watcher.reply else None
        return _Received(salvaged) if salvaged else _Received(response, is_stand_in=True)

    def _request_for(self, call: Call) -> Request:
        model = cast(BaseChatModel, call.model.runnable)
        # With tools, the user's message must stay as it is: providers sign their reasoning over it.
        prompt = call.prompt(labels_in_system=bool(self.request.tools))
        if call.re_ask and call.question[-1].type == "tool":  # A tool selector reads only the last message.
            text = shortened(last_request(call.question), _MOST_CHARACTERS_OF_A_REQUEST) + call.re_ask
            prompt[-1] = HumanMessage(text, response_metadata=prompt[-1].response_metadata)

        has_added_a_system_message = len(prompt) > 1 and prompt[0].type == "system" != call.question[0].type
        system = None
        if self.request.system_message or has_added_a_system_message:
            system = cast(SystemMessage, prompt.pop(0))
        request = self.request.override(model=model, system_message=system)
        if self._models.others or self._models.strong:
            prompt = portable_history(prompt, model)
            if not isinstance(model, class_of(self.request.model)) and hasattr(model, "profile"):
                request = request.override(model_settings={})  # They are in another provider's terms.
        return request.override(messages=cast(list[AnyMessage], prompt))

    def _stored(self, received: _Received, call: Call, watcher: Watcher) -> StoredReply:
        response = received.response
        if received.is_stand_in:
            return {**_handed_back(response, AIMessage("")), "failure": str(response.result[0].text)}
        message, *following = cast(list[AIMessage], response.result)
        if self._is_echo(call, watcher):
            return store(clean_copy(message, ""))
        value = response.structured_response
        reply = None if value is None else self.objects.stored(message, value, following)
        if reply is None:
            return self._stored_without_object(response, call)
        self._values[repr(reply["object"])] = value
        return reply

    def _stored_without_object(self, response: Response, call: Call) -> StoredReply:
        message, *following = cast(list[AIMessage], response.result)
        read = strip_reasoning(message)
        has_calls = message.tool_calls or message.invalid_tool_calls
        is_silent = not (read.answer or read.truncated or read.refused or has_calls)
        if is_silent and call.is_first and call.question[-1].type == "tool":  # The tools have said it all.
            emptied = clean_copy(message, "")
            return {**_handed_back(ModelResponse([emptied]), emptied), "ends_turn": True}

        follows_an_object = call.standing is not None and "form" in call.standing
        needs_object = self.request.response_format or following or follows_an_object
        calls_a_real_tool = len(message.tool_calls) > len(following)
        if not needs_object or read.refused or calls_a_real_tool or (read.truncated and not following):
            return {**store(message), "following": storable(messages_to_dict(following))}

        emptied = clean_copy(message, "")
        if (
            call.standing is not None
        ):  # It does not fit the schema, so it must not replace an answer that does.
            return store(emptied)
        if not message.tool_calls:
            response = ModelResponse([clean_copy(message, read.answer or "")])
        # The agent has its own way to ask for a correction.
        return {**_handed_back(response, emptied), "failure": "The reply does not fit the response format."}

    def _salvaged(self, message: AIMessage) -> Response | None:
        value = self.objects.salvaged(message) if bare_json(message.text) is None else None
        return None if value is None else ModelResponse([message], value)

    def _is_echo(self, call: Call, watcher: Watcher) -> bool:
        """Whether a later middleware served this from its cache, where it would only fake agreement."""
        is_a_new_request = call.role == "main" and call.re_ask not in self._re_asks
        if call.role == "main":
            self._re_asks.add(call.re_ask)
        return not watcher.attempts and not is_a_new_request


def _handed_back(response: Response, counted: AIMessage) -> StoredReply:
    """A response that the agent gets as it is. The round's cost is taken from `counted`."""
    return {**store(counted), "as_it_came": storable(messages_to_dict(response.result))}


def _cut_or_emptied(error: StructuredOutputError, call: Call) -> Response:
    message = error.ai_message
    if not (call.standing or strip_reasoning(message).truncated):
        raise error
    return ModelResponse([clean_copy(message, "") if message.tool_calls else message])


def _is_stand_in(response: Response, watcher: Watcher, request: Request) -> bool:
    message = response.result[0]
    if not isinstance(message, AIMessage):
        return True
    if message.response_metadata or message.usage_metadata or not watcher.attempts:
        return False
    if watcher.reply is None:
        return True
    may_have_failed_to_parse = request.response_format is not None or watcher.attempts > 1
    is_other_text = not message.tool_calls and message.text != watcher.reply.text
    return response.structured_response is None and may_have_failed_to_parse and is_other_text
