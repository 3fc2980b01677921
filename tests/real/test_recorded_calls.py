"""What `confirm_tools` is worth, on recorded tool calls through a real agent."""

from functools import cache
from itertools import permutations, product

import pytest
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from helpers import data, reply
from real.recordings import percent
from think_twice import ThinkTwiceMiddleware
from think_twice.testing import ScriptedModel

pytestmark = pytest.mark.real


def agent_with(names, *, two_models=False):
    """Gives a function of a proposal and a blind look, which says whether the proposal's calls ran."""
    looks, ran = [], []

    def script(prompt):
        is_a_look = prompt[-1].response_metadata.get("sample", {}).get("role") == "second_opinion"
        if prompt[-1].type == "tool" or not looks[is_a_look]:
            return "That is all."
        calls = [
            {"name": name, "args": args, "id": str(n)} for n, (name, args) in enumerate(looks[is_a_look])
        ]
        return reply("", tool_calls=calls)

    def runs(proposal, look):
        looks[:], ran[:] = (proposal, look), ()
        agent.invoke({"messages": "Q"})
        return bool(ran)

    schema = {"type": "object", "properties": {}}
    tools = [StructuredTool(name=name, args_schema=schema, func=lambda **_: ran.append(1)) for name in names]
    other = two_models and ScriptedModel(script)
    ours = ThinkTwiceMiddleware(confirm_tools=list(names), when=False, max_chains=2, second_opinion=other)
    agent = create_agent(ScriptedModel(script), tools, middleware=[ours])
    return runs


def figures(name, outcomes):
    """Each outcome is whether a proposal was right, and whether it ran."""
    proposed, confirmed = percent(right for right, _ in outcomes), percent(r for r, ran in outcomes if ran)
    wrong, right = (percent(not ran for grade, ran in outcomes if grade == each) for each in (False, True))
    print(
        f"{name}: {proposed}% of {len(outcomes)} proposals are right, and {confirmed}% of the confirmed. "
        f"Held back: {wrong}% of the wrong, {right}% of the right."
    )
    return proposed, confirmed, wrong


def outcomes_of(row, two_models):
    names = {name for calls in row["calls"] for name, _ in calls}
    runs = agent_with(names, two_models=two_models) if names else None

    @cache  # Most models make the same calls.
    def did_run(first, second):
        return runs(row["calls"][first], [] if second is None else row["calls"][second])

    models = {name: replies for name, replies in row["replies"].items() if "claude" not in name}
    for main, other in product(models, repeat=2):
        (first, is_right), (second, _) = models[main][0], models[other][1]
        if (main != other) == two_models and first is not None:
            yield is_right, did_run(first, second)


@pytest.mark.parametrize(("two_models", "least_right", "least_held"), [(False, 92, 40), (True, 96, 70)])
def test_a_blind_look_holds_back_wrong_calls(two_models, least_right, least_held):
    outcomes = [each for row in data("calls_rerun.jsonl.gz") for each in outcomes_of(row, two_models)]
    _, confirmed, held = figures("Two models" if two_models else "One model", outcomes)
    assert confirmed >= least_right
    assert held >= least_held


def test_in_a_hard_task_a_confirmed_call_is_still_often_wrong():
    outcomes = []
    for row in data("calls_airline.jsonl.gz"):
        names = {call["name"] for trial in row["trials"] for call in trial["calls"]}
        runs = agent_with(names) if names else None
        for trial, other in permutations(row["trials"], 2):
            others = [(call["name"], call["args"]) for call in other["calls"]]
            for call in (each for each in trial["calls"] if not each["error"]):  # Those changed nothing.
                # Trials are whole conversations, so the look is the same call if the other ever made it.
                proposal = (call["name"], call["args"])
                outcomes.append(
                    (call["in_gold"], runs([proposal], [proposal] if proposal in others else others))
                )
    proposed, confirmed, _ = figures("Airline", outcomes)
    assert proposed + 10 < confirmed < 80
