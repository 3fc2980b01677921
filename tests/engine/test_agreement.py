"""`key=`, and what the record says about the answer."""

import asyncio
import json

import pytest
from langchain_core.messages import AIMessage

import callers
from callers import ensemble, graph
from helpers import Mode, calls, chain_of, cut, reply
from think_twice import create_think_twice
from think_twice.testing import ScriptedModel

SYNC = Mode(is_async=False)
PROSE = (
    "Cats sleep a lot because hunting in short bursts takes a great deal of energy, and because they are "
    "most active at dawn and at dusk, as %s have found."
)
ESSAYS = [PROSE % "vets", PROSE % "owners"]


def ticket(label, why, **more):
    return json.dumps({"label": label, "why": why, **more})


@pytest.mark.parametrize(
    ("script", "options", "agreement"),
    [
        ("11", {}, "repeated"),
        (["1", cut(), "1"], {}, "repeated"),
        ("11", {"max_rounds": 2, "converge_after": 3}, "repeated"),
        ("122", {}, "repeated"),
        ("122", {"max_rounds": 3, "converge_after": None}, "repeated"),
        ("1111", {"verify": lambda answer, _: False}, "split"),
        ("1", {"verify": lambda answer, _: False, "max_rounds": 1}, "split"),
        ("12", {"verify": lambda answer, _: answer == "2"}, "settled"),
        ("112", {"max_rounds": 3, "converge_after": None}, "split"),
        ("122", {"max_rounds": 3, "converge_after": 3}, "split"),
        ("1234", {}, "split"),
        (["1", "2", OSError()], {}, "split"),
        (["1", calls("search")], {}, "split"),
        (ESSAYS, {"max_rounds": 2, "agree": lambda a, b: False}, "split"),
        (ESSAYS[:1], {}, "unknown"),
        (ESSAYS, {"max_rounds": 2}, "unknown"),
        ("1", {"max_rounds": 1}, "unknown"),
        (["1", OSError()], {}, "unknown"),
    ],
)
def test_agreement_over_rounds(script, options, agreement):
    model = ScriptedModel(list(script))
    assert (graph(SYNC, model, **options)[1]["agreement"], len(model.prompts)) == (agreement, len(script))


@pytest.mark.parametrize(
    ("answers", "agreement"),
    [
        ("11", "unanimous"),
        ("1222", "settled"),
        ("1223", "split"),
        (["1", cut(), cut(), cut()], "unknown"),
        (ESSAYS, "unknown"),
    ],
)
def test_agreement_over_chains(answers, agreement):
    model = ScriptedModel(lambda prompt: answers[chain_of(prompt) - 1])
    assert ensemble(SYNC, model, max_chains=4, max_rounds=1)[1]["agreement"] == agreement


@pytest.mark.parametrize("entry_point", callers.ALL)
def test_a_field_is_the_key_in_every_entry_point(entry_point, mode):
    script = [ticket("sales", "a"), ticket("billing", "b"), ticket("billing", "c")]
    text, record = entry_point(mode, ScriptedModel(script), key="label")
    assert (text, record["key"]) == (script[1], "billing")


@pytest.mark.parametrize(
    ("key", "a", "b", "shown"),
    [
        (["label", "n"], ticket("x", "a", n=1), ticket("x", "b", n=1.0), '{"label":"x","n":1}'),
        (["label", "n"], ticket("x", "a", n=1), ticket("x", "a", n=True), None),
        ("label", f"```json\n{ticket('x', 'a')}\n```", f"```json\n{ticket('x', 'b')}\n```", "x"),
        ("missing", ticket("x", "a"), ticket("x", "b"), None),
        (lambda answer: set(answer.split(", ")), "tea, milk", "milk, tea", '["milk","tea"]'),
        (lambda answer: "energy" in answer, *ESSAYS, "true"),
        (lambda answer: 0, "1", "2", "0"),
        (lambda answer: None, "1", "1.0", None),
    ],
)
def test_a_key_replaces_the_built_in_one(key, a, b, shown):
    _, record = graph(SYNC, ScriptedModel([a, b]), key=key, max_rounds=2)
    assert (record["key"] if record["stop_reason"] == "converged" else None) == shown


def test_a_reply_in_which_the_key_finds_nothing_replaces_no_answer():
    model = ScriptedModel(["Label: billing", ESSAYS[0], "Label: billing"])
    text, _ = graph(SYNC, model, key=lambda answer: answer.partition("Label: ")[2] or None)
    assert (text, len(model.prompts)) == ("Label: billing", 3)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("entry_point", callers.ALL)
