"""Start the real servers, from a copy of the files that a fresh clone has."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

from helpers import BIN, ROOT, free_port, process, wait_until

OFFLINE = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
TOKEN, MODEL_KEY = "token-for-clients", "key-of-the-model-server"
SIGNED = {"Authorization": f"Bearer {TOKEN}"}
LIMITS = {"THINK_TWICE_MAX_ROUNDS": "3", "THINK_TWICE_MAX_TOKENS": "500", "THINK_TWICE_API_KEY": MODEL_KEY}
LIMITS |= {"THINK_TWICE_MAX_CHAINS": "4", "THINK_TWICE_LEAD": "3", "THINK_TWICE_PARALLEL": "3"}
USERS_GRAPHS = {
    name: f"./project/graphs.py:{name}"
    for name in ("own", "plain", "counter", "pausing", "reviewed_vote", "refunds", "extractor", "drafting")
}


def project(folder, graphs=None, **config):
    """Our langgraph.json and its files, with more graphs or other settings."""
    shutil.copytree(ROOT / "graphs", folder / "graphs")
    shutil.copytree(ROOT / "tests/real/project", folder / "project")
    ours = json.loads((ROOT / "langgraph.json").read_text())
    (folder / "langgraph.json").write_text(
        json.dumps(ours | config | {"graphs": ours["graphs"] | (graphs or {})})
    )


@contextmanager
def dev_server(folder, env):
    if not (folder / "langgraph.json").exists():
        project(folder)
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
    with process(command, log, f"{url}/ok", OFFLINE | env, cwd=folder) as started:
        yield SimpleNamespace(url=url, log=log, process=started, folder=folder)


@contextmanager
def aegra(folder, env, *, waits=True):
    if (folder / "langgraph.json").exists():
        env = env | {"AEGRA_CONFIG": str(folder / "langgraph.json")}
    port = free_port()
    url, log = f"http://127.0.0.1:{port}", folder / f"aegra-{port}.log"
    with process([ROOT / "deploy/aegra", port], log, f"{url}/health" if waits else None, env) as started:
        yield SimpleNamespace(url=url, log=log, process=started, folder=folder, env=env)


def sql(env, query):
    command = [ROOT / ".venv-deploy/bin/psql", env["DATABASE_URL"], "--tuples-only", "--command", query]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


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


def blocks(language):
    """The manual's code blocks in one language."""
    page = ROOT / "docs/reference/server.md"
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def refunds(server):
    """The orders that the served agent's tool has refunded."""
    path = server.folder / "project/refunded"
    return path.read_text().split() if path.exists() else []
