"""Ask a model through an agent's handler, and so through the middleware that is listed after ours."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, cast

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain.agents.structured_output import StructuredOutputError
from langchain_core.exceptions import ModelError
from langchain_core.messages import AIMessage, HumanMessage, messages_from_dict, messages_to_dict
from langchain_core.runnables import RunnableConfig, RunnableLambda

from think_twice.core.errors import MistakeError
from think_twice.core.waiting import Waiting, invoke
from think_twice.engine.objects import Objects
from think_twice.engine.replies import restore, store
from think_twice.engine.samplers import Call, Sampler, Watcher
from think_twice.engine.schemas import Schema
from think_twice.engine.storable import from_storable, storable
from think_twice.engine.streams import Relay, with_handler
from think_twice.models.sampling import portable_history, with_usage_in_stream
from think_twice.rules.conversation import last_request
from think_twice.rules.rounds import StoredReply
from think_twice.text.cleaning import clean_copy
from think_twice.text.excerpts import shortened
from think_twice.text.json_text import bare_json
from think_twice.text.reasoning import strip_reasoning

Request = ModelRequest[Any]
Response = ModelResponse[Any]

_MOST_OF_A_REQUEST = 2000  # Characters.


class HandBack(Exception):
    """Carries a response that the agent gets as it is."""

    def __init__(self, response: Response, why: str) -> None:
        super().__init__(why)
        self.response = response


class _NothingToRethink(HandBack, MistakeError):
    """Ends the run at once."""


class _Unusable(HandBack, ModelError):
    """Fails one round. The agent gets the response only if no round has an answer."""


class AgentSampler(Sampler):
    """Serves one execution of an agent's model node."""

    may_change_prompts = True

    def __init__(
        self, request: Request, handler: Callable[[Request], Any], *, has_other_models: bool
    ) -> None:
        self.request, self.handler, self.has_other_models = request, handler, has_other_models
        self.only_for: Collection[str] | None = None
        """Where text is not rethought, the tools whose calls are."""
        self.relay: Relay | None = None
        """Streams the first call's text, in that case."""
        self.has_asked = False
        self._re_asks: set[str | None] = set()
        self._values: dict[str, Any] = {}

    @cached_property
    def objects(self) -> Objects:
        return Objects(Schema(self.request.response_format))

    def ask(self, call: Call, config: RunnableConfig) -> Waiting[StoredReply]:
        watcher, self.has_asked = Watcher(), True
        response = yield from self._response(call, with_handler(config, watcher), watcher)
        return watcher.marked(self._stored(response, call, watcher), call)

    def rewritten(self, reply: StoredReply, text: str) -> StoredReply:
        return self.objects.rewritten(reply, text)

    def response(self, reply: StoredReply) -> Response:
        following = messages_from_dict(from_storable(reply.get("following", [])))
        if "object" not in reply:
            message = restore(reply)
            return ModelResponse([message, *following] if message.tool_calls else [message])
        for each in following if "validated" in reply else ():
            each.name = reply["object"]["name"]  # A reviewer may have chosen another variant.
        value = self._values.get(repr(reply["object"]))  # The agent's own, unless this comes from the log.
        value = self.objects.value_of(reply) if value is None else value
        return ModelResponse([self.objects.as_it_came(reply), *following], value)

    def _response(self, call: Call, config: RunnableConfig, watcher: Watcher) -> Waiting[Response]:
        """What the model itself replied, whatever the middleware after ours made of a failure."""
        model: Any = call.model.runnable
        if self.relay and call.is_first:
            model, config = with_usage_in_stream(model), with_handler(config, self.relay)
        try:
            response: Response = yield from invoke(
                RunnableLambda(self.handler, name="agent-model"), self._request(call, model), config
            )
        except StructuredOutputError as error:
            return self._salvaged(error.ai_message) or _cut_or_emptied(error, call)
        if not _stands_in(response, watcher, self.request):
            return response
        if watcher.reply and (salvaged := self._salvaged(watcher.reply)):
            return salvaged
        raise _Unusable(response, response.result[0].text)

    def _request(self, call: Call, model: Any) -> Request:
        # With tools, the user's message must stay as it is: providers sign their reasoning over it.
        prompt: list[Any] = call.prompt(labels_in_system=bool(self.request.tools))
        if call.re_ask and call.question[-1].type == "tool":  # A tool selector reads only the last message.
            text = shortened(last_request(call.question), _MOST_OF_A_REQUEST) + call.re_ask
            prompt[-1] = HumanMessage(text, response_metadata=prompt[-1].response_metadata)
        has_system = self.request.system_message or (
            len(prompt) > 1 and prompt[0].type == "system" != call.question[0].type
        )
        changes: Any = {"model": model, "system_message": prompt.pop(0) if has_system else None}
        if self.has_other_models:
            prompt = portable_history(prompt, model)
            is_foreign = not isinstance(model, type(self.request.model)) and hasattr(model, "profile")
            changes |= {"model_settings": {}} if is_foreign else {}  # They are in one provider's terms.
        return self.request.override(messages=prompt, **changes)

    def _stored(self, response: Response, call: Call, watcher: Watcher) -> StoredReply:
        message, *following = cast(list[AIMessage], response.result)
        if self._is_echo(call, watcher):
            return store(clean_copy(message, ""))
        is_wanted = self.only_for is None or any(each["name"] in self.only_for for each in message.tool_calls)
        if not is_wanted and call.role != "second_opinion":  # A later look has that role.
            raise _NothingToRethink(response, "`when` skips this turn.")
        value = response.structured_response
        if value is not None and (reply := self.objects.stored(message, value, following)):
            self._values[repr(reply["object"])] = value
            return reply

        read, is_later = strip_reasoning(message), call.standing is not None
        is_silent = not (read.answer or read.truncated or read.refused or message.tool_calls)
        follows_tools = call.is_first and call.question[-1].type == "tool"
        if is_silent and follows_tools and not message.invalid_tool_calls:
            raise _NothingToRethink(ModelResponse([clean_copy(message, "")]), "The tools said it all.")
        needs_object = (
            self.request.response_format or bool(following) or (call.standing and "form" in call.standing)
        )
        calls_a_real_tool = len(message.tool_calls) > len(following)
        if not needs_object or read.refused or calls_a_real_tool or (read.truncated and not following):
            return {**store(message), "following": storable(messages_to_dict(following))}
        if is_later:  # It does not fit the schema, so it must not replace an answer that does.
            return store(clean_copy(message, ""))
        if not message.tool_calls:
            response = ModelResponse([clean_copy(message, read.answer or "")])
        # The agent has its own way to ask for a correction.
        raise _Unusable(response, "The reply does not fit the response format.")

    def _salvaged(self, message: AIMessage) -> Response | None:
        value = self.objects.salvaged(message) if bare_json(message.text) is None else None
        return None if value is None else ModelResponse([message], value)

    def _is_echo(self, call: Call, watcher: Watcher) -> bool:
        """Whether a later middleware served this from its cache, where it would only fake agreement."""
        if not watcher.attempts and (call.role != "main" or call.re_ask in self._re_asks):
            return True
        self._re_asks |= {call.re_ask} if call.role == "main" else set()
        return False


def _cut_or_emptied(error: StructuredOutputError, call: Call) -> Response:
    message = error.ai_message
    if not (call.standing or strip_reasoning(message).truncated):
        raise error
    return ModelResponse([clean_copy(message, "") if message.tool_calls else message])


def _stands_in(response: Response, watcher: Watcher, request: Request) -> bool:
    """Whether another middleware wrote this because the model failed, as retry does when it gives up."""
    message = response.result[0]
    if not isinstance(message, AIMessage):
        return True
    if message.response_metadata or message.usage_metadata or not watcher.attempts:
        return False
    if watcher.reply is None:
        return True
    could_not_be_parsed = response.structured_response is None and (
        request.response_format or watcher.attempts > 1
    )
    return bool(could_not_be_parsed) and not message.tool_calls and message.text != watcher.reply.text
