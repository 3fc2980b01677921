"""20 requests at once, each with all the pictures that it may hold, on `langgraph dev`."""

import asyncio
import base64
import json
import os
import subprocess
import sys
import time

import httpx

from benchmarks.dev_server import dev_server, megabytes
from benchmarks.tools import judge
from think_twice.server.pictures import MOST_PICTURE_BYTES

AT_ONCE = 20
PICTURES = 3


def body(picture_bytes: int, *, stream: bool = False) -> bytes:
    files = (os.urandom(picture_bytes // PICTURES) for _ in range(PICTURES))
    urls = [f"data:image/jpeg;base64,{base64.b64encode(file).decode()}" for file in files]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    message = {"role": "user", "content": [{"type": "text", "text": "What is the sum?"}, *parts]}
    return json.dumps({"model": "think-twice", "messages": [message], "stream": stream}).encode()


async def measure(server: subprocess.Popen, url: str) -> tuple[float, float]:
    patient = httpx.AsyncHTTPTransport(retries=8)  # The server is still starting.
    async with httpx.AsyncClient(base_url=url, timeout=900, transport=patient) as client:

        async def complete(content: bytes) -> None:
            reply = await client.post("/v1/chat/completions", content=content)
            assert "boxed{42}" in reply.text, reply.text

        await complete(body(300))
        print(f"     MB before: {megabytes(server):,.0f}")
        bodies = [body(MOST_PICTURE_BYTES, stream=stream) for stream in (False, True)]
        started = time.perf_counter()
        await asyncio.gather(*(complete(bodies[number % 2]) for number in range(AT_ONCE)))
        print(
            f"     seconds for all: {time.perf_counter() - started:.0f}. MB after: {megabytes(server):,.0f}"
        )

        too_large = body(MOST_PICTURE_BYTES + PICTURES)
        started = time.perf_counter()
        refusal = await client.post("/v1/chat/completions", content=too_large)
        assert refusal.status_code == 413, refusal.text
        return megabytes(server, "VmHWM"), time.perf_counter() - started


with dev_server("0.5:10:400", sys.argv[1], AT_ONCE) as running:
    peak, refusing = asyncio.run(measure(*running))
judge(
    ("MB at most, for 20 requests at the limit", peak, 1500), ("seconds to refuse one over it", refusing, 1)
)
