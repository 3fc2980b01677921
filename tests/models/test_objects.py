"""Structured output from a compatible server."""

from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy
from langchain_core.exceptions import OutputParserException
from pydantic import BaseModel

from helpers import calls
from think_twice import load_model
from think_twice.models.sampling import returns_objects


class Total(BaseModel):
    total: int


class Sum(TypedDict):
    total: int


SCHEMA = {"type": "object", "properties": {"total": {"type": "integer"}}}
FUNCTION = {"name": "add", "parameters": SCHEMA}
THOUGHTFUL = '<think>Maybe ```json\n{"total": 3}\n```</think>{"total": 4}'


@pytest.mark.parametrize(
    "schema",
    [
        Total,
        Sum,
        SCHEMA,
        FUNCTION,
        {"type": "function", "function": FUNCTION},
        {"name": "add", "schema": SCHEMA},
    ],
)
def test_the_schema_is_sent_and_only_the_answer_is_parsed(wire, mode, schema):
    model = load_model("m", base_url=wire.play([THOUGHTFUL]).url).with_structured_output(schema)
    assert returns_objects(model)
    assert mode.invoke(model, "Q") == (Total(total=4) if schema is Total else {"total": 4})
    sent = wire.requests[0]["response_format"]["json_schema"]["schema"]
    assert sent["properties"]["total"]["type"] == "integer"


@pytest.mark.parametrize("text", ['{"total": 4', '{"total": "many"}', '<think>{"total": 4}', ""])
def test_a_reply_that_is_no_whole_object(wire, text):
    model = load_model("m", base_url=wire.play([text] * 2).url)
    with pytest.raises(OutputParserException):
        model.with_structured_output(Total).invoke("Q")
    output = model.with_structured_output(Total, include_raw=True).invoke("Q")
    assert (output["raw"].text, output["parsed"]) == (text, None)
    assert isinstance(output["parsing_error"], OutputParserException)


def test_the_other_methods(wire):
    model = load_model("m", base_url=wire.play([THOUGHTFUL, calls("Total", total=4)]).url)
    for method in ("json_mode", "function_calling"):
        output = model.with_structured_output(Total, method=method, include_raw=True).invoke("Q")
        assert (output["parsed"], output["parsing_error"]) == (Total(total=4), None)
    assert wire.requests[0]["response_format"] == {"type": "json_object"}
    assert wire.requests[1]["tool_choice"] == "required"
    with pytest.raises(ValueError, match="json_mode"):
        model.with_structured_output(Total, method="xml")


def test_an_agent_gets_it_from_the_server(wire):
    model = load_model("m", base_url=wire.play(['{"total": 4}']).url)
    agent = create_agent(model, response_format=ProviderStrategy(Total))
    assert agent.invoke({"messages": "Q"})["structured_response"] == Total(total=4)
    assert wire.requests[0]["response_format"]["type"] == "json_schema"
