"""The OpenAI-compatible route, through the real `openai` client."""

import json
import re
import threading
import time
from http.client import HTTPConnection
from itertools import count
from unittest.mock import ANY

import httpx
import openai
import pytest
from langgraph_sdk import get_sync_client

from helpers import REASONS_THEN_ANSWERS, SECRET_THOUGHT, boxed, calls, cut, reply, thought, wait_until
from real.servers import MODEL_KEY, SIGNED, TOKEN, USERS_GRAPHS, dev_server, project, refunds, sql
from wire import Broken, Status

pytestmark = pytest.mark.real
CHAT = {"model": "think-twice", "messages": [{"role": "user", "content": "Q"}]}
both_ways = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=TOKEN, _strict_response_validation=True)


def complete(client, **fields):
    response = client.chat.completions.create(**CHAT | fields)
    return list(response) if fields.get("stream") else response


def threads(server):
    return get_sync_client(url=server.url, headers=SIGNED, api_key=None).threads


def traces(server):
    """How much the server holds: its threads, and on Aegra the rows behind them."""
    tables = (
        ["runs", "checkpoints", "checkpoint_blobs", "checkpoint_writes"] if server.kind == "aegra" else []
    )
    return [len(threads(server).search(limit=100, offset=offset)) for offset in (0, 100)] + [
        sql(server.env, f"SELECT count(*) FROM {table}") for table in tables
    ]


def test_models(client):
    names = {model.id for model in client.models.list()}
    assert names == {"think-twice", "think-twice-ensemble", "think-twice-review", *USERS_GRAPHS} - {"counter"}


def test_one_model(client):
    assert client.models.retrieve("think-twice").id == "think-twice"
    for name, why in [("counter", "messages"), ("a/b", "own")]:
        with pytest.raises(openai.NotFoundError, match=why) as raised:
            client.models.retrieve(name)
        assert raised.value.code == "model_not_found"


def test_a_completion_is_a_run_with_summed_usage(server, client):
    server.wire.play([reply(thought(1), 100), reply(thought(2), 20), reply(thought(2), 3)])
    completion = complete(client, store=True, n=1, tools=[], seed=1, frequency_penalty=0)
    message = completion.choices[0].message
    assert (message.content, completion.usage.completion_tokens) == (boxed(2), 123)
    assert message.reasoning_content.split("\n\n")[:2] == [f"Round 1: {boxed(1)}", f"Round 2: {boxed(2)}"]
    assert SECRET_THOUGHT not in completion.model_dump_json()
    assert (completion.think_twice["key"], completion.think_twice["agreement"]) == ("2", "repeated")
    assert len(threads(server).get_history(completion.id.removeprefix("chatcmpl-"), limit=50)) > 6


def test_the_ensemble(server, client):
    server.wire.play(lambda _: thought(7))
    completion = complete(client, model="think-twice-ensemble", extra_body={"max_chains": 2})
    assert (completion.choices[0].message.content, len(server.wire.requests)) == (boxed(7), 4)
    assert f"Chain 2, round 2: {boxed(7)}" in completion.choices[0].message.reasoning_content
    last = complete(client, model="think-twice-ensemble", stream=True)[-1]
    assert (last.think_twice["key"], last.think_twice["agreement"]) == ("7", "unanimous")


@pytest.mark.parametrize("model", ["own", "refunds"])
def test_a_users_graph_gets_the_requests_sampling_and_limits(server, client, model):
    server.wire.play(lambda _: reply(thought(1), 10))
    completion = complete(client, model=model, temperature=0.25, max_tokens=9999)
    assert (completion.choices[0].message.content, completion.usage.completion_tokens) == (boxed(1), 20)
    assert completion.think_twice["agreement"] == ("split" if model == "own" else "repeated")
    complete(client, model=model, max_tokens=77, extra_body={"max_rounds": 1})
    sent = [(each.get("max_tokens") or each["max_completion_tokens"]) for each in server.wire.requests]
    assert (sent, server.wire.requests[1]["temperature"]) == ([500, 500, 77], 0.25)


def test_an_agents_drafts_do_not_get_past_its_guardrail(server, client):
    server.wire.play(lambda _: "Write to ann@example.com")
    completion = complete(client, model="refunds")
    assert "REDACTED" in completion.choices[0].message.content
    assert "Round 2" in completion.choices[0].message.reasoning_content
    assert "ann@" not in completion.model_dump_json()


