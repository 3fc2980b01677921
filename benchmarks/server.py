"""A Chat Completions server that costs little. The model's name is "SECONDS:CHUNKS:BYTES_PER_CHUNK"."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, partial

Respond = Callable[[dict], Awaitable[bytes]]

ANSWER = "</think>The sum is \\boxed{42}."


def event(delta: dict, finish_reason: str | None = None, **rest: object) -> bytes:
    body = {"object": "chat.completion.chunk", "created": 1, "model": "benchmark", **rest}
    body["choices"] = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
    return f"data: {json.dumps(body)}\n\n".encode()


def http_response(body: bytes, kind: str) -> bytes:
    return f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


@cache
def response(chunks: int, size: int, stream: bool) -> bytes:
    piece = ("but wait " * size)[:size]
    usage = {"prompt_tokens": 9, "completion_tokens": chunks, "total_tokens": chunks + 9}
    if stream:
        ending = event({"content": ANSWER}, "stop", usage=usage) + b"data: [DONE]\n\n"
        return http_response(event({"content": piece}) * chunks + ending, "text/event-stream")
    message = {"role": "assistant", "content": piece * chunks + ANSWER}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    body = {"model": "benchmark", "choices": choices, "usage": usage}
    return http_response(json.dumps(body).encode(), "application/json")


async def respond(request: dict) -> bytes:
    seconds, chunks, size = request["model"].split(":")
    await asyncio.sleep(float(seconds))
    return response(int(chunks), int(size), bool(request.get("stream")))


async def serve(respond: Respond, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            headers = await reader.readuntil(b"\r\n\r\n")
            length = int(re.search(rb"(?i)content-length: (\d+)", headers)[1])
            reply = await respond(json.loads(await reader.readexactly(length)))
            for start in range(0, len(reply), 2**16):
                writer.write(reply[start : start + 2**16])
                await writer.drain()
    writer.close()


def serve_forever(respond: Respond) -> None:
    async def main() -> None:
        server = await asyncio.start_server(partial(serve, respond), "127.0.0.1", backlog=4096)
        print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
        await server.serve_forever()

    asyncio.run(main())


if __name__ == "__main__":
    serve_forever(respond)
