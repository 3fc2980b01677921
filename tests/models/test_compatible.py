"""What real servers put in a stream, through the compatible client."""

import json

import pytest
from langchain_core import exceptions
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from think_twice import load_model, strip_reasoning
from wire import Events, Status


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def part(index=0, id=None, name=None, arguments=None, **extras):
    function = {"name": name, "arguments": arguments}
    return delta(tool_calls=[{"index": index, "id": id, "function": function, **extras}])


@pytest.fixture(params=["invoke", "stream"])
def ask(request, wire, mode):
    """Plays the script, and gives the whole reply."""

    def ask(*script):
        model = load_model("m", base_url=wire.play(script).url)
        if request.param == "invoke":
            return mode.invoke(model, "Q")
        first, *rest = mode.stream(model, "Q")
        return first + rest

    return ask


NUTS, BOLTS = '{"item": "nuts"}', '{"item": "bolts"}'
PARALLEL_CALLS = {
    "all numbered 0": [part(0, "a", "stock", NUTS), part(0, "b", "stock", BOLTS)],
    "no ids": [part(0, None, "stock", NUTS), part(0, None, "stock", BOLTS)],
    "one id": [part(0, "a", "stock", NUTS), part(0, "a", "stock", BOLTS)],
    "said twice": [part(0, "a", "stock", NUTS), part(0, "a", "stock", NUTS), part(0, "b", "stock", BOLTS)],
    "no index": [part(None, "a", "stock"), part(None, arguments=NUTS), part(None, "b", "stock", BOLTS)],
    "late id": [part(0, None, "stock"), part(0, "a", arguments=NUTS), part(1, "b", "stock", BOLTS)],
    "late name": [part(0, "a", arguments=NUTS), part(0, name="stock"), part(1, "b", "stock", BOLTS)],
    "interleaved": [part(0, "a", "stock"), part(1, "b", "stock", BOLTS), part(0, arguments=NUTS)],
    "repeated head": [
        part(0, "a", "stock", NUTS[:5]),
        part(0, "a", "stock", NUTS[5:]),
        part(1, "b", "stock", BOLTS),
    ],
}


@pytest.mark.parametrize("parts", PARALLEL_CALLS.values(), ids=PARALLEL_CALLS)
def test_every_parallel_call_arrives(wire, parts):
    wire.play([Events(*parts, delta("tool_calls"))])
    calls = load_model("m", base_url=wire.url).invoke("Q").tool_calls
    assert [(call["name"], json.dumps(call["args"])) for call in calls] == [("stock", NUTS), ("stock", BOLTS)]
    assert len({call["id"] for call in calls} - {None}) == 2


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_a_tool_turn_goes_back_as_it_came(ask, wire, field):
    signed = {"google": {"thought_signature": "sig"}}
    text, secret = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x"}
    message = ask(
        Events(
            delta(**{field: "mus"}, reasoning_details=[text | {"text": "mus"}]),
            delta(**{field: "ing"}, reasoning_details=[text | {"text": "ing"}]),
            delta(reasoning_details=[text | {"signature": "s"}, secret]),
            part(0, "a", "stock", NUTS, extra_content=signed),
            delta("tool_calls"),
        )
    )
    model = load_model("m", base_url=wire.play(["4"]).url)
    model.invoke([HumanMessage("Q"), message, ToolMessage("4", tool_call_id="a")])
    sent = wire.requests[0]["messages"][1]
    assert sent.keys() == {"role", "content", "tool_calls", field, "reasoning_details"}
    assert (sent[field], sent["tool_calls"][0]["extra_content"]) == ("musing", signed)
    assert sent["reasoning_details"] == [text | {"text": "musing", "signature": "s"}, secret]


def test_another_providers_blocks_go_back_as_text(wire):
    blocks = [{"type": "server_tool_use", "id": "s"}, {"type": "text", "text": "Lima", "citations": [{}]}]
    load_model("m", base_url=wire.play(["4"]).url).invoke(["Q", AIMessage(blocks), "And?"])
    assert wire.requests[0]["messages"][1] == {"role": "assistant", "content": "Lima"}


@pytest.mark.parametrize("after", [{"error": {"code": 400, "message": "Token limit reached"}}, delta("stop")])
def test_nothing_after_length_hides_the_cut(ask, after):
    reply = strip_reasoning(ask(Events(delta(content="</think>It is"), delta("length"), after)))
    assert (reply.answer, reply.truncated) == ("It is", True)


@pytest.mark.parametrize("ending", ["length", "abort", "repetition", "content_filter"])
def test_a_call_that_was_cut_short_is_no_call(wire, ending):
    wire.play([Events(part(0, "a", "refund", '{"amount": 1'), delta(ending))])
    assert not load_model("m", base_url=wire.url).invoke("Q").tool_calls


@pytest.mark.parametrize("arguments", ['{"path": "logs/20', '{"path": "a"', '{"path": {"a": 1}', "{", "[1]"])
def test_arguments_that_are_not_a_whole_object_make_an_invalid_call(ask, wire, arguments):
    parts = [part(0, "a", "purge", arguments), part(1, "b", "stock", NUTS), part(2, "c", "count")]
    message = ask(Events(*parts, delta("tool_calls")))
    assert [call["name"] for call in message.invalid_tool_calls] == ["purge"]
    assert [call["args"] for call in message.tool_calls] == [{"item": "nuts"}, {}]
    load_model("m", base_url=wire.play(["4"]).url).invoke(
        ["Q", message, ToolMessage("No.", tool_call_id="a")]
    )
    assert {call["id"] for call in wire.requests[0]["messages"][1]["tool_calls"]} == set("abc")


SGLANG = "Requested token count exceeds the model's maximum context length: 32768 tokens for the completion."
TGI = "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192."


@pytest.mark.parametrize("refusal", [Events({"error": {"message": SGLANG, "code": 400}}), Status(422, TGI)])
def test_the_default_limit_gives_way_on_sglang_and_tgi(ask, wire, refusal):
    assert ask(refusal, "4").text == "4"
    assert ["max_tokens" in request for request in wire.requests] == [True, False]
    with pytest.raises(exceptions.ContextOverflowError):
        ask(refusal, refusal)


def test_a_reply_that_has_begun_is_never_sent_again(ask, wire):
    with pytest.raises(exceptions.ModelError):
        ask(Events(delta(content="It"), {"error": {"message": SGLANG}}), "4")
    assert len(wire.requests) == 1


def test_throttling_inside_a_stream(ask):
    with pytest.raises(exceptions.ModelRateLimitError):
        ask(Events({"error": {"message": "Slow down", "code": 429}}))


def test_thinking_tokens_that_are_only_in_the_total_are_counted(ask):
    usage = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 107}
    counted = ask(Events(delta("stop", content="4"), {"usage": usage})).usage_metadata
    assert (counted["output_tokens"], counted["output_token_details"]) == (102, {"reasoning": 100})
