"""The runner and its folder."""

import json
import threading

import pytest

from eval_runs import accuracy, number_of, questions, results, without_report
from helpers import SECRET_THOUGHT, boxed, cut, re_ask, read_rows, reply, thought, write_rows
from think_twice.evaluation.folder import RunFolder
from wire import Broken, Status

AT_ONCE = {"Retry-After": "0.001"}


@pytest.fixture(autouse=True)
def no_report():
    with without_report():
        yield


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def arguments(wire, tmp_path, out):
    return ["eval", questions(tmp_path), "--out", out, "--samples", 1, "--concurrency", 1, *wire.flags]


def test_fixed_rounds_through_the_real_loop(command, wire, arguments, out, monkeypatch):
    monkeypatch.setenv("THINK_TWICE_API_KEY", "a-secret-key")
    refusal = reply("", additional_kwargs={"refusal": "No."})
    wire.play([thought(1), thought(1), thought(1), refusal, thought(2), cut()])
    result = command(*arguments, "--rounds", 3)
    assert (result.returncode, accuracy(out)) == (0, [0.5, 0.5, 0.5])
    assert wire.prompts[2] == wire.prompts[0] + re_ask(boxed(1))
    assert wire.prompts[3] == wire.prompts[4]
    assert SECRET_THOUGHT not in repr(wire.prompts)
    assert [each["status"] for each in results(out)[3:]] == ["refused", "complete", "truncated"]
    assert "6/6 rounds, right: 50% → 50% → 50%" in result.stderr
    sent = json.loads((out / "run.json").read_text())["settings"]["sampling"]
    assert sent == {name: wire.requests[0][name] for name in ("temperature", "top_p", "max_tokens")}
    assert not any("a-secret-key" in path.read_text() for path in out.iterdir())


def test_torn_lines_and_ungraded_replies_cost_no_call(command, wire, arguments, out):
    wire.play([thought(1)] * 4)
    command(*arguments)
    before = (out / "results.jsonl").read_text()
    (out / "results.jsonl").write_text(before[:-20])
    with (out / "replies.jsonl").open("a") as file:
        file.write('{"benchmark": "qu')
    assert command(*arguments).returncode == 0
    assert ((out / "results.jsonl").read_text(), len(wire.requests)) == (before, 4)


def test_raising_rounds_or_samples_extends_a_run(command, wire, arguments, out):
    wire.play(lambda _: thought(1))
    for flags, calls in [([], 4), (["--rounds", 3], 6), (["--samples", 2], 12)]:
        assert command(*arguments, *flags).returncode == 0
        assert len(wire.requests) == len(results(out)) == calls


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--model", "other"], "its model is 'scripted'"),
        (["--max-tokens", 9], "its sampling"),
        (["--temperature", 0], "its sampling"),
        (["--limit", 1], "its limit"),
        (["--system", "Be brief."], "its system"),
        (["--template", "Again: {answer}"], "its template"),
        (["--model-option", "seed=1"], "its sampling"),
        (["--prompt", "{question}"], "its prompt"),
        (["--rounds", 1], "only be raised"),
        (["--kind", "text"], "questions of quiz have changed"),
    ],
)
def test_other_changes_are_refused_and_harm_nothing(command, wire, arguments, out, flags, cause):
    wire.play([thought(1)] * 4)
    command(*arguments)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    result = command(*arguments, *flags)
    assert result.returncode == 1
    assert cause in result.stderr
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_a_folder_with_someone_elses_results_is_left_alone(command, arguments, out):
    out.mkdir()
    (out / "results.jsonl").write_text("mine")
    assert "Choose another --out" in command(*arguments).stderr
    assert (out / "results.jsonl").read_text() == "mine"


@pytest.mark.parametrize(
    "fault", [Status(500, headers=AT_ONCE), Broken("ends"), Status(400, "context length")]
)
def test_a_provider_failure_is_reported_never_scored_and_retried(command, wire, arguments, out, fault):
    wire.play(lambda prompt: fault if number_of(prompt) and "previous" in prompt[0].text else thought(1))
    result = command(*arguments)
    assert (result.returncode, accuracy(out), len(results(out))) == (1, [1, 1], 3)
    assert "1 model calls failed" in result.stderr
    wire.play([thought(2)])
    assert (command(*arguments).returncode, accuracy(out)) == (0, [1, 0.5])


def test_a_bad_key_stops_the_run_at_once_and_a_dead_server_soon(command, wire, arguments):
    wire.play(lambda _: Status(401))
    assert "Check the API key" in command(*arguments, "--samples", 50).stderr
    assert len(wire.requests) == 1
    wire.play(lambda _: Broken("drops"))
    assert "20 model calls failed in a row" in command(*arguments, "--samples", 50).stderr
    assert len(wire.requests) == 20


def test_concurrency_is_bounded_and_used(command, wire, arguments):
    together, room = threading.Barrier(3, timeout=30), threading.Semaphore(3)

    def script(_):
        assert room.acquire(blocking=False)
        together.wait()
        room.release()
        return thought(1)

    wire.play(script)
    assert command(*arguments, "--samples", 6, "--rounds", 1, "--concurrency", 3).returncode == 0
    assert len(wire.requests) == 12


