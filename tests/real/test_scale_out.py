import json
import shlex
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import fields
from itertools import count

import httpx
import pytest
from langgraph_sdk import get_sync_client

from helpers import ROOT, boxed, calls, thought, wait_until
from real.servers import USERS_GRAPHS, aegra, blocks, databases, project, refunds, sql
from think_twice.settings import Settings

pytestmark = pytest.mark.real
SAVED_REPLIES = """SELECT count(*) FROM checkpoint_writes WHERE position('"reply"' IN blob) > 0"""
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
    repeated = {prompt: times for prompt, times in Counter(wire.prompts).items() if times > 1}
    print(f"{len(wire.prompts)} model calls, {len(repeated)} of them repeats")
    assert 40 <= len(repeated) <= 60
    assert all(boxed(2) in prompt and times == 2 for prompt, times in repeated.items())


def test_a_vote_and_an_agent_outlive_their_instance(wire, tmp_path):
    killed, held, numbers, turns = threading.Event(), [], count(1), {"vote": count(), "agent": count()}

    def script(prompt):
        question = prompt[0].text.partition("\n")[0]
        if any(message.type == "tool" for message in prompt):
            return "Done."
        if next(turns[question]) and not killed.is_set():
            held.append(question)
            killed.wait(300)
        return (
            thought(1)
            if question == "vote"
            else calls("refund", f"call-{next(numbers)}", order="A", amount=5)
        )

    wire.play(script)
    project(tmp_path, USERS_GRAPHS)
    with databases(tmp_path) as urls:
        env = urls | wire.env | QUICK_TAKEOVER | {"LEASE_DURATION_SECONDS": "8"}
        with aegra(tmp_path, env) as doomed:
            client = get_sync_client(url=doomed.url, api_key=None)
            runs = [
                client.runs.create(client.threads.create()["thread_id"], graph, input={"messages": question})
                for graph, question in [("think-twice-ensemble", "vote"), ("refunds", "agent")]
            ]
            wait_until(lambda: len(held) == 2 and sql(urls, SAVED_REPLIES) == "2")
        killed.set()
        with aegra(tmp_path, env) as successor:
            client = get_sync_client(url=successor.url, api_key=None)
            vote, agent = (client.runs.join(run["thread_id"], run["run_id"]) for run in runs)

    assert [each["content"] for each in vote["messages"]] == ["vote", boxed(1)]
    assert ([each["type"] for each in agent["messages"]], refunds(successor)) == (
        ["human", "ai", "tool", "ai"],
        ["A"],
    )
    asked = Counter(wire.prompts)
    assert (asked["vote"], asked["agent"]) == (3, 3)
    # The vote's 2 calls, the agent's 2 for the refund and 2 for its answer, and the 2 that were in flight.
    assert asked.total() == 2 + 4 + 2


def test_the_thread_of_an_unstored_request_expires_after_its_instance_died(wire, tmp_path):
    killed = threading.Event()

    def script(prompt):
        if prompt[0].text == "secret":
            killed.wait(300)
        return thought(1)

    def chat(instance, question, **fields):
        body = {"model": "think-twice", "messages": [{"role": "user", "content": question}], **fields}
        with suppress(httpx.TransportError):
            httpx.post(f"{instance.url}/v1/chat/completions", json=body, timeout=300)

    wire.play(script)
    with databases(tmp_path) as urls:
        env = urls | wire.env
        with aegra(tmp_path, env) as doomed:
            chat(doomed, "kept", store=True)
            threading.Thread(target=chat, args=(doomed, "secret")).start()
            wait_until(lambda: "secret" in wire.prompts)
            doomed.process.kill()
        killed.set()
        # A day passes, in which the run has come to an end.
        sql(urls, "UPDATE thread_ttl SET expires_at = expires_at - interval '25 hours'")
        sql(urls, "UPDATE runs SET status = 'success'")
        assert sql(urls, "SELECT count(*) FROM thread") == "2"
        with aegra(tmp_path, env) as successor:
            wait_until(lambda: sql(urls, "SELECT count(*) FROM thread") == "1")
            threads = get_sync_client(url=successor.url, api_key=None).threads
            (left,) = threads.search()
            assert threads.get_state(left["thread_id"])["values"]["messages"][0]["content"] == "kept"
        assert sql(urls, "SELECT count(DISTINCT thread_id) FROM checkpoints") == "1"


def test_two_instances_start_together_on_a_fresh_database_five_times_in_a_row(tmp_path):
    def is_up(instance):
        assert instance.process.poll() is None, instance.log.read_text()[-2000:]
        with suppress(httpx.TransportError):
            return httpx.get(f"{instance.url}/v1/models").status_code == 200
        time.sleep(0.5)
        return False

    with databases(tmp_path) as urls:
        for attempt in range(5):
            sql(urls, f"CREATE DATABASE fresh{attempt}")
            env = urls | {"DATABASE_URL": f"{urls['DATABASE_URL'].rpartition('/')[0]}/fresh{attempt}"}
            with aegra(tmp_path, env, waits=False) as first, aegra(tmp_path, env, waits=False) as second:
                wait_until(lambda: is_up(first) and is_up(second), 300)


def test_the_image_has_every_provider_and_every_file_that_it_runs():
    recipe = (ROOT / "deploy/Dockerfile").read_text()
    copied = [path for line in recipe.splitlines() if line.startswith("COPY") for path in line.split()[1:-1]]
    assert "[server,providers]" in recipe
    assert {"deploy/aegra", "deploy/instance.py"} <= set(copied)
    assert all((ROOT / path).exists() for path in copied)


def test_the_manuals_compose_commands_pass_on_every_setting():
    script = blocks("sh")[2].replace("docker compose", shlex.quote(str(compose_program())))
    script = script.replace("up --build", "config --format json")
    done = subprocess.run(["bash", "-e", "-c", script], cwd=ROOT, capture_output=True, text=True, check=True)
    passed_on = json.loads(done.stdout)["services"]["first"]["environment"]
    assert {f"THINK_TWICE_{each.name.upper()}" for each in fields(Settings)} <= passed_on.keys()


def compose_program():
    return next((ROOT / ".venv-deploy").glob("**/docker-compose"))


def compose(**env):
    program = compose_program()
    command = [program, "--file", ROOT / "deploy/compose.yaml", "config", "--format", "json"]
    return subprocess.run(command, env={"THINK_TWICE_MODEL": "m", **env}, capture_output=True, text=True)


def test_the_compose_file_is_valid_binds_to_loopback_and_has_no_default_secret():
    assert "THINK_TWICE_SERVER_TOKEN" in compose(DATABASE_PASSWORD="p").stderr
    assert "DATABASE_PASSWORD" in compose(THINK_TWICE_SERVER_TOKEN="t").stderr
    services = json.loads(compose(THINK_TWICE_SERVER_TOKEN="t", DATABASE_PASSWORD="p").stdout)["services"]
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == [
        "127.0.0.1"
    ] * 2
