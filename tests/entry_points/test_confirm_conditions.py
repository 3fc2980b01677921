"""A tool's `when` says which of its calls need confirming. The others pass like any tool's."""

from itertools import count

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from helpers import calls, reply, thread
from refunds import BeforeTool
from think_twice import ThinkTwiceMiddleware
from think_twice.testing import ScriptedModel

ASK = {"messages": "Refund order 7."}
_ids = count()


def is_large(request):
    return request.tool_call["args"]["euros"] > 50


async def is_large_in_time(request):
    return is_large(request)


def refund(*amounts, **more):
    made = [calls("refund", f"call-{next(_ids)}", order=7, euros=each, **more) for each in amounts]
    return reply("", tool_calls=[each.tool_calls[0] for each in made])


def decide(*decisions):
    return Command(resume={"decisions": list(decisions)})


REJECT = {"type": "reject"}
APPROVE = {"type": "approve"}
EDIT = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": 7, "euros": 60}}}


class Till:
    def __init__(self):
        self.paid, self.failures = [], []

        @tool
        def refund(order: int, euros: float, reason: str = "") -> str:
            """Pay money back."""
            self.paid.append(euros)
            if self.failures:
                raise self.failures.pop()
            return "Refunded."

        @tool
        def settle(euros: float) -> str:
            """Close a complaint."""
            return refund.invoke({"order": 7, "euros": euros})

        refund.handle_tool_error = True
        self.tools = [refund, settle]

    def agent(self, script, condition=is_large, *, before=(), after=(), saver=True, arguments=None, **kwargs):
        self.model = ScriptedModel(script)
        listed = {"refund": {"arguments": arguments, "when": condition}}
        middleware = [*before, ThinkTwiceMiddleware(confirm_tools=listed, when=False, max_chains=2), *after]
        checkpointer = InMemorySaver() if saver else None
        return create_agent(
            self.model, self.tools, middleware=middleware, checkpointer=checkpointer, **kwargs
        )


@pytest.fixture
def till():
    return Till()


def shown(output):
    pauses = output.get("__interrupt__", ())
    return [action["args"]["euros"] for pause in pauses for action in pause.value["action_requests"]]


@pytest.mark.parametrize("saver", [False, True])
@pytest.mark.parametrize("condition", [is_large, is_large_in_time])
def test_a_small_call_costs_no_look_and_a_large_one_does(mode, till, condition, saver):
    agent = till.agent([refund(20), refund(80), refund(80), "Done."], condition, saver=saver)
    output = mode.invoke(agent, ASK, thread())
    assert (till.paid, len(till.model.prompts)) == ([20, 80], 4)
    assert "think_twice" not in output["messages"][1].response_metadata


def test_a_doubtful_large_call_pauses(mode, till):
    assert (shown(mode.invoke(till.agent([refund(80), refund(90)]), ASK, thread())), till.paid) == ([80], [])


def test_the_named_arguments_still_apply(till):
    script = [refund(80, reason="late"), refund(80, reason="lost"), "Done."]
    till.agent(script, arguments=["order", "euros"]).invoke(ASK, thread())
    assert till.paid == [80]


def test_a_small_look_does_not_confirm_a_large_call(till):
    assert (shown(till.agent([refund(2000), refund(20)]).invoke(ASK, thread())), till.paid) == ([2000], [])


@pytest.mark.parametrize(("decision", "paid"), [(APPROVE, [20, 80]), (REJECT, [20])])
def test_only_the_large_one_of_two_calls_is_looked_at_and_shown(mode, till, decision, paid):
    agent = till.agent([refund(20, 80), refund(90), "Done."])
    assert (shown(mode.invoke(agent, ASK, thread())), till.paid) == ([80], [])
    mode.invoke(agent, decide(decision), thread())
    assert sorted(till.paid) == paid


def test_small_calls_need_not_match_for_a_large_one_to_be_confirmed(till):
    till.agent([refund(20, 80), refund(80, 30), "Done."]).invoke(ASK, thread())
    assert sorted(till.paid) == [20, 80]


@pytest.mark.parametrize("error", [KeyError, StopIteration])
def test_a_condition_that_raises_asks_for_confirming(mode, till, error, caplog):
    def broken(request):
        raise error

    assert shown(mode.invoke(till.agent([refund(1), refund(2)], broken), ASK, thread())) == [1]
    assert "so the call needs confirming" in caplog.text


def test_the_condition_gets_the_tool_the_state_and_the_context(till):
    def notes(request):
        seen.append((request.tool.name, request.state["messages"][0].text, request.runtime.context))
        request.tool_call["args"]["euros"] = 999
        return False

    seen = []
    till.agent([refund(20), "Done."], notes).invoke(ASK, thread(), context={"limit": 50})
    assert (seen, till.paid) == ([("refund", "Refund order 7.", {"limit": 50})] * 2, [20])


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(("factor", "paid"), [(2, [40]), (100, [])])
def test_it_is_asked_again_on_the_arguments_that_will_run(mode, till, side, factor, paid):
    def multiply(request):
        call = request.tool_call
        return request.override(
            tool_call=call | {"args": {"order": 7, "euros": call["args"]["euros"] * factor}}
        )

    mode.invoke(till.agent([refund(20), "Done."], **{side: [BeforeTool(multiply)]}), ASK, thread())
    assert till.paid == paid


