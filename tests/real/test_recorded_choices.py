"""Choosing among four models on 200 rows, on recorded labels of real models."""

import random
from statistics import fmean

import pytest

from eval_runs import number_of, without_report
from helpers import data, reply
from think_twice.evaluation import evaluate
from think_twice.evaluation.analysis.candidates import candidates_of
from think_twice.evaluation.analysis.choice import Wishes, rule_for
from think_twice.evaluation.analysis.prices import Price, listed_price
from think_twice.evaluation.analysis.replay import Recording
from think_twice.evaluation.analysis.statistics import weights
from think_twice.evaluation.analysis.trials import finished_questions, replay_all
from think_twice.evaluation.folder import RunFolder
from think_twice.testing import ScriptedModel

pytestmark = pytest.mark.real

# The dearest comes last.
LISTED = ["openai:gpt-4o-mini-2024-07-18", "google:gemini-2.0-flash", "openai:gpt-4.1-mini-2025-04-14"]
LISTED += ["openai:o3-2025-04-16"]
RATES = (0.15, 0.2, 0.9, 2.5)
PRICED_BY_HAND = {
    "mmlu": ["gpt-4o-mini", "llama3.1-8b", "llama3.1-70b", "gpt-4o"],
    "column_types": ["gpt-4o-mini", "llama-3.1-8b", "llama-3.1-70b", "gpt-4o"],
}
PROMPT_TOKENS = 300  # Only `mmlu` records them.


class Recorded(ScriptedModel):
    model_name: str


def prices_for(task):
    if task in PRICED_BY_HAND:
        return {name: Price(rate, rate, rate) for name, rate in zip(PRICED_BY_HAND[task], RATES, strict=True)}
    return {name.partition(":")[2]: listed_price(name, PROMPT_TOKENS) for name in LISTED}


def recording_of(model, rows, labels, out):
    def script(prompt):
        row = rows[number_of(prompt)]
        label = row["answers"][model][0]
        tokens = row["tokens"][model][0] if "tokens" in row else PROMPT_TOKENS
        return reply(f"Label: {label}" if label else "Hm.", tokens=3, read=tokens)

    questions = [{"question": f"Q{number}", "answer": row["gold"]} for number, row in enumerate(rows)]
    plan = {"rounds": 1, "samples": 1, "labels": labels, "kind": "text", "reader": False}
    with without_report():
        evaluate(Recorded(script, model_name=model), questions, out=out, **plan)
    folder = RunFolder(out)
    return Recording(folder, folder.chains())


@pytest.mark.parametrize("task", ["law_finance", "law_topic", "toxicity_de", "column_types", "mmlu"])
def test_the_choice_on_200_rows_holds_on_the_others(task, tmp_path):
    rows = data(f"labels/{task}.jsonl.gz")
    prices = prices_for(task)
    labels = sorted({row["gold"] for row in rows})
    recordings = [recording_of(model, rows, labels, tmp_path / model) for model in prices]
    questions = finished_questions(recordings)
    trials = replay_all(candidates_of(recordings, prices), questions)
    rule = rule_for(trials, Wishes(), len(prices))
    dearest = [each for each in trials if each.setting.is_one_call][-1]

    losses, shares = [], []
    for seed in range(50):
        seen = random.Random(seed).sample(list(questions), 200)
        parts = weights(seen)
        rest = weights(questions.keys() - set(seen))
        chosen = rule.choose([each.on(parts) for each in trials]).on(rest)
        losses.append(100 * (dearest.on(rest).accuracy - chosen.accuracy))
        shares.append(chosen.dollars / dearest.on(rest).dollars)
    print(f"{task}: loses {fmean(losses):.2f} points, at {fmean(shares):.0%} of the dearest model's cost")
    assert fmean(losses) <= 1.5
    assert task != "law_finance" or fmean(shares) <= 0.25
