"""The served graphs, through the real `langgraph_sdk`."""

import re
from itertools import count
from uuid import uuid4

import httpx
import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph_sdk import get_sync_client

from helpers import ROOT, SECRET_THOUGHT, boxed, cut, free_port, process, re_ask, thought
from real.servers import MODEL_KEY, OFFLINE, SIGNED, blocks, dev_server
from think_twice import ThinkTwiceContext
from wire import Status

pytestmark = pytest.mark.real
only_dev = pytest.mark.parametrize("server", ["dev"], indirect=True)
ASK = {"messages": [{"role": "user", "content": "Q"}]}
CHAT = {"model": "think-twice", **ASK}


@pytest.fixture
def client(server):
    return get_sync_client(url=server.url, headers=SIGNED, api_key=None)


def error_of(client, graph="think-twice", **run):
    thread = client.threads.create()["thread_id"]
    started = client.runs.create(thread, graph, input=ASK, **run)
    return client.runs.join(thread, started["run_id"])["__error__"]["message"]


def test_a_thread_with_many_turns(server, client):
    server.wire.play([thought(1), thought(1), thought(2), thought(2)])
    thread = client.threads.create()["thread_id"]
    client.runs.wait(thread, "think-twice", input=ASK)
    output = client.runs.wait(thread, "think-twice", input={"messages": "R"})
    assert [each["content"] for each in output["messages"]] == ["Q", boxed(1), "R", boxed(2)]
    assert server.wire.prompts[2:] == ["R", "R" + re_ask(boxed(2))]


def test_a_stateless_run_streams_round_events_and_one_message(server, client):
    server.wire.play([thought(1)] * 2)
    parts = list(client.runs.stream(None, "think-twice", input=ASK, stream_mode=["custom", "messages-tuple"]))
    assert [part.data["event"] for part in parts if part.event == "custom"] == [
        "round_start",
        "round_end",
    ] * 2
    assert [part.data[0]["content"] for part in parts if part.event == "messages"] == [boxed(1)]
    assert SECRET_THOUGHT not in repr(parts)


def test_review(server, client):
    server.wire.play([thought(1), thought(5)])
    thread = client.threads.create()["thread_id"]
    client.runs.wait(thread, "think-twice-review", input=ASK)
    assert client.threads.get_state(thread)["interrupts"][0]["value"] == {"round": 1, "answer": boxed(1)}
    resume = {"resume": {"action": "continue", "answer": "5"}}
    assert client.runs.wait(thread, "think-twice-review", command=resume)["messages"][-1]["content"] == "5"
    assert server.wire.prompts == ["Q", "Q" + re_ask("5")]


def test_remote_graph_as_a_node(server):
    server.wire.play([thought(1)] * 2)
    remote = RemoteGraph("think-twice", url=server.url, headers=SIGNED)
    parent = StateGraph(MessagesState).add_node("solve", remote).add_edge(START, "solve").compile()
    assert [
        each.content
        for each in parent.invoke(ASK, {"configurable": {"user_id": "u", "max_retries": 2}})["messages"]
    ] == ["Q", boxed(1)]


@only_dev
def test_mcp_and_a2a(server, client):
    def rpc(path, method, params):
        body = {"jsonrpc": "2.0", "id": "1", "method": method, "params": params}
        headers = SIGNED | {"Accept": "application/json, text/event-stream"}
        return httpx.post(server.url + path, json=body, headers=headers, timeout=60).json()["result"]

    server.wire.play(lambda _: thought(41))
    called = rpc("/mcp", "tools/call", {"name": "think-twice", "arguments": {"messages": "Q"}})
    assistant = client.assistants.search(graph_id="think-twice")[-1]["assistant_id"]
    message = {"role": "user", "parts": [{"kind": "text", "text": "Q"}], "messageId": "m"}
    task = rpc(f"/a2a/{assistant}", "message/send", {"message": message})
    assert "boxed{41}" in called["content"][0]["text"]
    assert task["artifacts"][0]["parts"][0]["text"] == boxed(41)
    assert SECRET_THOUGHT not in repr((called, task))


def test_the_context_is_described_and_bounded(client):
    assistant = client.assistants.search(graph_id="think-twice")[0]["assistant_id"]
    fields = client.assistants.get_schemas(assistant)["context_schema"]["properties"]
    assert fields.keys() == ThinkTwiceContext.model_fields.keys()
    assert all(field["description"] for field in fields.values())
    assert fields["max_rounds"]["anyOf"][0]["maximum"] == 32


