"""Each reply is read once, and whatever a later round says, the user gets an answer that stands alone."""

import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver

import callers
from callers import ensemble, graph, runnable
from helpers import ROOT, Crash, Mode, boxed, chain_of, re_ask, read_rows, reply, round_of, thread
from think_twice import ThinkTwiceMiddleware, create_think_twice, create_think_twice_ensemble
from think_twice.testing import ScriptedModel

SYNC = Mode(is_async=False)
CASES = read_rows(ROOT / "tests/cases/later-replies.jsonl")
WORKED = "360 = 2^3 × 3^2 × 5, so it has 4 × 3 × 2 divisors.\n\nThe answer is \\boxed{24}."
LETTER = (
    "Dear customer,\n\nYour parcel left our warehouse on Monday and should reach you by Friday. "
    "If it does not, reply to this message and we will send another.\n\nKind regards,\nSupport"
)
PATCH = "The previous draft is fine, except that Friday should be Thursday."
SYDNEY, CANBERRA = "Most people would name Sydney here.", "It is not the largest city, but Canberra."
AGAIN = "Parliament sits in Canberra, so that one."


def city(text):
    return next((name for name in ("Canberra", "Sydney") if name in text), None)


def failing(text):
    raise OSError("down")


def model_of(first, later, whole=None, **settings):
    def script(prompt):
        if round_of(prompt) == 1:
            return first
        return whole if whole and "complete answer" in prompt[-1].text else later

    return ScriptedModel(script, **settings)


class Calls(BaseCallbackHandler):
    def __init__(self):
        self.of_the_reader = []

    def on_chat_model_start(self, serialized, messages, tags, **kwargs):
        if "think-twice:reader" in tags:
            self.of_the_reader.append(messages[0])


@pytest.mark.parametrize("entry_point", callers.ALL)
def test_the_reader_finds_the_answer_and_its_earliest_reply_is_returned(entry_point, mode):
    read = []
    model = ScriptedModel([SYDNEY, CANBERRA, AGAIN], reading=lambda text: read.append(text) or city(text))
    text, record = entry_point(mode, model)
    assert (text, record["key"], sorted(read)) == (CANBERRA, "canberra", sorted([SYDNEY, CANBERRA, AGAIN]))
    assert record["usage"]["output_tokens"] == len(f"{SYDNEY} {CANBERRA} {AGAIN}".split()) + 3
    assert len(model.prompts) == 3


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ([WORKED, boxed(24)], {}),
        ([LETTER, LETTER.replace("\n\n", "\n")], {}),
        (["Billing.", "**billing**"], {}),
        ([SYDNEY], {"max_rounds": 1}),
        ([CANBERRA, AGAIN], {"key": city}),
        ([CANBERRA, AGAIN], {"agree": lambda a, b: True}),
    ],
)
def test_the_reader_is_asked_only_when_a_comparison_needs_it(script, options):
    text, record = graph(SYNC, ScriptedModel(script, reading=failing), **options)
    assert (text, [each for each in record["rounds"] if "reader" in each]) == (script[0], [])


def test_the_reader_sees_one_reply_and_the_last_question_and_is_never_streamed(mode):
    calls, model = Calls(), ScriptedModel([CANBERRA, AGAIN], reading=city)
    history = [SystemMessage("SYSTEM"), HumanMessage("OLD"), AIMessage("EARLIER"), HumanMessage("Capital?")]
    program = create_think_twice(model, stream_drafts=True)
    streamed = mode.messages(program, {"messages": history}, {"callbacks": [calls]})
    assert "".join(each.text for each in streamed) == CANBERRA + AGAIN + CANBERRA
    seen = ["\n".join(each.text for each in prompt) for prompt in calls.of_the_reader]
    assert [(CANBERRA in each, AGAIN in each, "Capital?" in each) for each in seen] == [
        (False, True, True),
        (True, False, True),
    ]
    assert not any(word in each for each in seen for word in ("SYSTEM", "OLD", "EARLIER"))