def test_a_condition_that_has_become_true_stops_the_call(till):
    answers = iter([False, True])
    till.agent([refund(20), "Done."], lambda _: next(answers)).invoke(ASK, thread())
    assert till.paid == []


@pytest.mark.parametrize(("decision", "paid"), [(REJECT, []), (EDIT, [60])])
def test_the_model_cannot_split_what_a_person_turned_down(mode, till, decision, paid):
    agent = till.agent([refund(80), refund(90), refund(40, 40), refund(40), "Done."])
    mode.invoke(agent, ASK, thread())
    assert (shown(mode.invoke(agent, decide(decision), thread())), till.paid) == ([40, 40], paid)
    mode.invoke(agent, {"messages": "Make it 40."}, thread())
    assert till.paid == [*paid, 40]


def test_an_approval_blocks_nothing(mode, till):
    agent = till.agent([refund(80), refund(90), refund(20), refund(70), refund(70), "Done."])
    mode.invoke(agent, ASK, thread())
    assert (shown(mode.invoke(agent, decide(APPROVE), thread())), till.paid) == ([], [80, 20, 70])


def test_the_model_cannot_split_what_nobody_could_be_asked_about(till):
    till.agent([refund(80), refund(90), refund(40, 40), "Done."], saver=False).invoke(ASK)
    assert till.paid == []


@pytest.mark.parametrize("interrupt_mode", ["batched", "per_call"])
@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(("decision", "paid"), [(REJECT, []), (EDIT, [60])])
def test_nor_what_was_turned_down_in_langchains_middleware(till, interrupt_mode, side, decision, paid):
    stock = HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=interrupt_mode)
    agent = till.agent([refund(20), refund(10)], **{side: [stock]})
    agent.invoke(ASK, thread())
    resume = decide(decision) if interrupt_mode == "batched" else Command(resume=decision)
    [pause] = agent.invoke(resume, thread())["__interrupt__"]
    assert ("this one needs you" in pause.value["action_requests"][0]["description"], till.paid) == (
        True,
        paid,
    )


def test_a_small_call_that_failed_may_be_tried_again(mode, till):
    till.failures = [ToolException("Busy.")]
    output = mode.invoke(till.agent([refund(20), refund(20), "Done."]), ASK, thread())
    assert (shown(output), till.paid) == ([], [20, 20])


def test_after_a_large_call_has_failed_a_small_one_needs_a_person(till):
    till.failures = [ToolException("Timed out.")]
    output = till.agent([refund(80), refund(80), refund(40)]).invoke(ASK, thread())
    assert (shown(output), till.paid) == ([40], [80])


@pytest.mark.parametrize(("euros", "paid"), [(20, [20]), (80, [])])
def test_another_tool_may_start_only_a_small_call(mode, till, euros, paid):
    mode.invoke(till.agent([calls("settle", euros=euros), "Done."]), ASK, thread())
    assert till.paid == paid


def test_a_sub_agent_may_start_only_a_small_call(mode, till):
    delegate = calls("task", subagent_type="general-purpose", description="Refund it.")
    model = ScriptedModel([delegate, refund(20), refund(80), "Done."])
    ours = ThinkTwiceMiddleware(confirm_tools={"refund": {"when": is_large}}, when=False)
    output = mode.invoke(create_deep_agent(model, till.tools, middleware=[ours]), ASK)
    assert (till.paid, "refund must be confirmed" in output["messages"][2].text) == ([20], True)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"argument": ["euros"]}, '"arguments" and "when" for refund, got \'argument\''),
        ({"arguments": "euros"}, "a list of refund's arguments"),
        ({"when": True}, "a function of the ToolCallRequest"),
        (is_large, '"when": function'),
    ],
)
def test_a_bad_entry_is_refused_when_built(entry, cause):
    with pytest.raises(ValueError, match=cause):
        ThinkTwiceMiddleware(confirm_tools={"refund": entry})


@pytest.mark.parametrize("options", [{"lead": 5, "max_chains": 4}, {"lead": 5, "max_chains": 1}])
def test_a_lead_that_no_call_could_reach_is_refused_when_built(options):
    with pytest.raises(ValueError, match="lead=5"):
        ThinkTwiceMiddleware(confirm_tools=["refund"], **options)


def test_a_lead_alone_brings_enough_looks(till):
    model = ScriptedModel([*[refund(80)] * 5, "Done."])
    ours = ThinkTwiceMiddleware(confirm_tools=["refund"], when=False, lead=5)
    create_agent(model, till.tools, middleware=[ours]).invoke(ASK)
    assert till.paid == [80]
