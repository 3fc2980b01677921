"""256 replies at once, each streamed in 32,000 chunks."""

import asyncio
import sys

from benchmarks.tools import judge, peak_megabytes
from think_twice import create_think_twice, load_model


async def main() -> None:
    graph = create_think_twice(load_model("0:32000:4", base_url=sys.argv[1]), max_rounds=1)
    outputs = await asyncio.gather(*(graph.ainvoke({"messages": f"Q{n}"}) for n in range(256)))
    assert {output["think_twice"]["usage"]["output_tokens"] for output in outputs} == {32_000}
    judge(("256 streams of 32,000 chunks, peak MB", peak_megabytes(), 1500))


asyncio.run(main())