def test_a_client_can_lower_limits_but_not_raise_them_or_choose_a_model(server, client):
    server.wire.play(lambda _: thought(1))
    context = {"max_rounds": 1, "model": "other", "api_key": "mine"}
    assert (
        len(client.runs.wait(None, "think-twice", input=ASK, context=context)["think_twice"]["rounds"]) == 1
    )
    assert "limit of 3" in error_of(client, context={"max_rounds": 4})
    assert "model" in error_of(client, config={"configurable": {"think_twice_sampling": {"model": "other"}}})
    assert [request["model"] for request in server.wire.requests] == ["scripted"]
    assert server.wire.headers[0]["Authorization"] == f"Bearer {MODEL_KEY}"


def test_a_client_can_lower_the_operators_vote_but_not_raise_it(server, client):
    def chains(**context):
        output = client.runs.wait(None, "think-twice-ensemble", input=ASK, context=context)
        return len(output["think_twice"]["chains"])

    numbers = count()
    server.wire.play(lambda _: thought(next(numbers)))
    assert (chains(max_rounds=1), chains(max_chains=2), chains(lead=1, parallel=1)) == (4, 2, 1)
    for name, limit in [("max_chains", 4), ("lead", 3), ("parallel", 3)]:
        assert f"limit of {limit}" in error_of(client, "think-twice-ensemble", context={name: limit + 1})


@pytest.mark.parametrize(
    ("line", "why"), [(cut(), "max_tokens"), (Status(401, MODEL_KEY), "Check the API key")]
)
@pytest.mark.parametrize("graph", ["think-twice", "think-twice-ensemble", "own", "refunds"])
def test_a_client_learns_why_there_is_no_answer(server, client, graph, line, why):
    server.wire.play(lambda _: line)
    message = error_of(client, graph)
    assert why in message
    assert MODEL_KEY not in message + server.log.read_text()


def test_every_route_needs_the_token(server):
    server.wire.play([])
    routes = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    public = {"/", "/ok", "/info", "/health", "/ready", "/live", "/docs", "/metrics"}
    attempts = [(method, path) for path in routes.keys() - public for method in routes[path]]
    assert {("post", "/v1/chat/completions"), ("post", "/runs/wait")} <= set(attempts)
    wrong = [{}, {"Authorization": "Bearer wrong"}, {"x-auth-scheme": "langsmith", "x-api-key": "wrong"}]
    with httpx.Client(base_url=server.url) as anonymous:
        for method, path in attempts:
            for headers in wrong:
                url = re.sub(r"\{[^}]*\}", str(uuid4()), path)
                response = anonymous.request(method, url, json=CHAT, headers=headers, follow_redirects=True)
                assert response.status_code in (401, 403), (method, path, response.text)
    assert server.wire.requests == []


def test_a_fresh_clone_starts_with_nothing_set_and_serves_only_this_machine(tmp_path):
    with dev_server(tmp_path, {}) as bare:
        response = httpx.post(f"{bare.url}/v1/chat/completions", json=CHAT, timeout=60)
        assert response.status_code == 503
        assert "export THINK_TWICE_MODEL" in response.json()["error"]["message"]
        for headers in ({"Origin": "https://example.com"}, {"Host": "example.com"}):
            assert httpx.post(f"{bare.url}/threads", json={}, headers=headers).status_code == 401
            assert httpx.get(f"{bare.url}/v1/models", headers=headers).status_code == 401


def test_make_serve_falls_back_on_the_embedded_model_and_says_so(tmp_path):
    port, log = free_port(), tmp_path / "log"
    url, env = f"http://127.0.0.1:{port}", OFFLINE | {"THINK_TWICE_MAX_ROUNDS": "1"}
    with process([*blocks("sh")[0].split(), f"PORT={port}"], log, f"{url}/ok", env, cwd=ROOT):
        chat = {
            "model": "think-twice",
            "messages": [{"role": "user", "content": "Say hi."}],
            "temperature": 0,
        }
        response = httpx.post(f"{url}/v1/chat/completions", json=chat, timeout=300).json()
    assert response["choices"][0]["message"]["content"]
    assert "too small to reason" in log.read_text()
