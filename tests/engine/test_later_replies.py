"""Whatever a later round says, the user gets an answer that stands alone."""

import json
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel

import callers
from callers import graph
from helpers import ROOT, Mode, boxed, calls, re_ask, read_rows, round_of
from think_twice import ThinkTwiceMiddleware, create_think_twice
from think_twice.testing import ScriptedModel

SYNC = Mode(is_async=False)
CASES = read_rows(ROOT / "tests/cases/later-replies.jsonl")
WORKED = "360 = 2^3 × 3^2 × 5, so it has 4 × 3 × 2 divisors.\n\nThe answer is \\boxed{24}."
LETTER = (
    "Dear customer,\n\nYour parcel left our warehouse on Monday and should reach you by Friday. "
    "If it does not, reply to this message and we will send another.\n\nKind regards,\nSupport"
)
PATCH = "The previous draft is fine, except that Friday should be Thursday."


def model_of(first, later, whole=None):
    def script(prompt):
        if round_of(prompt) == 1:
            return first
        return whole if whole and "complete answer" in prompt[-1].text else later

    return ScriptedModel(script)


def check(case, entry_point, mode):
    model = model_of(case["first"], case["later"], case.get("whole", case["first"]))
    text, record = entry_point(mode, model, case.get("question", "Q"))
    assert text == record["answer"]
    if case["kind"] == "correction":
        assert case["value"] in text
        assert text != case["first"]
    else:
        assert text == case.get("whole", case["first"]), case["later"]
    if case["kind"] in ("remark", "patch"):
        assert not any(re_ask(case["later"]) in prompt[-1].text for prompt in model.prompts)


@pytest.mark.parametrize("name", ["later-replies", "later-replies-2", "later-replies-3"])
def test_the_cases(name):
    playing = SimpleNamespace(model=None)
    one_graph = create_think_twice(RunnableLambda(lambda prompt: playing.model.invoke(prompt)))

    def entry_point(mode, model, question):
        playing.model = model
        output = one_graph.invoke({"messages": question})
        return output["messages"][-1].text, output["think_twice"]

    for case in read_rows(ROOT / f"tests/cases/{name}.jsonl"):
        check(case, entry_point, SYNC)


@pytest.mark.parametrize("entry_point", callers.VOTERS)
def test_each_kind_in_every_entry_point(entry_point, mode):
    for case in {case["kind"]: case for case in CASES}.values():
        check(case, entry_point, mode)


def test_an_endorsement_agrees_and_the_record_keeps_its_words():
    text, record = graph(SYNC, ScriptedModel([WORKED, "Yes, that is correct."]))
    assert (text, record["stop_reason"], record["agreement"]) == (WORKED, "converged", "unanimous")
    last = record["rounds"][1]
    assert (last["answer"], last["said"], last["endorsed"]) == (WORKED, "Yes, that is correct.", True)


def test_the_latest_agreeing_reply_that_stands_alone_is_returned():
    script = [WORKED, f"Count the exponents: {boxed(24)}", f"My previous answer was correct: {boxed(24)}."]
    assert graph(SYNC, ScriptedModel(script), converge_after=3)[0] == script[1]


def test_a_return_to_an_older_answer_gives_that_reply():
    script = [WORKED, boxed(18), f"My previous answer was wrong. It is {boxed(24)}."]
    text, record = graph(SYNC, ScriptedModel(script), max_rounds=3)
    assert (text, record["key"], record["agreement"]) == (WORKED, "24", "split")


def test_a_patch_asks_once_for_the_whole_and_is_appended_if_that_never_comes():
    model = model_of(LETTER, PATCH)
    text, record = graph(SYNC, model)
    assert (text, record["agreement"], len(model.prompts)) == (f"{LETTER}\n\n{PATCH}", "split", 3)
    assert model.prompts[1][-1].text == "Q" + re_ask(LETTER)
    added = model.prompts[2][-1].text.removeprefix("Q" + re_ask(LETTER))
    assert (added.count("."), "complete answer" in added) == (1, True)


def test_an_unclear_remark_is_no_agreement():
    text, record = graph(SYNC, model_of(LETTER, "What would you like me to change?"))
    assert (text, record["agreement"]) == (LETTER, "split")
    assert [each["status"] for each in record["rounds"]] == ["complete", "remark", "remark"]


@pytest.mark.parametrize(
    "later",
    [
        "The same, but urgent should be true.",
        "On reflection the ticket is about a late parcel and not about a payment, so shipping fits it "
        "better, and nothing in the customer's message suggests that it is urgent.",
        '```json\n{"urgent": false, "label": "billing"}\n```',
    ],
)
def test_json_stays_json(later):
    text, _ = graph(SYNC, model_of('{"label": "billing", "urgent": false}', later))
    assert json.loads(text) == {"label": "billing", "urgent": False}


def test_a_bare_label_stays_bare():
    assert graph(SYNC, model_of("billing", "Label: billing"))[0] == "billing"


def test_a_verifier_never_sees_a_remark_and_may_accept_a_restated_answer():
    seen, restated = [], f"My previous answer was correct: {boxed(24)} divisors."
    model = ScriptedModel([WORKED, "What should I change?", restated])
    text, _ = graph(SYNC, model, verify=lambda answer, _: seen.append(answer) or answer == restated)
    assert (text, seen) == (restated, [WORKED, restated])


def test_remarks_win_no_vote():
    text, record = callers.ensemble(SYNC, model_of(WORKED, "Yes, that is correct."), max_chains=4)
    assert (text, record["votes"]) == (WORKED, [{"key": "24", "count": 2, "chains": [1, 2]}])


class Reply(BaseModel):
    status: str
    body: str


@pytest.mark.parametrize(
    ("later", "result", "agreement"),
    [
        ({"body": "Yes, the previous answer is correct."}, {}, "unanimous"),
        ({"body": PATCH}, {}, "split"),
        ({"status": "sent", "body": "My previous answer is correct."}, {}, "split"),
        ({"status": "confirmed"}, {"status": "confirmed"}, "settled"),
    ],
)
def test_a_remark_fills_no_structured_field(later, result, agreement):
    first = {"status": "pending", "body": LETTER}
    model = model_of(calls("Reply", **first), calls("Reply", **first | later))
    agent = create_agent(model, middleware=[ThinkTwiceMiddleware()], response_format=ToolStrategy(Reply))
    output = agent.invoke({"messages": "Q"})
    assert output["structured_response"] == Reply(**first | result)
    assert output["messages"][-1].response_metadata["think_twice"]["agreement"] == agreement
