"""DeepSeek, with each request put in a form that it takes."""

import json
from typing import Any

from langchain_deepseek import ChatDeepSeek

from think_twice.models.chunked import Json
from think_twice.models.objects import response_format
from think_twice.models.structured import forces_a_tool

_ASK_FOR_JSON = "Give your final answer as one JSON object that fits this JSON Schema:\n"


class WholeDeepSeek(ChatDeepSeek):
    """The method that makes a request is private."""

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> Json:
        payload = super()._get_request_payload(input_, **kwargs)
        # With tools it wants each turn's reasoning back, which `ChatDeepSeek` reads but never sends.
        for message, sent in zip(self._convert_input(input_).to_messages(), payload["messages"], strict=True):
            if sent.get("tool_calls"):
                sent["reasoning_content"] = message.additional_kwargs.get("reasoning_content", "")
            elif sent["role"] == "assistant" and payload.get("tools"):
                sent["reasoning_content"] = ""
        if forces_a_tool(payload.get("tool_choice")):  # It refuses that while it thinks.
            payload.pop("reasoning_effort", None)
            payload["extra_body"] = {**(payload.get("extra_body") or {}), "thinking": {"type": "disabled"}}
        return _with_schema_in_prompt(payload)


def _with_schema_in_prompt(payload: Json) -> Json:
    """It has a JSON mode, but refuses a schema."""
    wanted = payload.get("response_format")
    if not wanted or (isinstance(wanted, dict) and wanted.get("type") != "json_schema"):
        return payload
    schema = response_format(wanted, "json_schema", None)["json_schema"]["schema"]
    instruction = {"role": "system", "content": _ASK_FOR_JSON + json.dumps(schema, ensure_ascii=False)}
    return payload | {
        "messages": [instruction, *payload["messages"]],
        "response_format": {"type": "json_object"},
    }
