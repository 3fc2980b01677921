"""All of a run's figures, as summary.json holds them."""

from think_twice.evaluation.analysis.recommend import recommend
from think_twice.evaluation.analysis.replay import Chains
from think_twice.evaluation.analysis.rounds import Json, analyse
from think_twice.evaluation.analysis.verdict import verdict
from think_twice.evaluation.plan import Plan


def summarise(plan: Plan, chains: Chains, budget: int | None = None) -> Json:
    rounds = plan["rounds"]
    benchmarks = {
        name: analyse({chain: each for chain, each in chains.items() if chain.benchmark == name}, rounds)
        for name in plan["datasets"]
    }
    overall = analyse(chains, rounds) if len(benchmarks) > 1 else dict(*benchmarks.values())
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
        "recommendation": recommend(chains, rounds, budget),
    }
