"""One call of an agent's model node, seen as rounds."""

import json
from collections.abc import Mapping
from typing import Any, cast

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain.agents.structured_output import StructuredOutputError
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ModelError
from langchain_core.messages import AIMessage, BaseMessage, messages_from_dict, messages_to_dict
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import merge_configs

from think_twice.adapters.middleware.structured import Schema, as_text
from think_twice.core.errors import MistakeError
from think_twice.core.waiting import Waiting, invoke
from think_twice.loop.asking import Turn
from think_twice.loop.state import Stored, final_message, restore
from think_twice.text.cleaning import clean_copy
from think_twice.text.reasoning import Reply, strip_reasoning

_RETRY_NOTICE = "Model call failed after "
_STRUCTURED_NOTICE = "Returning structured response: "


class NotAnAnswer(MistakeError):
    """Hands the agent a response that there is nothing to rethink about."""

    def __init__(self, response: ModelResponse[Any]) -> None:
        super().__init__("The response is no answer, so the agent gets it as it is.")
        self.response = response


class AgentCall:
    def __init__(self, request: ModelRequest[Any], model: Runnable[Any, ModelResponse[Any]]) -> None:
        self.request, self.model = request, model
        self.schema = Schema(request.response_format)
        self.parsed: dict[str, Any] = {}  # By answer. Checkpoints hold only the JSON.

    def question(self) -> list[BaseMessage]:
        system = self.request.system_message
        return [*([system] if system else []), *self.request.messages]

    def ask(self, turn: Turn) -> Waiting[tuple[AIMessage, Any]]:
        response = yield from self._call_model(turn)
        message, following = cast(AIMessage, response.result[0]), response.result[1:]
        reply = strip_reasoning(message)
        is_silent = not (reply.answer or reply.truncated or reply.refused or message.tool_calls)
        if is_silent and not turn.has_answer and turn.prompt[-1].type == "tool":  # The tools said it all.
            raise NotAnAnswer(ModelResponse([clean_copy(message, "")]))

        extra: dict[str, Any] = {"following": messages_to_dict(following)}
        if response.structured_response is not None and len(message.tool_calls) < 2:
            as_answer = as_text(message, self.schema)
            self.parsed[strip_reasoning(as_answer).answer or ""] = response.structured_response
            return as_answer, extra | {"structured": True, "tool_calls": message.tool_calls}
        if self.request.response_format is None or _is_ruled_by_the_loop(message, reply, following):
            return message, extra
        if turn.has_answer:  # It does not fit the schema, so it must not replace an answer that does.
            return clean_copy(message, ""), None
        if not message.tool_calls:
            response = ModelResponse([clean_copy(message, reply.answer or "")])
        raise NotAnAnswer(response)  # The agent has its own way to ask for a correction.

    def response(self, kept: Stored, record: Mapping[str, Any]) -> ModelResponse[Any]:
        following = messages_from_dict(kept["extra"]["following"])
        if record["answer"] is None and record["stop_reason"] == "tool_call":
            return ModelResponse([restore(kept), *following])
        message = final_message(kept, record)
        if record["answer"] is None or not kept["extra"].get("structured"):
            return ModelResponse([message])
        name, arguments = self.schema.split(json.loads(record["answer"]), kept["extra"]["tool_calls"])
        for tool_call in kept["extra"]["tool_calls"]:
            message.content, message.tool_calls = "", [tool_call | {"name": name, "args": arguments}]
        if (value := self.parsed.get(record["answer"])) is None:  # After a resume, or a reviewer's edit.
            value = self.schema.parse(name, arguments)
            for each in following:
                if each.text.startswith(_STRUCTURED_NOTICE):
                    each.name, each.content = name, f"{_STRUCTURED_NOTICE}{value}"
        return ModelResponse([message, *following], value)

    def fits(self, answer: str) -> bool:
        return self.request.response_format is None or self.schema.accepts(answer)

    def _call_model(self, turn: Turn) -> Waiting[ModelResponse[Any]]:
        """What the model itself replied, whatever the middleware after ours made of a failure."""
        prompt: Any = turn.prompt[1:] if self.request.system_message else turn.prompt
        watcher = _Watcher()
        config = merge_configs(turn.config, {"callbacks": [watcher]})
        try:
            response = yield from invoke(self.model, self.request.override(messages=prompt), config)
        except StructuredOutputError as error:
            return self._salvaged(error.ai_message) or _unusable(error, turn)
        if not _stands_in(response.result[0], watcher):
            return response
        if watcher.reply and (salvaged := self._salvaged(watcher.reply)):
            return salvaged
        raise ModelError(response.result[0].text) if turn.has_answer else NotAnAnswer(response)

    def _salvaged(self, message: AIMessage) -> ModelResponse[Any] | None:
        """The agent parses native JSON before we can strip the reasoning from it."""
        answer = strip_reasoning(message).answer or ""
        if self.request.response_format is None or message.tool_calls or not self.schema.accepts(answer):
            return None
        return ModelResponse([message], self.schema.parse(None, json.loads(answer)))


def _unusable(error: StructuredOutputError, turn: Turn) -> ModelResponse[Any]:
    message = error.ai_message
    if not (turn.has_answer or strip_reasoning(message).truncated):
        raise error
    return ModelResponse([clean_copy(message, "") if message.tool_calls else message])


class _Watcher(BaseCallbackHandler):
    """Keeps the model's own reply to the latest attempt, if there was one."""

    run_inline = True
    reply: AIMessage | None = None

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        self.reply = None

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        self.reply = getattr(response.generations[0][0], "message", None)


def _stands_in(message: BaseMessage, watcher: _Watcher) -> bool:
    """Whether another middleware wrote this in place of a reply, as retry does when it gives up."""
    if not isinstance(message, AIMessage):
        return True
    is_bare = not message.response_metadata and not message.usage_metadata
    return is_bare and (watcher.reply is None or message.text.startswith(_RETRY_NOTICE))


def _is_ruled_by_the_loop(message: AIMessage, reply: Reply, following: list[BaseMessage]) -> bool:
    """Whether this is a real tool call, a refusal or a cut, and not a failed structured response."""
    return reply.refused or (not following and (bool(message.tool_calls) or reply.truncated))
