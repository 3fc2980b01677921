"""What 1,000 races leave behind, sync and async. In each, two of four chains would run for a minute."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks.tools import judge, model_server
from think_twice import create_think_twice_ensemble, load_model

RACES, AT_ONCE = 1000, 4
SAMPLES = [["9", 1, 60], ["9", 1, 60], ["7", 1, 0.02], ["7", 1, 0.02]]


def question(name: str) -> dict:
    return {"messages": json.dumps({"name": name, "samples": SAMPLES})}


def leftovers(mode: str, url: str, threads: int, files: int) -> list[tuple[str, float, float]]:
    time.sleep(1)
    return [
        (f"{mode}: requests still open", httpx.get(url).json()["open"], 0),
        (f"{mode}: threads left", threading.active_count() - threads, 0),
        # A client keeps finished connections for its next request.
        (f"{mode}: idle connections in the client's pool", open_files() - files, len(SAMPLES) * AT_ONCE * 2),
    ]


def open_files() -> int:
    return len(list(Path("/proc/self/fd").iterdir()))


def blocking(graph, url: str) -> list[tuple[str, float, float]]:
    threads, files = threading.active_count(), open_files()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        outputs = pool.map(graph.invoke, (question(f"sync {n}") for n in range(RACES)))
        assert all(each["think_twice"]["cancelled"] == 2 for each in outputs)
    return leftovers("sync", url, threads, files)


async def awaiting(graph, url: str) -> list[tuple[str, float, float]]:
    async def races(worker: int) -> None:
        for n in range(RACES // AT_ONCE):
            assert (await graph.ainvoke(question(f"async {worker} {n}")))["think_twice"]["cancelled"] == 2

    threads, files = threading.active_count(), open_files()
    await asyncio.gather(*map(races, range(AT_ONCE)))
    tasks = len(asyncio.all_tasks()) - 1
    await asyncio.get_running_loop().shutdown_default_executor()  # Its threads are the event loop's own.
    return [("async: tasks left", tasks, 0), *leftovers("async", url, threads, files)]


with model_server("benchmarks.replay_server") as url:
    graph = create_think_twice_ensemble(
        load_model("replay", base_url=url), max_chains=4, parallel=4, max_rounds=1
    )
    figures = [*blocking(graph, url), *asyncio.run(awaiting(graph, url))]
judge(*figures)
