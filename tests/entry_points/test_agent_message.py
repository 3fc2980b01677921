"""The middleware takes nothing from an agent: its guardrails, its models, its blocks or its streams."""

import json
from dataclasses import dataclass, field
from itertools import count

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelFallbackMiddleware,
    ModelResponse,
    PIIMiddleware,
)
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field, RootModel

import callers
from helpers import SECRET_THOUGHT, Crash, boxed, calls, reply, round_of, thought, thread
from think_twice import ThinkTwiceMiddleware, create_think_twice
from think_twice.testing import ScriptedModel

ASK = {"messages": "Q"}


class Count(BaseModel):
    n: int
    note: str | None = None
    serial: int = Field(default_factory=iter(range(10**6)).__next__)


class Inner(AgentMiddleware):
    """Runs `before(request)`, which gives a request to pass on, or a message to answer with."""

    def __init__(self, before):
        self.before = before

    def wrap_model_call(self, request, handler):
        result = self.before(request)
        return ModelResponse([result]) if isinstance(result, AIMessage) else handler(result)

    async def awrap_model_call(self, request, handler):
        result = self.before(request)
        return ModelResponse([result]) if isinstance(result, AIMessage) else await handler(result)


def search(query: str) -> str:
    """Search."""
    return "found"


def agent_of(model, *others, options=None, **kwargs):
    return create_agent(model, middleware=[ThinkTwiceMiddleware(**options or {}), *others], **kwargs)


