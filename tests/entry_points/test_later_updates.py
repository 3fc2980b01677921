"""What a middleware that is listed after ours writes to the state from `wrap_model_call`."""

import operator
from typing import Annotated

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, Overwrite
from pydantic import BaseModel

from helpers import Crash, boxed, calls, thread
from think_twice import ThinkTwiceMiddleware
from think_twice.testing import ScriptedModel

ASK = {"messages": "Q"}


class Note(BaseModel):
    text: str


class State(AgentState):
    calls: Annotated[int, operator.add]
    said: str
    newest: Annotated[str, lambda old, new: new]
    replaced: Annotated[list, operator.add]
    note: Note


def usual(text):
    return Command(update={"calls": 1, "said": text, "newest": text, "replaced": Overwrite([text])})


class Later(AgentMiddleware):
    state_schema = State

    def __init__(self, command=usual):
        self.command = command

    def wrap_model_call(self, request, handler):
        response = handler(request)
        return ExtendedModelResponse(response, self.command(response.result[0].text))

    async def awrap_model_call(self, request, handler):
        response = await handler(request)
        return ExtendedModelResponse(response, self.command(response.result[0].text))


def assert_all_counted(output, how_many):
    answer = output["messages"][-1].text
    assert output["calls"] == how_many
    assert (output["said"], output["newest"], output["replaced"]) == (answer, answer, [answer])


@pytest.mark.parametrize(
    "options", [{}, {"second_opinion": True}, {"lead": 2}, {"parallel": 3, "lead": 3}, {"when": False}]
)
def test_a_reducer_gets_every_calls_update_and_other_keys_the_returned_replys(options, mode):
    model = ScriptedModel([f"Way {number}: {boxed(1)}" for number in range(9)])
    agent = create_agent(model, middleware=[ThinkTwiceMiddleware(**options), Later()])
    output = mode.invoke(agent, ASK)
    assert_all_counted(output, len(model.prompts))


def test_a_look_is_counted():
    def pay(euros: int) -> str:
        """Pay."""
        return "Paid."

    model = ScriptedModel([calls("pay", euros=1), calls("pay", "other", euros=1), "Done."])
    middleware = [ThinkTwiceMiddleware(confirm_tools=["pay"], when=False), Later()]
    assert_all_counted(create_agent(model, [pay], middleware=middleware).invoke(ASK), 3)


def test_only_the_returned_reply_adds_messages():
    later = Later(lambda text: Command(update={"messages": [HumanMessage(f"Seen: {text}")]}))
    model = ScriptedModel([boxed(1), boxed(2), boxed(2), boxed(2)])
    output = create_agent(model, middleware=[ThinkTwiceMiddleware(), later]).invoke(ASK)
    assert [each.text for each in output["messages"]] == ["Q", boxed(2), f"Seen: {boxed(2)}"]


def test_a_key_that_only_other_calls_wrote_is_not_lost():
    later = Later(lambda text: Command(update={} if "Way 0" in text else {"said": text}))
    model = ScriptedModel([f"Way {number}: {boxed(1)}" for number in range(3)])
    output = create_agent(model, middleware=[ThinkTwiceMiddleware(converge_after=3), later]).invoke(ASK)
    assert (output["messages"][-1].text, output["said"]) == (f"Way 0: {boxed(1)}", f"Way 2: {boxed(1)}")


def test_the_calls_before_a_crash_are_counted():
    model = ScriptedModel([f"First {boxed(1)}", Crash(), f"Second {boxed(1)}"])
    agent = create_agent(model, middleware=[ThinkTwiceMiddleware(), Later()], checkpointer=InMemorySaver())
    with pytest.raises(Crash):
        agent.invoke(ASK, thread())
    assert_all_counted(agent.invoke(None, thread()), 2)


def test_a_resumed_run_that_makes_no_call_still_updates(mode):
    later = Later(lambda text: Command(update={"calls": 1, "note": Note(text=text), "unknown": lambda: 1}))
    middleware = [ThinkTwiceMiddleware(review=True), later]
    agent = create_agent(ScriptedModel([boxed(1)]), middleware=middleware, checkpointer=InMemorySaver())
    mode.invoke(agent, ASK, thread())
    output = mode.invoke(agent, Command(resume={"action": "accept"}), thread())
    assert (output["calls"], output["note"]) == (1, Note(text=boxed(1)))


def test_a_command_that_langchain_refuses_is_still_refused():
    middleware = [ThinkTwiceMiddleware(), Later(lambda _: Command(goto="tools"))]
    with pytest.raises(NotImplementedError, match="goto"):
        create_agent(ScriptedModel(lambda _: boxed(1)), middleware=middleware).invoke(ASK)
