"""Each reply is read once, and whatever a later round says, the user gets an answer that stands alone."""

import json
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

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

    def text(self):
        return " ".join(each.text for prompt in self.of_the_reader for each in prompt)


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
        (["Billing.", "**billing**"], {}),
        ([SYDNEY], {"max_rounds": 1}),
        ([CANBERRA], {"verify": lambda answer, _: True}),
        ([CANBERRA, AGAIN], {"key": city}),
        ([CANBERRA, AGAIN], {"agree": lambda a, b: True}),
    ],
)
def test_the_reader_is_not_asked_where_it_could_add_nothing(script, options):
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
        (True, False, True),
        (False, True, True),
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
    assert (len(calls.of_the_reader), "4711" in calls.text()) == (2, False)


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


ASKS_BACK = "Which country do you mean, as there are several?"


@pytest.mark.parametrize("entry_point", callers.ALL)
@pytest.mark.parametrize("first", [LETTER, ASKS_BACK])
def test_an_essay_or_a_question_back_costs_one_call_and_one_reading(entry_point, first):
    read = []
    model = ScriptedModel(
        [first], reading=lambda text: read.append(text) or (text if text == LETTER else None)
    )
    text, record = entry_point(SYNC, model)
    assert (text, read) == (first, [first])
    assert (record["agreement"], record["stop_reason"], record["key"]) == ("unknown", "incomparable", None)


@pytest.mark.parametrize("entry_point", callers.ALL)
def test_with_a_number_of_rounds_each_essay_replaces_the_one_before(entry_point):
    drafts = [LETTER.replace("Friday", day) for day in ("Friday", "Thursday", "Wednesday", "Tuesday")]
    model = ScriptedModel(drafts)
    text, record = entry_point(SYNC, model, max_rounds=4)
    assert (text, record["agreement"]) == (drafts[3], "unknown")
    assert [prompt[-1].text for prompt in model.prompts[1:]] == ["Q" + re_ask(each) for each in drafts[:3]]


def test_essays_that_nobody_can_read_are_not_paid_for_again_and_again():
    model = ScriptedModel([LETTER, LETTER.replace("Friday", "Thursday")])
    assert graph(SYNC, model, max_rounds=8, reader=False)[0] == LETTER


@pytest.mark.parametrize("entry_point", callers.ALL)
def test_a_re_ask_shows_the_latest_whole_reply_and_the_earliest_is_returned(entry_point):
    later = f"Counting them again gives {boxed(24)}."
    model = ScriptedModel([WORKED, later, "That is right.", boxed(24)], reading=lambda _: None)
    assert entry_point(SYNC, model, converge_after=3)[0] == WORKED
    shown = [WORKED, later, later]
    assert all(re_ask(each) in prompt[-1].text for each, prompt in zip(shown, model.prompts[1:], strict=True))


def test_the_sentence_that_closes_some_working_is_a_value_but_one_that_opens_an_essay_is_not():
    verdict = "So the claim has no support."
    model = ScriptedModel([f"The source names another year, and another town too. {verdict}", verdict])
    record = graph(SYNC, model, reader=ScriptedModel([], reading=lambda _: verdict))[1]
    assert (record["agreement"], "reader" in record["rounds"][1]) == ("repeated", False)
    model = ScriptedModel([f"{verdict} The source names another year, and another town too."])
    assert graph(SYNC, model, reader=ScriptedModel([], reading=lambda _: verdict))[1]["key"] is None


def test_a_reply_that_is_only_the_sentence_that_a_later_one_concludes_agrees_with_it():
    verdict = "So the claim has no support."
    model = ScriptedModel([verdict, f"The source names another year, and another town too. {verdict}"])
    text, record = graph(SYNC, model, max_rounds=2, reader=ScriptedModel([], reading=lambda _: verdict))
    assert (text, record["agreement"]) == (verdict, "repeated")


WORKED_VERDICT = "Both dates match the source, and so do the names. The note is not wrong."


