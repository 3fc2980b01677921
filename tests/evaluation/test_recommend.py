import ast
import json
import random

import pytest

from eval_runs import questions, replayed, results, summary
from helpers import reply, thought, write_rows
from replays import assert_as_predicted, timed_run, varied
from think_twice.evaluation import evaluate
from think_twice.testing import ScriptedModel

HOSTILE = "'''\"\"\" \\ {{x}} \x1b[31m [bold]\u202e\n\traise SystemExit # é"


def recommended(command, out, *flags):
    result = command("recommend", out, *flags)
    assert result.returncode == 0, result.stderr
    return " ".join(result.stdout.split()), summary(out)["recommendation"]


def pasted(command, out, **names):
    """Run the code that ends what `recommend` prints."""
    printed = command("recommend", out).stdout
    assert "\x1b" not in printed
    exec(printed[printed.index("from think_twice import") :], names)
    return names


def test_predictions_equal_what_the_real_graph_does(command, tmp_path):
    """tests/real does this for many more settings and questions."""
    script = varied(["values", "prose", "talk"])
    _, found = recommended(command, timed_run(tmp_path, script, 3, rounds=2, samples=3))
    assert [each["parallel"] for each in found["settings"]].count(3) == 2
    assert [each["second_opinion"] for each in found["settings"]].count(True) == 2
    assert_as_predicted(found, script, 3, 3)


def test_the_report_shows_the_wrong_answers_that_each_label_lets_through(command, tmp_path):
    def one_sample_in_four_insists_on_a_mistake(question, sample, round_):
        return reply(thought(int(sample > 0)), 64)

    out = timed_run(tmp_path, one_sample_in_four_insists_on_a_mistake, 1, rounds=2, samples=4)
    printed, found = recommended(command, out)
    wrong = {
        each["second_opinion"]: {label: figures["wrong"] for label, figures in each["labels"].items()}
        for each in found["settings"]
        if (each["max_rounds"], each["max_chains"]) == (2, 1)
    }
    assert wrong == {False: {"repeated": 0.25}, True: {"unanimous": 0, "split": 0.25}}
    for text in (printed, (out / "report.html").read_text()):
        assert "Wrong answers under each label" in text
        assert "second_opinion=True" in text


def test_the_printed_code_scores_what_was_promised(command, wire, tmp_path):
    def needs_its_instructions(prompt):
        is_told = prompt[0].text == HOSTILE and "within \\boxed{}" in prompt[-1].text
        is_easy = "Q0\n" in prompt[-1].text
        return thought(
            int(is_told and "Q1\n" not in prompt[-1].text and (is_easy or "Sure?" in prompt[-1].text))
        )

    wire.play(needs_its_instructions)
    flags = ["--system", HOSTILE, "--template", "\nSure? {answer}", "--temperature", 0.3, "--max-tokens", 77]
    flags += ["--model-option", "top-n=3", "--samples", 1, "--out", tmp_path / "run"]
    assert command("eval", questions(tmp_path, 10), *flags, *wire.flags).returncode == 0
    measured, ask = wire.requests, pasted(command, tmp_path / "run")["ask"]

    wire.play(needs_its_instructions)
    score = sum(ask(f"Q{number}")["key"] == "1" for number in range(10)) / 10
    assert score == summary(tmp_path / "run")["recommendation"]["chosen"]["accuracy"] == 0.9
    assert sorted(map(json.dumps, wire.requests)) == sorted(map(json.dumps, measured))


def test_the_printed_code_fills_the_users_prompt_and_keeps_their_key(command, wire, tmp_path):
    wire.play(lambda _: '{"team": "billing"}')
    row = {"Ticket body": "{graph}", "class": "b", "graph": "c", "a.b": "d", "a b": "e", "answer": "billing"}
    prompt = f"{HOSTILE} {{Ticket body}} {{class}} {{graph}} {{a.b}} {{a b}} {{class}}"
    flags = ["--prompt", prompt, "--key", "team", "--rounds", 1, "--samples", 1, "--out", tmp_path / "run"]
    assert command("eval", write_rows(tmp_path / "t.jsonl", [row]), *flags, *wire.flags).returncode == 0
    assert pasted(command, tmp_path / "run")["ask"]("{graph}", "b", "c", "d", "e")["key"] == "billing"
    assert wire.prompts[0] == wire.prompts[1]


def test_each_datasets_prompt_gets_its_own_function(command, wire, tmp_path):
    wire.play(lambda _: "Answer: A")
    pick = write_rows(tmp_path / "pick one.jsonl", [{"question": "Q", "choices": ["x", "y"], "answer": "A"}])
    flags = ["--rounds", 1, "--samples", 1, "--concurrency", 1, "--out", tmp_path / "run"]
    assert command("eval", questions(tmp_path, 1), pick, *flags, *wire.flags).returncode == 0
    names = pasted(command, tmp_path / "run")
    names["ask_quiz"]("Q0")
    names["ask_pick_one"]("Q", "A) x\nB) y")
    assert wire.prompts[:2] == wire.prompts[2:]


