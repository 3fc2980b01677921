"""`evaluate()`, the way to run an evaluation from Python."""

import json
import re

import pytest

from eval_runs import accuracy, results, summary, without_report
from helpers import boxed, chain_of, read_rows, round_of
from think_twice import load_model
from think_twice.evaluation import evaluate
from think_twice.testing import ScriptedModel

SUMS = [{"question": "What is 1 + 1?", "answer": 2}]


@pytest.fixture
def run(tmp_path):
    def quietly(model, questions=SUMS, **options):
        with without_report():
            evaluate(model, questions, out=tmp_path, **{"samples": 1, **options})
        return accuracy(tmp_path)

    return quietly


async def test_it_returns_the_summary_even_inside_an_event_loop(tmp_path):
    model = ScriptedModel(lambda prompt: boxed(round_of(prompt)))
    found = evaluate(model, SUMS, out=tmp_path)
    assert (accuracy(tmp_path), len(model.prompts)) == ([0, 1], 8)
    assert json.loads(json.dumps(found)) == summary(tmp_path)
    assert (tmp_path / "report.html").exists()


def test_a_grader_gets_the_reference_as_given_and_a_new_one_costs_no_call(run, command, tmp_path):
    model, questions = (
        ScriptedModel(["Red", "Red and blue"]),
        [{"question": "Colours?", "answer": ["Red", "blue"]}],
    )
    assert run(model, questions, grader=lambda answer, words: all(each in answer for each in words)) == [0, 1]
    assert run(model, questions, grader=lambda answer, words: any(each in answer for each in words)) == [1, 1]
    assert model.prompts[0][0].text == "Colours?"
    assert "Call evaluate()" in command("report", tmp_path, "--regrade").stderr


def test_a_broken_grader_raises_and_loses_no_reply(run):
    model = ScriptedModel(["2", "2"])
    with pytest.raises(TypeError, match="must return True or False, not None"):
        run(model, grader=lambda answer, reference: None)
    assert run(model, grader=lambda answer, reference: answer == str(reference)) == [1, 1]


def test_any_alternative_is_right(run):
    questions = [{"input": "Capital?", "ideal": ["Kyiv", "Kiev"]}]
    assert run(ScriptedModel(["Answer: Lviv", "Answer: Kiev"]), questions) == [0, 1]


def test_true_may_be_answered_with_yes(run):
    assert run(ScriptedModel(["Answer: No", "Answer: Yes"]), [{"question": "Is it?", "answer": True}]) == [
        0,
        1,
    ]


def test_a_key_field_is_what_is_compared_and_graded(run, tmp_path):
    replies = [
        f'{{"team": "{team}", "why": "{why}"}}'
        for team, why in [("sales", "billing"), ("billing", "a"), ("billing", "b")]
    ]
    model = ScriptedModel(replies)
    assert run(model, [{"question": "Which team?", "answer": "Billing"}], key="team", rounds=3) == [0, 1, 1]
    keys = [each["key"] for each in results(tmp_path)]
    assert (keys, model.prompts[0][0].text) == (["sales", "billing", "billing"], "Which team?")


def test_several_key_fields_are_graded_against_an_object(run):
    model = ScriptedModel(['{"team": "a", "urgent": false}', '{"why": "", "urgent": true, "team": "a"}'])
    questions = [{"question": "Triage.", "answer": {"team": "a", "urgent": True}}]
    assert run(model, questions, key=["team", "urgent"]) == [0, 1]


def test_results_say_which_answers_agree_by_the_users_rule(run, tmp_path):
    async def same_parity(a, b):
        return int(a) % 2 == int(b) % 2

    model = ScriptedModel(lambda prompt: ["2", "4", "7", "6"][2 * chain_of(prompt) + round_of(prompt) - 3])
    run(model, samples=2, agree=same_parity, concurrency=1)
    two, four, seven, six = (each["reading"]["like"] for each in results(tmp_path))
    assert two == four == six != seven


def test_a_broken_key_raises_and_loses_no_reply(run):
    model = ScriptedModel(["2", "2"])
    with pytest.raises(ValueError, match="not found"):
        run(model, key=lambda answer: answer.index("#"))
    assert run(model, key=lambda answer: answer) == [1, 1]


def counting_reader(read):
    def reading(reply):
        read.append(reply)
        return "Lima" if "Lima" in reply else "Cusco" if "Cusco" in reply else None

    return ScriptedModel([], reading=reading)


def test_boxed_answers_need_no_reader(run):
    read = []
    model = ScriptedModel(lambda prompt: boxed(chain_of(prompt) + round_of(prompt)))
    assert (run(model, samples=2, reader=counting_reader(read)), read) == ([0.5, 0], [])


