"""A Chat Completions server that replays samples, each as slowly as it is told to, and notes hang-ups.

A prompt is JSON: a draw's `name`, and its `samples` as [answer, tokens, seconds]. Each request for that
draw gets the next sample. GET gives every ended request as [name, time, tokens sent, whether it hung up].
"""

import asyncio
import json
import re
import time
from collections import Counter
from contextlib import suppress

TICK = 0.25
asked, ended, open_requests = Counter(), [], Counter()


def event(delta: dict, finish_reason: str | None = None, **rest: object) -> bytes:
    body = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}], **rest}
    return chunk(f"data: {json.dumps(body)}\n\n".encode())


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


async def has_hung_up(reader: asyncio.StreamReader, seconds: float) -> bool:
    try:
        return not await asyncio.wait_for(reader.read(1), seconds)
    except TimeoutError:
        return False
    except ConnectionError:
        return True


async def replay(draw: dict, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    answer, tokens, seconds = draw["samples"][asked[draw["name"]]]
    asked[draw["name"]] += 1
    open_requests["now"] += 1
    started, hung_up = time.monotonic(), False
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
    while not hung_up and (left := started + seconds - time.monotonic()) > 0:
        writer.write(event({"reasoning_content": "hmm "}))
        hung_up = await has_hung_up(reader, min(left, TICK))
    share = min((time.monotonic() - started) / seconds, 1) if seconds else 1
    ended.append([draw["name"], time.monotonic(), tokens * share, hung_up])
    open_requests["now"] -= 1
    if hung_up:
        raise ConnectionError
    usage = {"prompt_tokens": 1, "completion_tokens": tokens}
    delta, finish = ({}, "length") if answer is None else ({"content": f"\\boxed{{{answer}}}"}, "stop")
    writer.write(event(delta, finish, usage=usage) + chunk(b"data: [DONE]\n\n") + chunk(b""))


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            headers = await reader.readuntil(b"\r\n\r\n")
            if headers.startswith(b"GET"):
                body = json.dumps({"ended": ended, "open": open_requests["now"]}).encode()
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
                continue
            request = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", headers)[1]))
            await replay(json.loads(json.loads(request)["messages"][0]["content"]), reader, writer)
    writer.close()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


asyncio.run(main())
