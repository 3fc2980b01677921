"""The option `confirm_tools`: which calls need confirming, and when two of them are the same."""

import logging
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool
from typing_extensions import TypedDict

from think_twice.core.waiting import Waiting, call
from think_twice.engine.schemas import validated
from think_twice.text.json_text import canonical_json

logger = logging.getLogger("think_twice")

Condition = Callable[[ToolCallRequest], bool | Awaitable[bool]]


class ToolOptions(TypedDict, total=False):
    arguments: Sequence[str] | None
    when: Condition | None


ConfirmTools = Sequence[str] | Mapping[str, Sequence[str] | ToolOptions | None]


class Listed(NamedTuple):
    """A tool in `confirm_tools`."""

    arguments: Collection[str] | None = None
    """Those that must match. By default, all."""
    when: Condition | None = None
    """Which calls need confirming. By default, all."""

    def needs_confirming(self, request: ToolCallRequest) -> Waiting[bool]:
        if self.when is None:
            return True
        # A copy, so that the condition cannot change the call that it lets pass.
        request = request.override(tool_call=deepcopy(request.tool_call))
        try:
            return bool((yield from call(self.when, request)))
        except Exception as error:
            name = request.tool_call["name"]
            logger.warning(
                "The `when` of %r raised %s, so the call needs confirming.", name, type(error).__name__
            )
            return True

    def key_of(self, tool_call: ToolCall, tool: BaseTool) -> str:
        """The call in one spelling, with only the arguments that must match."""
        arguments = tool_call["args"] | (validated(tool.tool_call_schema, tool_call["args"]) or {})
        # An argument under a name that the tool does not declare may be an alias of one that must match.
        if self.arguments and set(self.arguments) <= arguments.keys() <= tool.args.keys():
            arguments = {name: arguments[name] for name in self.arguments}
        return canonical_json({"name": tool_call["name"], "args": arguments})


def checked_tools(given: ConfirmTools) -> dict[str, Listed]:
    if not _is_names(list(given) if isinstance(given, Mapping) else given):
        raise ValueError(f"confirm_tools must be a list or a mapping of tools' names, got {given!r}.")
    if not isinstance(given, Mapping):
        return {name: Listed() for name in given}
    return {name: _checked_tool(name, options) for name, options in given.items()}


def tools_named(
    listed: Mapping[str, Listed], offered: Sequence[BaseTool | dict[str, Any]]
) -> dict[str, BaseTool]:
    """The agent's tools by name. A misspelt name in `confirm_tools` would guard nothing, so it is refused."""
    tools = {tool.name: tool for tool in offered if isinstance(tool, BaseTool)}
    for name, entry in listed.items():
        if name not in tools:
            raise ValueError(
                f"confirm_tools names {name!r}, but the agent's tools are: {', '.join(tools) or 'none'}. "
                "If another middleware selects tools, list ThinkTwiceMiddleware before it."
            )
        for argument in entry.arguments or ():
            if argument not in tools[name].args:
                known = ", ".join(tools[name].args) or "none"
                raise ValueError(f"confirm_tools names {argument!r}, but {name}'s arguments are: {known}.")
    return tools


def _checked_tool(name: str, given: object) -> Listed:
    if callable(given):
        raise ValueError(f'confirm_tools takes a condition as {{"{name}": {{"when": function}}}}.')
    options: Mapping[str, Any] = given if isinstance(given, Mapping) else {"arguments": given}
    for key in options:
        if key not in ("arguments", "when"):
            raise ValueError(f'confirm_tools takes "arguments" and "when" for {name}, got {key!r}.')
    arguments = options.get("arguments")
    if arguments is not None and not (arguments and _is_names(arguments)):
        raise ValueError(f"confirm_tools needs a list of {name}'s arguments, got {arguments!r}.")
    when = options.get("when")
    if when is not None and not callable(when):
        raise ValueError(
            f'confirm_tools needs a function of the ToolCallRequest as "when" for {name}, got {when!r}.'
        )
    return Listed(arguments, when)


def _is_names(names: object) -> bool:
    return isinstance(names, list | tuple | set | frozenset) and all(isinstance(each, str) for each in names)
