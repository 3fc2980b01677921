"""A Bedrock model, thinking except where that would cost the caller a forced tool call."""

from collections.abc import Sequence
from typing import Any

from langchain_aws import ChatBedrockConverse
from langchain_core.utils.function_calling import convert_to_json_schema
from langchain_core.utils.pydantic import is_basemodel_subclass

from think_twice.models.structured import forces_a_tool, with_default_method


class ThinkingBedrock(ChatBedrockConverse):
    """Claude refuses a forced tool choice while it thinks, and structured output relies on one."""

    def bind_tools(self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any) -> Any:
        model = self
        if forces_a_tool(tool_choice) and "any" in (self.supports_tool_choice_values or ()):
            request = dict(self.additional_model_request_fields or {})
            request.pop("thinking", None)
            model = self.model_copy(update={"additional_model_request_fields": request})
        return ChatBedrockConverse.bind_tools(model, tools, tool_choice=tool_choice, **kwargs)

    def with_structured_output(self, schema: Any, **kwargs: Any) -> Any:
        kwargs = with_default_method(self, kwargs)
        if kwargs.get("method") == "json_schema" and not is_basemodel_subclass(schema):
            schema = convert_to_json_schema(schema)  # That method takes no TypedDict.
        return super().with_structured_output(schema, **kwargs)
