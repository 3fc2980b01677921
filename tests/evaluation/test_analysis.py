import pytest

from eval_runs import per_round, questions, replayed, results, summary, without_report
from helpers import boxed, cut, read_rows, reply, write_rows


def answer(value, tokens=10, reasoning="Hmm."):
    return reply(f"<think>{reasoning}</think>{boxed(value)}", tokens)


def test_the_papers_figures_and_ours(command, tmp_path):
    chains = [
        [answer(1, 100, "But wait, waiting is butter, await a debut. Wait."), answer(1, 50, "Therefore")],
        [answer(1, 100), cut("maybe, maybe", 900)],
        [answer(2, 200), answer(1, 70)],
        [answer(2, 200), answer(2, 20)],
    ]
    out = tmp_path / "run"
    result = replayed(command, questions(tmp_path, 4), out, lambda q, _, r: chains[q][r - 1], "--samples", 1)
    first, second = summary(out)["benchmarks"]["quiz"]["rounds"]
    assert (first["pass_at_1"], second["pass_at_1"], second["kept_accuracy"]) == (0.5, 0.5, 0.75)
    assert (first["mean_output_tokens"], second["mean_output_tokens"]) == (150, 260)
    assert (second["fix_rate"], second["break_rate"], second["truncation_rate"]) == (0.5, 0.5, 0.25)
    assert first["words"] == {"but": 0.25, "wait": 0.5, "maybe": 0, "therefore": 0}
    broken = second["trajectories"]["C-I"]
    assert (broken["count"], broken["mean_output_tokens"], broken["words"][1]["maybe"]) == (1, [100, 900], 2)
    assert second["vote_at_equal_tokens"] is None
    printed = " ".join(result.stdout.split())
    assert "One call 50.0% 150 2 rounds 75.0% +25.0 (" in printed
    assert "too few questions" in printed
    assert "therefore" not in printed


def test_nothing_after_an_opening_refusal_is_returned(command, tmp_path):
    refusal, out = reply("", additional_kwargs={"refusal": "No."}), tmp_path / "run"
    flags = ["--samples", 1, "--rounds", 3]
    replayed(command, questions(tmp_path, 1), out, lambda q, s, r: answer(1) if r > 1 else refusal, *flags)
    assert (per_round(out, "pass_at_1"), per_round(out, "kept_accuracy")) == ([0, 1, 1], [0, 0, 0])


def test_hidden_reasoning_is_said_and_not_shown_as_zeros(command, tmp_path):
    out = tmp_path / "run"
    replayed(command, questions(tmp_path), out, lambda *_: reply(boxed(1), 900))
    assert per_round(out, "words") == [None, None]
    assert "hides the reasoning" in (out / "report.html").read_text()


@pytest.mark.parametrize(
    ("count", "before", "after", "headline"),
    [
        (20, 5, 15, "Re-asking helps"),
        (20, 15, 5, "Re-asking harms"),
        (20, 5, 7, "Not enough data"),
        (10, 10, 5, "Not enough data"),
        (8, 0, 8, "Not enough data"),
        (20, 5, 5, "Not enough data"),
        (200, 5, 5, "Re-asking makes no useful difference"),
    ],
)
def test_the_verdict(command, tmp_path, count, before, after, headline):
    """One question is run, and copied with other grades."""
    out = tmp_path / "run"
    with without_report():
        replayed(command, questions(tmp_path, 1), out, lambda q, s, r: answer(r), "--samples", 1)
    question, rounds = read_rows(out / "questions.jsonl")[0], results(out)
    write_rows(out / "questions.jsonl", [question | {"id": str(n)} for n in range(count)])
    graded = [
        result | {"id": str(n), "correct": n < right}
        for n in range(count)
        for result, right in zip(rounds, (before, after), strict=True)
    ]
    write_rows(out / "results.jsonl", graded)
    assert command("report", out).returncode == 0
    assert summary(out)["verdict"]["headline"] == headline


def test_more_samples_of_the_same_questions_do_not_narrow_the_interval(command, tmp_path):
    dataset, out, gains = questions(tmp_path, 20), tmp_path / "run", []
    for samples in (1, 2):
        replayed(command, dataset, out, lambda q, _, r: answer(int(q < 5 * r * r - 5)), "--samples", samples)
        gains.append(per_round(out, "gain")[1])
    assert gains[0] == gains[1]
    assert (gains[0]["low"], gains[0]["high"]) == pytest.approx((0.5421, 0.9579), abs=1e-4)


def test_the_average_weighs_benchmarks_equally(command, wire, tmp_path):
    wire.play(lambda prompt: answer(int("Q0" in prompt[0].text)))
    files = [questions(tmp_path, 1, "small"), questions(tmp_path, 4, "large")]
    assert "Average" in command("eval", *files, "--out", tmp_path / "run", "--samples", 1, *wire.flags).stdout
    assert summary(tmp_path / "run")["average"]["rounds"][0]["pass_at_1"] == (1 + 0.25) / 2


def test_a_vote_gets_as_many_samples_as_the_rounds_cost(command, tmp_path):
    out = tmp_path / "run"
    replayed(command, questions(tmp_path, 1), out, lambda q, s, r: answer(int(s > 0), 10 * r), "--samples", 3)
    assert per_round(out, "pass_at_1") == pytest.approx([2 / 3, 2 / 3])
    assert per_round(out, "vote_at_equal_tokens")[1] == 1
    gain = per_round(out, "vote_gain")[1]
    assert gain["low"] < gain["mean"] == pytest.approx(1 / 3)


def test_a_run_of_single_calls_claims_no_comparison(command, tmp_path):
    flags = ["--rounds", 1, "--samples", 1]
    result = replayed(command, questions(tmp_path), tmp_path / "run", lambda *_: answer(1), *flags)
    assert "no other setting to compare it with" in " ".join(result.stdout.split())
    assert "Gain" not in result.stdout


def test_replies_that_are_all_cut_off_are_called_that_and_not_a_change(command, tmp_path):
    result = replayed(command, questions(tmp_path), tmp_path / "run", lambda *_: cut())
    assert "Raise --max-tokens" in " ".join(result.stdout.split())
    assert "answer changed: 0" in (tmp_path / "run/report.html").read_text()
