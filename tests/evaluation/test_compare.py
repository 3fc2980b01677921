"""`recommend` with a run for each of several models."""

import json
import random
import shlex
import subprocess
from statistics import fmean

import pytest
from langchain_core.callbacks import get_usage_metadata_callback

from eval_runs import number_of, without_report
from helpers import cut, read_rows, reply, write_rows
from think_twice import NoAnswerError, create_think_twice, create_think_twice_ensemble
from think_twice.settings import Settings
from think_twice.testing import ScriptedModel

TEAMS = ["billing", "sales", "support"]
LABELS = [flag for team in TEAMS for flag in ("--label", team)]
PRICES = {"small": (1, 2), "tiny": (0.5, 1), "big": (30, 60)}
MISTAKES = {"small": {0, 1}, "tiny": {2, 3}, "big": set()}
SECRET = "a-secret-key"


def team_of(number):
    return TEAMS[number % 3]


def answer_of(model, number):
    return reply(f"Label: {team_of(number + (number in MISTAKES[model]))}", tokens=4, read=100)


def price_flags(*models):
    return [f"--price={model}={PRICES[model][0]},{PRICES[model][1]}" for model in models]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("THINK_TWICE_API_KEY", SECRET)
    tickets(tmp_path / "my tickets.jsonl", range(12))


def tickets(path, numbers):
    return write_rows(path, [{"question": f"Q{number}", "answer": team_of(number)} for number in numbers])


@pytest.fixture
def measure(command, wire):
    """Evaluates a model on the server, and returns its folder."""
    wire.play(lambda prompt: answer_of(wire.current.request["model"], number_of(prompt[-1:])))

    def run(model, *flags, file="my tickets.jsonl", form=LABELS, out=None):
        plan = ["--rounds", 1, "--samples", 1, "--model", model, "--base-url", wire.url]
        with without_report():
            result = command("eval", file, "--out", out or model, *plan, *form, *flags)
        assert result.returncode == 0, result.stderr
        return out or model

    return run


@pytest.fixture
def scripted(command, monkeypatch):
    """Evaluates a model string whose replies come from `script(question's number)`."""

    def run(model, script, *flags, reading=str, form=LABELS):
        fake = ScriptedModel(lambda prompt: script(number_of(prompt)), reading=reading)
        out = model.replace(":", "-")
        plan = ["--rounds", 1, "--samples", 1, "--model", model]
        with monkeypatch.context() as patch, without_report():
            patch.setattr(Settings, "load_model", lambda self, **_: fake)
            result = command("eval", "my tickets.jsonl", "--out", out, *plan, *form, *flags)
        assert result.returncode == 0, result.stderr
        return out

    return run


