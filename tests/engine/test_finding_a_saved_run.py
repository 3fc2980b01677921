"""A runnable in a node finds its own saved run, by what it sends."""

import sqlite3
from dataclasses import dataclass
from functools import partial
from itertools import count
from uuid import uuid4

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import Runnable, RunnableLambda, RunnableParallel
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import Field, create_model

from helpers import boxed, thread
from think_twice import with_think_twice
from think_twice.testing import ScriptedModel

ACCEPT = Command(resume={"action": "accept"})


def one_node(node, saver):
    return StateGraph(MessagesState).add_node("n", node).add_edge(START, "n").compile(saver)


def told(word, messages):
    return [SystemMessage(f"Say {word}"), *messages]


def template(word):
    return ChatPromptTemplate([("system", f"Say {word}"), MessagesPlaceholder("m")])


def partial_template(word):
    return ChatPromptTemplate([("system", "Say {word}"), MessagesPlaceholder("m")]).partial(word=word)


def nested_template(word):
    return RunnableParallel(prompt=template(word).with_retry()) | (lambda parts: parts["prompt"])


def closure_of_a_list(word):
    prefix = [SystemMessage(f"Say {word}", id=str(uuid4()))]
    return RunnableLambda(lambda messages: prefix + messages)


def closure_of_a_dict(word):
    settings = {"number": int(word)}
    return RunnableLambda(lambda messages: told(settings["number"], messages))


@dataclass
class Teller:
    word: str

    def __call__(self, messages):
        return told(self.word, messages)


def closure_of_an_object(word):
    teller = Teller(word)
    return RunnableLambda(lambda messages: told(teller.word, messages))


class OwnRunnable(Runnable):
    def __init__(self, word):
        self._word = word

    def invoke(self, input, config=None, **kwargs):
        return told(self._word, input)


def retriever(word):
    store = InMemoryVectorStore.from_texts([word], DeterministicFakeEmbedding(size=4))
    return (lambda _: "Q") | store.as_retriever() | (lambda found: told(found[0].page_content, []))


class Client:
    def __init__(self, collection):
        self._collection = collection
        self._session = uuid4().hex

    def fetch(self):
        return self._collection


def closure_of_a_client(word):
    client = Client(word)
    return RunnableLambda(lambda messages: told(client.fetch(), messages))


def database(word):
    """Nothing in the connection's attributes shows which data it holds."""
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    connection.execute(f"CREATE TABLE words AS SELECT {word}")
    return RunnableLambda(lambda _: told(connection.execute("SELECT * FROM words").fetchone()[0], []))


ONE, TWO = "1", "2"
PROMPTS = {
    "template": template,
    "partial template": partial_template,
    "nested template": nested_template,
    "list": closure_of_a_list,
    "dict": closure_of_a_dict,
    "attribute": closure_of_an_object,
    "callable": lambda word: RunnableLambda(Teller(word)),
    "method": lambda word: RunnableLambda(Teller(word).__call__),
    "partial": lambda word: RunnableLambda(partial(told, word)),
    "runnable": OwnRunnable,
    "retriever": retriever,
    "client": closure_of_a_client,
    "global": lambda word: RunnableLambda(
        (lambda m: told(ONE, m)) if word == ONE else (lambda m: told(TWO, m))
    ),
}


@pytest.mark.parametrize("prompt", PROMPTS.values(), ids=PROMPTS)
@pytest.mark.parametrize("first_try", [["1", "2"], ["1"]], ids=["both had run", "one had run"])
def test_two_pipes_that_differ_in_their_prompt_never_share_a_run(prompt, first_try):
    def node(_):
        answers = {word: with_think_twice(prompt(word) | model).invoke("Q").text for word in orders.pop(0)}
        interrupt("Publish?")
        return {"messages": answers["1"] + answers["2"]}

    model = ScriptedModel(lambda messages: boxed(messages[0].text[-1]))
    orders, graph = [first_try, ["2", "1"]], one_node(node, InMemorySaver())
    graph.invoke({"messages": "Q"}, thread())
    assert graph.invoke(Command(resume=True), thread())["messages"][-1].text == boxed(1) + boxed(2)
    assert len(model.prompts) == 4


def asking_in_turn(pipe_for, orders, **options):
    """A node that takes the next order each time, and pauses at its end. The last order stays."""

    def node(_):
        order = orders.pop(0) if len(orders) > 1 else orders[0]
        answers = {
            word: with_think_twice(pipe_for(word) | model, **options).invoke("Q").text for word in order
        }
        if not options:
            interrupt("Publish?")
        return {"messages": "".join(answers[word] for word in sorted(answers))}

    model = ScriptedModel(lambda messages: boxed(messages[0].text[-1]))
    graph = one_node(node, InMemorySaver())
    graph.invoke({"messages": "Q"}, thread())
    return graph, model


