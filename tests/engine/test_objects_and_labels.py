"""Structured output without an agent, the fields to check, and `labels=`."""

import json
from typing import Literal

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.exceptions import OutputParserException
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import AliasChoices, BaseModel, Field, ValidationError
from typing_extensions import TypedDict

import callers
from callers import ensemble, graph, middleware
from helpers import SECRET_THOUGHT, Crash, Mode, calls, chain_of, role_of, thread
from think_twice import (
    NoAnswerError,
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    load_model,
    with_think_twice,
)
from think_twice.testing import ScriptedModel

SYNC = Mode(is_async=False)
LONG = "This note goes on for rather more than twelve words, and so it is only %s wording."
LABELS = ["billing", "Lost parcel"]


class Line(BaseModel):
    item: str
    price: float = Field(validation_alias=AliasChoices("unitPrice", "price"))


class Invoice(BaseModel):
    """An invoice."""

    total: int
    po: str | None = None
    currency: Literal["EUR", "USD"] = "EUR"
    lines: list[Line] = []
    extras: dict[str, str] = {}
    note: str = ""


class Plain(TypedDict):
    """An invoice."""

    total: int


def two(first, opinion):
    return ScriptedModel(lambda prompt: first if role_of(prompt) == "main" else opinion)


@pytest.mark.parametrize(
    ("schema", "name"), [(Invoice, "Invoice"), (Plain, "Plain"), (Invoice.model_json_schema(), "Invoice")]
)
def test_structured_output_gives_what_langchain_gives(mode, schema, name):
    script = [calls(name, total=1), calls(name, total=2), calls(name, total=2)]
    expected = ScriptedModel(script[1:]).with_structured_output(schema, include_raw=True).invoke("Q")
    assert (
        mode.invoke(with_think_twice(ScriptedModel(script)).with_structured_output(schema), "Q")
        == expected["parsed"]
    )
    output = mode.invoke(
        with_think_twice(ScriptedModel(script)).with_structured_output(schema, include_raw=True), "Q"
    )
    assert (output["parsed"], output["parsing_error"]) == (expected["parsed"], None)
    assert output["raw"].tool_calls == expected["raw"].tool_calls
    assert output["raw"].response_metadata["think_twice"]["disputed"] == ["total"]


@pytest.mark.parametrize("method", ["json_schema", "json_mode"])
@pytest.mark.parametrize("is_ours", [False, True])
def test_the_method_reaches_the_server(mode, wire, method, is_ours):
    thinking = f"<think>{SECRET_THOUGHT}</think>" * is_ours
    url = wire.play([thinking + '{"total": 5}'] * 2).url
    model = load_model("m", base_url=url) if is_ours else ChatOpenAI(model="m", base_url=url, api_key="none")
    structured = with_think_twice(model, second_opinion=True).with_structured_output(
        Plain, method=method, include_raw=True
    )
    output = mode.invoke(structured, "Q")
    assert (output["parsed"], SECRET_THOUGHT in repr(output)) == ({"total": 5}, False)
    kind = "json_object" if method == "json_mode" else method
    assert [each["response_format"]["type"] for each in wire.requests] == [kind] * 2


def test_a_reply_that_does_not_fit_is_asked_again_and_replaces_nothing():
    script = [
        calls("Invoice", total="many"),
        calls("Invoice", total=1),
        "Looks right.",
        calls("Invoice", total=1),
    ]
    assert with_think_twice(ScriptedModel(script)).with_structured_output(Invoice).invoke("Q") == Invoice(
        total=1
    )


def test_if_nothing_fits_it_fails_as_langchain_does():
    wrapped = with_think_twice(ScriptedModel(lambda _: calls("Invoice", total="many")))
    with pytest.raises((ValidationError, OutputParserException)):
        wrapped.with_structured_output(Invoice).invoke("Q")
    output = wrapped.with_structured_output(Invoice, include_raw=True).invoke("Q")
    assert (output["parsed"], output["raw"].tool_calls[0]["args"]) == (None, {"total": "many"})
    assert isinstance(output["parsing_error"], ValidationError)
    with pytest.raises(NoAnswerError, match="does not fit the schema"):
        create_think_twice(ScriptedModel(lambda _: "No."), response_format=Invoice).invoke({"messages": "Q"})


@pytest.mark.parametrize("build", [create_think_twice, create_think_twice_ensemble])
def test_a_graph_adds_the_object_and_leaves_no_open_call_in_the_history(mode, build):
    model = ScriptedModel([calls("Invoice", total=1), Crash(), calls("Invoice", total="1")])
    program = build(model, response_format=Invoice, checkpointer=InMemorySaver())
    with pytest.raises(Crash):
        mode.invoke(program, {"messages": "Q"}, thread())
    output = mode.invoke(program, None, thread())
    message = output["messages"][-1]
    assert (output["structured_response"], message.tool_calls) == (Invoice(total=1), [])
    assert Invoice.model_validate_json(message.text) == Invoice(total=1)


