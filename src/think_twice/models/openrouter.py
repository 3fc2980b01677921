"""OpenRouter, giving structured output from a Claude that cannot be forced to call a tool."""

from collections.abc import Sequence
from typing import Any

import langchain_openrouter

from think_twice.models.structured import forces_a_tool, is_unforceable_claude, with_default_method


class ChatOpenRouter(langchain_openrouter.ChatOpenRouter):
    """It has its parent's name, by which earlier releases' saved runs know the model."""

    def bind_tools(self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any) -> Any:
        if forces_a_tool(tool_choice) and is_unforceable_claude(self):
            tool_choice = "auto"  # As Anthropic's and Bedrock's own packages do.
        return super().bind_tools(tools, tool_choice=tool_choice, **kwargs)

    def with_structured_output(self, schema: Any = None, **kwargs: Any) -> Any:
        return super().with_structured_output(schema, **with_default_method(self, kwargs))
