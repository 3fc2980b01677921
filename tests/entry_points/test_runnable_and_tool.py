import json
from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import ConfigurableField, RunnableParallel
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint
from langgraph.graph import START, StateGraph
from typing_extensions import TypedDict

from helpers import SECRET_THOUGHT, Crash, boxed, calls, cut, round_of, thought, thread
from think_twice import ThinkTwiceContext, create_think_twice_tool, with_think_twice
from think_twice.testing import ScriptedModel

echo = ScriptedModel(lambda prompt: thought(prompt[0].text[0]))


def pipe(model, **options):
    return ChatPromptTemplate(["{question}"]) | with_think_twice(model, **options) | StrOutputParser()


@pytest.mark.parametrize(
    "question", ["7", [("user", "7")], HumanMessage("7"), [{"role": "user", "content": "7"}]]
)
def test_it_takes_what_a_chat_model_takes(mode, question):
    message = mode.invoke(with_think_twice(echo), question)
    assert (type(message), message.content) == (AIMessage, boxed(7))
    assert len(message.response_metadata["think_twice"]["rounds"]) == 2


def test_a_models_setting_is_refused_with_where_it_goes():
    with pytest.raises(TypeError, match=r"with_think_twice\(model.bind\(stop="):
        with_think_twice(ScriptedModel([])).bind(stop=["."]).invoke("Q")


def test_a_state_dict_is_refused():
    with pytest.raises(TypeError, match="not dict"):
        with_think_twice(echo).invoke({"messages": "Q"})


async def test_batches_and_all_32_rounds_fit_a_pipe():
    chain = pipe(echo, max_rounds=32, converge_after=None)
    questions = [{"question": each} for each in "123"]
    assert chain.batch(questions) == await chain.abatch(questions) == [boxed(1), boxed(2), boxed(3)]


def test_a_stream_holds_only_the_answer(mode):
    assert mode.stream(pipe(echo), {"question": "5"}) == [boxed(5)]


def test_a_context_lowers_the_limit(mode):
    message = mode.invoke(with_think_twice(echo), "1", context=ThinkTwiceContext(max_rounds=1))
    assert len(message.response_metadata["think_twice"]["rounds"]) == 1


def test_an_entrypoint_resumes_per_round(mode):
    model = ScriptedModel(["1", "2", Crash(), "2"])
    solver = with_think_twice(model)

    async def awaiting(question):
        return (await solver.ainvoke(question)).text

    def blocking(question):
        return solver.invoke(question).text

    workflow = entrypoint(checkpointer=InMemorySaver())(awaiting if mode.is_async else blocking)
    with pytest.raises(Crash):
        mode.invoke(workflow, "Q", thread())
    assert mode.invoke(workflow, None, thread()) == "2"


class Ticket(TypedDict):
    question: str
    answer: str


def one_node(node, checkpointer=None):
    return StateGraph(Ticket).add_node("solve", node).add_edge(START, "solve").compile(checkpointer)


def test_a_node_without_messages_streams_no_draft(mode):
    graph = one_node(pipe(echo) | (lambda text: {"answer": text}))
    assert mode.invoke(graph, {"question": "4"}) == {"question": "4", "answer": boxed(4)}
    assert mode.messages(graph, {"question": "4"}, subgraphs=True) == []


def test_calls_that_resume_in_another_order_keep_their_own_answers():
    order, crashes = ["1", "2"], [Crash()]
    solver = with_think_twice(echo)

    def node(_):
        answers = {question: solver.invoke(question).text for question in order}
        if crashes:
            raise crashes.pop()
        return {"answer": answers}

    graph = one_node(node, InMemorySaver())
    with pytest.raises(Crash):
        graph.invoke({"question": ""}, thread())
    order.reverse()
    assert graph.invoke(None, thread())["answer"] == {"1": boxed(1), "2": boxed(2)}


def asking_agent(solver, question="7?", **kwargs):
    cheap = ScriptedModel([calls("think_twice", question=question), "done"])
    return create_agent(cheap, [create_think_twice_tool(solver)], **kwargs)


def test_the_tool_has_a_small_schema_and_the_record_as_artifact(mode):
    schema = convert_to_openai_tool(create_think_twice_tool(echo, name="solve"))["function"]
    assert (schema["name"], list(schema["parameters"]["properties"])) == ("solve", ["question"])
    assert len(json.dumps(schema)) < 1000
    result = mode.invoke(asking_agent(echo), {"messages": "Q"})["messages"][2]
    assert (result.content, result.artifact["stop_reason"]) == (boxed(7), "converged")


def test_the_tool_streams_nothing_of_its_own(mode):
    streamed = mode.messages(asking_agent(echo), {"messages": "Q"}, subgraphs=True)
    assert [(each.type, each.text) for each in streamed if boxed(7) in each.text] == [("tool", boxed(7))]