def test_opinions_and_escalations_are_shown_but_not_from_inside_a_node(wire, tmp_path):
    project(tmp_path, {"in_a_node": "./project/graphs.py:in_a_node"})
    wire.play(lambda _: thought({"other": 777, "strong": 2}.get(wire.current.request["model"], 2)))
    others = {"THINK_TWICE_SECOND_OPINION": "other", "THINK_TWICE_ESCALATE_TO": "strong"}
    with dev_server(tmp_path, wire.env | others) as started:
        client = openai.OpenAI(base_url=f"{started.url}/v1", api_key="none")
        own, nested = complete(client), complete(client, model="in_a_node")
    names = ["Round 1", "Second opinion", "Escalation"]
    for completion, shown in [(own, map(boxed, [2, 777, 2])), (nested, ["[complete]"] * 3)]:
        lines = completion.choices[0].message.reasoning_content.split("\n\n")[:-1]
        assert lines == [f"{name}: {text}" for name, text in zip(names, shown, strict=True)]
    assert (own.think_twice["agreement"], own.think_twice["stop_reason"]) == ("settled", "escalated")
    assert boxed(777) not in nested.model_dump_json()


def test_an_agents_structured_response_is_json(server, client):
    server.wire.play(lambda _: calls("Total", value=5))
    completion = complete(client, model="extractor", extra_body={"max_rounds": 3})
    assert json.loads(completion.choices[0].message.content) == {"value": 5}
    assert (completion.think_twice["calls"], completion.usage.completion_tokens) == (2, 20)


def test_a_graph_without_think_twice_answers_as_it_is(server, client):
    server.wire.play([reply("Hello", 3)])
    completion = complete(client, model="plain", temperature=0.25)
    assert (completion.choices[0].message.content, completion.usage.completion_tokens) == ("Hello", 3)
    assert (completion.think_twice, server.wire.requests[0].get("temperature")) == (None, None)


@pytest.mark.parametrize("model", ["think-twice", "think-twice-ensemble", "own", "refunds"])
def test_an_errors_kind_does_not_come_from_its_text(server, client, model):
    server.wire.play(lambda _: Status(400, "rate_limit_exceeded: No complete answer"))
    with pytest.raises(openai.BadRequestError) as raised:
        complete(client, model=model)
    assert raised.value.code == "model_rejected_request"


def test_a_fault_in_a_graphs_own_code_is_not_taken_for_the_models(server, client):
    server.wire.play(lambda _: thought("crash"))
    with pytest.raises(openai.InternalServerError, match="model_timeout: in verify") as raised:
        complete(client, model="own")
    assert raised.value.code == "run_failed"


OLD_CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"x": 1}'}}
OLD_EXCHANGE = [
    {"role": "user", "content": "P"},
    {"role": "assistant", "content": None, "tool_calls": [OLD_CALL]},
    {"role": "tool", "content": "2", "tool_call_id": "c"},
    {"role": "assistant", "content": "Two."},
    *CHAT["messages"],
]
SENT_EXCHANGE = [each | {"content": ANY} if "tool_calls" in each else each for each in OLD_EXCHANGE]
NAMED = [{"role": "user", "name": name, "content": "Q"} for name in ("Ida", "Teo")]
TOOLS = [{"type": "function", "function": {"name": "f"}}]


@pytest.mark.parametrize(
    ("fields", "sent"),
    [
        ({"reasoning_effort": "low"}, {"reasoning_effort": "low"}),
        ({"response_format": {"type": "json_object"}}, {"response_format": {"type": "json_object"}}),
        ({"top_p": 0}, {}),
        ({"messages": [*OLD_EXCHANGE[:1], {"role": "assistant", "content": None}, *CHAT["messages"]]}, {}),
        ({"messages": [*OLD_EXCHANGE[:1], {"role": "assistant"}, *CHAT["messages"]]}, {}),
        ({"messages": OLD_EXCHANGE}, {"messages": SENT_EXCHANGE}),
        ({"messages": NAMED}, {"messages": NAMED}),
        ({"extra_body": {"extra_body": {}}}, {}),
        ({"tools": TOOLS, "tool_choice": "none"}, {"tools": None}),
    ],
)
def test_an_ordinary_request_is_honoured(server, client, fields, sent):
    server.wire.play(lambda _: '{"n": 1}')
    assert complete(client, **fields).choices[0].message.content == '{"n": 1}'
    assert {name: server.wire.requests[0].get(name) for name in sent} == sent
    assert server.wire.requests[0]["top_p"] < 0.01 or "top_p" not in fields


@both_ways
def test_no_thread_is_left_after_an_answer_or_an_error(server, client, stream):
    before = traces(server)
    server.wire.play(lambda _: thought(1))
    complete(client, stream=stream)
    complete(client, model="think-twice-ensemble", stream=stream)
    server.wire.play(lambda _: Status(400))
    with pytest.raises(openai.APIError):
        complete(client, stream=stream)
    wait_until(lambda: traces(server) == before, 5)


