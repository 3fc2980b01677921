"""A structured response as JSON text that the loop can carry and compare, and back."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, messages_to_dict
from langchain_core.runnables import RunnableConfig
from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import BaseModel

from think_twice.core.options import Options
from think_twice.core.waiting import Waiting, invoke
from think_twice.engine.choosing import Models
from think_twice.engine.replies import restore, store, with_text
from think_twice.engine.samplers import Call, Sampler, Watcher
from think_twice.engine.schemas import Schema
from think_twice.engine.storable import from_storable, storable
from think_twice.engine.streams import with_handler
from think_twice.models.structured import structured
from think_twice.models.wrappers import AnyRunnable
from think_twice.rules.rounds import StoredReply
from think_twice.text.cleaning import clean_copy
from think_twice.text.json_text import object_in
from think_twice.text.reasoning import strip_reasoning


class Objects(Sampler):
    """Stores, edits and rebuilds the objects of one schema."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def stored(
        self, message: AIMessage, value: Any, following: Sequence[BaseMessage] = ()
    ) -> StoredReply | None:
        """A reply that came as JSON text, or as the call of an output tool. `None` if it is neither."""
        call = _output_call(message, following)
        name = call["name"] if call else None
        try:
            arguments = call["args"] if call else _json_in(message)
        except ValueError:
            return None
        class_name = [type(value).__module__, type(value).__qualname__]
        found = {"name": name, "arguments": arguments, "type": class_name}
        rest = storable(messages_to_dict(following))
        if following and len(message.tool_calls) > 1:  # It also calls a real tool, so it passes through.
            return {**store(message), "following": rest, "object": storable(found)}
        if call:
            message = as_json_text(message, self.schema.join(name, arguments))
        found["call"] = call
        return self._holding(store(message) | {"following": rest}, found, value)

    def salvaged(self, message: AIMessage) -> Any:
        """The object in a reply that LangChain failed to parse, as reasoning or a fence stood round it."""
        if self.schema.is_known and not message.tool_calls:
            with suppress(ValueError):
                return self.schema.parse(None, _json_in(message))
        return None

    def rewritten(self, reply: StoredReply, text: str) -> StoredReply:
        if "object" not in reply:
            return with_text(reply, text)
        found = from_storable(reply["object"])
        old = self.value_of(reply)
        try:
            found["name"], found["arguments"] = self.schema.split(json.loads(text), found["name"])
            value = self._parsed(found)
        except (ValueError, RecursionError):
            raise ValueError("The answer must be JSON that fits the response_format.") from None
        following = [  # The output tool's result quotes the object.
            each | {"data": each["data"] | {"content": each["data"]["content"].replace(str(old), str(value))}}
            for each in reply["following"]
        ]
        return self._holding(with_text(reply, text) | {"following": following}, found, value)

    def value_of(self, reply: StoredReply) -> Any:
        return self._parsed(from_storable(reply["object"])) if "object" in reply else None

    def as_it_came(self, reply: StoredReply) -> AIMessage:
        """The message with its output tool's call again, or with nothing but its JSON."""
        message = restore(reply)
        found = from_storable(reply.get("object", {}))
        if call := found.get("call"):
            message.content = ""
            message.tool_calls = [call | {"name": found["name"], "args": found["arguments"]}]
        elif "validated" in reply and "```" in message.text:
            message.content = json.dumps(found["arguments"], ensure_ascii=False)
        return message

    def _parsed(self, found: dict[str, Any]) -> Any:
        schema = self.schema if self.schema.is_known else Schema(_loaded_class(*found.get("type", ("", ""))))
        return schema.parse(found["name"], found["arguments"])

    def _holding(self, reply: StoredReply, found: dict[str, Any], value: Any) -> StoredReply:
        text = self.schema.compared(found["name"], value, found["arguments"])
        return {**reply, "object": storable(found), "validated": storable(text)}


class ObjectSampler(Objects):
    """Asks for an object through the model's own `with_structured_output`."""

    def __init__(self, schema: Any, models: Models, options: Options, **settings: Any) -> None:
        super().__init__(Schema(_as_langchain_parses(schema)))
        self.schema.check(options)
        self._given = schema
        self._settings = settings
        self.unfit: dict[str, Any] | None = None
        """LangChain's output for the first reply that held no object."""
        named = filter(None, [*models.main, *models.others, models.strong])
        self._ready = {id(each.runnable): self._structured(each.runnable) for each in named}

    def ask(self, call: Call, config: RunnableConfig) -> Waiting[StoredReply]:
        model = call.model.runnable
        watcher = Watcher()
        asking = self._ready.get(id(model)) or self._structured(model)
        output = yield from invoke(asking, call.prompt(), with_handler(config, watcher))
        message = output["raw"]
        value = self.salvaged(message) if output["parsed"] is None else output["parsed"]
        reply = None if value is None else self.stored(message, value)
        if reply:
            return watcher.marked(reply, call)

        self.unfit = self.unfit or output
        reply = store(message)
        stripped = strip_reasoning(message)
        if not stripped.refused and not stripped.truncated:
            why = f"The reply does not fit the schema. {output['parsing_error'] or ''}"
            reply["unfit"] = storable(why[:500].strip())
        return watcher.marked(reply, call)

    def delivered(self, reply: StoredReply) -> tuple[AIMessage, Any]:
        return restore(reply), self.value_of(reply)

    def _structured(self, model: Any) -> AnyRunnable:
        if not hasattr(model, "with_structured_output"):
            raise TypeError(f"Structured output needs a chat model, and {type(model).__name__} is none.")
        return structured(model, self._given, include_raw=True, **self._settings)


def as_json_text(message: AIMessage, value: Any) -> AIMessage:
    """`message`, with JSON as its text in place of its tool calls."""
    shown = clean_copy(message, json.dumps(value, ensure_ascii=False))
    if reasoning := strip_reasoning(message).reasoning:
        shown.additional_kwargs["reasoning_content"] = reasoning
    return shown


def _output_call(message: AIMessage, following: Sequence[BaseMessage]) -> ToolCall | None:
    """The call that holds the object. An agent answers that one itself, in the `following` messages."""
    answered = [getattr(each, "tool_call_id", None) for each in following]
    calls = [call for call in message.tool_calls if call["id"] in answered] or message.tool_calls
    return calls[0] if calls else None


def _json_in(message: AIMessage) -> Any:
    """The answer's value, bare or fenced. Raises `ValueError` for any other text."""
    answer = strip_reasoning(message).answer or ""
    value = object_in(answer)
    if value is None and answer.startswith(("{", "[")):
        raise ValueError("The JSON is broken, or is nested too deeply.")
    return json.loads(answer) if value is None else value


def _as_langchain_parses(schema: Any) -> Any:
    """Outside an agent, only a pydantic class is validated. Any other schema gives a dict."""
    is_json_schema = isinstance(schema, dict) and not schema.keys() & {"name", "function"}
    if schema is None or is_json_schema or (isinstance(schema, type) and issubclass(schema, BaseModel)):
        return schema
    return convert_to_openai_function(schema).get("parameters", {})


def _loaded_class(module: str, name: str) -> Any:
    """A schema that a later middleware chose, found again on resuming. Nothing is imported."""
    found: object = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    is_schema = isinstance(found, type) and (issubclass(found, BaseModel) or is_dataclass(found))
    return found if is_schema else None
