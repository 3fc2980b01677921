"""`eval` and `recommend`, on public recordings of real reasoning models."""

from collections import defaultdict

import pytest

from eval_runs import per_round, replayed, summary
from helpers import data, recorded, shared, write_rows
from replays import as_slow_as_long

pytestmark = pytest.mark.real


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
    advice = command("recommend", as_slow_as_long(folder / "run")).stdout
    print(method, advice)
    return folder / "run", advice


def test_post_think_gives_the_published_table_and_is_worth_more_than_one_call(command, tmp_path):
    out, _ = replay_chains(command, tmp_path, "post_think")
    accuracy = " ".join(f"{100 * each:.1f}" for each in per_round(out, "pass_at_1"))
    tokens = " ".join(f"{each:.0f}" for each in per_round(out, "mean_output_tokens"))
    steps = "/".join(str(step["count"]) for step in per_round(out, "trajectories")[1].values())
    assert f"| post_think | 164 | {accuracy} | {tokens} | {steps} |" in shared("data/README.md").read_text()
    assert summary(out)["verdict"]["headline"] == "Re-asking helps"
    assert summary(out)["recommendation"]["chosen"]["arguments"] != {"max_rounds": 1}


def test_first_k_is_not_worth_re_asking(command, tmp_path):
    out, advice = replay_chains(command, tmp_path, "first_k")
    assert per_round(out, "pass_at_1")[:2] == pytest.approx([0.579, 0.470], abs=0.0005)
    assert "max_rounds=1" in advice.partition("from think_twice import")[2]
    assert summary(out)["verdict"]["headline"] != "Re-asking helps"
