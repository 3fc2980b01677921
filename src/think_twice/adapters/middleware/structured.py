"""An agent's structured response, as JSON text that can be compared and carried forward."""

import json
from collections.abc import Sequence
from typing import Any

from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, ToolCall
from pydantic import TypeAdapter

from think_twice.text.cleaning import clean_copy
from think_twice.text.reasoning import strip_reasoning


class Schema:
    """What an agent's `response_format` accepts."""

    def __init__(self, response_format: Any) -> None:
        is_strategy = isinstance(response_format, AutoStrategy | ProviderStrategy | ToolStrategy)
        self.schema = response_format.schema if is_strategy else response_format

    def variants(self) -> dict[str, Any]:
        specs = [] if self.schema is None else ToolStrategy(self.schema).schema_specs
        return {spec.name: spec.schema for spec in specs}

    def join(self, call: ToolCall) -> Any:
        """The call as one value. Two variants may have the same fields, so then the name is part of it."""
        return {call["name"]: call["args"]} if len(self.variants()) > 1 else call["args"]

    def split(self, value: Any, calls: Sequence[ToolCall]) -> tuple[Any, Any]:
        """The name and the arguments in a joined value."""
        if calls and len(self.variants()) > 1:
            return next(iter(dict(value).items()))
        return calls[0]["name"] if calls else None, value

    def accepts(self, text: str) -> bool:
        """Whether `text` is JSON that fits, joined as above if there are several variants."""
        variants = self.variants()
        try:
            value = json.loads(text)
            if not isinstance(value, dict):
                return False
            ((name, arguments),) = value.items() if len(variants) > 1 else [(None, value)]
            self.parse(name, arguments)
        except ValueError:
            return False
        return name is None or name in variants

    def parse(self, name: str | None, arguments: Any) -> Any:
        schema = self.variants().get(name or "", self.schema)
        if schema is None or isinstance(schema, dict):  # LangChain does not validate these either.
            return arguments
        return TypeAdapter(schema).validate_python(arguments)


def as_text(message: AIMessage, schema: Schema) -> AIMessage:
    """`message`, with a structured tool call turned into its text."""
    if not message.tool_calls:
        return message
    text = clean_copy(message, json.dumps(schema.join(message.tool_calls[0]), ensure_ascii=False))
    if reasoning := strip_reasoning(message).reasoning:
        text.additional_kwargs["reasoning_content"] = reasoning
    return text
