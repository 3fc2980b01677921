"""`think-twice batch` with replies of 13 KB: 10,000 rows of two rounds each, and a tenth of that."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tools import judge

TICKET = "My card was charged twice for one order. " * 12


def seconds(rows: int) -> float:
    with TemporaryDirectory() as name:
        source, out = Path(name, "tickets.csv"), Path(name, "triaged.csv")
        source.write_text("id,question\n" + "".join(f"{n},Ticket {n}: {TICKET}\n" for n in range(rows)))
        command = [sys.executable, "-m", "think_twice.cli", "batch", source, "--out", out]
        started = time.monotonic()
        done = subprocess.run(
            [*command, "--model", "0:13:1000", "--base-url", sys.argv[1]], check=True, capture_output=True
        )
        assert done.stdout.startswith(f"{rows:,} unanimous".encode()), done.stdout
        return time.monotonic() - started


before, large, after = seconds(1000), seconds(10_000), seconds(1000)
small = (before + after) / 2  # A shared machine changes speed from one minute to the next.
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
print(f"     batch takes {small:.0f} s for 1,000 rows and {large:.0f} s for 10,000")
judge(("batch, time for ten times the rows", large / small, 11), ("batch of 10,000 rows, peak MB", peak, 300))
