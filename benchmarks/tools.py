"""What the benchmarks share."""

import resource
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

SQLITE_BYTES = """SELECT (SELECT sum(length(checkpoint) + length(metadata)) FROM checkpoints)
    + (SELECT sum(length(value)) FROM writes)"""


def allow_many_connections() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10_000), most))


@contextmanager
def model_server(module: str = "benchmarks.server") -> Iterator[str]:
    allow_many_connections()
    with subprocess.Popen([sys.executable, "-m", module], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6  # Linux counts in KiB.


def judge(*figures: tuple[str, float, float]) -> None:
    """Print each (name, value, limit), and fail if any value is over its limit."""
    for name, value, limit in figures:
        print(f"{'ok  ' if value <= limit else 'OVER'} {name}: {value:,.2f} (limit {limit:,})")
    sys.exit(any(value > limit for _, value, limit in figures))
