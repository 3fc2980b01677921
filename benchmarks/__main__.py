"""Run every benchmark, or those named. Each has its own process, so that its memory is its own."""

import subprocess
import sys

from benchmarks.tools import model_server

BENCHMARKS = [
    "cpu",
    "features",
    "second_opinion",
    "objects",
    "concurrency",
    "streaming",
    "checkpoints",
    "text",
    "startup",
    "evaluation",
    "comparison",
    "batch",
    "audit",
    "completions",
    "pictures",
    "agent_checkpoints",
    "agent_growth",
    "race_leaks",
    "race",
]

with model_server() as url:
    statuses = [
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", url]).returncode
        for name in sys.argv[1:] or BENCHMARKS
    ]
sys.exit(any(statuses))
