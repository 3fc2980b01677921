"""A Bedrock model, thinking except where that would cost the caller a forced tool call."""

from collections.abc import Sequence
from typing import Any

from langchain_aws import ChatBedrockConverse

from think_twice.models.thinking import forces_a_tool


class ThinkingBedrock(ChatBedrockConverse):
    """Claude refuses a forced tool choice while it thinks, and structured output relies on one."""

    def bind_tools(self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any) -> Any:
        model = self
        if forces_a_tool(tool_choice) and "any" in (self.supports_tool_choice_values or ()):
            request = dict(self.additional_model_request_fields or {})
            request.pop("thinking", None)
            model = self.model_copy(update={"additional_model_request_fields": request})
        return ChatBedrockConverse.bind_tools(model, tools, tool_choice=tool_choice, **kwargs)