def record_of(output):
    return output["messages"][-1].response_metadata["think_twice"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_guardrail_leaves_nothing_behind_in_the_record(mode, order):
    middleware = [ThinkTwiceMiddleware(), PIIMiddleware("email", apply_to_output=True)][::order]
    output = mode.invoke(create_agent(ScriptedModel(["ann@example.com"] * 2), middleware=middleware), ASK)
    assert "example.com" not in repr(output)


def test_the_record_is_slim(mode):
    assert record_of(mode.invoke(agent_of(ScriptedModel([reply("1"), reply("1")])), ASK)) == {
        "stop_reason": "converged",
        "agreement": "repeated",
        "verified": None,
        "disputed": [],
        "unchecked": [],
        "usage": {"input_tokens": 10, "output_tokens": 20, "total_tokens": 30},
        "calls": 2,
    }


def test_the_conversation_is_saved_only_by_the_agent_itself():
    def copies(middleware):
        saver = InMemorySaver()
        agent = create_agent(ScriptedModel(lambda _: "1"), middleware=middleware, checkpointer=saver)
        agent.invoke({"messages": "a needle"}, thread())
        return repr((saver.storage, saver.blobs, saver.writes)).count("a needle")

    assert copies([ThinkTwiceMiddleware()]) == copies([]) > 0


@pytest.mark.parametrize(
    ("strong", "weak", "answer", "agreement"),
    [
        (["1", OSError(), "1"], ["2"], "1", "repeated"),
        (["1", OSError(), OSError()], ["2", "2"], "1", "split"),
        (["1", OSError()], ["The answer is 1."], "1", "repeated"),
        ([OSError(), "1", "1"], ["2"], "1", "repeated"),
        ([OSError()] * 3, ["2", "3", "3"], "3", "repeated"),
    ],
)
def test_a_fallback_may_confirm_the_main_model_but_not_replace_it(mode, strong, weak, answer, agreement):
    output = mode.invoke(agent_of(ScriptedModel(strong), ModelFallbackMiddleware(ScriptedModel(weak))), ASK)
    assert (output["messages"][-1].text, record_of(output)["agreement"]) == (answer, agreement)


def test_a_model_chosen_on_purpose_is_no_fallback(mode):
    other = ScriptedModel(["2", "2"])
    router = Inner(
        lambda request: request.override(model=other) if round_of(request.messages) > 1 else request
    )
    assert mode.invoke(agent_of(ScriptedModel(["1"]), router), ASK)["messages"][-1].text == "2"


def test_citations_stay_on_the_final_message(mode):
    cited = {"type": "text", "text": "Canberra.", "citations": [{"type": "char_location", "cited_text": "C"}]}
    line = reply([{"type": "thinking", "thinking": SECRET_THOUGHT}, cited])
    assert mode.invoke(agent_of(ScriptedModel([line] * 2)), ASK)["messages"][-1].content == [cited]


@pytest.mark.parametrize("entry_point", [callers.graph, callers.middleware, callers.runnable])
def test_reasoning_in_earlier_turns_reaches_no_round(mode, entry_point):
    model = ScriptedModel(["2", "2"])
    entry_point(mode, model, [HumanMessage("A"), AIMessage(thought(1)), HumanMessage("B")])
    assert [prompt[1].text for prompt in model.prompts] == [boxed(1)] * 2


@pytest.mark.parametrize("confirm_tools", [[], ["search"]])
def test_a_skipped_turn_streams_as_usual_and_loses_its_reasoning(mode, confirm_tools):
    options = {"when": lambda _: False, "confirm_tools": confirm_tools}
    agent = agent_of(ScriptedModel([thought(1), "one two"]), options=options, tools=[search])
    assert mode.invoke(agent, ASK)["messages"][-1].text == boxed(1)
    assert [each.text for each in mode.messages(agent, ASK) if each.text] == ["one ", "two"]


@pytest.mark.parametrize("later", ["It is 5.", '```json\n{"n": 5}\n```'])
@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_a_format_that_a_later_middleware_sets_is_kept(mode, strategy, later):
    first = calls("Count", n=5) if strategy is ToolStrategy else '{"n": 5}'
    model = ScriptedModel(lambda prompt: first if round_of(prompt) == 1 else later)
    agent = agent_of(
        model,
        Inner(lambda request: request.override(response_format=strategy(Count))),
        # An output tool has to be declared when the agent is built.
        response_format=ToolStrategy(Count) if strategy is ToolStrategy else None,
    )
    assert mode.invoke(agent, ASK)["structured_response"].n == 5


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
@pytest.mark.parametrize("schema", [Count, Count.model_json_schema()], ids=["class", "JSON schema"])
def test_objects_compare_after_validation_and_the_last_message_has_the_record(mode, strategy, schema):
    values = [{"n": 5}, {"n": 5, "note": None}]
    script = [calls("Count", **each) if strategy is ToolStrategy else json.dumps(each) for each in values]
    output = mode.invoke(agent_of(ScriptedModel(script), response_format=strategy(schema)), ASK)
    assert record_of(output)["agreement"] == "repeated"


def test_a_key_picks_the_fields_of_an_object(mode):
    model = ScriptedModel([calls("Count", n=5, note="a"), calls("Count", n="5", note="b")])
    output = mode.invoke(agent_of(model, options={"key": "n"}, response_format=ToolStrategy(Count)), ASK)
    assert (output["structured_response"].note, record_of(output)["agreement"]) == ("a", "repeated")
    with pytest.raises(ValueError, match="key names 'm', but the response has n, note"):
        mode.invoke(agent_of(model, options={"key": "m"}, response_format=ToolStrategy(Count)), ASK)


def test_a_later_wish_for_a_tool_shows_as_a_split(mode):
    output = mode.invoke(agent_of(ScriptedModel(["1", calls("search", query="x")]), tools=[search]), ASK)
    assert (output["messages"][-1].text, record_of(output)["agreement"]) == ("1", "split")


@pytest.mark.parametrize("name", ["agree", "verify"])
@pytest.mark.parametrize("build", [agent_of, lambda model, options: create_think_twice(model, **options)])
def test_a_judges_calls_stay_out_of_the_stream(mode, name, build):
    judge = ScriptedModel(lambda _: "VERDICT")
    program = build(ScriptedModel(["1", "1"]), options={name: lambda *_: bool(judge.invoke("Same?"))})
    assert [each.text for each in mode.messages(program, ASK, subgraphs=True)] == ["1"]
    assert len(judge.prompts) == 1


def test_a_resumed_run_asks_no_judge_again(mode):
    verdicts = []
    model = ScriptedModel(["1", "2", Crash(), "3"])
    options = {"verify": lambda answer, _: verdicts.append(answer) or answer == "3"}
    agent = agent_of(model, options=options, checkpointer=InMemorySaver())
    with pytest.raises(Crash):
        mode.invoke(agent, ASK, thread())
    assert (mode.invoke(agent, None, thread())["messages"][-1].text, verdicts) == ("3", ["1", "2", "3"])


def test_a_cached_first_reply_is_rethought(mode):
    cache = Inner(lambda request: AIMessage("1") if request.messages[-1].text == "Q" else request)
    output = mode.invoke(agent_of(ScriptedModel(["2", "2"]), cache), ASK)
    assert (output["messages"][-1].text, record_of(output)["calls"]) == ("2", 3)


def test_a_cache_casts_only_one_vote(mode):
    options = {"max_chains": 3, "max_rounds": 1}
    output = mode.invoke(agent_of(ScriptedModel([]), Inner(lambda _: AIMessage("1")), options=options), ASK)
    assert (output["messages"][-1].text, record_of(output)["agreement"]) == ("1", "unknown")


@pytest.mark.parametrize("by_id", [False, True])
def test_a_later_middleware_may_ask_a_person_in_every_round(mode, by_id):
    answers = []
    asking = Inner(lambda request: answers.append(interrupt(round_of(request.messages))) or request)
    agent = agent_of(ScriptedModel(["1", "2", "2"]), asking, checkpointer=InMemorySaver())
    output = mode.invoke(agent, ASK, thread())
    while "__interrupt__" in output:
        [pause] = output["__interrupt__"]
        answer = f"yes to {pause.value}"
        output = mode.invoke(agent, Command(resume={pause.id: answer} if by_id else answer), thread())
    assert (output["messages"][-1].text, answers) == ("2", ["yes to 1", "yes to 2", "yes to 3"])


def test_going_back_in_a_thread_asks_the_model_afresh():
    agent = agent_of(ScriptedModel(["1", "1", "2", "2"]), checkpointer=InMemorySaver())
    agent.invoke(ASK, thread())
    before = next(each for each in agent.get_state_history(thread()) if each.next == ("model",))
    assert agent.invoke(None, before.config)["messages"][-1].text == "2"


@dataclass
class Stamped:
    n: int
    serial: int = field(default_factory=count().__next__)


@pytest.mark.parametrize(
    ("schema", "text"),
    [(RootModel[list[int]], "[1, 2]"), (RootModel[int], "5"), (Stamped, '{"n": 5}'), (Count, '{"n": 5}')],
)
def test_any_schema_that_the_agent_takes_can_agree(schema, text):
    plain, ours = (
        create_agent(
            ScriptedModel([text] * 2), middleware=each, response_format=ProviderStrategy(schema)
        ).invoke(ASK)
        for each in ([], [ThinkTwiceMiddleware()])
    )
    assert type(ours["structured_response"]) is type(plain["structured_response"])
    assert record_of(ours)["agreement"] == "repeated"


class Noting(AgentMiddleware):
    """Puts each reply in the state, as a deep agent's skills do with the tools that they showed."""

    class state_schema(AgentState):
        noted: str

    def wrap_model_call(self, request, handler):
        return self._noted(handler(request))

    async def awrap_model_call(self, request, handler):
        return self._noted(await handler(request))

    def _noted(self, response):
        return ExtendedModelResponse(response, Command(update={"noted": response.result[0].text}))


def test_a_later_middlewares_update_is_that_of_the_returned_reply(mode):
    output = mode.invoke(agent_of(ScriptedModel(["1", "2", boxed(2)]), Noting()), ASK)
    assert output["noted"] == output["messages"][-1].text == "2"


@pytest.mark.parametrize("options", [{"max_chains": 4, "lead": 3}, {"second_opinion": True}])
def test_an_agent_with_tools_asks_one_at_a_time_so_that_updates_do_not_clash(mode, options):
    model = ScriptedModel(lambda prompt: str(len(model.prompts) % 3))
    assert mode.invoke(agent_of(model, Noting(), options=options, tools=[search]), ASK)["noted"] in "012"
