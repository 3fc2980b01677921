"""The state of our graphs, with the input and the output that they share.

These keys are stored, so changing one takes a migration. Working keys hold no message objects, because
LangGraph would stream any that a node returns.
"""

from collections.abc import Mapping
from typing import Annotated, Any, get_type_hints

from langchain_core.messages import AnyMessage
from langgraph.graph import StateGraph, add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.managed import RemainingSteps
from typing_extensions import TypedDict

from think_twice.core.internals import growing_list
from think_twice.core.limits import ThinkTwiceContext
from think_twice.core.options import Options
from think_twice.core.records import Record
from think_twice.engine.choosing import Models
from think_twice.engine.objects import ObjectSampler
from think_twice.engine.replies import Outcome, with_record
from think_twice.engine.samplers import Sampler
from think_twice.rules.rounds import Fact, StoredReply

Graph = CompiledStateGraph[Any, ThinkTwiceContext, Any, Any]
Update = dict[str, Any]


class Raw(Outcome):
    """A call's outcome, until its reasoning is stripped."""

    question: str
    """A digest of the messages that it answers."""


class Input(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]


class Output(Input):
    think_twice: Record | None


class State(Output):
    limits: dict[str, Any]
    """What this run's context asked for. Kept here because contexts are not checkpointed."""
    question: str
    """A digest of the messages that the rounds answer."""
    re_ask: str | None
    raw: Raw | None
    rounds: Annotated[list[Fact], growing_list()]
    """Each round, and each review of one. Entries are only ever added."""


class StartState(Input):
    steps_left: RemainingSteps


def new_graph(
    state: type, more_keys: Mapping[str, object], response_format: object
) -> StateGraph[Any, ThinkTwiceContext, Any, Any]:
    """A graph with our input and output, and with `more_keys` in its state."""
    object_key = {} if response_format is None else {"structured_response": Any}
    return StateGraph(
        _with_keys(state, {**more_keys, **object_key}),
        context_schema=ThinkTwiceContext,
        input_schema=Input,
        output_schema=_with_keys(Output, object_key),
    )


def sampler_for(response_format: object, models: Models, options: Options) -> Sampler:
    return Sampler() if response_format is None else ObjectSampler(response_format, models, options)


def output_of(reply: StoredReply, record: Record, sampler: Sampler) -> Update:
    message, value = sampler.delivered(reply)
    output: Update = {"think_twice": record, "messages": [with_record(message, record)]}
    if isinstance(sampler, ObjectSampler):
        output["structured_response"] = value
    return output


def _with_keys(schema: type, keys: Mapping[str, object]) -> Any:
    hints = get_type_hints(schema, include_extras=True)
    return TypedDict(schema.__name__, {**hints, **keys})  # type: ignore[operator]
