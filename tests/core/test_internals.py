"""What we rely on in LangGraph's and LangChain's private or beta API. Each test fails if that changes."""

import gc
import re
import weakref

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ExtendedModelResponse,
    HumanInTheLoopMiddleware,
    wrap_model_call,
    wrap_tool_call,
)
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Overwrite, interrupt

from helpers import ROOT, calls, thread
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


def test_work_with_its_own_interrupts_shifts_nothing_in_its_node():
    saver, child = InMemorySaver(), one_node(lambda _: found.append(interrupt("inner")))

    def node(_, config):
        child.invoke(ASK, internals.with_own_interrupts(config, ["given"]))
        found.append(interrupt("outer"))

    found, graph = [], one_node(node, saver)
    assert graph.invoke(ASK, thread())["__interrupt__"][0].value == "outer"
    graph.invoke(Command(resume="resumed"), thread())
    assert (found, list(saver.storage["t"])) == (["given", "given", "resumed"], [""])


@pytest.mark.parametrize("by_id", [False, True])
def test_a_node_knows_that_it_resumes_and_can_take_the_value(by_id):
    def node(_, config):
        found.append(internals.is_resuming(config) and internals.take_resume_value(config, ids))
        return None if ids else interrupt("Well?")

    found, ids, graph = [], [], one_node(node, InMemorySaver())
    ids.append(graph.invoke(ASK, thread())["__interrupt__"][0].id)
    graph.invoke(Command(resume={ids[0]: "yes"} if by_id else "yes"), thread())
    assert found == [False, "yes"]


def test_a_node_knows_whether_subgraphs_are_streamed():
    found = []
    for subgraphs in (False, True):
        graph = one_node(lambda _, config: found.append(internals.streams_subgraphs(config)))
        list(graph.stream(ASK, subgraphs=subgraphs))
    assert found == [False, True]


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


@pytest.mark.parametrize("interrupt_mode", ["batched", "per_call"])
def test_a_persons_edit_in_the_stock_middleware_can_be_found(interrupt_mode):
    def pay(euros: int) -> str:
        """Pay."""
        return "Paid."

    @wrap_tool_call
    def looking(request, handler):
        found.extend(
            internals.reviewers_edits(request.runtime.config, request.state, request.tool_call["id"])
        )
        return handler(request)

    found, action = [], {"name": "pay", "args": {"euros": 2}}
    middleware = [HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=interrupt_mode), looking]
    model = ScriptedModel([calls("pay", euros=1), "Done."])
    agent = create_agent(model, [pay], middleware=middleware, checkpointer=InMemorySaver())
    agent.invoke(ASK, thread())
    edit = {"type": "edit", "edited_action": action}
    agent.invoke(Command(resume=edit if interrupt_mode == "per_call" else {"decisions": [edit]}), thread())
    assert found == [action]


def test_a_later_middlewares_updates_and_the_states_keys_can_be_found():
    @wrap_model_call
    def looking(request, handler):
        own, updates = internals.with_own_updates(handler)
        response = own(request)
        found.extend((key, internals.is_overwrite(value)) for key, value in updates())
        assert "messages" in internals.channels_of(get_config())
        return response

    @wrap_model_call
    def later(request, handler):
        return ExtendedModelResponse(handler(request), Command(update={"messages": Overwrite([])}))

    found = []
    output = create_agent(ScriptedModel(["Done."]), middleware=[looking, later]).invoke(ASK)
    assert (found, len(output["messages"])) == ([("messages", True)], 2)


def test_rounds_are_saved_as_additions():
    def copies(rounds):
        saver, model = InMemorySaver(), ScriptedModel(["4711", *map(str, range(rounds))])
        create_think_twice(model, max_rounds=rounds, checkpointer=saver).invoke(ASK, thread())
        return repr((saver.blobs, saver.writes)).count("answer\\xa44711")

    assert copies(3) == copies(9) > 0


def test_no_other_module_uses_them():
    private = re.compile(
        r"__pregel|CONFIG_KEY|hitl_edited|CellType|tap_output|DeltaChannel|(?:langgraph|langchain\w*)[\w.]*\._\w"
    )
    users = [path.name for path in (ROOT / "src").rglob("*.py") if private.search(path.read_text())]
    assert users == ["internals.py"]
