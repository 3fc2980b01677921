"""Every later sample is free to differ, and one that is known to be a copy earns no trust."""

import json
from itertools import count

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain.chat_models import init_chat_model
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_openai import ChatOpenAI

from helpers import calls
from think_twice import ThinkTwiceMiddleware, create_think_twice, load_model, with_think_twice
from think_twice.testing import ScriptedModel
from wire import Events, Status

GREEDY = {"temperature": 0, "seed": 1}
SAMPLING = {"opinion": {"second_opinion": True}, "vote": {"max_chains": 6}}
each_way = pytest.mark.parametrize("options", SAMPLING.values(), ids=SAMPLING)


def record_of(model, config=None, **options):
    return with_think_twice(model, **options).invoke("Q", config).response_metadata["think_twice"]


def statuses(record):
    return sorted(each["status"] for chain in record.get("chains", [record]) for each in chain["rounds"])


def client(wire, **settings):
    return ChatOpenAI(model="m", base_url=wire.url, api_key="none", **settings)


def hidden(model):
    return RunnableLambda(lambda prompt, config: model.invoke(prompt, config))


def sent(wire):
    return sorted((request["temperature"], request["seed"]) for request in wire.requests)


def configurable(wire):
    return init_chat_model("openai:m", base_url=wire.url, api_key="none", configurable_fields=list(GREEDY))


def with_fields(wire):
    return client(wire).configurable_fields(**{name: ConfigurableField(name) for name in GREEDY})


@each_way
@pytest.mark.parametrize(
    ("build", "chosen"),
    [
        (lambda wire: client(wire, **GREEDY), {}),
        (lambda wire: client(wire).bind(**GREEDY).with_retry(), {}),
        (lambda wire: client(wire, extra_body=GREEDY), {}),
        (configurable, GREEDY),
        (lambda wire: configurable(wire).with_config(configurable=GREEDY), {}),
        (with_fields, GREEDY),
        (lambda wire: with_fields(wire).with_retry().with_config(configurable=GREEDY), {}),
        (lambda wire: client(wire, seed=1), {"think_twice_sampling": {"temperature": 0}}),
    ],
)
def test_a_later_sample_is_freed_wherever_the_settings_come_from(wire, options, build, chosen):
    wire.play(lambda _: "4")
    assert record_of(build(wire), {"configurable": chosen}, **options)["agreement"] == "unanimous"
    assert sent(wire) == [(0, 1), (0.6, 1_000_004)]


@pytest.mark.parametrize("order", [1, -1], ids=["before ours", "after ours"])
def test_so_is_one_whose_settings_come_from_a_middleware(wire, order):
    @wrap_model_call
    def greedy(request, handler):
        return handler(request.override(model_settings=GREEDY))

    wire.play(lambda _: "4")
    middleware = [greedy, ThinkTwiceMiddleware(second_opinion=True)][::order]
    create_agent(client(wire), middleware=middleware).invoke({"messages": "Q"})
    assert sent(wire) == [(0, 1), (0.6, 1_000_004)]


def gateway(wire, key):
    """A response cache, with this key for a request, in front of a model that only guesses."""
    guesses = count(10)
    cache = {}

    def answer(prompt):
        request = wire.current.request
        guess = cache.setdefault((key(request), prompt[-1].type), next(guesses))
        delta = {"content": str(guess)}
        if "tools" in request and prompt[-1].type != "tool":
            function = {"name": "refund", "arguments": json.dumps({"euros": guess})}
            delta = {"tool_calls": [{"index": 0, "id": "call_0", "function": function}]}
        return Events({"id": f"chatcmpl-{guess}", "choices": [{"delta": delta, "finish_reason": "stop"}]})

    return load_model("m", base_url=wire.play(answer).url)


def whole_request(request):
    return json.dumps(request)


def question_alone(request):
    return request["messages"][0]["content"][:1]


@each_way
def test_a_seed_gets_past_a_gateways_cache(wire, options):
    record = record_of(gateway(wire, whole_request), **options)
    assert record["agreement"] == "split"
    assert "copy" not in statuses(record)


def test_an_opinion_that_is_a_copy_counts_as_none(wire):
    record = record_of(gateway(wire, question_alone), second_opinion=True)
    assert (record["answer"], record["agreement"]) == ("10", "repeated")
    assert [each["status"] for each in record["rounds"]] == ["complete", "copy", "complete"]


def test_a_copy_does_not_keep_the_strong_model_from_being_asked(wire):
    graph = create_think_twice(gateway(wire, question_alone), escalate_to=ScriptedModel(["7"]))
    record = graph.invoke({"messages": "Q"})["think_twice"]
    assert (record["answer"], record["stop_reason"]) == ("7", "escalated")