@pytest.fixture
def compare(command):
    def run(*arguments):
        result = command("recommend", *arguments, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run


def said(result):
    return " ".join((result.stdout + result.stderr).split())


def dollars_spent(wire):
    rates = [PRICES[request["model"]] for request in wire.requests]
    return sum(100 * read + 4 * written for read, written in rates) / 1e6


def as_bash_reads(line):
    printed = subprocess.run(["bash", "-c", f"printf '%s\\0' {line}"], capture_output=True, check=True).stdout
    return printed.decode().split("\0")[:-1]


def test_two_cheap_models_escalate_and_what_is_printed_does_as_predicted(
    measure, compare, command, wire, tmp_path
):
    labels = write_rows(
        tmp_path / "teams.jsonl", [{"label": each, "description": f"On {each}"} for each in TEAMS]
    )
    flags = [
        "--system",
        "-It's\t$HOME\n\x1b[31m \\ é",
        "--prompt",
        'As {{"a": 1}}: {question}',
        "--temperature",
        0,
    ]
    arguments = [
        *(measure(model, *flags, form=["--labels", labels]) for model in PRICES),
        *price_flags(*PRICES),
    ]
    measured = {json.dumps(request["messages"]) for request in wire.requests}
    wire.requests.clear()

    printed = command("recommend", *arguments)
    found = compare(*arguments)
    chosen = found["chosen"]
    assert wire.requests == []
    assert (chosen["model"], chosen["accuracy"]) == ("small", 1)
    assert chosen["arguments"] == {"max_rounds": 1, "second_opinion": "tiny", "escalate_to": "big"}
    assert "Use small and tiny, escalating to big: it gets 100.0% right for $1.24 per 1,000" in said(printed)
    assert printed.stdout.endswith(f"{found['command']}\n\n{found['code']}\n")
    assert SECRET not in printed.stdout + (tmp_path / "small/comparison.html").read_text()
    assert "\x1b" not in printed.stdout

    def assert_as_predicted(keys):
        assert keys == list(map(team_of, range(12)))
        assert dollars_spent(wire) / 12 == pytest.approx(chosen["dollars"])
        assert {
            json.dumps(each["messages"]) for each in wire.requests if each["model"] == "small"
        } == measured
        assert {each["temperature"] for each in wire.requests} == {0}
        wire.requests.clear()

    names = {}
    exec(found["code"], names)
    assert_as_predicted([names["ask"](f"Q{number}")["key"] for number in range(12)])

    program, *words = as_bash_reads(found["command"])
    assert (program, command(*words).returncode) == ("think-twice", 0)
    assert_as_predicted([row["think_twice_key"] for row in read_rows(tmp_path / "my tickets-answers.jsonl")])


def test_every_setting_is_what_the_real_graph_does(scripted, compare):
    def script_of(model):
        def script(number):
            chance = random.Random(f"{model} {number}")
            text = chance.choice([f"Label: {team_of(number)}"] * 3 + ["Label: sales", "No idea.", None])
            tokens = chance.randint(1, 99)
            return cut(tokens=tokens) if text is None else reply(text, tokens, read=chance.randint(1, 99))

        return script

    def named(model):
        def line(prompt):
            message = script_of(model)(number_of(prompt))
            message.response_metadata["model_name"] = model
            return message

        return ScriptedModel(line)

    found = compare(*(scripted(model, script_of(model)) for model in PRICES), *price_flags(*PRICES))
    assert len(found["settings"]) == 3 + 6 + 6 + 1
    for setting in found["settings"]:
        arguments = dict(setting["arguments"])
        for option in arguments.keys() & {"second_opinion", "escalate_to"}:
            names = arguments[option]
            arguments[option] = list(map(named, names)) if isinstance(names, list) else named(names)
        create = create_think_twice_ensemble if setting["max_chains"] > 1 else create_think_twice
        graph = create(named(setting["model"]), labels=TEAMS, **arguments)
        with get_usage_metadata_callback() as meter:
            records = [record_of(graph, f"Q{number}") for number in range(12)]

        grades = [record["key"] == team_of(number) for number, record in enumerate(records)]
        accepted = [record["agreement"] in ("unanimous", "settled") for record in records]
        dollars = sum(
            usage["input_tokens"] * PRICES[model][0] + usage["output_tokens"] * PRICES[model][1]
            for model, usage in meter.usage_metadata.items()
        )
        predicted = (setting["accuracy"], setting["accepted"]["share"], 12e6 * setting["dollars"])
        assert predicted == pytest.approx((fmean(grades), fmean(accepted), dollars)), setting["arguments"]


def record_of(graph, question):
    try:
        return graph.invoke({"messages": question})["think_twice"]
    except NoAnswerError as error:
        return error.record


def test_the_tolerance_trades_accuracy_for_money_and_the_doubt_is_said(measure, compare, command):
    arguments = [measure("small"), measure("big"), *price_flags("small", "big")]
    printed = said(command("recommend", *arguments))
    assert "Use big alone, without Think Twice: it gets 100.0%" in printed
    assert "big with a second opinion from small 83.3% 0.0% (0.0 to 30.8)" in printed

    found = compare(*arguments, "--tolerance", 20)
    assert (found["chosen"]["model"], found["loss"]["mean"]) == ("small", pytest.approx(2 / 12))
    printed = said(command("recommend", *arguments, "--tolerance", 20))
    assert "the choice loses 16.7 points (95% interval -8.3 to 41.7). More questions are needed" in printed


def test_listed_prices_count_input_cached_input_and_the_reader(scripted, compare):
    def worded(number):
        message = reply(f"I would send this one to {team_of(number)}, I think.", tokens=10, read=1000)
        message.usage_metadata["input_token_details"] = {"cache_read": 400}
        return message

    def stated(number):
        return reply(f"Label: {team_of(number)}", tokens=10, read=1000)

    mini = scripted("openai:gpt-4o-mini", worded, reading=lambda text: text.split()[-3].strip(","))
    found = compare(mini, scripted("gpt-4o", stated))
    alone = {each["model"]: each for each in found["settings"] if each["arguments"] == {"max_rounds": 1}}
    read_by_reader = alone["openai:gpt-4o-mini"]["input_tokens"] - 1000
    assert (found["cost_in"], found["chosen"]["model"], read_by_reader > 100) == (
        "dollars",
        "openai:gpt-4o-mini",
        True,
    )
    assert 1e6 * found["chosen"]["dollars"] == pytest.approx(
        (600 + read_by_reader) * 0.15 + 400 * 0.075 + 11 * 0.6
    )
    assert 1e6 * alone["gpt-4o"]["dollars"] == pytest.approx(1000 * 2.5 + 10 * 10)
    assert compare(mini, "--price", "gpt-4o-mini=0,1e6")["chosen"]["dollars"] == 11


def test_without_every_price_cost_is_tokens_with_the_input(scripted, compare, command):
    terse = scripted("openai:gpt-4o", lambda n: reply(f"Label: {team_of(n)}", tokens=2, read=900))
    on_a_server = ["--base-url", "http://127.0.0.1:1/v1"]
    own = scripted("gpt-4o-mini", lambda n: reply(f"Label: {team_of(n)}", tokens=50, read=100), *on_a_server)
    found = compare(terse, own)
    chosen = found["chosen"]
    assert (found["cost_in"], chosen["model"], chosen["cost"], chosen["dollars"]) == (
        "tokens",
        "gpt-4o-mini",
        150,
        None,
    )
    assert "No price is known for gpt-4o-mini" in said(command("recommend", terse, own))
    assert "the models are openai:gpt-4o, gpt-4o-mini" in said(
        command("recommend", terse, own, "--price=mini=1,2")
    )


@pytest.mark.parametrize("price", ["small", "small=1", "small=1,x", "small=-1,2", "=1,2", "small=nan,1"])
def test_a_bad_price(command, capsys, price):
    with pytest.raises(SystemExit):
        command("recommend", "small", "--price", price)
    assert "must look like my-model=0.15,0.60" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--label", "other"], "their labels differ"),
        (
            ["--system", "Be brief."],
            "their system prompts differ. The first has None, and the second 'Be brief.'",
        ),
        (["--prompt", "Ticket: {question}"], "their prompts differ"),
    ],
)
def test_another_set_up_is_refused(measure, command, flags, cause):
    result = command("recommend", measure("small", "--limit", 2), measure("big", "--limit", 2, *flags))
    assert (result.returncode, cause in said(result)) == (1, True), result.stderr


