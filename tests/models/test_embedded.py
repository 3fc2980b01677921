"""The embedded engine on SmolLM2, which is too small to be right. Nothing here depends on what it says."""

from typing import Literal

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy
from pydantic import BaseModel, ConfigDict

from helpers import SMOLLM2
from think_twice import load_model
from think_twice.models.sampling import as_reader

pytestmark = pytest.mark.real


class Capital(BaseModel):
    model_config = ConfigDict(extra="forbid")

    city: Literal["Lima", "Quito"]


def test_it_keeps_to_a_schema():
    model, question = load_model(SMOLLM2, max_tokens=60, temperature=0), "Give Peru's capital as JSON."
    output = model.with_structured_output(Capital, include_raw=True).invoke(question)
    assert output["parsed"] == Capital.model_validate_json(output["raw"].text)
    assert model.with_structured_output(Capital.model_json_schema()).invoke(question).keys() == {"city"}
    agent = create_agent(model, response_format=ProviderStrategy(Capital))
    assert isinstance(agent.invoke({"messages": question})["structured_response"], Capital)


def test_it_reads_the_same_way_each_time():
    reader = as_reader(load_model(SMOLLM2, reasoning_effort="high")).bind(max_tokens=8)
    assert reader.invoke("Say hello.").text == reader.invoke("Say hello.").text != ""
