"""A served agent and a served vote pause for a person, and go on without paying for anything twice."""

from itertools import count

import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import NotFoundError

from helpers import boxed, calls, thought
from real.servers import SIGNED, refunds, sql

pytestmark = pytest.mark.real
ASK = {"messages": "Q"}


@pytest.fixture
def client(server):
    return get_sync_client(url=server.url, headers=SIGNED, api_key=None)


@pytest.fixture
def thread(server, client):
    """Afterwards, its history must read, and deleting it must take the chains' saved steps too."""

    def saved_steps(table):
        where = f"thread_id = '{thread}' AND checkpoint_ns LIKE 'think-twice:%'"
        return int(sql(server.env, f"SELECT count(*) FROM {table} WHERE {where}"))

    thread = client.threads.create()["thread_id"]
    yield thread
    history = client.threads.get_history(thread, limit=100)
    assert {state["checkpoint"]["checkpoint_ns"] for state in history} == {""}
    assert history[0]["values"] == client.threads.get_state(thread, subgraphs=True)["values"]
    assert client.threads.get(thread)["status"] == "idle"
    assert server.kind == "dev" or saved_steps("checkpoint_writes")
    client.threads.delete(thread)
    assert server.kind == "dev" or not (saved_steps("checkpoint_writes") or saved_steps("checkpoints"))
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
    assert (len(server.wire.requests), refunds(server).count(thread)) == (2, 0)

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
    assert len(server.wire.requests) == 4  # Two more, for the final answer.


def test_a_vote_resumes_after_each_review(server, client, thread):
    server.wire.play(lambda _: thought(1))
    client.runs.wait(thread, "reviewed_vote", input=ASK)
    for _ in range(2):
        assert client.threads.get_state(thread)["interrupts"][0]["value"] == {"round": 1, "answer": boxed(1)}
        output = client.runs.wait(thread, "reviewed_vote", command={"resume": {"action": "continue"}})
    assert [each["content"] for each in output["messages"]] == ["Q", boxed(1)]
    assert (server.wire.prompts.count("Q"), len(server.wire.prompts)) == (2, 4)
