"""Claude, thinking except where that would cost the caller a forced tool call."""

from collections.abc import Sequence
from typing import Any

from langchain_anthropic import ChatAnthropic

from think_twice.models.structured import forces_a_tool, is_unforceable_claude, with_default_method


class ThinkingAnthropic(ChatAnthropic):
    """`ChatAnthropic` drops a forced tool choice while it thinks, and structured output relies on one."""

    def bind_tools(self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any) -> Any:
        model = self._for_forced_tools() if forces_a_tool(tool_choice) else self
        return ChatAnthropic.bind_tools(model, tools, tool_choice=tool_choice, **kwargs)

    def with_structured_output(self, schema: Any, **kwargs: Any) -> Any:
        kwargs = with_default_method(self, kwargs)
        model = self._for_forced_tools() if kwargs.get("method") in (None, "function_calling") else self
        return ChatAnthropic.with_structured_output(model, schema, **kwargs)

    def _for_forced_tools(self) -> ChatAnthropic:
        return self if is_unforceable_claude(self) else self.model_copy(update={"thinking": None})
