"""Commands that are killed or interrupted, and then run again."""

import signal

import pytest

from eval_runs import accuracy, questions, results, without_report
from helpers import BIN, process, read_rows, thought, wait_until
from wire import Broken

pytestmark = [pytest.mark.real, pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])]


def stop_once_stalled(command, wire, arguments, log, stop, is_ready=lambda: True):
    with process([BIN / "think-twice", *arguments], log) as first:
        assert wire.stalling.wait(120)
        wait_until(is_ready)
        assert "Another process" in command(*arguments).stderr
        first.send_signal(stop)
        first.wait(30)
    assert "Traceback" not in log.read_text()


def test_eval_repeats_only_the_round_in_flight(command, wire, tmp_path, stop):
    out = tmp_path / "run"
    arguments = ["eval", questions(tmp_path), "--out", out, "--samples", 1, "--concurrency", 1, *wire.flags]
    wire.play([thought(2), thought(1), thought(3), Broken("stalls"), thought(1)])
    stop_once_stalled(command, wire, arguments, tmp_path / "log", stop)
    assert len(results(out)) == 3
    with without_report():
        assert command(*arguments).returncode == 0
    assert (len(wire.prompts), wire.prompts[4], accuracy(out)) == (5, wire.prompts[3], [0, 1])


@pytest.mark.parametrize(
    ("flags", "calls_in_a_row"), [([], 2), (["--chains", 2, "--parallel", 1, "--max-rounds", 2], 4)]
)
def test_batch_repeats_only_the_call_in_flight(command, wire, tmp_path, stop, flags, calls_in_a_row):
    out = tmp_path / "out.jsonl"
    arguments = ["batch", questions(tmp_path), "--out", out, "--concurrency", 1, *flags, *wire.flags]
    wire.play([*[thought(1)] * (2 * calls_in_a_row - 1), Broken("stalls"), thought(1)])

    def has_saved_the_rest():
        return (tmp_path / "out.jsonl.run/calls.jsonl").read_text().count('"reply"') == 2 * calls_in_a_row - 1

    stop_once_stalled(command, wire, arguments, tmp_path / "log", stop, has_saved_the_rest)
    assert command(*arguments).returncode == 0
    assert len(wire.prompts) == 2 * calls_in_a_row + 1
    assert [row["think_twice_agreement"] for row in read_rows(out)] == ["unanimous"] * 2