def test_no_thread_is_left_whenever_a_client_hangs_up(server):
    before = traces(server)
    server.wire.play(lambda prompt: thought(1) if prompt[-1].text == "Q" else Broken("stalls"))
    for model in ("think-twice", "think-twice-ensemble"):
        for seconds in (0, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 1):
            connection = HTTPConnection(server.url.removeprefix("http://"))
            connection.request("POST", "/v1/chat/completions", json.dumps(CHAT | {"model": model}), SIGNED)
            time.sleep(seconds)
            connection.close()
    wait_until(lambda: traces(server) == before, 30)


def test_a_run_that_pauses_can_be_resumed_if_it_is_stored(server, client):
    amounts = count(1)
    server.wire.play(
        lambda prompt: (
            "Done." if prompt[-1].type == "tool" else calls("refund", order="route", amount=next(amounts))
        )
    )
    with pytest.raises(openai.ConflictError, match="to resume thread") as raised:
        complete(client, model="refunds", store=True)
    thread = re.search(r"thread ([\w-]{36})", raised.value.message)[1]
    assert (
        threads(server).get_state(thread)["interrupts"][0]["value"]["action_requests"][0]["name"] == "refund"
    )
    if server.kind == "aegra":
        with pytest.raises(openai.ConflictError, match="store: true"):
            complete(client, model="refunds")
    else:
        assert complete(client, model="refunds").choices[0].message.content == "Done."
    assert "route" not in refunds(server)


@pytest.mark.parametrize("store", [False, True])
@pytest.mark.parametrize("model", ["think-twice-review", "reviewed_vote", "pausing"])
def test_a_review_or_a_breakpoint_needs_a_person(server, client, model, store):
    server.wire.play(lambda _: thought(1))
    with pytest.raises(openai.ConflictError, match="to resume thread" if store else "store: true") as raised:
        complete(client, model=model, store=store)
    assert raised.value.code == "needs_a_person"


def test_the_most_that_a_request_may_hold_is_stored(server, client):
    server.wire.play(lambda _: thought(1))
    arguments = '{"x":' * 99 + f"[{2**63 - 1}, NaN]" + "}" * 99
    call = OLD_CALL | {"function": {"name": "f", "arguments": arguments}}
    messages = [each | {"tool_calls": [call]} if "tool_calls" in each else each for each in OLD_EXCHANGE]
    completion = complete(client, messages=messages, max_tokens=2**63 - 1, store=True)
    assert completion.choices[0].message.content == boxed(1)


def test_a_stream_gives_each_round_as_it_ends_and_stays_alive(server):
    go_on = threading.Event()
    server.wire.play(lambda prompt: thought(1) if prompt[-1].text == "Q" or go_on.wait(60) else cut())
    chat, chunks = CHAT | {"stream": True, "stream_options": {"include_usage": True}}, []
    with httpx.stream(
        "POST", f"{server.url}/v1/chat/completions", json=chat, headers=SIGNED, timeout=30
    ) as stream:
        for line in stream.iter_lines():
            if line.startswith(":") and len(chunks) == 2:
                go_on.set()
            elif line.startswith("data: {"):
                chunks.append(json.loads(line.removeprefix("data: ")))
    assert [chunk["choices"][0]["delta"] for chunk in chunks[1:-1]] == [
        {"reasoning_content": f"Round 1: {boxed(1)}\n\n"},
        {"reasoning_content": f"Round 2: {boxed(1)}\n\n"},
        {"content": boxed(1)},
        {},
    ]
    assert chunks[-1]["usage"]["completion_tokens"] == 4


def test_sampling_is_honoured_within_the_operators_limit(server, client):
    server.wire.play(lambda _: "<think>STOP</think>12STOP34")
    history = [{"role": "developer", "content": [{"type": "text", "text": "Be brief."}]}, *CHAT["messages"]]
    chunks = complete(client, messages=history, temperature=0, max_tokens=9999, stop="STOP", stream=True)
    complete(client, max_completion_tokens=77)
    first, last = server.wire.requests[0], server.wire.requests[-1]
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "12"
    assert (first["temperature"], first["max_tokens"], last["max_tokens"]) == (0, 500, 77)
    assert first["messages"][0] == {"role": "system", "content": "Be brief."}


@both_ways
def test_hanging_up_cancels_the_model_call(server, stream):
    server.wire.play([thought(1), Broken("stalls")])
    before = traces(server)
    body = json.dumps(CHAT | {"stream": stream})
    connection = HTTPConnection(server.url.removeprefix("http://"))
    connection.request("POST", "/v1/chat/completions", body, SIGNED)
    assert server.wire.stalling.wait(60)
    connection.close()
    assert server.wire.hung_up.wait(30)
    wait_until(lambda: traces(server) == before, 15)