@pytest.mark.parametrize("include_raw", [False, True])
def test_a_model_that_returns_objects_is_refused_with_the_line_to_write(include_raw):
    for model in (ScriptedModel([]), ChatOpenAI(model="m", api_key="none")):
        with pytest.raises(TypeError, match=r"with_think_twice\(model\).with_structured_output"):
            with_think_twice(model.with_structured_output(Invoice, include_raw=include_raw))


@pytest.mark.parametrize(
    ("first", "opinion", "options", "disputed", "unchecked", "agreement"),
    [
        ({}, {"po": None, "currency": "EUR", "total": "1"}, {}, [], [], "unanimous"),
        ({}, {"po": "A-17", "currency": "USD"}, {}, ["currency", "po"], [], "split"),
        (
            {"lines": [{"item": "a", "price": 1}]},
            {"lines": [{"item": "a", "unitPrice": 1.0}]},
            {},
            [],
            [],
            "unanimous",
        ),
        (
            {"lines": [{"item": "a", "price": 1}]},
            {"lines": [{"item": "a", "price": 2}, {"item": "b", "price": 2}]},
            {},
            ["lines.0.unitPrice", "lines.1"],
            [],
            "split",
        ),
        ({"note": LONG % "one"}, {"note": LONG % "other"}, {}, [], ["note"], "unknown"),
        ({"note": LONG % "one"}, {"note": LONG % "other"}, {"key": "total"}, [], ["note"], "unanimous"),
        ({"note": LONG % "one"}, {"note": "Short."}, {}, ["note"], [], "split"),
        ({"note": LONG % "one"}, {"note": LONG % "other"}, {"key": "note"}, ["note"], [], "split"),
        ({"po": "A"}, {"po": "B"}, {"key": "total"}, ["po"], [], "unanimous"),
    ],
)
def test_objects_compare_field_by_field(first, opinion, options, disputed, unchecked, agreement):
    model = two(*(calls("Invoice", **{"total": 1} | each) for each in (first, opinion)))
    structured = with_think_twice(model, second_opinion=True, **options).with_structured_output(
        Invoice, include_raw=True
    )
    agent = create_agent(
        model,
        response_format=ToolStrategy(Invoice),
        middleware=[ThinkTwiceMiddleware(second_opinion=True, **options)],
    )
    for message in (structured.invoke("Q")["raw"], agent.invoke({"messages": "Q"})["messages"][-1]):
        record = message.response_metadata["think_twice"]
        assert (record["disputed"], record["unchecked"], record["agreement"]) == (
            disputed,
            unchecked,
            agreement,
        )


@pytest.mark.parametrize(
    ("first", "opinion", "disputed", "agreement"),
    [
        ({"a": None}, {}, ["a"], "split"),
        ({"a": True}, {"a": 1}, ["a"], "split"),
        ({"a": {"b": [1]}}, {"a": 5}, ["a"], "split"),
        ({"a.b": 1}, {"a.b": 2}, ["a\\.b"], "split"),
        ([1, 2], [1, 3], ["1"], "split"),
        ({"essay": LONG % "one"}, {"essay": LONG % "other"}, [], "unknown"),
        ({"a": 1, "reply": LONG % "one"}, {"a": 1, "reply": LONG % "other"}, [], "unknown"),
        ({"a": 1, "reason_code": LONG % "one"}, {"a": 1, "reason_code": LONG % "other"}, [], "unknown"),
        ({"a": 1, "why": LONG % "one"}, {"a": 1, "why": LONG % "other"}, [], "unanimous"),
        ({"a": 1, "myReasons": [LONG % "one"]}, {"a": 1, "myReasons": [LONG % "other"]}, [], "unanimous"),
        (
            {"a": 1, "why": "ลูกค้าแจ้งว่าพัสดุยังมาไม่ถึง" * 4},
            {"a": 1, "why": "การจัดส่งสินค้าที่ล่าช้า" * 5},
            [],
            "unanimous",
        ),
    ],
)
def test_plain_json_does_too(first, opinion, disputed, agreement):
    _, record = graph(SYNC, two(json.dumps(first), json.dumps(opinion)), second_opinion=True)
    assert (record["disputed"], record["agreement"]) == (disputed, agreement)


def test_the_middlewares_record_names_no_key_that_the_model_invented():
    extras = ({"ann@example.com": each} for each in "ab")
    model = two(*(calls("Invoice", total=1, extras=each) for each in extras))
    ours = [ThinkTwiceMiddleware(second_opinion=True)]
    output = create_agent(model, response_format=ToolStrategy(Invoice), middleware=ours).invoke(
        {"messages": "Q"}
    )
    assert output["messages"][-1].response_metadata["think_twice"]["disputed"] == ["extras"]
    output = create_agent(two('{"ann": 1}', '{"ann": 2}'), middleware=ours).invoke({"messages": "Q"})
    assert output["messages"][-1].response_metadata["think_twice"]["disputed"] == ["*"]


def test_a_key_may_name_an_aliased_field():
    model = two(*(calls("Line", item="a", unitPrice=price) for price in (1, 2)))
    wrapped = with_think_twice(model, key="unitPrice", second_opinion=True)
    record = (
        wrapped.with_structured_output(Line, include_raw=True)
        .invoke("Q")["raw"]
        .response_metadata["think_twice"]
    )
    assert (record["key"], record["agreement"]) == ("1", "split")


