import json
import subprocess
import threading
from collections import Counter

import pytest
from langgraph_sdk import get_sync_client

from helpers import ROOT, boxed, thought, wait_until
from real.servers import aegra, databases

pytestmark = pytest.mark.real
QUICK_TAKEOVER = {
    "LEASE_DURATION_SECONDS": "20",
    "HEARTBEAT_INTERVAL_SECONDS": "2",
    "REAPER_INTERVAL_SECONDS": "2",
}


def test_one_of_two_instances_is_killed_and_only_its_rounds_in_flight_are_repeated(wire, tmp_path):
    killed, held = threading.Event(), []

    def script(prompt):
        question, _, rest = prompt[-1].text.partition("\n")
        number = next((n + 1 for n in (1, 2, 3) if boxed(n) in rest), 1)
        if number == 3 and not killed.is_set():
            held.append(question)
            killed.wait(300)
        return thought(number)

    wire.play(script)
    with databases(tmp_path) as urls:
        # Each instance takes 60 runs at most, so both have some.
        env = urls | wire.env | QUICK_TAKEOVER | {"WORKER_COUNT": "2", "N_JOBS_PER_WORKER": "30"}
        with aegra(tmp_path, env) as doomed, aegra(tmp_path, env) as survivor:
            clients = [get_sync_client(url=each.url, api_key=None) for each in (doomed, survivor)]
            threads = [clients[1].threads.create()["thread_id"] for _ in range(100)]
            runs = [
                clients[index % 2].runs.create(thread, "think-twice", input={"messages": f"Q{index}"})
                for index, thread in enumerate(threads)
            ]
            wait_until(lambda: len(held) == 100, 300)
            doomed.process.kill()
            doomed.process.wait()
            killed.set()
            for thread, run in zip(threads, runs, strict=True):
                wait_until(
                    lambda t=thread, r=run: clients[1].runs.get(t, r["run_id"])["status"] == "success", 300
                )
            states = [clients[1].threads.get_state(thread)["values"] for thread in threads]

    for index, state in enumerate(states):
        assert [each["content"] for each in state["messages"]] == [f"Q{index}", boxed(4)]
    repeated = {prompt: count for prompt, count in Counter(wire.prompts).items() if count > 1}
    print(f"{len(wire.prompts)} model calls, {len(repeated)} of them repeats")
    assert 40 <= len(repeated) <= 60
    assert all(boxed(2) in prompt and count == 2 for prompt, count in repeated.items())


def compose(**env):
    program = next((ROOT / ".venv-deploy").glob("**/docker-compose"))
    command = [program, "--file", ROOT / "deploy/compose.yaml", "config", "--format", "json"]
    return subprocess.run(command, env={"THINK_TWICE_MODEL": "m", **env}, capture_output=True, text=True)


def test_the_compose_file_is_valid_binds_to_loopback_and_has_no_default_secret():
    assert "THINK_TWICE_SERVER_TOKEN" in compose(DATABASE_PASSWORD="p").stderr
    assert "DATABASE_PASSWORD" in compose(THINK_TWICE_SERVER_TOKEN="t").stderr
    services = json.loads(compose(THINK_TWICE_SERVER_TOKEN="t", DATABASE_PASSWORD="p").stdout)["services"]
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == [
        "127.0.0.1"
    ] * 2