def test_two_pipes_that_nothing_tells_apart_are_asked_again():
    graph, model = asking_in_turn(database, ["12", "21"])
    assert graph.invoke(Command(resume=True), thread())["messages"][-1].text == boxed(1) + boxed(2)
    assert len(model.prompts) == 4 + 4


def test_one_such_pipe_is_not_asked_again():
    graph, model = asking_in_turn(database, ["1"])
    assert graph.invoke(Command(resume=True), thread())["messages"][-1].text == boxed(1)
    assert len(model.prompts) == 2


def never_the_same(word):
    client = Client(word)
    client.opened = f"at tick {next(TICKS)}"
    return RunnableLambda(lambda messages: told(client.fetch(), messages))


TICKS = count()


@pytest.mark.parametrize(
    ("pipe_for", "orders"),
    [(retriever, ["12", "12", "21"]), (database, ["12"]), (never_the_same, ["12"])],
)
def test_each_review_stays_with_its_pipe(pipe_for, orders):
    graph, model = asking_in_turn(pipe_for, list(orders), review=True)
    graph.invoke(ACCEPT, thread())
    assert graph.invoke(ACCEPT, thread())["messages"][-1].text == boxed(1) + boxed(2)
    assert len(model.prompts) == 2


def test_a_pipe_that_took_anothers_review_fails_the_node():
    graph, _ = asking_in_turn(retriever, ["12", "21"], review=True)
    with pytest.raises(ValueError, match="name="):
        graph.invoke(ACCEPT, thread())


def reviewed(model, saver):
    solver = with_think_twice(model, review=True)
    return one_node(lambda state: {"messages": solver.invoke(state["messages"])}, saver)


def vendors_model(fields, **settings):
    return create_model("ChatVendor", __base__=ScriptedModel, **fields)(lambda _: "42", **settings)


@pytest.mark.parametrize(
    ("fields", "settings"),
    [
        ({"top_k": (int, 40), "tier": (str, "auto")}, {}),
        ({"top_k": (int, 40), "session": (str, Field(default_factory=lambda: str(uuid4())))}, {}),
        ({"top_k": (int, 40)}, {"profile": {"max_input_tokens": 9}, "metadata": {"lc_versions": {"x": "2"}}}),
        ({"top_k": (int, 64)}, {}),
        ({}, {}),
    ],
    ids=["a new field", "one that is filled in", "new data", "a new default", "a field less"],
)
def test_a_librarys_upgrade_loses_no_run(fields, settings):
    saver = InMemorySaver()
    reviewed(vendors_model({"top_k": (int, 40)}), saver).invoke({"messages": "Q"}, thread())
    upgraded = vendors_model(fields, **settings)
    output = reviewed(upgraded, saver).invoke(ACCEPT, thread())
    assert (output["messages"][-1].text, upgraded.prompts) == ("42", [])


@pytest.mark.parametrize(
    ("change", "is_found"),
    [
        ({"api_key": "rotated", "timeout": 5, "max_retries": 0}, True),
        ({"temperature": 0.5}, False),
        ({"model": "b"}, False),
    ],
)
def test_only_a_setting_that_is_sent_makes_another_run(wire, change, is_found):
    saver = InMemorySaver()
    settings = {"model": "a", "base_url": wire.play(lambda _: "42").url, "api_key": "the first key"}
    reviewed(ChatOpenAI(**settings), saver).invoke({"messages": "Q"}, thread())
    output = reviewed(ChatOpenAI(**settings | change), saver).invoke(ACCEPT, thread())
    assert ("__interrupt__" not in output, len(wire.requests)) == (is_found, 1 if is_found else 2)


def test_a_step_that_keeps_notes_is_still_found():
    def model(messages):
        seen.append(messages[-1].text)
        counts["calls"] += 1
        return AIMessage("42")

    seen, counts, saver = [], {"calls": 0}, InMemorySaver()
    reviewed(RunnableLambda(model), saver).invoke({"messages": "Q"}, thread())
    output = reviewed(RunnableLambda(model), saver).invoke(ACCEPT, thread())
    assert (output["messages"][-1].text, seen) == ("42", ["Q"])


def test_a_long_list_of_examples_is_not_saved_with_the_run():
    examples = ChatPromptTemplate([*[("user", f"Example {n}") for n in range(500)], MessagesPlaceholder("m")])
    saver = InMemorySaver()
    reviewed(examples | ScriptedModel(["42"]), saver).invoke({"messages": "Q"}, thread())
    assert len(repr(saver.writes)) < 10_000
