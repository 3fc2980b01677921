"""A served agent and a served vote pause for a person, and go on without paying for anything twice."""

import subprocess
from itertools import count

import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import NotFoundError

from helpers import ROOT, boxed, calls, thought
from real.servers import SIGNED, refunds, sql

pytestmark = pytest.mark.real
ASK = {"messages": "Q"}
GO_ON, APPROVE = {"resume": {"action": "continue"}}, {"resume": {"decisions": [{"type": "approve"}]}}
PRUNE = """
import sys
from langgraph.checkpoint.postgres import PostgresSaver

with PostgresSaver.from_conn_string(sys.argv[1]) as saver:
    saver.prune([sys.argv[2]])
"""
only_dev, only_aegra = (pytest.mark.parametrize("server", [kind], indirect=True) for kind in ("dev", "aegra"))


@pytest.fixture
def client(server):
    return get_sync_client(url=server.url, headers=SIGNED, api_key=None)


def saved_steps(server, thread):
    """How many rows our logs have in each of PostgreSQL's tables."""
    where = f"thread_id = '{thread}' AND checkpoint_ns LIKE 'think-twice:%'"
    tables = ("checkpoints", "checkpoint_writes")
    return [int(sql(server.env, f"SELECT count(*) FROM {table} WHERE {where}")) for table in tables]


@pytest.fixture
def thread(server, client):
    """Afterwards, its history must read, and deleting it must take the chains' saved steps too."""

    thread = client.threads.create()["thread_id"]
    yield thread
    history = client.threads.get_history(thread, limit=100)
    assert {state["checkpoint"]["checkpoint_ns"] for state in history} == {""}
    assert history[0]["values"] == client.threads.get_state(thread, subgraphs=True)["values"]
    assert client.threads.get(thread)["status"] == "idle"
    assert server.kind == "dev" or all(saved_steps(server, thread))
    client.threads.delete(thread)
    assert server.kind == "dev" or not any(saved_steps(server, thread))
    with pytest.raises(NotFoundError):
        client.threads.get_state(thread)


def agent_script(order, amounts):
    def script(prompt):
        results = [message.text for message in prompt if message.type == "tool"]
        return results[0] if results else calls("refund", order=order, amount=next(amounts))

    return script


def test_a_repeated_call_runs_once_without_a_person(server, client, thread):
    server.wire.play(agent_script(thread, iter([5, 5])))
    assert client.runs.wait(thread, "refunds", input=ASK)["messages"][-1]["content"] == "Refunded 5."
    assert refunds(server).count(thread) == 1


@pytest.mark.parametrize("decision", ["approve", "edit", "reject"])
def test_a_person_settles_a_disputed_call(server, client, thread, decision):
    server.wire.play(agent_script(thread, count(1)))
    client.runs.wait(thread, "refunds", input=ASK)
    [action] = client.threads.get_state(thread)["interrupts"][0]["value"]["action_requests"]
    assert (len(server.wire.requests), refunds(server).count(thread)) == (4, 0)

    edited = {"name": "refund", "args": {"order": thread, "amount": 99}}
    resume = {"decisions": [{"type": decision, "edited_action": edited}]}
    answer = client.runs.wait(thread, "refunds", command={"resume": resume})["messages"][-1]["content"]
    expected = {
        "approve": f"Refunded {action['args']['amount']}.",
        "edit": "Refunded 99.",
        "reject": "rejected",
    }
    assert expected[decision] in answer
    assert refunds(server).count(thread) == (decision != "reject")
    looks = [each for each in server.wire.requests if each["messages"][-1]["content"] == "Q"]
    assert len(looks) == 4  # The resumed run repeated none.


def test_a_vote_resumes_after_each_review(server, client, thread):
    server.wire.play(lambda _: thought(1))
    client.runs.wait(thread, "reviewed_vote", input=ASK)
    for _ in range(2):
        if server.kind == "dev":  # Aegra refuses a run that has no input, command or checkpoint.
            client.runs.wait(thread, "reviewed_vote")  # Without a verdict, the last one must not count again.
        assert client.threads.get_state(thread)["interrupts"][0]["value"] == {"round": 1, "answer": boxed(1)}
        output = client.runs.wait(thread, "reviewed_vote", command=GO_ON)
    assert [each["content"] for each in output["messages"]] == ["Q", boxed(1)]
    assert (server.wire.prompts.count("Q"), len(server.wire.prompts)) == (2, 4)