def test_without_a_lead_the_object_that_shares_most_values_wins_whole():
    objects = [{"total": 9, "why": "a"}, *({"total": 1, "why": f"wording {n}"} for n in range(7))]
    model = ScriptedModel(lambda prompt: json.dumps(objects[chain_of(prompt) - 1]))
    text, record = ensemble(SYNC, model, max_chains=8, max_rounds=1)
    assert (json.loads(text), record["disputed"]) == (objects[1], ["total", "why"])


@pytest.mark.parametrize("entry_point", callers.ALL)
def test_labels_are_asked_for_in_every_prompt_and_read_from_the_last_line(entry_point, mode):
    script = ["Not billing, I think.\n\nbilling", "Billing is wrong.\n**lost  PARCEL**", "Lost parcel."]
    model = ScriptedModel(script)
    text, record = entry_point(mode, model, labels=LABELS)
    assert (text, record["key"]) == (script[1], "Lost parcel")
    assert all(prompt[-1].text.count("billing, Lost parcel") == 1 for prompt in model.prompts)


@pytest.mark.parametrize("options", [{}, {"second_opinion": True}])
def test_a_reply_without_a_label_is_never_trusted(options):
    text, record = graph(SYNC, ScriptedModel(lambda _: "I need more information"), labels=LABELS, **options)
    assert (text, record["key"], record["agreement"]) == ("I need more information", None, "unknown")


def test_a_label_from_the_opinion_stands_in_for_none():
    text, record = graph(SYNC, two("I need more information", "billing"), labels=LABELS, second_opinion=True)
    assert (text, record["agreement"]) == ("billing", "unknown")


def test_an_agent_with_tools_is_asked_for_a_label_in_its_system_prompt():
    def search(query: str) -> str:
        """Search."""
        return "found"

    model = ScriptedModel([calls("search", query="x"), "billing", "billing"])
    create_agent(model, [search], middleware=[ThinkTwiceMiddleware(labels=LABELS)]).invoke({"messages": "Q"})
    assert {
        (prompt[0].type, "Lost parcel" in prompt[0].text, prompt[1].text) for prompt in model.prompts
    } == {("system", True, "Q")}


@pytest.mark.parametrize("labels", ["billing", ["billing"], ["a", " "], ["a", "b\nc"]])
def test_bad_labels_are_refused(labels):
    with pytest.raises(ValueError, match="labels must be"):
        middleware(SYNC, ScriptedModel([]), labels=labels)


def labelled(first, opinion, labels=LABELS, **settings):
    model = ScriptedModel(lambda prompt: first if role_of(prompt) == "main" else opinion, **settings)
    record = graph(SYNC, model, labels=labels, second_opinion=True)[1]
    return record["key"], record["agreement"]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Label: billing\n\n(Note: a lost parcel is unlikely.)", "billing"),
        ("It is about money. Label: billing\nRunner-up: Lost parcel", "billing"),
        ("Label: billing\nLabel: Lost parcel", None),
        ("Two of these apply.\nLabels:\n- billing\n- Lost parcel", None),
    ],
)
def test_a_label_is_what_follows_its_mark_and_two_are_no_answer(text, key):
    assert labelled(text, text) == (key, "unanimous" if key else "unknown")


@pytest.mark.parametrize(("reading", "key"), [("billing", "billing"), ("Lost parcel", None), (None, None)])
def test_the_reader_may_pick_only_a_label_that_the_reply_names(reading, key):
    text = "I would send this to billing, as it is about money."
    assert labelled(text, text, reading=lambda _: reading)[0] == key


def test_where_neither_reply_has_a_label_the_model_is_asked_again():
    model = ScriptedModel(lambda prompt: "billing" if "re-answer" in prompt[-1].text else "Hm.")
    assert graph(SYNC, model, labels=LABELS, second_opinion=True)[1]["key"] == "billing"


def test_the_prompt_shows_where_a_label_with_a_comma_ends():
    model = ScriptedModel(["Label: Toys, Games"])
    record = graph(SYNC, model, labels=["Toys, Games", "Garden"], max_rounds=1)[1]
    assert (record["key"], model.prompts[0][-1].text.endswith('"Toys, Games", "Garden"')) == (
        "Toys, Games",
        True,
    )


def test_a_block_of_json_is_read_however_long_the_text_before_it():
    text = "I thought about this for a long time. " * 20 + '\n```json\n{"team": "shipping"}\n```'
    record = graph(SYNC, two(text, text), second_opinion=True, key="team")[1]
    assert (record["key"], record["agreement"]) == ("shipping", "unanimous")


def test_an_analysis_may_be_the_answer_itself():
    def report(finding):
        analysis = f"The sample from the left lobe was stained and examined twice, and it is {finding}."
        return ScriptedModel(lambda _: json.dumps({"id": 7, "analysis": analysis}))

    answer = with_think_twice(report("benign"), second_opinion=report("malignant")).invoke("Q")
    assert answer.response_metadata["think_twice"]["agreement"] == "unknown"