def test_a_key_runs_once_for_each_reply(entry_point, mode, is_async):
    async def awaited(answer):
        return key(answer)

    def key(answer):
        seen.append(answer)
        return answer.lower()

    seen = []
    text, _ = entry_point(mode, ScriptedModel(["a", "B", "b"]), key=awaited if is_async else key)
    assert (text, seen) == ("B", ["a", "B", "b"])


@pytest.mark.parametrize(
    ("key", "a", "b", "agreement"),
    [
        ("po", {"po": None, "why": "a"}, {"po": None, "why": "b"}, "unanimous"),
        ("po", {"po": None}, {"po": "null"}, "split"),
        ("po", {"why": "a"}, {"why": "a"}, "unknown"),
        (["sum", "unit"], {"Sum": 5, "unit": "EUR"}, {"Sum": 9, "unit": "EUR"}, "unknown"),
        ("bill.lines.1", {"bill": {"lines": [1, 2]}}, {"bill": {"lines": [9, 2]}}, "unanimous"),
        ("bill.lines.1", {"bill": {"lines": [1, 2]}}, {"bill": {"lines": [1, 3]}}, "split"),
        ("a.b", {"a.b": 1, "c": 1}, {"a.b": 1, "c": 2}, "unanimous"),
    ],
)
def test_a_null_field_is_an_answer_and_an_absent_one_is_none(key, a, b, agreement):
    model = ScriptedModel(lambda prompt: json.dumps([a, b][chain_of(prompt) - 1]))
    assert ensemble(SYNC, model, key=key, max_chains=2, max_rounds=1)[1]["agreement"] == agreement


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("inappropriate", "appropriate"),
        ("declined", "Payment confirmed"),
        ("It overcharges by 40", "All is correct"),
    ],
)
def test_a_changed_key_is_a_new_answer_however_it_sounds(first, later):
    assert graph(SYNC, ScriptedModel([first, later, later]), key=str.lower)[0] == later
    script = [json.dumps({"status": each}) for each in (first, later, later)]
    assert graph(SYNC, ScriptedModel(script), key="status")[1]["key"] == later


def test_replies_without_a_key_win_no_vote():
    model = ScriptedModel(
        lambda prompt: ["Who knows?", "Who knows?", "Label: a", "Who knows?"][chain_of(prompt) - 1]
    )
    text, record = ensemble(
        SYNC, model, key=lambda a: a.partition("Label: ")[2] or None, max_chains=4, max_rounds=1
    )
    assert (text, record["agreement"]) == ("Label: a", "unknown")


@pytest.mark.parametrize(
    "options", [{"agree": min}, {"key": ""}, {"key": []}, {"key": 3}, {"labels": ["a", "b"]}]
)
def test_a_bad_key_is_refused_when_the_graph_is_built(options):
    with pytest.raises(ValueError, match="key"):
        create_think_twice(ScriptedModel([]), **{"key": "label"} | options)


def test_a_key_that_is_not_json_is_named():
    with pytest.raises(TypeError, match="key must return a JSON value"):
        graph(SYNC, ScriptedModel(["1"]), key=lambda answer: object())


def test_usage_sums_reasoning_and_cached_tokens():
    usage = {"input_tokens": 9, "output_tokens": 7, "total_tokens": 16}
    usage |= {"input_token_details": {"cache_read": 4}, "output_token_details": {"reasoning": 5}}
    script = [AIMessage("1", usage_metadata=usage)] * 2 + [reply("1")]
    total = graph(SYNC, ScriptedModel(script), converge_after=3)[1]["usage"]
    assert (total["input_token_details"], total["output_token_details"]) == (
        {"cache_read": 8},
        {"reasoning": 10},
    )


def test_a_fallback_of_a_plain_model_may_confirm_but_not_replace(mode):
    main = ScriptedModel(["1", OSError(), OSError()])
    text, record = graph(mode, main.with_fallbacks([ScriptedModel(["2", "So the answer is 1."])]))
    assert (text, record["agreement"]) == ("1", "repeated")
    assert [each["status"] for each in record["rounds"]] == ["complete", "dissent", "complete"]


@pytest.mark.parametrize("option", ["key", "verify"])
async def test_a_function_that_raises_stop_iteration_does_not_hang_an_async_run(option):
    program = create_think_twice(ScriptedModel(["1"]), **{option: lambda *_: next(iter([]))})
    with pytest.raises(RuntimeError):
        await asyncio.wait_for(program.ainvoke({"messages": "Q"}), 30)


@pytest.mark.parametrize("entry_point", [callers.middleware, callers.runnable, callers.tool])
def test_a_lead_alone_starts_a_vote(entry_point):
    _, record = entry_point(SYNC, ScriptedModel(lambda _: "1"), lead=3)
    assert (record["agreement"], record["votes"][0]["count"]) == ("unanimous", 3)
