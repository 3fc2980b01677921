"""`langgraph dev` with our graphs, for the benchmarks of the OpenAI route."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parent.parent


@contextmanager
def dev_server(model: str, model_url: str, jobs: int) -> Iterator[tuple[subprocess.Popen, str]]:
    """The process and its URL. It may still be starting."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    env = os.environ | {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    env |= {"THINK_TWICE_MODEL": model, "THINK_TWICE_BASE_URL": model_url}
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    command += ["--n-jobs-per-worker", str(jobs), "--port", str(port)]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "langgraph.json", folder)
        shutil.copytree(ROOT / "graphs", Path(folder, "graphs"))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, env=env, **quiet) as server:
            try:
                yield server, f"http://127.0.0.1:{port}"
            finally:
                server.kill()


def megabytes(server: subprocess.Popen, measure: str = "VmRSS") -> float:
    """What it holds now or, with `VmHWM`, the most that it has held."""
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(rf"{measure}:\s+(\d+)", status)[1]) * 1024 / 1e6
