"""A run's rounds and reply, in the Chat Completions format."""

import json
import time
from dataclasses import dataclass, field
from uuid import uuid4

from think_twice.core.records import RECORD_KEY, round_name
from think_twice.server.replies import Reply
from think_twice.server.requests import ChatRequest, Json


@dataclass
class Completion:
    chat: ChatRequest
    thread_id: str = field(default_factory=lambda: str(uuid4()))
    created: int = field(default_factory=lambda: int(time.time()))

    def whole(self, rounds: list[Json], reply: Reply) -> Json:
        content, reasoning = self.chat.stopped(reply.content), "".join(map(self._round_text, rounds))
        message = {"role": "assistant", "content": content, "reasoning_content": reasoning}
        choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason, "logprobs": None}
        return self._envelope("chat.completion", [choice]) | {"usage": reply.usage, RECORD_KEY: reply.record}

    def opening(self) -> str:
        return server_event(self._chunk({"role": "assistant", "content": ""}))

    def round(self, event: Json) -> str:
        return server_event(self._chunk({"reasoning_content": self._round_text(event)}))

    def ending(self, reply: Reply) -> str:
        chunks = [
            self._chunk({"content": self.chat.stopped(reply.content)}),
            self._chunk({}, reply.finish_reason),
        ]
        if self.chat.stream_options and self.chat.stream_options.include_usage:
            chunks.append(self._envelope("chat.completion.chunk", []) | {"usage": reply.usage})
        chunks[-1][RECORD_KEY] = reply.record
        return "".join(map(server_event, chunks)) + "data: [DONE]\n\n"

    def _round_text(self, event: Json) -> str:
        is_shown = event["status"] == "complete" and event["answer"]
        outcome = event["answer"] if is_shown else f"[{event['status']}]"
        return f"{round_name(event)}: {outcome}\n\n"

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._envelope("chat.completion.chunk", [choice])

    def _envelope(self, kind: str, choices: list[Json]) -> Json:
        facts = {"id": f"chatcmpl-{self.thread_id}", "created": self.created, "model": self.chat.model}
        return {**facts, "object": kind, "choices": choices}


def model_entry(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": "think-twice"}


def server_event(body: Json) -> str:
    return f"data: {json.dumps(body)}\n\n"
