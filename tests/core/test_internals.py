"""What we rely on in LangGraph's and LangChain's private or beta API. Each test fails if that changes."""

import gc
import re
import weakref

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse, wrap_model_call
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from helpers import ROOT, thread
from think_twice import create_think_twice
from think_twice.core import internals
from think_twice.testing import ScriptedModel

ASK = {"messages": "Q"}


def one_node(node, saver=None):
    return StateGraph(MessagesState).add_node("n", node).add_edge(START, "n").compile(saver)


def test_a_node_finds_its_graphs_checkpointer():
    found, saver = [], InMemorySaver()
    for each in (saver, None):
        one_node(lambda _, config: found.append(internals.checkpointer_of(config)), each).invoke(
            ASK, thread()
        )
    assert found == [saver, None]


def test_a_detached_child_saves_elsewhere_and_is_not_numbered():
    saver, scratch, child = InMemorySaver(), InMemorySaver(), one_node(lambda _: None)

    def node(_, config):
        child.invoke(ASK, internals.detached(config, scratch))
        child.invoke(ASK, internals.detached(config, scratch))

    one_node(node, saver).invoke(ASK, thread())
    assert (list(saver.storage["t"]), len(scratch.storage["t"])) == ([""], 1)


def test_a_nodes_memory_lasts_for_one_execution():
    markers = []

    def node(_, config):
        assert internals.node_memory(config) == {}
        internals.node_memory(config)["marker"] = marker = BaseCallbackHandler()
        assert internals.node_memory(config) == {"marker": marker}
        markers.append(weakref.ref(marker))

    for _ in range(2):
        one_node(node).invoke(ASK)
    gc.collect()
    assert [marker() for marker in markers] == [None, None]


def test_stream_listeners_are_recognised_and_make_a_model_stream():
    class Tokens(internals.StreamListener):
        def on_llm_new_token(self, token, **kwargs):
            seen.append(token)

    def node(_, config):
        seen.append(any(map(internals.is_stream_listener, config["callbacks"].handlers)))

    seen = []
    for stream_mode in ("values", "messages"):
        list(one_node(node).stream(ASK, stream_mode=stream_mode))
    ScriptedModel(["a b"]).invoke("Q", {"callbacks": [Tokens()]})
    assert [each for each in seen if each != ""] == [False, True, "a ", "b"]


def test_a_handlers_copy_collects_its_own_updates():
    class Counted(AgentState):
        calls: int

    class Ours(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            copy, updates = internals.with_own_updates(handler)
            response = copy(request)
            found.extend(updates)
            return response

    @wrap_model_call(state_schema=Counted)
    def later(request, handler):
        return ExtendedModelResponse(handler(request), Command(update={"calls": 1}))

    found = []
    output = create_agent(ScriptedModel(["1"]), middleware=[Ours(), later]).invoke(ASK)
    assert ([each.update for each in found], "calls" in output) == ([{"calls": 1}], False)


def test_rounds_are_saved_as_additions():
    def copies(rounds):
        saver, model = InMemorySaver(), ScriptedModel(["4711", *map(str, range(rounds))])
        create_think_twice(model, max_rounds=rounds, checkpointer=saver).invoke(ASK, thread())
        return repr((saver.blobs, saver.writes)).count("answer\\xa44711")

    assert copies(3) == copies(9) > 0


def test_no_other_module_uses_them():
    private = re.compile(
        r"__pregel|CONFIG_KEY|accumulated_commands|tap_output|DeltaChannel|(?:langgraph|langchain\w*)[\w.]*\._\w"
    )
    users = [path.name for path in (ROOT / "src").rglob("*.py") if private.search(path.read_text())]
    assert users == ["internals.py"]