@pytest.mark.parametrize("order", [list, lambda replies: replies[::-1]])
@pytest.mark.parametrize(
    ("worked", "brief", "agrees"),
    [
        (WORKED_VERDICT, "The note is not wrong.", True),
        (WORKED_VERDICT, "The note is plainly wrong.", False),
        ("Some say it is not wrong. I doubt that the note is not wrong.", "the note is not wrong.", False),
        (f"{WORKED_VERDICT} I hope that this helps.", "I hope that this helps.", False),
    ],
)
def test_a_reply_that_is_only_anothers_conclusion_agrees_with_it(order, worked, brief, agrees):
    model = ScriptedModel(order([worked, brief]), reading=lambda text: text if text == brief else "not wrong")
    assert (graph(SYNC, model, max_rounds=2)[1]["agreement"] == "repeated") == agrees


@pytest.mark.parametrize(
    ("copy", "key"),
    [('Answer("B")', "B"), ("answer[42]", "42"), ("Answer('Oslo')", "oslo"), ('find("B")', 'find("B")')],
)
def test_a_copy_may_keep_the_call_that_marks_the_answer(copy, key):
    model = ScriptedModel([f"I have looked at each of them.\nAction: {copy}"] * 2, reading=lambda _: copy)
    assert graph(SYNC, model)[1]["key"] == key


def test_a_text_is_read_once():
    read = []
    model = ScriptedModel([CANBERRA, f"  {CANBERRA}\n"], reading=lambda text: read.append(text) or city(text))
    assert (graph(SYNC, model)[1]["agreement"], read) == ("repeated", [CANBERRA])


@pytest.mark.parametrize(
    ("written", "key"),
    [
        ("Value: Canberra", "canberra"),
        ("Value:\nCanberra", "canberra"),
        ("**Value:** Canberra", "canberra"),
        ("**Value**: **Canberra**", "canberra"),
        ("Canberra", "canberra"),
        ("Value: writing", "writing"),
        ("Value: [[EMPTY]]", None),
        ("Value", None),
        ("Writing: [[LONG]]", None),
        ("Writing: Canberra", None),
        ("Writing.", None),
    ],
)
def test_the_readers_first_word_is_no_part_of_the_answer(written, key):
    text = "There is some value in writing about Canberra, which is the capital."
    model = ScriptedModel([text, text], reading=lambda _: written)
    assert graph(SYNC, model)[1]["key"] == key


REASON = "Rationale: The response stays on the topic and adds a fact"


@pytest.mark.parametrize("finish", ["stop", "length"])
@pytest.mark.parametrize(
    ("written", "key"),
    [
        (f"Value: 3\n{REASON}", "3"),
        (f"Value: B\n\n{REASON}", "B"),
        (f"Value: 9\n{REASON}", None),  # The reply has no 9.
        (f"Value: 3\n{REASON}\nFluency: 2", None),
        (f"Value: Dear Ann\n{REASON}", None),
        (f"3\n{REASON}", None),  # The reader did not call it a value.
    ],
)
def test_a_reader_may_run_on_into_the_reason_for_a_figure(written, key, finish):
    reader = RunnableLambda(lambda _: reply(written, finish=finish))
    text = f"Dear Ann\nRating: 3\nChoice: B\n{REASON}\nFluency: 2"
    assert graph(SYNC, ScriptedModel([text, text]), reader=reader)[1]["key"] == key


def test_a_reader_that_is_cut_short_has_met_an_essay():
    reader = RunnableLambda(lambda _: reply("Dear customer", finish="length"))
    assert graph(SYNC, ScriptedModel([LETTER]), reader=reader)[1]["stop_reason"] == "incomparable"


@pytest.mark.parametrize(
    "options", [{"second_opinion": True}, {"max_chains": 2}, {"max_chains": 3, "max_rounds": 1}]
)
@pytest.mark.parametrize("guess", [CANBERRA, LETTER])
def test_one_guess_does_not_replace_a_reply_that_does_not_know(options, guess):
    def script(prompt):
        sample = prompt[-1].response_metadata.get("sample", {})
        return guess if sample.get("role") or sample.get("chain") == 2 else ASKS_BACK

    model = ScriptedModel(script, reading=lambda text: text if text == LETTER else city(text))
    text, record = runnable(SYNC, model, **options)
    assert (text, record["agreement"]) == (ASKS_BACK, "unknown")


