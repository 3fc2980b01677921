"""What chat clients send to the OpenAI route and expect of it, through the real `openai` client."""

import base64

import openai
import pytest

from helpers import SECRET_THOUGHT, boxed, cut, reply, thought
from real.servers import TOKEN
from think_twice.server.pictures import MOST_PICTURE_BYTES
from wire import Broken, Status

pytestmark = pytest.mark.real
QUESTION = [{"role": "user", "content": "Q"}]


@pytest.fixture
def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=TOKEN, _strict_response_validation=True)


@pytest.fixture(params=["whole", "streamed"])
def ask(request, client):
    """Gives the reply's content, its finish reason and its usage."""

    def whole(**fields):
        completion = client.chat.completions.create(**fields)
        return completion.choices[0].message.content, completion.choices[0].finish_reason, completion.usage

    def streamed(**fields):
        *chunks, last = client.chat.completions.create(
            **fields, stream=True, stream_options={"include_usage": True}
        )
        content = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        return content, chunks[-1].choices[0].finish_reason, last.usage

    send = whole if request.param == "whole" else streamed
    return lambda **fields: send(**{"model": "think-twice", "messages": QUESTION} | fields)


def picture(size=30, url=None):
    url = url or f"data:image/png;base64,{base64.b64encode(b'p' * size).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


@pytest.mark.parametrize("model", ["think-twice", "think-twice-ensemble", "refunds"])
def test_pictures_in_any_turn_reach_every_round(server, ask, model):
    server.wire.play(lambda _: thought(4))
    earlier = [{"type": "text", "text": "And this?"}, picture(3)]
    messages = [
        {"role": "user", "content": earlier},
        {"role": "assistant", "content": "A cat."},
        {"role": "user", "content": [picture(6)]},
    ]
    assert ask(model=model, messages=messages)[:2] == (boxed(4), "stop")
    assert len(server.wire.requests) >= 2
    for request in server.wire.requests:
        assert request["messages"][0]["content"] == earlier
        assert request["messages"][2]["content"][0] == picture(6)


def test_a_few_photographs_fit_and_more_are_refused_before_any_call(server, ask):
    server.wire.play(lambda _: thought(4))
    photographs = [picture(MOST_PICTURE_BYTES // 3)] * 3
    assert ask(messages=[{"role": "user", "content": photographs}])[0] == boxed(4)
    server.wire.play([])
    for content in ([*photographs, picture(1)], [picture(2 * MOST_PICTURE_BYTES)]):
        with pytest.raises(openai.APIStatusError, match="15 MiB of pictures") as raised:
            ask(messages=[{"role": "user", "content": content}])
        assert raised.value.status_code == 413
    assert server.wire.requests == []


def test_a_picture_at_an_address_is_refused(server, ask):
    server.wire.play([])
    with pytest.raises(openai.BadRequestError, match="data: URL") as raised:
        ask(messages=[{"role": "user", "content": [picture(url="https://pictures.invalid/cat.png")]}])
    assert (raised.value.param, server.wire.requests) == ("messages.0.content", [])


@pytest.mark.parametrize("model", ["think-twice", "own", "refunds"])
def test_penalties_are_sent_where_the_model_takes_them(server, ask, model):
    server.wire.play(lambda _: thought(4))
    ask(model=model, frequency_penalty=0.5, presence_penalty=-1)
    sent = {(each["frequency_penalty"], each["presence_penalty"]) for each in server.wire.requests}
    assert sent == {(0.5, -1)}

    def strict(_):
        is_penalised = "presence_penalty" in server.wire.current.request
        return Status(400, "presence_penalty is not supported") if is_penalised else thought(4)

    server.wire.play(strict)
    assert ask(model=model, presence_penalty=1)[0] == boxed(4)


@pytest.mark.parametrize("model", ["think-twice", "think-twice-ensemble", "own"])
@pytest.mark.parametrize(
    ("text", "content"),
    [
        (f"<think>{SECRET_THOUGHT}", ""),
        (SECRET_THOUGHT, ""),
        (f"<think>{SECRET_THOUGHT}</think>The sum is", "The sum is"),
    ],
)
def test_a_reply_that_is_cut_off_ends_with_length(server, ask, model, text, content):
    server.wire.play(lambda _: cut(text, tokens=1))
    *got, usage = ask(model=model, max_tokens=1)
    assert got == [content, "length"]
    assert usage.completion_tokens == len(server.wire.requests)


def test_so_does_json_that_is_cut_off(server, ask):
    server.wire.play(lambda _: cut('<think>Hm</think>{"total":'))
    assert ask(model="own", response_format={"type": "json_object"})[:2] == ('{"total":', "length")


def test_an_agents_cut_answer_does_not_get_past_its_guardrail(server, ask):
    server.wire.play(lambda _: cut("<think>Hm</think>Write to ann@example.com or"))
    assert ask(model="refunds", max_tokens=9)[:2] == ("", "length")


def test_a_plain_graphs_cut_reasoning_is_no_answer(server, ask):
    server.wire.play(lambda _: cut())
    assert ask(model="plain")[:2] == ("", "length")


def reasoning_of(chunk):
    return getattr(chunk.choices[0].delta, "reasoning_content", None) or ""


def test_drafts_arrive_while_the_model_writes(server, client):
    server.wire.play(lambda _: Broken("stalls", "<think>Let me see"))
    with client.chat.completions.create(
        model="drafting", messages=QUESTION, stream=True, timeout=60
    ) as stream:
        assert next(filter(None, map(reasoning_of, stream))) == "<think>Let me see"
    assert server.wire.hung_up.wait(30)


def test_drafts_written_at_once_are_shown_one_after_the_other(server, client):
    server.wire.play(lambda _: reply(boxed(4), additional_kwargs={"reasoning_content": "Two and two. "}))
    chunks = list(client.chat.completions.create(model="drafting", messages=QUESTION, stream=True))
    draft = f"Two and two. {boxed(4)}"
    paragraphs = "".join(map(reasoning_of, chunks)).split("\n\n")[:-1]
    assert paragraphs[::2] == [draft, draft]
    assert sorted(paragraphs[1::2]) == [f"Round 1: {boxed(4)}", f"Second opinion: {boxed(4)}"]
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == boxed(4)
    whole = client.chat.completions.create(model="drafting", messages=QUESTION)
    assert "Two and two" not in whole.model_dump_json()
