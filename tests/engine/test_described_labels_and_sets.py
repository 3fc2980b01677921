"""Labels with descriptions, their order for a blind sample, and arrays that are sets."""

import json

import pytest
from pydantic import BaseModel, Field

from think_twice import create_think_twice, with_think_twice
from think_twice.testing import ScriptedModel

DESCRIBED = {"billing": "Charges\nand refunds", "tier3": "Risk of injury", "other": ""}
ASK = "End your reply with a line of the form 'Label: ...' that holds exactly one of these labels: "


def record(runnable):
    return runnable.invoke("Q").response_metadata["think_twice"]


def test_the_descriptions_come_before_the_request():
    model = ScriptedModel(["Label: TIER3"])
    assert record(with_think_twice(model, labels=DESCRIBED, max_rounds=1))["key"] == "tier3"
    assert model.prompts[0][0].text == (
        "Q\n\nWhat the labels mean:\n- billing: Charges and refunds\n- tier3: Risk of injury\n- other\n\n"
        f"{ASK}billing, tier3, other"
    )


@pytest.mark.parametrize("labels", [DESCRIBED, list(DESCRIBED)], ids=["described", "listed"])
@pytest.mark.parametrize(
    ("options", "calls"),
    [
        ({"second_opinion": True, "max_rounds": 2}, 3),
        ({"second_opinion": True, "escalate_to": "the same"}, 3),
        ({"max_chains": 3, "lead": 3, "max_rounds": 2}, 6),
    ],
    ids=["opinion", "escalation", "vote"],
)
def test_only_round_1s_own_chain_sees_the_given_order(labels, options, calls):
    def is_blind(prompt):
        sample = prompt[-1].response_metadata.get("sample", {})
        return "role" in sample or sample.get("chain") not in (None, 1)

    model = ScriptedModel(lambda prompt: "Label: other" if is_blind(prompt) else "Label: billing")
    options = {name: model if value == "the same" else value for name, value in options.items()}
    record(with_think_twice(model, labels=labels, **options))
    assert len(model.prompts) == calls
    for prompt in model.prompts:
        text = prompt[0].text
        assert ASK + ("other, tier3, billing" if is_blind(prompt) else "billing, tier3, other") in text
        assert (text.index("other") < text.index("billing")) == is_blind(prompt)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({"a": "Only one"}, "two or more"),
        ({"a": "x", "b": 2}, "descriptions"),
        ({"a\nb": "x", "c": "y"}, "one-line"),
        (["café", "cafe\u0301"], "cannot be told apart"),
        ({"a": "x", " a": "y"}, "cannot be told apart"),
    ],
)
def test_bad_labels_are_refused_at_once(labels, cause):
    with pytest.raises(ValueError, match=cause):
        with_think_twice(ScriptedModel([]), labels=labels)


class Part(BaseModel):
    tags: list[str] | None = Field(json_schema_extra={"uniqueItems": True})


class Tagged(BaseModel):
    steps: list[str]
    parts: list[Part]


def by_runnable(model, schema):
    runnable = with_think_twice(model, second_opinion=True, max_rounds=1)
    output = runnable.with_structured_output(schema, include_raw=True).invoke("Q")
    return output["parsed"], output["raw"].response_metadata["think_twice"]


def by_graph(model, schema):
    output = create_think_twice(model, response_format=schema, second_opinion=True, max_rounds=1).invoke(
        {"messages": "Q"}
    )
    return output["structured_response"], output["messages"][-1].response_metadata["think_twice"]


@pytest.mark.parametrize("ask", [by_runnable, by_graph])
@pytest.mark.parametrize("schema", [Tagged, Tagged.model_json_schema()], ids=["pydantic", "JSON Schema"])
@pytest.mark.parametrize(
    ("steps", "tags", "agreement"),
    [
        (["x", "y"], ["a", "b", "a"], "unanimous"),
        (["y", "x"], ["b", "a"], "split"),
        (["x", "y"], ["a"], "split"),
    ],
)
def test_only_an_array_with_unique_items_is_a_set(ask, schema, steps, tags, agreement):
    first = {"steps": ["x", "y"], "parts": [{"tags": ["b", "a"]}]}
    opinion = {"steps": steps, "parts": [{"tags": tags}]}
    model = ScriptedModel(lambda prompt: json.dumps(opinion if prompt[-1].response_metadata else first))
    parsed, found = ask(model, schema)
    assert found["agreement"] == agreement
    assert parsed in (first, Tagged(**first))