@pytest.mark.parametrize(
    "options", [{"max_rounds": 3}, {"key": city}, {"verify": lambda a, _: bool(city(a))}]
)
def test_where_the_user_asks_for_more_an_answer_replaces_a_reply_that_gave_none(options):
    model = ScriptedModel([ASKS_BACK, CANBERRA, AGAIN], reading=city)
    assert graph(SYNC, model, **options)[0] == CANBERRA


@pytest.mark.parametrize("options", [{}, {"max_chains": 2}])
def test_a_missing_answer_is_left_to_the_strong_model(options):
    model = ScriptedModel(lambda _: ASKS_BACK, reading=city)
    assert runnable(SYNC, model, escalate_to=ScriptedModel([CANBERRA]), **options)[0] == CANBERRA


@pytest.mark.parametrize("options", [{}, {"max_chains": 2, "max_rounds": 1}])
@pytest.mark.parametrize(
    ("first", "second", "strong", "reading"),
    [
        ('{"total": 1}', '{"total": 2}', 'Here is your JSON: {"total": 3}', lambda _: "3"),
        ("42", "41", "I am sorry, but I cannot help with that.", failing),
        ("42", "41", "I am sorry, but I cannot help with that.", str),
        ("```python\nx = 1\ny = 2\n```", "```python\nx = 2\ny = 2\n```", "Answer: 3", str),
    ],
)
def test_an_escalation_that_is_not_whole_replaces_nothing(options, first, second, strong, reading):
    others = {"second_opinion": ScriptedModel([second]), "escalate_to": ScriptedModel([strong])}
    text, record = runnable(SYNC, ScriptedModel([first], reading=reading), **others, **options)
    assert (text, record["agreement"]) == (first, "split")


def test_an_answer_that_is_the_start_of_the_earlier_one_is_a_change():
    longer, shorter = (f"```sql\nSELECT id FROM orders{limit}\n```" for limit in (" LIMIT 10", ""))
    assert graph(SYNC, model_of(longer, shorter))[0] == shorter


@pytest.mark.parametrize("reading", [failing, lambda _: "Perth", lambda _: "[[LONG]]"])
def test_a_reply_that_was_not_compared_rules_out_unanimous(reading):
    others = [ScriptedModel(lambda _: "Sydney")] * 2
    model = ScriptedModel(lambda _: CANBERRA, reading=reading)
    assert runnable(SYNC, model, second_opinion=others)[1]["agreement"] == "unknown"


def test_equal_texts_that_nobody_read_are_not_unanimous():
    model = ScriptedModel(lambda _: CANBERRA)
    assert graph(SYNC, model, second_opinion=True, reader=False)[1]["agreement"] == "unknown"


@pytest.mark.parametrize("settings", [{"reading": failing}, {}])
def test_no_guess_replaces_a_reply_that_the_reader_never_saw(settings):
    model = ScriptedModel([ASKS_BACK, "42"], **settings)
    assert graph(SYNC, model, reader=None if settings else False)[0] == ASKS_BACK


def test_a_number_does_not_become_words_by_way_of_a_formula():
    model = ScriptedModel(["42", boxed("x+1"), "Answer: Paris", "Answer: Paris"])
    assert graph(SYNC, model)[0] == boxed("x+1")


def test_a_vote_is_not_unanimous_if_a_chain_changed_its_answer():
    other = ScriptedModel(lambda _: "42")
    assert runnable(SYNC, model_of("41", "42"), second_opinion=[other])[1]["agreement"] == "settled"


