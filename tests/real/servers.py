"""Start the real servers, from a copy of the files that a fresh clone has."""

import shutil
from contextlib import contextmanager
from types import SimpleNamespace

from helpers import BIN, ROOT, free_port, process, wait_until

OFFLINE = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
TOKEN, MODEL_KEY = "token-for-clients", "key-of-the-model-server"
SIGNED = {"Authorization": f"Bearer {TOKEN}"}
LIMITS = {"THINK_TWICE_MAX_ROUNDS": "3", "THINK_TWICE_MAX_TOKENS": "500", "THINK_TWICE_API_KEY": MODEL_KEY}


@contextmanager
def dev_server(folder, env):
    shutil.copy(ROOT / "langgraph.json", folder)
    shutil.copytree(ROOT / "graphs", folder / "graphs")
    port = free_port()
    command = [
        BIN / "langgraph",
        "dev",
        "--no-browser",
        "--no-reload",
        "--n-jobs-per-worker",
        10,
        "--port",
        port,
    ]
    url, log = f"http://127.0.0.1:{port}", folder / "log"
    with process(command, log, f"{url}/ok", OFFLINE | env, cwd=folder):
        yield SimpleNamespace(url=url, log=log)


@contextmanager
def aegra(folder, env):
    port = free_port()
    url, log = f"http://127.0.0.1:{port}", folder / f"aegra-{port}.log"
    with process([ROOT / "deploy/aegra", port], log, f"{url}/health", env) as started:
        yield SimpleNamespace(url=url, log=log, process=started)


@contextmanager
def databases(folder):
    """The variables that point Aegra to a new PostgreSQL and Redis."""
    postgres, redis = free_port(), free_port()
    log = folder / "databases.log"
    with process([ROOT / "deploy/databases", postgres, redis], log) as started:
        wait_until(lambda: "export REDIS_URL" in log.read_text() or started.poll() is not None, 600)
        exports = [line.removeprefix("export ") for line in log.read_text().splitlines() if "export " in line]
        assert exports, log.read_text()
        yield dict(line.split("=", 1) for line in exports)
        started.terminate()
        started.wait(60)
