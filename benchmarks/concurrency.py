"""1,000 runs at once, each of two rounds that take the model 60 seconds."""

import asyncio
import sys
import time

from benchmarks.tools import judge, peak_megabytes
from think_twice import create_think_twice, load_model


async def main() -> None:
    graph = create_think_twice(load_model("60:50:8", base_url=sys.argv[1]))
    started = time.monotonic()
    outputs = await asyncio.gather(*(graph.ainvoke({"messages": f"Q{n}"}) for n in range(1000)))
    assert {output["think_twice"]["stop_reason"] for output in outputs} == {"converged"}
    judge(
        ("1,000 runs, wall time over the ideal", (time.monotonic() - started) / 120, 1.15),
        ("1,000 runs, peak MB", peak_megabytes(), 300),
    )


asyncio.run(main())