def test_a_run_is_graded_again_without_the_model(command, wire, arguments, out):
    wire.play([thought(1)] * 4)
    command(*arguments)
    assert SECRET_THOUGHT in read_rows(out / "replies.jsonl")[0]["message"]["content"]
    stored = out / "questions.jsonl"
    stored.write_text(stored.read_text().replace('"answer": "1"', '"answer": "2"', 1))
    assert command("report", out, "--regrade").returncode == 0
    assert (accuracy(out), len(wire.requests)) == ([0.5, 0.5], 4)


@pytest.mark.parametrize(
    ("plan", "cause"), [(None, "holds no run"), ('{"format": 99}', "Upgrade"), ("[", "damaged")]
)
def test_a_folder_that_cannot_be_read(command, tmp_path, plan, cause):
    if plan:
        (tmp_path / "run.json").write_text(plan)
    assert cause in command("report", tmp_path).stderr


@pytest.mark.parametrize("status", [400, 403])
def test_rejections_halt_a_run_only_if_nothing_has_worked(command, wire, arguments, out, status):
    arguments += ["--samples", 21, "--rounds", 1]
    wire.play(lambda _: Status(status))
    assert "20 model calls failed in a row" in command(*arguments).stderr
    wire.play(lambda prompt: thought(1) if number_of(prompt) else Status(status))
    for _ in range(2):
        assert "21 model calls failed, and" in command(*arguments).stderr
    assert len(results(out)) == 21


def test_the_users_set_up_is_sent_shown_and_recorded(command, wire, arguments, out):
    wire.play(lambda _: thought(2))
    flags = ["--system", "Be brief.", "--template", "\nYou said {key}.", "--model-option", "seed=7"]
    result = command(*arguments, *flags)
    system, user = wire.requests[1]["messages"]
    assert (system, wire.requests[1]["seed"]) == ({"role": "system", "content": "Be brief."}, 7)
    assert "math; right answer: 1):\n  | [system] Be brief.\n  | [user] Q0\n  | Please" in result.stderr

    plan = json.loads((out / "run.json").read_text())
    assert (plan["settings"]["system"], plan["settings"]["template"]) == ("Be brief.", "\nYou said {key}.")
    assert plan["prompts"]["quiz"].format(question="Q0") + "\nYou said 2." == user["content"]
    assert plan["settings"]["sampling"]["seed"] == 7


def test_each_sample_has_its_own_seed_and_the_users_temperature(command, wire, arguments):
    wire.play(lambda _: thought(1))
    flags = ["--samples", 3, "--limit", 1, "--temperature", 0, "--model-option", "seed=7"]
    assert command(*arguments, *flags).returncode == 0
    seeds = [request["seed"] for request in wire.requests]
    assert (len(seeds), len(set(seeds)), seeds[0]) == (6, 3, 7)
    assert {request["temperature"] for request in wire.requests} == {0}


def test_labels_are_asked_for_compared_and_graded(command, wire, tmp_path, out):
    dataset = write_rows(tmp_path / "tickets.jsonl", [{"question": "Which team?", "answer": "billing"}])
    arguments = ["eval", dataset, "--out", out, "--samples", 1, "--rounds", 3, *wire.flags]
    wire.play(["Answer: I cannot tell", "Not billing.\nSales", "**BILLING**"])
    result = command(*arguments, "--label", "billing", "--label", "sales")
    found = [(each["key"], each["correct"], each["unread"]) for each in results(out)]
    assert found == [(None, False, True), ("sales", False, False), ("billing", True, False)]
    asking = "End your reply with a line of the form 'Label: ...' that holds exactly one of these labels: "
    asking += "billing, sales"
    assert (wire.prompts[0], asking in result.stderr) == (f"Which team?\n\n{asking}", True)
    assert "its labels" in command(*arguments, "--label", "billing", "--label", "other").stderr


def test_a_second_process_is_refused(command, arguments, out):
    with RunFolder(out).locked():
        assert "Another process" in command(*arguments).stderr


def test_someone_elses_report_is_not_overwritten(command, wire, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "holds report.html" in command("eval", questions(tmp_path), "--out", tmp_path, *wire.flags).stderr
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize(("held", "mode"), [(None, 0o700), ([], 0o700), (["notes.txt"], 0o755)])
def test_the_folder_is_private_unless_it_holds_the_users_own_files(command, wire, arguments, out, held, mode):
    if held is not None:
        out.mkdir()
        out.chmod(0o755)
        for name in held:
            (out / name).touch()
    wire.play(lambda _: boxed(1))
    assert command(*arguments).returncode == 0
    assert out.stat().st_mode & 0o777 == mode

    out.chmod(0o750)  # Its owner shares the report.
    assert command(*arguments).returncode == 0
    assert out.stat().st_mode & 0o777 == 0o750


def test_the_readers_variable_counts_for_a_run_that_began_with_it(command, wire, arguments, out, monkeypatch):
    wire.play(lambda _: boxed(1))
    command(*arguments, "--out", out.with_name("earlier"))
    monkeypatch.setenv("THINK_TWICE_READER", "none")
    assert command(*arguments, "--out", out.with_name("earlier")).returncode == 0
    for _ in range(2):
        assert command(*arguments).returncode == 0
        assert RunFolder(out).plan["settings"]["reader"] is False
