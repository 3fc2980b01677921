"""How often the bound of `audit` is below the truth, on public labels. Two cheap models must agree."""

import json

import pytest
from scipy.stats import binom

from helpers import data, write_rows
from think_twice.runs.audit.bound import upper_bound
from think_twice.runs.batch.checks import SAMPLE, checks_of
from think_twice.runs.batch.questions import Question

pytestmark = pytest.mark.real

AUDITS = 1000
HOSTED = ("gpt-4o-mini-2024-07-18", "gemini-2.0-flash")
MODELS = {
    "law_finance": HOSTED,
    "law_topic": HOSTED,
    "toxicity_de": HOSTED,
    "column_types": ("gpt-4o-mini", "llama-3.1-70b"),
    "mmlu": ("gpt-4o-mini", "llama3.1-70b"),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_bound_holds_in_95_audits_of_100(name, command, tmp_path):
    gold, outcomes = {}, {}
    for number, row in enumerate(data(f"labels/{name}.jsonl.gz")):
        first, second = (row["answers"][model][0] for model in MODELS[name])
        agreement = "unanimous" if first == second else "split"
        gold[str(number)] = row["gold"]
        outcomes[str(number)] = {"key": first, "agreement": agreement, "error": None}
    questions = [Question(id_, None, [{"role": "user"}]) for id_ in gold]
    wrong = {id_ for id_ in gold if outcomes[id_]["key"] != gold[id_]}

    misses, bounds = 0, []
    for seed in range(AUDITS):
        checks = checks_of(questions, outcomes, has_labels=True, sample=None, seed=str(seed))
        accepted = {id_ for id_, check in checks.items() if check in (None, SAMPLE)}
        sampled = {id_ for id_, check in checks.items() if check == SAMPLE}
        truth = len(accepted & wrong) / len(accepted)
        bounds.append(upper_bound(len(sampled & wrong), len(sampled)))
        misses += truth > bounds[-1]
    assert misses <= binom.ppf(0.99, AUDITS, 0.05)

    # The command gives the same bound from the last of those sheets, checked with the publisher's labels.
    rows = [
        outcomes[id_] | {"check": check, "decision": gold[id_] if check else None}
        for id_, check in checks.items()
    ]
    result = command("audit", write_rows(tmp_path / "sheet.jsonl", rows), "--json")
    counts = json.loads(result.stdout)
    assert (counts["accepted"], counts["upper"]) == (len(accepted), bounds[-1]), result.stderr
    median = sorted(bounds)[AUDITS // 2]
    print(f"{name}: {len(accepted)} accepted, {len(sampled)} sampled, {truth:.1%} wrong")
    print(f"  median bound {median:.1%}, below the truth in {misses} of {AUDITS}")
