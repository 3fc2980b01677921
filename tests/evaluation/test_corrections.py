from eval_runs import grades, questions
from helpers import boxed, cut, re_ask, read_rows, reply, thought
from wire import Broken


def test_only_corrections_are_written_and_a_run_resumes(command, wire, tmp_path):
    verified = reply(boxed(1), additional_kwargs={"reasoning_content": "I slipped."})
    right_at_once, never = [cut(), thought(1)], [thought(2), thought(3), thought(4)]
    out = tmp_path / "fixes.jsonl"
    arguments = ["corrections", questions(tmp_path, 3), "--out", out, "--max-rounds", 3, "--concurrency", 1]

    first = command(*arguments, *wire.play([thought(7), cut(), Broken("ends"), *right_at_once, *never]).flags)
    assert (first.returncode, out.read_text()) == (1, "")
    assert "0 corrected, 1 right at once, 1 never right, 1 unfinished" in first.stdout
    question = wire.prompts[0]
    assert wire.prompts[-1] == question.replace("Q0", "Q2") + re_ask(boxed(3))

    assert command(*arguments, *wire.play([verified]).flags).returncode == 0
    ((prompt, answer),) = [row["messages"] for row in read_rows(out)]
    assert prompt == {"role": "user", "content": wire.prompts[0]}
    assert prompt["content"] == question + re_ask(boxed(7))
    assert answer == {"role": "assistant", "content": f"<think>\nI slipped.\n</think>\n\n{boxed(1)}"}
    assert grades(command, wire, tmp_path, [{"answer": "1"}], [answer["content"]]) == [True]


def test_a_row_holds_the_very_messages_that_were_sent(command, wire, tmp_path):
    out, flags = tmp_path / "fixes.jsonl", ["--system", "Be brief.", "--template", " Not {key}?"]
    wire.play([thought(7), "What should I change?", "[[EMPTY]]", thought(1)])
    assert command("corrections", questions(tmp_path, 1), "--out", out, *flags, *wire.flags).returncode == 0
    assert read_rows(out)[0]["messages"][:-1] == wire.requests[-1]["messages"]


def test_a_file_that_is_not_ours_is_not_overwritten(command, wire, tmp_path):
    dataset = questions(tmp_path)
    assert "choose another --out" in command("corrections", dataset, "--out", dataset, *wire.flags).stderr
    assert len(read_rows(dataset)) == 2


def test_an_edited_output_is_not_overwritten(command, wire, tmp_path):
    out = tmp_path / "fixes.jsonl"
    arguments = ["corrections", questions(tmp_path, 1), "--out", out, *wire.play([thought(1)]).flags]
    assert command(*arguments).returncode == 0
    out.write_text("my edits")
    assert "Move it away" in command(*arguments).stderr
    assert out.read_text() == "my edits"