@pytest.mark.parametrize(("question", "cause"), [("Q", "No complete answer"), (" ", "question")])
def test_the_agent_learns_why_the_tool_has_no_answer(mode, question, cause):
    result = mode.invoke(asking_agent(ScriptedModel([cut()] * 2), question), {"messages": "Q"})["messages"][2]
    assert result.status == "error"
    assert cause in result.content


def test_the_tool_resumes_per_round(mode):
    solver = ScriptedModel(["1", "2", Crash(), "2"])
    agent = asking_agent(solver, checkpointer=InMemorySaver())
    with pytest.raises(Crash):
        mode.invoke(agent, {"messages": "Q"}, thread())
    assert mode.invoke(agent, None, thread())["messages"][2].content == "2"
    assert list(map(round_of, solver.prompts)) == [1, 2, 3, 3]


def test_a_solvers_tool_call_does_not_bring_its_reasoning_to_the_agent(mode):
    solver = ScriptedModel([calls("search", text=thought(1))])
    result = mode.invoke(asking_agent(solver), {"messages": "Q"})["messages"][2]
    assert (result.status, SECRET_THOUGHT in result.text) == ("error", False)


def test_the_callers_messages_are_neither_merged_nor_changed():
    model, again = ScriptedModel(["1", "1"]), HumanMessage("Again?", id="same")
    messages = [HumanMessage("Q"), again, AIMessage("No."), again]
    before = [each.model_copy() for each in messages]
    with_think_twice(model).invoke(messages)
    assert ([each.text for each in model.prompts[0]], messages) == (["Q", "Again?", "No.", "Again?"], before)


def saying(word, crashes):
    """Answers `word` in rounds 1 and 3, and dies once in between."""

    def script(prompt):
        return crashes.pop() if round_of(prompt) == 2 and crashes else word

    return ScriptedModel(script)


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_two_models_with_one_prompt_keep_their_own_runs_in_any_order(is_rebuilt):
    models = {word: saying(word, [Crash()]) for word in ("left", "right")}
    solvers, order = {word: with_think_twice(model) for word, model in models.items()}, list(models)

    def node(_):
        own = {word: with_think_twice(model) for word, model in models.items()} if is_rebuilt else solvers
        return {"answer": {word: own[word].invoke("Q").text for word in order}}

    graph, value = one_node(node, InMemorySaver()), {"question": ""}
    for _ in range(2):
        with pytest.raises(Crash):
            graph.invoke(value, thread())
        value = order.reverse()
    assert graph.invoke(None, thread())["answer"] == {"left": "left", "right": "right"}
    assert [list(map(round_of, model.prompts)) for model in models.values()] == [[1, 2, 2]] * 2


def test_parallel_runs_in_one_node_resume_with_their_own_answers(mode):
    for _ in range(4):
        models = {word: saying(word, [Crash()]) for word in ("left", "right")}
        both = RunnableParallel({word: pipe(model) for word, model in models.items()})
        graph, value = (
            one_node(both | (lambda answers: {"answer": answers}), InMemorySaver()),
            {"question": "Q"},
        )
        for _ in range(3):
            with suppress(Crash):
                output = mode.invoke(graph, value, thread())
            value = None
        assert output["answer"] == {"left": "left", "right": "right"}


def test_a_name_lets_a_run_resume_with_a_changed_model():
    models = [ScriptedModel(["1", Crash()]), ScriptedModel(["1"])]
    graph = one_node(
        lambda _: {"answer": with_think_twice(models[0], name="solver").invoke("Q").text}, InMemorySaver()
    )
    with pytest.raises(Crash):
        graph.invoke({"question": ""}, thread())
    models.pop(0)
    assert graph.invoke(None, thread())["answer"] == "1"


def test_one_question_asked_twice_in_a_node_is_two_runs():
    solver = with_think_twice(ScriptedModel(["1", "1", "2", "2"]))
    graph = one_node(lambda _: {"answer": [solver.invoke("Q").text for _ in range(2)]}, InMemorySaver())
    assert graph.invoke({"question": ""}, thread())["answer"] == ["1", "2"]


def test_a_model_chosen_by_config_keeps_its_own_run():
    models = {word: ScriptedModel([word] * 2) for word in ("left", "right")}
    either = models["left"].configurable_alternatives(
        ConfigurableField("side"), default_key="left", right=models["right"]
    )
    solver, order, crashes = with_think_twice(either), list(models), [Crash()]

    def node(_, config):
        sides = {word: solver.with_config(configurable={"side": word}) for word in order}
        answers = {word: side.invoke("Q", config).text for word, side in sides.items()}
        if crashes:
            raise crashes.pop()
        return {"answer": answers}

    graph = one_node(node, InMemorySaver())
    with pytest.raises(Crash):
        graph.invoke({"question": ""}, thread())
    order.reverse()
    assert graph.invoke(None, thread())["answer"] == {"left": "left", "right": "right"}
