"""A run's rounds and reply, in the Chat Completions format."""

import json
import time
from collections.abc import AsyncIterator

from fastapi.responses import JSONResponse, Response, StreamingResponse

from think_twice.core.records import RECORD_KEY
from think_twice.server.errors import ApiError
from think_twice.server.progress import Progress
from think_twice.server.replies import Reply
from think_twice.server.requests import Json
from think_twice.server.runs import Run

_KEEP_ALIVE_SECONDS = 5


async def respond(run: Run) -> Response:
    facts = {"id": run.completion_id, "created": int(time.time()), "model": run.chat.model}
    if run.chat.stream:
        # The status goes out with the first byte, so an early failure gets a moment to show.
        first = await run.next(_KEEP_ALIVE_SECONDS)
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        return StreamingResponse(_stream(run, facts, first), 200, headers, "text/event-stream")
    progress = Progress()
    reasoning = ""
    while not isinstance(event := await run.next(None), Reply):
        reasoning += progress.text_for(event)
    message = {"role": "assistant", "content": event.content, "reasoning_content": reasoning}
    choice = {"index": 0, "message": message, "finish_reason": event.finish_reason, "logprobs": None}
    outcome = {"choices": [choice], "usage": event.usage, RECORD_KEY: event.record}
    return JSONResponse({**facts, "object": "chat.completion", **outcome})


async def _stream(run: Run, facts: Json, event: Json | Reply) -> AsyncIterator[str]:
    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {**facts, "object": "chat.completion.chunk", "choices": [choice]}

    progress = Progress()
    try:
        yield _sent(chunk({"role": "assistant", "content": ""}))
        while not isinstance(event, Reply):
            text = progress.text_for(event) if event else ""
            yield _sent(chunk({"reasoning_content": text})) if text else ": thinking\n\n"
            event = await run.next(_KEEP_ALIVE_SECONDS)
        if rest := progress.rest():
            yield _sent(chunk({"reasoning_content": rest}))
        chunks = [chunk({"content": event.content}), chunk({}, event.finish_reason)]
        if (run.chat.stream_options or {}).get("include_usage"):
            chunks.append(chunk({}) | {"choices": [], "usage": event.usage})
        chunks[-1][RECORD_KEY] = event.record
        yield "".join(map(_sent, chunks)) + "data: [DONE]\n\n"
    except ApiError as error:
        yield _sent(error.body)
    finally:
        run.hang_up.cancel()


def _sent(body: Json) -> str:
    return f"data: {json.dumps(body)}\n\n"