def test_the_reader_sees_the_question_as_a_later_guardrail_left_it():
    @wrap_model_call
    def redact(request, handler):
        [message] = request.messages
        return handler(
            request.override(
                messages=[message.model_copy(update={"content": message.text.replace("4711", "*")})]
            )
        )

    calls, model = Calls(), ScriptedModel([CANBERRA, AGAIN], reading=city)
    agent = create_agent(model, middleware=[ThinkTwiceMiddleware(), redact])
    agent.invoke({"messages": "My PIN is 4711. Capital?"}, {"callbacks": [calls]})
    assert (len(calls.of_the_reader), "4711" in repr(calls.of_the_reader)) == (2, False)


def test_another_model_may_read():
    model, reader = ScriptedModel([CANBERRA, AGAIN], reading=failing), ScriptedModel([], reading=city)
    assert graph(SYNC, model, reader=reader)[1]["agreement"] == "repeated"


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({"reading": failing}, {}),
        ({"reading": failing}, {"on_error": "raise"}),
        ({}, {"reader": False}),
        ({"reading": lambda text: "Melbourne" if "Sydney" in text else "Perth"}, {}),
        ({"reading": lambda text: " ".join([text] * 6)}, {}),
    ],
    ids=["fails", "fails under raise", "is off", "invents", "is long"],
)
def test_without_a_good_reading_the_earlier_reply_stays(settings, options):
    model = ScriptedModel([SYDNEY, CANBERRA], **settings)
    text, record = graph(SYNC, model, **options)
    assert (text, record["agreement"], record["key"]) == (SYDNEY, "unknown", None)


def test_an_essay_is_not_replaced_by_another():
    text, record = graph(SYNC, ScriptedModel([LETTER, LETTER.replace("Friday", "the end of the week")]))
    assert (text, record["agreement"], record["key"]) == (LETTER, "unknown", None)


def test_an_answer_replaces_a_reply_that_gave_none():
    assert (
        graph(SYNC, ScriptedModel(["I cannot say without more.", CANBERRA, AGAIN], reading=city))[0]
        == CANBERRA
    )


@pytest.mark.parametrize("build", [create_think_twice, None])
def test_a_reading_is_saved_like_any_paid_call(mode, build):
    def reading(text):
        read.append(text)
        if len(read) == 2:
            raise Crash
        return city(text)

    read, model, saver = (
        [],
        ScriptedModel([CANBERRA, AGAIN], reading=lambda text: reading(text)),
        InMemorySaver(),
    )
    ours = [ThinkTwiceMiddleware()]
    program = (
        build(model, checkpointer=saver)
        if build
        else create_agent(model, middleware=ours, checkpointer=saver)
    )
    with pytest.raises(Crash):
        mode.invoke(program, {"messages": "Q"}, thread())
    assert mode.invoke(program, None, thread())["messages"][-1].text == CANBERRA
    assert read == [AGAIN, CANBERRA, CANBERRA]


@pytest.mark.parametrize("reader", ["right", "failing", "none"])
def test_no_remark_or_patch_is_returned(reader):
    for case in (each for each in CASES if each["kind"] in ("remark", "patch")):
        readings = {"right": lambda text, case=case: None if text == case["later"] else text}
        model = model_of(case["first"], case["later"], reading=readings.get(reader, failing))
        text, record = runnable(
            SYNC, model, case.get("question", "Q"), reader=False if reader == "none" else None
        )
        assert (text, record["agreement"] in ("split", "unknown")) == (case["first"], True), case["later"]
        assert not any(re_ask(case["later"]) in prompt[-1].text for prompt in model.prompts)


def test_a_correction_and_a_completed_patch_are_returned():
    for case in (each for each in CASES if each["kind"] in ("correction", "patch", "restates")):

        def reading(text, case=case):
            if text != case["later"]:
                return text
            return {"correction": case.get("value"), "restates": case["first"]}.get(case["kind"])

        model = model_of(case["first"], case["later"], case.get("whole"), reading=reading)
        expected = case.get("whole") or case["later" if case["kind"] == "correction" else "first"]
        assert runnable(SYNC, model, case.get("question", "Q"))[0] == expected


