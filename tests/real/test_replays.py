"""Every setting that `recommend` replays, against the real graph."""

import pytest

from eval_runs import summary
from replays import REPLIES, assert_as_predicted, timed_run, varied

pytestmark = pytest.mark.real


def check(command, out, kinds, rounds, samples, **options):
    script = varied(kinds)
    timed_run(out, script, len(kinds), rounds=rounds, samples=samples, **options)
    assert command("recommend", out).returncode == 0
    assert_as_predicted(summary(out)["recommendation"], script, len(kinds), samples, **options)


def test_every_loop(command, tmp_path):
    check(command, tmp_path, list(REPLIES), rounds=4, samples=3)


def test_large_votes_and_races(command, tmp_path):
    check(command, tmp_path, [*REPLIES, "values"], rounds=1, samples=8)


@pytest.mark.parametrize(
    "options",
    [
        {"key": lambda answer: answer[:6] if len(answer) < 99 else None},
        {"agree": lambda a, b: a[:4] == b[:4]},
    ],
    ids=["key", "agree"],
)
def test_the_users_own_comparison(command, tmp_path, options):
    check(command, tmp_path, ["sentences", "prose", "sentences"], rounds=2, samples=4, **options)


def test_a_fallback_models_answers(command, tmp_path):
    def with_fallback(make):
        main = make()
        line = main.script

        def fails_at_times(prompt):
            tokens = line(prompt).usage_metadata["output_tokens"]
            return ConnectionError() if tokens % 2 else line(prompt)

        main.script = fails_at_times
        return main.with_fallbacks([make().bind(model="other")])

    check(command, tmp_path, ["values"] * 4, rounds=2, samples=4, wrap=with_fallback)
