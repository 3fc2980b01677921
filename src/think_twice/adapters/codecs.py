"""An agent's answer as text that the loop can carry and compare, and back."""

import json
from collections.abc import Sequence
from typing import Any, Protocol, cast
from uuid import uuid4

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage, ToolCall, messages_from_dict, messages_to_dict
from langchain_core.tools import BaseTool

from think_twice.adapters.schemas import Schema, plain, validated
from think_twice.core.records import Form
from think_twice.loop.replies import StoredReply, encodable, restore, store, with_text
from think_twice.rules.comparing import canonical_json
from think_twice.text.cleaning import clean_copy
from think_twice.text.json_text import json_value
from think_twice.text.reasoning import strip_reasoning

Response = ModelResponse[Any]


class Codec(Protocol):
    form: Form | None

    def encode(self, response: Response) -> StoredReply | None:
        """`None` if the response is not of this kind."""

    def decode(self, reply: StoredReply) -> Response:
        """What the agent gets, from a reply whose reasoning the loop has stripped."""

    def rewritten(self, reply: StoredReply, text: str) -> StoredReply:
        """`reply` with a reviewer's answer. Raises `ValueError` if that is not of this kind."""


class TextCodec:
    """Any response: text, and tool calls that pass through."""

    form: Form | None = None

    def encode(self, response: Response) -> StoredReply:
        message, *following = response.result
        reply = store(message)
        if following:
            reply["original"] = {"following": messages_to_dict(following)}
        return reply

    def decode(self, reply: StoredReply) -> Response:
        message = restore(reply)
        following = reply["original"]["following"] if "original" in reply and message.tool_calls else []
        return ModelResponse([message, *messages_from_dict(following)])

    def rewritten(self, reply: StoredReply, text: str) -> StoredReply:
        return with_text(reply, text)


class ObjectCodec:
    """A structured response, which came as JSON text or as the call of an output tool."""

    form: Form | None = "object"

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def encode(self, response: Response) -> StoredReply | None:
        message, *following = cast(list[AIMessage], response.result)
        value, calls = response.structured_response, message.tool_calls
        if value is None or len(calls) > 1:
            return None
        original = {"following": messages_to_dict(following), "tool_calls": calls, "value": value}
        if calls:
            name, arguments = calls[0]["name"], calls[0]["args"]
            shown = _as_text(message, self.schema.join(name, arguments))
            return self._holding(store(shown), name, arguments, original)
        try:
            given = read_json(strip_reasoning(message).answer or "")
        except ValueError:
            return None
        return self._holding(store(message), None, given, original)

    def decode(self, reply: StoredReply) -> Response:
        message, original = restore(reply), reply["original"]
        calls, value = original["tool_calls"], original.get("value")
        name, arguments = self.schema.split(read_json(message.text), calls[0]["name"] if calls else None)
        if calls:
            message.content, message.tool_calls = "", [calls[0] | {"name": name, "args": arguments}]
        elif not is_bare_json(message.text):
            message.content = json.dumps(arguments, ensure_ascii=False)
        value = self.schema.parse(name, arguments) if value is None else value
        following = messages_from_dict(original["following"])
        for each in following:
            each.name = name
        return ModelResponse([message, *following], value)

    def rewritten(self, reply: StoredReply, text: str) -> StoredReply:
        old, calls = self.decode(reply).structured_response, reply["original"]["tool_calls"]
        try:
            name, arguments = self.schema.split(json.loads(text), calls[0]["name"] if calls else None)
            value = self.schema.or_type_of(old).parse(name, arguments)
        except ValueError:
            raise ValueError("The answer must be JSON that fits the agent's response_format.") from None
        following = messages_from_dict(reply["original"]["following"])
        for each in following:  # The output tool's result quotes the object.
            each.content = each.text.replace(str(old), str(value))
        original = reply["original"] | {"following": messages_to_dict(following), "value": value}
        return self._holding(with_text(reply, text), name, arguments, original)

    def _holding(self, reply: StoredReply, name: str | None, given: Any, original: Any) -> StoredReply:
        data = self.schema.join(name, plain(original["value"], given, self.schema.json_schema(name)))
        return {**reply, "form": "object", "validated": encodable(canonical_json(data)), "original": original}


class CallCodec:
    """A reply that calls a tool in `confirm_tools`. The agent gets such a reply back whole."""

    form: Form | None = "call"

    def __init__(self, listed: dict[str, Sequence[str] | None], tools: dict[str, BaseTool]) -> None:
        self.listed, self.tools = listed, tools

    def encode(self, response: Response) -> StoredReply | None:
        message = cast(AIMessage, response.result[0])
        calls = [call for call in message.tool_calls if call["name"] in self.listed]
        if not calls:
            return None
        if strip_reasoning(message).truncated:
            return store(clean_copy(message, ""))
        # A resumed run must hand over a message with the same id, by which its calls are cleared to run.
        messages = [message.model_copy(update={"id": message.id or str(uuid4())}), *response.result[1:]]
        shown = [{"name": call["name"], "args": call["args"]} for call in message.tool_calls]
        return {
            **store(_as_text(message, shown[0] if len(shown) == 1 else shown)),
            "form": "call",
            "validated": encodable(f"[{','.join(sorted(map(self._compared, calls)))}]"),
            "original": {
                "result": encodable(messages_to_dict(messages)),
                "value": response.structured_response,
            },
        }

    def decode(self, reply: StoredReply) -> Response:
        return ModelResponse(messages_from_dict(reply["original"]["result"]), reply["original"]["value"])

    def rewritten(self, reply: StoredReply, text: str) -> StoredReply:
        raise ValueError("A tool call cannot be replaced by text.")

    def _compared(self, call: ToolCall) -> str:
        arguments = call["args"] | validated(self.tools[call["name"]].tool_call_schema, call["args"])
        names = self.listed[call["name"]]
        if names and arguments.keys() >= set(names):  # If one came under another name, all must match.
            arguments = {name: arguments[name] for name in names}
        return canonical_json({"name": call["name"], "args": arguments})


def is_bare_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def read_json(text: str) -> Any:
    """The value of bare or fenced JSON. Raises `ValueError` for any other text."""
    return json.loads(text) if is_bare_json(text) else json_value(text)


def _as_text(message: AIMessage, value: Any) -> AIMessage:
    """`message`, with JSON as its text in place of its tool calls."""
    shown = clean_copy(message, json.dumps(value, ensure_ascii=False))
    if reasoning := strip_reasoning(message).reasoning:
        shown.additional_kwargs["reasoning_content"] = reasoning
    return shown