def test_a_patch_asks_for_the_whole_and_is_never_glued_on():
    model = model_of(LETTER, PATCH)
    text, record = graph(SYNC, model)
    assert (text, record["agreement"]) == (LETTER, "split")
    assert [each["status"] for each in record["rounds"]] == ["complete", "remark", "remark"]
    assert model.prompts[1][-1].text == "Q" + re_ask(LETTER)
    added = model.prompts[2][-1].text.removeprefix("Q" + re_ask(LETTER))
    assert (added.count("."), "complete answer" in added) == (1, True)


def test_a_return_to_an_older_answer_gives_its_earliest_reply():
    text, record = graph(
        SYNC, ScriptedModel([WORKED, boxed(18), f"I was wrong. It is {boxed(24)}."]), max_rounds=3
    )
    assert (text, record["key"], record["agreement"]) == (WORKED, "24", "split")


@pytest.mark.parametrize(
    "later",
    [
        "The same, but urgent should be true.",
        boxed("shipping"),
        '{"previous_answer_correct": true}',
        "[1]",
        '```json\n{"urgent": false, "label": "billing"}\n```',
    ],
)
def test_json_stays_json(later):
    text, _ = graph(SYNC, model_of('{"label": "billing", "urgent": false}', later))
    assert json.loads(text) == {"label": "billing", "urgent": False}


def test_a_correction_of_bare_json_is_bare_too():
    text, _ = graph(SYNC, model_of('{"total": 1}', 'Corrected:\n```json\n{"total": 2}\n```'))
    assert text == '{"total": 2}'


@pytest.mark.parametrize("entry_point", [ensemble, runnable])
@pytest.mark.parametrize("option", ["second_opinion", "escalate_to"])
def test_another_models_json_wins_a_vote_as_bare_as_the_main_models(entry_point, option):
    model = ScriptedModel(['{"total": 1}', '{"total": 3}'])
    other = ScriptedModel(lambda _: '```json\n{"total": 2}\n```')
    others = {option: [other, other], "max_chains": 3}
    if option == "escalate_to":
        others = {option: other, "max_chains": 2}
    text, record = entry_point(SYNC, model, max_rounds=1, **others)
    assert text == record["answer"] == '{"total": 2}'


PROGRAM = "```python\ndef square(n):\n    return n * n\n```"
DISTANCE = "Ten an hour, for half an hour.\n\nThe answer is 5 km."


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (PROGRAM, "The answer is 25."),
        (PROGRAM, "Verdict: correct"),
        (DISTANCE, "Verdict: correct"),
        ("B) 15.8", "15.8"),
        (DISTANCE, "Answer: unchanged"),
        (DISTANCE, "5"),
        ("5", "Final answer: Yes"),
        ("The answer is Canberra.", "GRADE: pass"),
        ("(a) \\boxed{3}\n\n(b) \\boxed{7}", "\\boxed{7}"),
    ],
)
def test_a_sure_key_of_another_sort_replaces_nothing(first, later):
    text, record = graph(SYNC, model_of(first, later))
    assert (text, record["agreement"] in ("split", "unknown")) == (first, True)


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (DISTANCE, "7 km"),
        (SYDNEY, "Answer: Canberra"),
        ("Verdict: pass", "Verdict: fail"),
        ("spam", "Label: ham"),
    ],
)
def test_a_short_sure_key_of_the_same_sort_is_a_correction(first, later):
    assert (
        graph(SYNC, model_of(first, later, reading=lambda text: city(text) if text == SYDNEY else text))[0]
        == later
    )


@pytest.mark.parametrize("has_opinion", [False, True])
def test_a_misread_first_reply_stays(has_opinion):
    model = ScriptedModel([CANBERRA, SYDNEY], reading=lambda text: "Sydney" if text == SYDNEY else "The ACT")
    text, record = graph(SYNC, model, second_opinion=has_opinion and ScriptedModel([SYDNEY]))
    assert (text, record["agreement"]) == (CANBERRA, "unknown")


