"""`think-twice --help` must not wait for LangChain."""

import subprocess
import sys
import time

from benchmarks.tools import judge

started = time.perf_counter()
command = [sys.executable, "-X", "importtime", "-m", "think_twice.cli", "--help"]
imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
print(f"     --help takes {time.perf_counter() - started:.2f} s")
judge(("LangChain modules that --help imports", imports.count("langchain") + imports.count("langgraph"), 0))
