"""The manual's own project: the wheel, installed outside the checkout, and the manual's code as it is."""

import os
import shlex
import subprocess
import sys
from itertools import count

import pytest

from helpers import BIN, ROOT, boxed, calls, free_port, process, thought
from real.servers import OFFLINE, blocks

pytestmark = pytest.mark.real


def run(*command, **kwargs):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **kwargs)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_serves_a_users_own_graphs_as_the_manual_says(wire, tmp_path):
    def script(prompt):
        if prompt[-1].type == "tool" or len(prompt) > 2:
            return "Refunded."
        if prompt[0].text.startswith("Refund"):
            return calls("refund", order="7", amount=next(amounts))
        return thought(102) if "Check" in prompt[-1].text else "101"

    amounts = count(1)
    wire.play(script)
    (graphs, *clients), [config] = blocks("python"), blocks("json")
    install, serve = map(shlex.split, blocks("sh")[1].splitlines())
    folder, venv, uv = tmp_path / "project", tmp_path / "venv", BIN / "uv"
    folder.mkdir()
    (folder / "graphs.py").write_text(graphs)
    (folder / "langgraph.json").write_text(config)

    run(uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("*.whl")
    run(uv, "venv", "--python", sys.executable, venv)
    install = [word.replace("path/to/think-twice", str(wheel)) for word in install]
    run(uv, *install, "--python", venv, "--constraints", ROOT / "constraints.txt")
    python = venv / "bin/python"
    assert str(venv) in run(python, "-c", "import think_twice; print(think_twice.__file__)", cwd=folder)

    port = free_port()
    url, env = f"http://127.0.0.1:{port}", OFFLINE | wire.env | {"PATH": f"{venv}/bin:{os.environ['PATH']}"}
    with process([*serve, "--port", port], tmp_path / "log", f"{url}/ok", env, cwd=folder):
        printed = run(python, "-c", "\n".join(clients).replace("http://127.0.0.1:2024", url), cwd=folder)
    assert printed.splitlines() == [boxed(102), "Refunded.", f"{boxed(102)} settled"]
    assert wire.prompts[-1] == "17 * 6?\nCheck 101"
    assert [request["temperature"] for request in wire.requests[-2:]] == [0.3, 0.3]