def test_other_questions_or_answers_are_refused(measure, command, tmp_path):
    small = measure("small", "--limit", 2)
    other = measure("big", file=tickets(tmp_path / "other.jsonl", [0, 40]))
    assert "their questions differ. Only the first has question 2, 'Q40'" in said(
        command("recommend", small, other)
    )
    edited = measure(
        "tiny", file=write_rows(tmp_path / "edited.jsonl", [{"question": "Q0", "answer": "sales"}])
    )
    assert "the right answers to question 1 differ" in said(command("recommend", small, edited))
    assert "is given twice" in said(command("recommend", small, tmp_path / small))


def test_a_shorter_file_is_matched_by_its_questions(measure, compare, command, tmp_path):
    arguments = [measure("small"), measure("tiny", file=tickets(tmp_path / "few.jsonl", [7, 2, 5, 0]))]
    scores = {(each["accuracy"], each["accepted"]["share"]) for each in compare(*arguments)["settings"]}
    assert scores == {(0.75, 0), (0.75, 0.5)}
    assert "Only the 4 questions in common are compared: small has 12 and tiny has 4" in said(
        command("recommend", *arguments)
    )


def test_the_mistakes_are_given_by_label_and_among_the_accepted(scripted, compare):
    given = {0: "Label: sales", 3: "Label: sales", 1: "Hm."}
    one = scripted("one", lambda n: given.get(n, f"Label: {team_of(n)}"), "--samples", 2)
    found = compare(one, "--budget", 2)
    billing, sales, support = found["by_label"].values()
    assert (billing["precision"], billing["recall"]) == (1, 0.5)
    assert billing["given"] == {"billing": 2, "sales": 2, "support": 0}
    assert (sales["precision"], sales["recall"], sales["no_label"], support["recall"]) == (0.6, 0.75, 1, 1)

    accepted = next(each["accepted"] for each in found["settings"] if each["second_opinion"])
    # The exact interval for 2 of 11.
    assert accepted == pytest.approx(
        {"share": 11 / 12, "wrong": 2 / 11, "low": 0.0228, "high": 0.5178}, abs=1e-4
    )


