"""2,000 completions on `langgraph dev` must leave no thread, and little memory, behind."""

import asyncio
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from benchmarks.tools import judge

ROOT = Path(__file__).parent.parent
COMPLETIONS, WARM_UP, AT_ONCE = 2000, 100, 20
CHAT = {"model": "think-twice", "messages": [{"role": "user", "content": "What is the sum?"}]}


def megabytes(server: subprocess.Popen) -> float:
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) * 1024 / 1e6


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
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    env = os.environ | {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    env |= {"THINK_TWICE_MODEL": "0:10:4000", "THINK_TWICE_BASE_URL": sys.argv[1]}  # 40 kB of reasoning.
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    command += ["--n-jobs-per-worker", str(AT_ONCE), "--port", str(port)]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "langgraph.json", folder)
        shutil.copytree(ROOT / "graphs", Path(folder, "graphs"))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, env=env, **quiet) as server:
            try:
                threads, growth = asyncio.run(measure(server, f"http://127.0.0.1:{port}"))
            finally:
                server.kill()
    judge(("threads left after 2,000 completions", threads, 0), ("MB of growth per completion", growth, 0.05))


main()