@pytest.mark.parametrize(
    ("fields", "status", "param"),
    [
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, 400, "tools"),
        ({"n": 2}, 400, "n"),
        ({"response_format": {"type": "yaml"}}, 400, "response_format"),
        ({"extra_body": {"max_round": 1}}, 400, "max_round"),
        ({"extra_body": {"max_rounds": 4}}, 400, None),
        ({"model": "think-twice-ensemble", "extra_body": {"max_chains": 5}}, 400, None),
        ({"model": "counter"}, 404, "model"),
        ({"max_tokens": 10**30}, 400, "max_tokens"),
        ({"temperature": 9}, 400, "temperature"),
        ({"messages": []}, 400, "messages"),
        ({"messages": [{"role": "user", "content": " "}]}, 400, "messages"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, 400, "messages.0.content"),
        ({"model": "gpt-5"}, 404, "model"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_refused_by_name(client, fields, status, param):
    with pytest.raises(openai.APIStatusError) as raised:
        complete(client, **fields)
    assert (raised.value.status_code, raised.value.param) == (status, param)


def test_a_bad_token_a_broken_body_and_an_oversized_one(server, client):
    with pytest.raises(openai.AuthenticationError) as raised:
        complete(client.with_options(api_key="wrong"))
    assert raised.value.code == "invalid_api_key"
    for body, status in [(b"{", 400), (b" " * 2**23, 413), (iter([b" " * 2**20] * 5), 413)]:
        response = httpx.post(f"{server.url}/v1/chat/completions", content=body, headers=SIGNED)
        assert (response.status_code, response.json()["error"]["type"]) == (status, "invalid_request_error")


@both_ways
@pytest.mark.parametrize(
    ("line", "status", "code", "requests"),
    [
        (Status(429, headers={"Retry-After": "0.01"}), 429, "rate_limit_exceeded", 3),
        (Status(500, headers={"Retry-After": "0.01"}), 502, "model_failed", 3),
        (Status(401, f"Bad key {MODEL_KEY}"), 502, "model_failed", 1),
        (Status(400, "The maximum context length is 9"), 400, "context_length_exceeded", 1),
        (Broken("ends"), 502, "model_failed", 1),
        (Broken("drops"), 502, "model_failed", 1),
        (Broken("error"), 502, "model_failed", 1),
        (Broken("no_choices"), 502, "model_failed", 1),
        (reply("", finish="abort"), 422, "no_answer", 3),
        (calls("search", text=thought(1)), 422, "no_answer", 1),
    ],
)
def test_a_fault_is_an_openai_error_in_round_one_and_keeps_the_answer_later(
    server, client, stream, line, status, code, requests
):
    server.wire.play(lambda _: line)
    with pytest.raises(openai.APIError) as raised:
        complete(client, stream=stream)
    assert (raised.value.code, getattr(raised.value, "status_code", status)) == (code, status)
    assert len(server.wire.requests) == requests
    assert MODEL_KEY not in raised.value.message + server.log.read_text()
    if not stream:
        server.wire.play(lambda prompt: thought(1) if prompt[-1].text == "Q" else line)
        assert complete(client).choices[0].message.content == boxed(1)


def test_a_refusal(server, client):
    server.wire.play([reply("", additional_kwargs={"refusal": "I cannot."})])
    choice = complete(client).choices[0]
    assert (choice.finish_reason, choice.message.content) == ("content_filter", "I cannot.")


def test_a_run_goes_through_to_llama_cpp(llama, tmp_path):
    env = {"THINK_TWICE_MODEL": "smollm2", "THINK_TWICE_BASE_URL": llama(), "THINK_TWICE_MAX_ROUNDS": "2"}
    with dev_server(tmp_path, env | {"THINK_TWICE_MODEL_OPTIONS": json.dumps(REASONS_THEN_ANSWERS)}) as real:
        client = openai.OpenAI(base_url=f"{real.url}/v1", api_key="none")
        completion = complete(client, messages=[{"role": "user", "content": "What is 17 times 6?"}])
    assert completion.choices[0].message.content == completion.think_twice["answer"]
    assert [each["status"] for each in completion.think_twice["rounds"]] == ["complete"] * 2


def test_a_stalled_model_times_out_behind_the_operators_own_authentication(wire, tmp_path):
    project(tmp_path, auth={"path": "./project/users.py:auth"})
    with dev_server(tmp_path, wire.env | {"THINK_TWICE_TIMEOUT": "2"}) as impatient:
        client = openai.OpenAI(base_url=f"{impatient.url}/v1", api_key="ann")
        wire.play([Broken("stalls"), thought(1), Broken("stalls")])
        with pytest.raises(openai.APIStatusError, match="raise the timeout") as raised:
            complete(client)
        assert (raised.value.status_code, complete(client).choices[0].message.content) == (504, boxed(1))
        with pytest.raises(openai.AuthenticationError):
            complete(client.with_options(api_key="stranger"))
        with pytest.raises(openai.APIStatusError, match="gpt-5"):
            complete(client, model="gpt-5")
