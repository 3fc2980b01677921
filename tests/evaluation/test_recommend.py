import random

import pytest

import think_twice
from eval_runs import number_of, questions, replayed, summary
from helpers import chain_of, cut, reply, round_of, thought
from think_twice.testing import ScriptedModel


def recommendation(command, tmp_path, script, count, *flags, budget=()):
    replayed(command, questions(tmp_path, count), tmp_path / "run", script, *flags)
    result = command("recommend", tmp_path / "run", *budget)
    return result, summary(tmp_path / "run")["recommendation"]


def test_every_prediction_equals_what_the_real_graph_does(command, tmp_path):
    def script(question, sample, round_):
        chance = random.Random(f"{question} {sample} {round_}")
        texts = [*map(thought, (1, 1, 2, 3, "x=1", "y=1")), "My previous answer is correct."]
        text, tokens = chance.choice(texts), chance.randint(1, 8000)
        if question == 0:
            text = f"An essay of {tokens} tokens. " * 9
        return cut(tokens=tokens) if chance.random() < 0.2 else reply(text, tokens)

    count, samples = 5, 3
    _, found = recommendation(command, tmp_path, script, count, "--rounds", 4, "--samples", samples)
    assert len(found["settings"]) == 40
    for setting in found["settings"]:
        right = tokens = 0
        for first in range(samples):

            def line(prompt, first=first):
                chain = prompt[-1].response_metadata.get("sample", {}).get("chain") and chain_of(prompt)
                return script(number_of(prompt), (first + (chain or 1) - 1) % samples, round_of(prompt))

            names = {name: getattr(think_twice, name) for name in dir(think_twice)}
            graph = eval(setting["code"], names | {"model": ScriptedModel(line)})
            for question in range(count):
                try:
                    record = graph.invoke({"messages": f"Q{question}"})["think_twice"]
                except think_twice.NoAnswerError as error:
                    record = error.record
                right += think_twice.answer_key(record["answer"] or "") == "1"
                tokens += record["usage"]["output_tokens"]
        actual = (right / count / samples, tokens / count / samples)
        assert (setting["accuracy"], setting["tokens"]) == pytest.approx(actual), setting["code"]


def fixed_in_round_two(question, sample, round_):
    return reply(thought(int(round_ > 1 or question % 2)), 100)


def test_it_recommends_the_cheapest_setting_that_has_the_gain(command, tmp_path):
    result, found = recommendation(command, tmp_path, fixed_in_round_two, 30, "--rounds", 3, "--samples", 2)
    assert result.stdout.splitlines()[-1] == "create_think_twice(model, max_rounds=2)"
    assert (found["held_out"]["accuracy"], found["held_out"]["tokens"]) == (1, 200)
    assert [each["tokens"] for each in found["settings"] if each["on_token_frontier"]] == [100, 200]


def test_a_budget_caps_the_choice(command, tmp_path):
    result, found = recommendation(
        command, tmp_path, fixed_in_round_two, 30, "--samples", 1, budget=["--budget", 150]
    )
    assert "noise" not in result.stdout
    assert found["code"] == "create_think_twice(model, max_rounds=1)"
    assert "One round takes 100 tokens" in command("recommend", tmp_path / "run", "--budget", 99).stderr


def test_luck_is_not_recommended(command, tmp_path):
    def coin(*place):
        return reply(thought(random.Random(str(place)).randint(0, 1)), 100)

    _, found = recommendation(command, tmp_path, coin, 30, "--rounds", 4, "--samples", 2)
    assert max(each["accuracy"] for each in found["settings"]) > found["held_out"]["accuracy"]
    assert found["code"] == "create_think_twice(model, max_rounds=1)"


def test_it_says_where_re_asking_harms(command, tmp_path):
    result, _ = recommendation(command, tmp_path, lambda q, s, r: thought(r), 12, "--samples", 1)
    assert "Re-asking harms here" in result.stdout
    assert "Do not re-ask" in result.stdout