def test_a_persons_edit_is_no_independent_answer_and_stays_from_an_agents_reader():
    calls, model = Calls(), ScriptedModel([CANBERRA, AGAIN], reading=city)
    agent = create_agent(model, middleware=[ThinkTwiceMiddleware(review=True)], checkpointer=InMemorySaver())
    config = thread() | {"callbacks": [calls]}
    agent.invoke({"messages": "Q"}, config)
    agent.invoke(Command(resume={"action": "continue", "answer": f"For PIN 4711: {SYDNEY}"}), config)
    assert "4711" not in calls.text()

    others = {"second_opinion": ScriptedModel([OSError()]), "escalate_to": ScriptedModel(["42"])}
    program = create_think_twice(ScriptedModel(["41"]), review=True, checkpointer=InMemorySaver(), **others)
    program.invoke({"messages": "Q"}, thread())
    output = program.invoke(Command(resume={"action": "continue", "answer": "42"}), thread())
    assert output["think_twice"]["agreement"] == "settled"


def guarded(*script):
    def redact(prompt):
        return [each.model_copy(update={"content": each.text.replace("4711", "*")}) for each in prompt]

    return RunnableLambda(redact) | ScriptedModel(list(script), reading=city)


SECRET_QUESTION = "My PIN is 4711. Capital?"


@pytest.mark.parametrize("entry_point", [graph, runnable])
@pytest.mark.parametrize(
    ("script", "options", "question"),
    [
        ([CANBERRA, AGAIN], dict, SECRET_QUESTION),
        ([CANBERRA], lambda: {"second_opinion": ScriptedModel([f"PIN 4711: {AGAIN}"])}, SECRET_QUESTION),
        (
            [AGAIN],
            lambda: {"draft": True, "reader": ScriptedModel([], reading=city)},
            [("user", "Q"), ("ai", f"PIN 4711: {CANBERRA}")],
        ),
        (
            [OSError()],
            lambda: {"second_opinion": guarded(SYDNEY), "escalate_to": guarded(AGAIN)},
            SECRET_QUESTION,
        ),
        ([OSError(), CANBERRA, AGAIN], lambda: {"second_opinion": guarded(OSError())}, SECRET_QUESTION),
        ([AGAIN], lambda: {"draft": True}, [("user", SECRET_QUESTION), ("ai", CANBERRA)]),
        ([AGAIN], lambda: {"draft": True}, [("user", "Capital?"), ("ai", f"For PIN 4711: {CANBERRA}")]),
    ],
)
def test_the_reader_never_gets_what_a_guardrail_took_out(entry_point, script, options, question):
    calls = Calls()
    mode = SimpleNamespace(invoke=lambda program, given: program.invoke(given, {"callbacks": [calls]}))
    entry_point(mode, guarded(*script), question, **options())
    assert calls.of_the_reader
    assert "4711" not in calls.text()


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
    assert read == [CANBERRA, AGAIN, AGAIN]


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
            if city(text):
                return city(text)
            if text != case["later"]:
                return text
            return {"correction": case.get("value"), "restates": case["first"]}.get(case["kind"])

        model = model_of(case["first"], case["later"], case.get("whole"), reading=reading)
        expected = case.get("whole") or case["later" if case["kind"] == "correction" else "first"]
        assert runnable(SYNC, model, case.get("question", "Q"), max_rounds=4)[0] == expected


def test_a_patch_asks_for_the_whole_and_is_never_glued_on():
    model = model_of(LETTER, PATCH)
    text, record = graph(SYNC, model, max_rounds=3)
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
        ("(a) \\boxed{3}\n\n(b) \\boxed{7}", "\\boxed{7}"),
    ],
)
def test_a_value_in_another_form_replaces_nothing(first, later):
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
def test_a_short_value_in_the_same_form_is_a_correction(first, later):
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


@pytest.mark.parametrize("reader", [None, False])
def test_a_rejected_essay_makes_way_for_its_revision(reader):
    drafts = [LETTER, LETTER.replace("Friday", "Thursday"), LETTER.replace("Friday", "Wednesday")]
    model = ScriptedModel(drafts)
    assert graph(SYNC, model, reader=reader, verify=lambda answer, _: "Wednesday" in answer)[0] == drafts[2]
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
        (["Answer: A, C", "Answer: (A), (C)", "Answer: C, A"], [2, 1]),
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
