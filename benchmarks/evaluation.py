"""`think-twice eval` with replies of 130 KB: 10,000 rounds, and a tenth of that."""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tools import judge


def seconds(questions: int) -> float:
    with TemporaryDirectory() as name:
        dataset, out = Path(name, "sums.jsonl"), Path(name, "run")
        dataset.write_text(json.dumps([{"question": f"Q{n}", "answer": 42} for n in range(questions)]))
        command = [sys.executable, "-m", "think_twice.cli", "eval", dataset, "--out", out, "--rounds", "4"]
        started = time.monotonic()
        subprocess.run(
            [*command, "--samples", "5", "--model", "0:13:10000", "--base-url", sys.argv[1]],
            check=True,
            capture_output=True,
        )
        return time.monotonic() - started


before, large, after = seconds(50), seconds(500), seconds(50)
small = (before + after) / 2  # A shared machine changes speed from one minute to the next.
print(f"     eval takes {small:.0f} s for 1,000 rounds and {large:.0f} s for 10,000")
judge(
    ("eval, time for ten times the rounds", large / small, 11),
    (
        "eval of 10,000 rounds, peak MB",
        resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6,
        1000,
    ),
)
