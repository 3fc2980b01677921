"""2,000 completions on `langgraph dev` must leave no thread, and little memory, behind."""

import asyncio
import subprocess
import sys

import httpx

from benchmarks.dev_server import dev_server, megabytes
from benchmarks.tools import judge

COMPLETIONS, WARM_UP, AT_ONCE = 2000, 100, 20
CHAT = {"model": "think-twice", "messages": [{"role": "user", "content": "What is the sum?"}]}


async def complete(client: httpx.AsyncClient, times: int) -> None:
    async def one_client() -> None:
        for number in range(times // AT_ONCE):
            reply = await client.post("/v1/chat/completions", json=CHAT | {"stream": number % 2 == 1})
            assert "boxed{42}" in reply.text and "error" not in reply.text, reply.text

    await asyncio.gather(*(one_client() for _ in range(AT_ONCE)))


async def measure(server: subprocess.Popen, url: str) -> tuple[int, float]:
    patient = httpx.AsyncHTTPTransport(retries=8)  # The server is still starting.
    async with httpx.AsyncClient(base_url=url, timeout=120, transport=patient) as client:
        await complete(client, WARM_UP)
        before = megabytes(server)
        await complete(client, COMPLETIONS)
        await asyncio.sleep(2)  # The server deletes a run's thread just after it has answered.
        threads = (await client.post("/threads/count", json={})).json()
        return threads, (megabytes(server) - before) / COMPLETIONS


def main() -> None:
    with dev_server("0:10:4000", sys.argv[1], AT_ONCE) as running:  # 40 kB of reasoning.
        threads, growth = asyncio.run(measure(*running))
    judge(("threads left after 2,000 completions", threads, 0), ("MB of growth per completion", growth, 0.05))


main()