@pytest.mark.parametrize(("key", "name"), [(str.upper, "upper"), (lambda text: text.upper(), "your_key")])
def test_the_printed_code_names_what_only_python_can_give(command, tmp_path, key, name):
    model = ScriptedModel(lambda _: "yes")
    found = evaluate(model, [{"question": "Q", "answer": "yes"}], out=tmp_path, samples=2, key=key)
    code = found["recommendation"]["code"]
    assert f"# Define {name} first" in code
    assert "# Define model first" in code
    assert not [node for node in ast.walk(ast.parse(code)) if getattr(node, "id", "") == "load_model"]
    assert pasted(command, tmp_path, model=model, **{name: key})["ask"]("Q")["key"] == "YES"


def fixed_in_round_two(question, sample, round_):
    return reply(thought(int(round_ > 1 or question == 0)), 64)


def test_it_recommends_the_cheapest_setting_that_has_the_gain_and_fits_the_limits(command, tmp_path):
    out = timed_run(tmp_path, fixed_in_round_two, 10, rounds=3, samples=1)
    printed, found = recommended(command, out)
    assert (
        "Use 2 rounds: it gets 100.0% right where one call gets 10.0%, for 2.0 times the tokens." in printed
    )
    assert "takes 128 tokens and 2.0 seconds a question" in printed
    assert [each["tokens"] for each in found["settings"] if each["on_token_frontier"]] == [64, 128]

    for limit in (["--budget", 100], ["--seconds", 1.5]):
        printed, found = recommended(command, out, *limit)
        assert found["chosen"]["arguments"] == {"max_rounds": 1}
        assert "no setting within your limits" in printed
    assert "One call takes 64 tokens" in command("recommend", out, "--budget", 63).stderr
    assert "The quickest setting takes 1.00 seconds" in command("recommend", out, "--seconds", 0.9).stderr


def test_a_race_is_chosen_where_one_call_is_too_slow(command, tmp_path):
    def one_is_slow_and_wrong(question, sample, round_):
        return reply(thought(1), 64 + sample) if sample else reply(thought(2), 6400)

    out = timed_run(tmp_path, one_is_slow_and_wrong, 10, rounds=1, samples=3)
    printed, found = recommended(command, out, "--seconds", 2)
    assert "Use a race of up to 3 calls: it gets 100.0% right where one call gets 66.7%" in printed
    assert "max_chains=3, lead=2, parallel=3" in printed
    assert (found["chosen"]["tokens"], found["chosen"]["seconds"]) == (65 + 66 + 66, 66 / 64)
    assert found["held_out"]["gain"]["mean"] == pytest.approx(1 / 3)


def test_luck_is_not_recommended(command, tmp_path):
    def coin(*place):
        return reply(thought(random.Random(str(place)).randint(0, 1)), 100)

    printed, found = recommended(command, timed_run(tmp_path, coin, 12, rounds=3, samples=2))
    assert found["most_accurate"]["accuracy"] > found["one_call"]["accuracy"]
    assert found["chosen"]["arguments"] == {"max_rounds": 1}
    assert "may have been lucky" in printed


def test_an_unfinished_run_is_judged_on_the_chains_that_it_finished(command, tmp_path):
    out = tmp_path / "run"
    replayed(command, questions(tmp_path, 3), out, fixed_in_round_two, "--samples", 3)
    done = results(out)
    write_rows(out / "results.jsonl", [each for each in done if each["sample"] < 1 + (each["id"] != "0")])
    printed, found = recommended(command, out)
    assert (found["questions"], max(each["max_chains"] for each in found["settings"])) == (2, 2)
    assert "unfinished, with 8 rounds to go" in printed

    for left in ([each for each in done if each["round"] == 1], []):
        write_rows(out / "results.jsonl", left)
        assert "No chain has all its rounds" in command("recommend", out).stderr
        assert "not gone far enough" in command("report", out).stdout


@pytest.mark.parametrize("examples", [("2", "2"), ("2", "3")])
def test_the_printed_code_sends_the_rows_earlier_messages(command, wire, tmp_path, examples):
    turns = [[("system", "Add."), ("user", "1+1"), ("assistant", each), ("user", "Q")] for each in examples]
    rows = [{"input": [{"role": r, "content": text} for r, text in each], "ideal": "1"} for each in turns]
    flags = ["--rounds", 1, "--samples", 1, "--concurrency", 1, "--system", "Be brief.", *wire.flags]
    wire.play(lambda _: "7")
    result = command("eval", write_rows(tmp_path / "q.jsonl", rows), "--out", tmp_path / "run", *flags)
    assert "No answer to q was graded right" in result.stdout
    earlier = [] if examples[0] == examples[1] else [turns[0][:-1]]
    pasted(command, tmp_path / "run")["ask"]("Q", *earlier)
    assert (len(wire.requests), wire.requests[-1]["messages"]) == (3, wire.requests[0]["messages"])
