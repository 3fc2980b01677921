"""`eval` and `recommend`, on public recordings of real reasoning models."""

import re
from collections import defaultdict

import pytest

from eval_runs import grades, per_round, replayed, summary
from helpers import data, recorded, reply, shared, write_rows

pytestmark = pytest.mark.real


@pytest.mark.parametrize(
    ("names", "kind", "least"), [(["aime", "math500"], "math", 0.98), (["choice"], "choice", 0.97)]
)
def test_real_replies_are_graded_as_labelled(command, wire, tmp_path, names, kind, least):
    rows = [row for name in names for row in data(f"replies_{name}.jsonl.gz")]
    was_cut = [not row["has_think_close"] and "s1.1" not in row["model"] for row in rows]
    replies = [
        reply(row["reply"], finish="length" if cut else "stop")
        for row, cut in zip(rows, was_cut, strict=True)
    ]
    asked = [{"question": row["question"], "answer": row["gold"]} for row in rows]
    found = list(zip(rows, grades(command, wire, tmp_path, asked, replies, "--kind", kind), strict=True))
    agreed = [row["correct"] == grade for row, grade in found]
    on_wrong = [not grade for row, grade in found if not row["correct"]]
    print(
        f"{kind}: {sum(agreed)} of {len(agreed)} agree; on wrong replies {sum(on_wrong)} of {len(on_wrong)}"
    )
    assert sum(agreed) >= least * len(agreed)
    assert sum(on_wrong) >= least * len(on_wrong)


@pytest.mark.parametrize("mutated", [False, True])
def test_programs_labelled_as_passing_pass_and_their_mutants_fail(command, wire, tmp_path, mutated):
    problems = {row["problem_id"]: row for row in data("lcb_problems.jsonl")}
    rows = [row for row in data("replies_code.jsonl.gz") if row["correct"]]
    replies = [row["reply"] for row in rows]
    if (
        mutated
    ):  # Every result gains something: a word before what is printed, or a list around what is returned.
        programs = [row["publisher_code"] for row in rows]
        programs = [
            re.sub(r"(?m)^(\s*return) (.*)$", r"\1 [0], \2", each)
            if "class Solution" in each
            else re.sub(r"\b(print|write)\(", r"\1('wrong', ", each)
            for each in programs
        ]
        replies = [f"```python\n{each}\n```" for each in programs]
    found = grades(command, wire, tmp_path, [problems[row["problem_id"]] for row in rows], replies)
    print(f"{'mutants' if mutated else 'programs'}: {sum(found)} of {len(found)} pass")
    assert not any(found) if mutated else sum(found) >= 0.98 * len(found)


def replay_chains(command, folder, method):
    """41 questions with four samples each: the source lists ten problems twice."""
    grouped = defaultdict(list)
    for row in data("trajectories_aime.jsonl"):
        if row["method"] == method:
            grouped[row["problem_id"], row["copy"]].append(row)
    chains = list(grouped.values())
    rows = [{"question": f"Q{index}", "answer": each[0]["gold"]} for index, each in enumerate(chains)]

    def script(question, sample, round_):
        found = chains[question][sample]["rounds"][round_ - 1]
        return recorded(found["answer"], found["tokens"])

    replayed(command, write_rows(folder / "quiz.jsonl", rows), folder / "run", script, "--rounds", 5)
    advice = command("recommend", folder / "run").stdout
    print(method, advice)
    return folder / "run", advice


def test_post_think_gives_the_published_table_and_is_worth_more_than_one_call(command, tmp_path):
    out, _ = replay_chains(command, tmp_path, "post_think")
    accuracy = " ".join(f"{100 * each:.1f}" for each in per_round(out, "pass_at_1"))
    tokens = " ".join(f"{each:.0f}" for each in per_round(out, "mean_output_tokens"))
    steps = "/".join(str(step["count"]) for step in per_round(out, "trajectories")[1].values())
    assert f"| post_think | 164 | {accuracy} | {tokens} | {steps} |" in shared("data/README.md").read_text()
    assert summary(out)["verdict"]["headline"] == "Re-asking helps"
    assert "max_rounds=1" not in summary(out)["recommendation"]["code"]


def test_first_k_is_not_worth_re_asking(command, tmp_path):
    out, advice = replay_chains(command, tmp_path, "first_k")
    assert "max_rounds=1" in summary(out)["recommendation"]["code"]
    assert "Do not re-ask" in advice
