"""Sort a reply's calls of listed tools into those that need confirming, and those that pass."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from langchain.agents.middleware import ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolCall
from langgraph.config import get_config

from think_twice.core.waiting import Waiting
from think_twice.entry_points.middleware.confirming.listed import Listed, tools_named
from think_twice.entry_points.middleware.sampler import Request
from think_twice.text.json_text import canonical_json


class SortedCalls(NamedTuple):
    """By their positions in the message."""

    to_confirm: dict[int, ToolCall]
    exempt: list[int]


class CallSorter:
    """Serves one execution of an agent's model node."""

    def __init__(self, listed: Mapping[str, Listed], request: Request, blocked: Collection[str]) -> None:
        """The calls of a tool that is `blocked` need confirming, whatever its condition says."""
        self.tools = tools_named(listed, request.tools)
        self.blocked = blocked
        self._listed = listed
        self._request = request
        self._answers: dict[str, bool] = {}
        """So that the same call is sorted alike in every look."""

    def sort(self, message: AIMessage) -> Waiting[SortedCalls]:
        calls = SortedCalls({}, [])
        for position, call in enumerate(message.tool_calls):
            if call["name"] not in self._listed:
                continue
            if (yield from self._needs_confirming(call)):
                calls.to_confirm[position] = call
            else:
                calls.exempt.append(position)
        return calls

    def key_of(self, message: AIMessage) -> Waiting[str | None]:
        """The calls that need confirming, in one spelling and one order. `None` if there is none."""
        calls = (yield from self.sort(message)).to_confirm.values()
        keys = [self._listed[call["name"]].key_of(call, self.tools[call["name"]]) for call in calls]
        return f"[{','.join(sorted(keys))}]" if keys else None

    def _needs_confirming(self, call: ToolCall) -> Waiting[bool]:
        listed = self._listed[call["name"]]
        if listed.when is None or call["name"] in self.blocked:
            return True
        spelling = canonical_json([call["name"], call["args"]])
        if spelling not in self._answers:
            self._answers[spelling] = yield from listed.needs_confirming(self._as_tool_request(call))
        return self._answers[spelling]

    def _as_tool_request(self, call: ToolCall) -> ToolCallRequest:
        """The request that the tools' node would make, except that its state lacks the reply."""
        request = self._request
        runtime = ToolRuntime[Any, Any](
            state=request.state,
            context=request.runtime.context,
            config=get_config(),
            stream_writer=request.runtime.stream_writer,
            tool_call_id=call["id"],
            store=request.runtime.store,
            tools=list(self.tools.values()),
            execution_info=request.runtime.execution_info,
            server_info=request.runtime.server_info,
        )
        return ToolCallRequest(
            tool_call=call, tool=self.tools[call["name"]], state=request.state, runtime=runtime
        )
