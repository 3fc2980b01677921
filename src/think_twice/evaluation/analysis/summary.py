"""All of a run's figures, as summary.json holds them."""

from think_twice.evaluation.analysis.recommend import recommend
from think_twice.evaluation.analysis.replay import Chains, Recording
from think_twice.evaluation.analysis.rounds import Json, analyse
from think_twice.evaluation.analysis.verdict import verdict
from think_twice.evaluation.folder import RunFolder


def summarise(folder: RunFolder, chains: Chains, budget: int | None, seconds: float | None) -> Json:
    plan, recording = folder.plan, Recording(folder)
    rounds = plan["rounds"]
    benchmarks = {
        name: analyse({id_: each for id_, each in chains.items() if id_.benchmark == name}, rounds, recording)
        for name in plan["datasets"]
    }
    overall = analyse(chains, rounds, recording) if len(benchmarks) > 1 else dict(*benchmarks.values())
    # An average over fewer benchmarks in a later round would look like a change in accuracy.
    reached = min((len(each["rounds"]) for each in benchmarks.values() if each["rounds"]), default=0)
    overall["rounds"] = overall["rounds"][:reached]
    return {
        "model": plan["settings"]["model"],
        "verdict": verdict(overall["rounds"]),
        "missing_rounds": sum(rounds - len(results) for results in chains.values()),
        "tokens_are_estimated": any(result["estimated"] for results in chains.values() for result in results),
        "benchmarks": benchmarks,
        "average": overall,
        "recommendation": recommend(chains, recording, budget, seconds),
    }
