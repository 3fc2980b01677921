"""A run's rounds and result, in the Chat Completions format."""

import json
import time
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from think_twice.core.records import round_name
from think_twice.server.requests import ChatRequest

Json = dict[str, Any]


@dataclass
class Completion:
    chat: ChatRequest
    thread_id: str = field(default_factory=lambda: str(uuid4()))
    created: int = field(default_factory=lambda: int(time.time()))

    def whole(self, rounds: list[Json], values: Json) -> Json:
        reasoning = "".join(map(_round_text, rounds))
        message = {"role": "assistant", "content": self._content(values), "reasoning_content": reasoning}
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(values), "logprobs": None}
        return self._envelope("chat.completion", [choice]) | _totals(values)

    def opening(self) -> str:
        return self._chunk({"role": "assistant", "content": ""})

    def round(self, event: Json) -> str:
        return self._chunk({"reasoning_content": _round_text(event)})

    def ending(self, values: Json) -> str:
        text = self._chunk({"content": self._content(values)}) + self._chunk({}, _finish_reason(values))
        if self.chat.stream_options and self.chat.stream_options.include_usage:
            text += server_event(self._envelope("chat.completion.chunk", []) | _totals(values))
        return f"{text}data: [DONE]\n\n"

    def _content(self, values: Json) -> str:
        return self.chat.stopped(values["messages"][-1]["content"])

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return server_event(self._envelope("chat.completion.chunk", [choice]))

    def _envelope(self, kind: str, choices: list[Json]) -> Json:
        facts = {"id": f"chatcmpl-{self.thread_id}", "created": self.created, "model": self.chat.model}
        return {**facts, "object": kind, "choices": choices}


def server_event(body: Json) -> str:
    return f"data: {json.dumps(body)}\n\n"


def _round_text(event: Json) -> str:
    outcome = event["answer"] if event["status"] == "complete" else f"[{event['status']}]"
    return f"{round_name(event)}: {outcome}\n\n"


def _finish_reason(values: Json) -> str:
    record = values["think_twice"]
    return "content_filter" if record["answer"] is None and record["stop_reason"] == "refused" else "stop"


def _totals(values: Json) -> Json:
    record = values["think_twice"]
    usage = {
        "prompt_tokens": record["usage"]["input_tokens"],
        "completion_tokens": record["usage"]["output_tokens"],
        "total_tokens": record["usage"]["total_tokens"],
    }
    return {"usage": usage, "think_twice": record}
