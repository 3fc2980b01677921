"""A Chat Completions server for `features.py`. The model's name is "KIND:SIZE", as in `workloads.py`."""

import json
import random
from collections.abc import Iterator
from functools import cache
from itertools import count, cycle

from benchmarks.server import event, http_response, serve_forever
from benchmarks.workloads import SIZES, reply

WORDINGS = 11
CHUNK = 5  # Characters, as in a token.
ids = count()


@cache
def replies(kind: str, size: str) -> Iterator[dict]:
    chance = random.Random(f"{kind}:{size}")
    return cycle([reply(kind, SIZES[size], chance) for _ in range(WORDINGS)])


async def respond(request: dict) -> bytes:
    kind, size = request["model"].split(":")
    last = request["messages"][-1]
    if str(last["content"]).startswith("<question>"):
        kind = "reading"
    elif kind == "call" and any(each["role"] == "tool" for each in request["messages"]):
        kind = "box"
    message = {"role": "assistant", **next(replies(kind, size))}
    text = message["content"] or ""
    finish = "tool_calls" if "tool_calls" in message else "stop"
    tokens = len(text) // CHUNK + 1
    usage = {"prompt_tokens": 9, "completion_tokens": tokens, "total_tokens": tokens + 9}
    id_ = f"chatcmpl-{next(ids)}"
    if request.get("stream"):
        chunks = [event({"content": text[start : start + CHUNK]}) for start in range(0, len(text), CHUNK)]
        ending = event(message | {"content": ""}, finish, id=id_, usage=usage)
        return http_response(b"".join([*chunks, ending, b"data: [DONE]\n\n"]), "text/event-stream")
    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    body = {"id": id_, "model": request["model"], "choices": choices, "usage": usage}
    return http_response(json.dumps(body).encode(), "application/json")


serve_forever(respond)