@pytest.mark.parametrize("options", [{}, {"max_rounds": 2}, {"parallel": 3}, {"lead": 3}])
def test_a_vote_counts_no_copy_and_stops_paying_for_them(wire, options):
    record = record_of(gateway(wire, question_alone), max_chains=20, **options)
    assert (record["answer"], record["agreement"], record["stop_reason"]) == ("10", "unknown", "incomparable")
    assert [each["count"] for each in record["votes"]] == [1]
    assert len(wire.requests) <= 4


@pytest.mark.parametrize("key", [whole_request, question_alone])
@pytest.mark.parametrize("options", [{"when": False}, {"second_opinion": True}, {"max_chains": 3}])
def test_a_cache_never_confirms_a_call(wire, mode, key, options):
    paid = []

    def refund(euros: int) -> str:
        """Pay money back."""
        paid.append(euros)
        return "Refunded."

    middleware = ThinkTwiceMiddleware(confirm_tools=["refund"], **options)
    agent = create_agent(gateway(wire, key), [refund], middleware=[middleware])
    _, proposal, result, _ = mode.invoke(agent, {"messages": "Refund me."})["messages"]
    assert (paid, result.status) == ([], "error")
    assert proposal.response_metadata["think_twice"]["agreement"] in ("split", "unknown")


def test_a_cache_that_renames_the_reply_is_known_by_its_tool_call():
    ids = count()

    def cached(prompt):
        message = calls("refund", call_id="call_Qm3xT8vLw2Rk9ZpYd4Hs", euros=5)
        message.response_metadata["id"] = f"gen-{next(ids)}"
        return "Done." if prompt[-1].type == "tool" else message

    def refund(euros: int) -> str:
        """Pay money back."""
        return "Refunded."

    middleware = ThinkTwiceMiddleware(confirm_tools=["refund"], when=False)
    agent = create_agent(ScriptedModel(cached), [refund], middleware=[middleware])
    assert agent.invoke({"messages": "Refund me."})["messages"][2].status == "error"


@each_way
@pytest.mark.parametrize("settings", [{"temperature": 0}, {"top_p": 1e-8}, {"seed": 1}])
def test_a_model_that_we_cannot_free_earns_no_trust(wire, options, settings):
    wire.play(lambda _: "4")
    record = record_of(hidden(client(wire, **settings)), **options)
    assert record["agreement"] in ("repeated", "unknown")
    assert "copy" in statuses(record)


def test_nor_does_one_that_takes_no_temperature_but_its_own(wire):
    wire.play(lambda _: Status(400, "temperature") if wire.current.request["temperature"] else "4")
    assert record_of(client(wire, temperature=0), second_opinion=True)["agreement"] == "repeated"


def test_a_chain_that_began_from_a_copy_may_still_reach_a_verified_answer():
    script = [AIMessage(text, response_metadata={"id": text}) for text in "1213"]
    record = record_of(ScriptedModel(script), max_chains=2, max_rounds=2, verify=lambda text, _: text == "3")
    assert (record["answer"], record["stop_reason"]) == ("3", "verified")


def test_two_different_models_may_both_be_greedy(wire):
    first, second = (load_model(name, base_url=wire.url, temperature=0) for name in "ab")
    wire.play(lambda _: "4")
    assert record_of(first, second_opinion=second)["agreement"] == "unanimous"


def test_a_greedy_guardrail_beside_the_model_makes_no_copy(wire):
    guard = client(wire.play(lambda _: "safe"), temperature=0)
    checked = ScriptedModel(lambda _: "4") | RunnableLambda(lambda reply: guard.invoke(reply.text) and reply)
    assert record_of(checked, second_opinion=True)["agreement"] == "unanimous"


class CacheOfSimilarPrompts(InMemoryCache):
    def lookup(self, prompt, llm_string):
        return super().lookup("", llm_string)

    def update(self, prompt, llm_string, return_val):
        super().update("", llm_string, return_val)


@each_way
@pytest.mark.parametrize("wrap", [lambda model: model, hidden], ids=["bare", "hidden"])
def test_a_langchain_cache_fakes_no_agreement(options, wrap):
    guesses = count()
    model = ScriptedModel(lambda _: str(next(guesses)), cache=CacheOfSimilarPrompts())
    model.invoke("Q")
    assert record_of(wrap(model), **options)["agreement"] in ("split", "repeated", "unknown")


def test_an_id_that_different_replies_share_shows_nothing():
    script = [AIMessage(text, response_metadata={"id": "always"}) for text in "4544"]
    record = record_of(ScriptedModel(script), max_chains=4, max_rounds=1, parallel=1)
    assert (record["answer"], record["agreement"]) == ("4", "settled")


def test_a_fake_that_returns_one_message_object_still_agrees_with_itself():
    model = FakeMessagesListChatModel(responses=[AIMessage("4")])
    assert record_of(model, second_opinion=True)["agreement"] == "unanimous"