def test_lost_replies_lead_the_headline_only_if_they_could_change_the_choice(scripted, command):
    def right_but(lost, wrong=()):
        return lambda n: cut() if n in lost else f"Label: {team_of(n + (n in wrong))}"

    big = scripted("big", right_but([]))
    result = command("recommend", scripted("small", right_but([0])), big, *price_flags("small", "big"))
    assert "Unread or cut-off replies (1 of 12 from small) could change this choice. Use big" in said(result)
    result = command("recommend", scripted("tiny", right_but([0], [1, 2])), big, *price_flags("tiny", "big"))
    assert ("Use big alone" in said(result), "could change" in said(result)) == (True, False)


@pytest.mark.parametrize(("mistakes", "is_alone"), [(range(12), True), ((), False)])
def test_the_command_says_if_it_will_accept_no_row(scripted, compare, mistakes, is_alone):
    """The cheap model gives no label to half of the rows, which an opinion that is right can fill in."""

    def half_silent(number):
        return f"Label: {team_of(number)}" if number % 2 else "I cannot tell."

    def other(number):
        return f"Label: {team_of(number + (number in mistakes or number % 2))}"

    found = compare(scripted("tiny", half_silent), scripted("small", other), *price_flags("tiny", "small"))
    is_warned = "mark every row" in (found["command_note"] or "")
    assert ("--second-opinion" not in found["command"], is_warned) == (is_alone, is_alone)


def test_models_on_two_servers_get_python_but_no_command(scripted, compare):
    def on(port, model, mistakes):
        def script(number):
            return f"Label: {team_of(number + (number in mistakes))}"

        return scripted(model, script, "--base-url", f"http://127.0.0.1:{port}/v1")

    found = compare(on(1, "small", {0}), on(2, "tiny", {1}), on(3, "big", ()), *price_flags(*PRICES))
    assert (found["command"], found["code"].count("base_url=")) == (None, 3)
    assert "batch takes one --base-url" in found["command_note"]


def test_one_model_with_two_settings_is_told_apart_by_folder(measure, compare):
    found = compare(measure("big", "--limit", 2), measure("big", "--limit", 2, "--top-p", 1, out="hot"))
    assert [each["model"] for each in found["models"]] == ["big (big)", "big (hot)"]


def test_a_schema_is_graded_and_both_printed_forms_ask_for_it(command, compare, wire, tmp_path):
    tags = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}
    schema = {
        "type": "object",
        "properties": {"tags": tags, "reason": {"type": "string"}},
        "required": ["tags"],
    }
    (tmp_path / "tags.json").write_text(json.dumps(schema))
    rows = [{"question": f"Q{number}", "answer": {"tags": ["a", "b"]}} for number in range(3)]
    replies = ['{"tags": ["b", "a"]}', '{"tags": ["a"]}', '{"tags": 5}']
    wire.play(lambda prompt: replies[number_of(prompt[-1:])])
    plan = ["--rounds", 1, "--samples", 1, "--schema", "tags.json", "--out", "run", *wire.flags]
    assert command("eval", write_rows(tmp_path / "q.jsonl", rows), *plan).returncode == 0
    measured = {json.dumps(each, sort_keys=True) for each in wire.requests}
    found = compare("run")
    assert found["chosen"]["accuracy"] == pytest.approx(1 / 3)

    wire.requests.clear()
    names = {}
    exec(found["code"], names)
    names["ask"]("Q0")
    command(*shlex.split(found["command"])[1:])
    assert (len(wire.requests), {json.dumps(each, sort_keys=True) for each in wire.requests}) == (4, measured)