@pytest.mark.parametrize(("later", "is_returned"), [(boxed(12), False), (boxed(13), True)])
def test_after_a_misreading_only_a_value_that_was_never_mentioned_is_a_change(later, is_returned):
    model = ScriptedModel(["That leaves her with 12 of them.", later, later], reading=lambda _: "99")
    assert (graph(SYNC, model)[0] == later) == is_returned


def test_a_vote_returns_an_essay_before_a_reply_without_an_answer():
    essay, apology = "The sea shapes the weather. " * 12, "Sorry, I cannot help."
    model = ScriptedModel(
        lambda prompt: essay if chain_of(prompt) == 2 else apology,
        reading=lambda text: None if text == apology else text,
    )
    assert ensemble(SYNC, model, max_chains=2)[0] == essay.strip()


@pytest.mark.parametrize("build", [create_think_twice, create_think_twice_ensemble])
def test_a_reply_that_is_only_a_picture_is_returned(build):
    picture = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    output = build(ScriptedModel(lambda _: AIMessage([picture]))).invoke({"messages": "Draw a fox."})
    assert (output["messages"][-1].content, output["think_twice"]["agreement"]) == ([picture], "unknown")


def test_a_verifiers_acceptance_outranks_the_rest():
    text, record = graph(
        SYNC, ScriptedModel([LETTER, "Friday."], reading=failing), verify=lambda a, _: len(a) < 9
    )
    assert (text, record["agreement"]) == ("Friday.", "settled")


def test_a_rejected_essay_makes_way_for_its_revision():
    drafts = [LETTER, LETTER.replace("Friday", "Thursday"), LETTER.replace("Friday", "Wednesday")]
    model = ScriptedModel(drafts)
    assert graph(SYNC, model, verify=lambda answer, _: "Wednesday" in answer)[0] == drafts[2]
    assert model.prompts[2][-1].text == "Q" + re_ask(drafts[1])


@pytest.mark.parametrize("later", ["3 </answer>", "<answer> 3", "The answer is 3 </answer>"])
def test_a_tag_that_our_prompt_provoked_is_removed(later):
    text, record = graph(SYNC, model_of("2", later))
    assert ("answer>" in text, record["key"]) == (False, "3")


def test_an_undocumented_ending_may_be_a_first_answer_but_replaces_none():
    text, record = graph(
        SYNC, ScriptedModel([reply("1", finish="odd"), reply("2", finish="odd")]), max_rounds=2
    )
    assert (text, [each["status"] for each in record["rounds"]]) == ("1", ["complete", "truncated"])


@pytest.mark.parametrize(
    ("answers", "counts"),
    [
        (["5", "5 km", "5 m"], [1, 1, 1]),
        (["$5", "5", "€5"], [2, 1]),
        ([f"The answer is 42, so the pupil is {each}" for each in ("right", "wrong", "wrong")], [2, 1]),
        (["01220", "1220", "1220"], [2, 1]),
        (["Answer: A, C", "Answer: C and A", "Answer: B"], [2, 1]),
        (
            [
                f"The reference answer is 42.\nVerdict: {each}"
                for each in ("correct", "incorrect", "incorrect")
            ],
            [2, 1],
        ),
        ([CANBERRA, SYDNEY, AGAIN], [2, 1]),
    ],
)
def test_a_vote_compares_keys_alone(answers, counts):
    model = ScriptedModel(
        lambda prompt: answers[chain_of(prompt) - 1], reading=lambda text: city(text) or text.split()[-1]
    )
    _, record = ensemble(SYNC, model, max_chains=3, lead=3, max_rounds=1)
    assert ([each["count"] for each in record["votes"]], record["agreement"]) == (counts, "split")


def test_a_model_that_is_only_a_function_can_read_too():
    model = RunnableLambda(
        lambda prompt: AIMessage("Canberra" if prompt[0].type == "system" else script.pop(0))
    )
    script = [CANBERRA, AGAIN]
    assert graph(SYNC, model)[1]["agreement"] == "repeated"
