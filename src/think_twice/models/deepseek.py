"""DeepSeek, getting back the reasoning of each tool turn, which it requires."""

from typing import Any

from langchain_deepseek import ChatDeepSeek


class WholeDeepSeek(ChatDeepSeek):
    """`ChatDeepSeek` reads that reasoning but never sends it. The method that makes a request is private."""

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **kwargs)
        for message, sent in zip(self._convert_input(input_).to_messages(), payload["messages"], strict=True):
            if sent.get("tool_calls"):
                sent["reasoning_content"] = message.additional_kwargs.get("reasoning_content", "")
        return payload
