"""`think-twice audit --out` on 100,000 labelled rows and on a tenth of that, as CSV and as a workbook."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tools import judge
from think_twice.runs.tables import format_of
from think_twice.runs.tables.rows import Row

TICKET = "My card was charged twice for one order. " * 12
LABELS = ["billing", "account", "shipping"]


def checked_rows(count: int) -> Iterator[Row]:
    for number in range(count):
        label = LABELS[number % 3]
        check = "sample" if number < 200 else "split" if number % 10 == 0 else ""
        cells = {
            "id": number,
            "text": f"Ticket {number}: {TICKET}",
            "answer": f"Ticket {number} is about {label}.\nLabel: {label}",
            "key": label,
            "agreement": "split" if check == "split" else "unanimous",
            "output_tokens": 20,
            "error": "",
            "check": check,
            "rival": "billing" if check == "split" else "",
            "decision": check and ("OK" if number % 20 else "Billing"),
        }
        yield Row("", cells)


def measure(count: int, suffix: str) -> tuple[float, float]:
    """The command's seconds and peak megabytes."""
    with TemporaryDirectory() as folder:
        sheet = Path(folder, f"checked{suffix}")
        format_of(sheet).write(sheet, list(next(checked_rows(1)).cells), checked_rows(count))
        command = [sys.executable, "-m", "think_twice.cli", "audit", sheet, "--json"]
        started = time.monotonic()
        with subprocess.Popen([*command, "--out", sheet.with_stem("final")], stdout=subprocess.PIPE) as audit:
            *_, usage = os.wait4(audit.pid, 0)
            seconds = time.monotonic() - started
            counts = json.load(audit.stdout)
        assert (counts["sampled"], counts["to_check"]) == (200, 0), counts
        return seconds, usage.ru_maxrss * 1024 / 1e6


figures = []
for suffix in (".csv", ".xlsx"):
    before, _ = measure(10_000, suffix)
    large, peak = measure(100_000, suffix)
    after, _ = measure(10_000, suffix)
    small = (before + after) / 2  # A shared machine changes speed from one minute to the next.
    print(f"     audit of {suffix} takes {small:.1f} s for 10,000 rows and {large:.1f} s for 100,000")
    figures.append((f"audit of {suffix}, time for ten times the rows", large / small, 11))
    figures.append((f"audit of 100,000 rows of {suffix}, peak MB", peak, 500))
judge(*figures)