def test_the_loops_own_readings_decide_what_is_returned_and_are_counted(tmp_path):
    replies = ["I would say that it is Cusco, up high.", "I now think it is Lima, by the sea.", "Looks fine."]
    read, towns = [], [{"question": "Capital?", "answer": "Lima"}]
    options = {"reader": counting_reader(read), "grader": lambda answer, town: town in answer}
    found = evaluate(ScriptedModel(replies), towns, out=tmp_path, samples=1, rounds=3, **options)
    rounds = found["average"]["rounds"]
    assert (sorted(read), results(tmp_path)[2]["status"]) == (sorted(replies), "remark")
    assert [each["kept_accuracy"] for each in rounds] == [0, 1, 1]
    assert [each["cumulative_output_tokens"] for each in rounds] == [9, 9 + 9 + 2, 9 + 9 + 2 + 2 + 1]
    assert "reader=reader" in found["recommendation"]["code"]


def test_without_a_reader_the_first_of_two_sentences_is_what_is_graded(tmp_path):
    model = ScriptedModel(["I would say that it is Cusco, up high.", "I now think it is Lima, by the sea."])
    options = {"reader": False, "grader": lambda answer, town: town in answer}
    found = evaluate(model, [{"question": "Capital?", "answer": "Lima"}], out=tmp_path, samples=1, **options)
    last = found["average"]["rounds"][-1]
    assert (last["pass_at_1"], last["kept_accuracy"]) == (1, 0)
    assert "reader=False" in found["recommendation"]["code"]


def test_a_long_reply_is_read_once_and_never_again(run, command, tmp_path):
    long, read = "Travellers fly into Lima and then they go on to the hills. " * 9, []
    model = ScriptedModel(lambda prompt: long if chain_of(prompt) == 1 else "Cusco")
    options = {"rounds": 1, "reader": counting_reader(read)}
    run(model, **options)
    run(model, samples=2, **options)
    assert (read, len(model.prompts)) == ([long.strip()], 2)

    before = results(tmp_path)
    (tmp_path / "results.jsonl").write_text("")
    run(model, samples=2, **options)
    with without_report():
        assert command("report", tmp_path, "--regrade").returncode == 0
    assert (results(tmp_path), len(read), len(model.prompts)) == (before, 1, 2)
    assert "message" not in json.dumps(read_rows(tmp_path / "replies.jsonl")[0]["record"])


def test_a_failed_reading_is_not_scored_and_is_tried_again(run, command, tmp_path):
    model = ScriptedModel(["I make it 3, I think.", "On reflection it is 2."])

    def limited(reply):
        raise ConnectionError("429")

    with pytest.raises(RuntimeError, match=r"The reader failed.*429"):
        run(model, reader=ScriptedModel([], reading=limited))
    assert (results(tmp_path), len(model.prompts)) == ([], 1)

    with without_report():
        assert command("report", tmp_path, "--regrade").returncode == 0
    run(model, reader=ScriptedModel([], reading=lambda reply: re.search(r"\d", reply)[0]))
    assert [each["key"] for each in results(tmp_path)] == ["3", "2"]


def test_a_model_object_is_recorded_without_its_key_and_may_not_change(run, wire, tmp_path):
    wire.play(lambda _: boxed(2))
    model = load_model("scripted", base_url=wire.url, api_key="a-secret-key")
    assert run(model) == [1, 1]
    assert run(model, rounds=3) == [1, 1, 1]
    assert "a-secret-key" not in (tmp_path / "run.json").read_text()
    with pytest.raises(ValueError, match="its sampling"):
        run(model.bind(temperature=0))


def test_failed_calls_raise_and_the_same_call_finishes(run):
    model = ScriptedModel([boxed(2), ConnectionError("Down"), boxed(2)])
    with pytest.raises(RuntimeError, match="1 model calls failed"):
        run(model)
    assert run(model) == [1, 1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_rounds": 3}, "takes no option max_rounds"),
        ({"samples": 0}, "samples must be"),
        ({"template": "Again."}, "template must be"),
        ({"questions": ["What is 1 + 1?"]}, r"questions\[0\]: expected an object"),
    ],
)
def test_mistakes_cost_no_call(run, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        run(ScriptedModel([]), **options)


def test_labels_may_be_described_and_are_graded_exactly(run):
    model = ScriptedModel(["Label: A", "Label: A+"])
    labels = {"A+": "Flawless work", "A": "Very good work"}
    assert run(model, [{"question": "Grade it.", "answer": "a+"}], labels=labels) == [0, 1]
    assert "Flawless work" in model.prompts[0][0].text


def test_objects_are_graded_without_their_explanations(run, wire):
    fields = {"total": {"type": "number"}, "reason": {"type": "string"}}
    schema = {"type": "object", "properties": fields, "required": ["total"]}
    wire.play(['{"total": 4, "reason": "Sum."}', '{"total": "five"}', '{"total": 5.0, "reason": "Added."}'])
    questions = [{"question": "Total?", "answer": {"total": 5, "reason": "It says so."}}]
    assert run(load_model("scripted", base_url=wire.url), questions, schema=schema, rounds=3) == [0, 0, 1]