def pruned(server, thread):
    subprocess.run(
        [ROOT / ".venv-deploy/bin/python", "-c", PRUNE, server.env["DATABASE_URL"], thread], check=True
    )
    return saved_steps(server, thread)


@only_aegra
def test_pruning_drops_the_logs_of_finished_steps_and_keeps_a_pending_reviews(server, client):
    server.wire.play(lambda _: thought(1))
    thread = client.threads.create()["thread_id"]
    client.runs.wait(thread, "reviewed_vote", input=ASK)
    for _ in range(2):
        before = saved_steps(server, thread)
        assert (pruned(server, thread), before[0]) == (before, 1)
        output = client.runs.wait(thread, "reviewed_vote", command=GO_ON)
    assert (output["messages"][-1]["content"], len(server.wire.requests)) == (boxed(1), 4)
    assert (all(saved_steps(server, thread)), pruned(server, thread)) == (True, [0, 0])

    client.runs.wait(thread, "reviewed_vote", input={"messages": "R"})
    assert [each["content"] for each in server.wire.requests[-1]["messages"]] == ["Q", boxed(1), "R"]


@only_aegra
def test_pruning_keeps_a_pending_decision_but_not_the_turn_before(server, client):
    thread = client.threads.create()["thread_id"]
    server.wire.play(lambda _: "Hello.")
    client.runs.wait(thread, "refunds", input=ASK)
    server.wire.play(agent_script(thread, count(1)))
    client.runs.wait(thread, "refunds", input=ASK)
    assert saved_steps(server, thread)[0] - 1 == pruned(server, thread)[0] > 0
    client.runs.wait(thread, "refunds", command=APPROVE)
    assert (refunds(server).count(thread), len(server.wire.requests), pruned(server, thread)) == (
        1,
        6,
        [0, 0],
    )


def copy_of(client, thread):
    return client.threads.copy(thread)["thread_id"]


@only_dev
@pytest.mark.parametrize("graph", ["refunds", "think-twice-ensemble"])
def test_a_copied_thread_takes_another_turn(server, client, graph):
    server.wire.play(lambda prompt: thought(len(prompt)))
    thread = client.threads.create()["thread_id"]
    client.runs.wait(thread, graph, input=ASK)
    output = client.runs.wait(copy_of(client, thread), graph, input={"messages": "R"})
    assert [each["content"] for each in output["messages"]] == ["Q", boxed(1), "R", boxed(3)]


@only_dev
@pytest.mark.parametrize("copied", ["before the call", "while it waits", "both"])
def test_a_decision_on_a_copied_thread_runs_the_call_once(server, client, copied):
    order, thread = copied.replace(" ", "-"), client.threads.create()["thread_id"]
    server.wire.play(lambda _: "Hello.")
    client.runs.wait(thread, "refunds", input=ASK)
    server.wire.play(agent_script(order, count(1)))
    thread = thread if copied == "while it waits" else copy_of(client, thread)
    client.runs.wait(thread, "refunds", input=ASK)
    [action] = client.threads.get_state(thread)["interrupts"][0]["value"]["action_requests"]
    thread = thread if copied == "before the call" else copy_of(client, thread)
    answer = client.runs.wait(thread, "refunds", command=APPROVE)["messages"][-1]["content"]
    assert answer == f"Refunded {action['args']['amount']}."
    assert (refunds(server).count(order), len(server.wire.requests)) == (1, 6)


@only_dev
def test_a_vote_goes_on_in_a_copy_after_each_review(server, client):
    server.wire.play(lambda _: thought(1))
    thread = client.threads.create()["thread_id"]
    client.runs.wait(thread, "reviewed_vote", input=ASK)
    for _ in range(2):
        thread = copy_of(client, thread)
        output = client.runs.wait(thread, "reviewed_vote", command=GO_ON)
    assert (output["messages"][-1]["content"], len(server.wire.requests)) == (boxed(1), 4)
