"""An unconfirmed call never runs unattended, and a confirmed one runs once."""

import operator
from functools import reduce
from itertools import count

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    ModelResponse,
    SummarizationMiddleware,
    ToolRetryMiddleware,
    wrap_model_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage
from langchain_core.tools import Tool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field

from helpers import Crash, calls, chain_of, cut, reply, thread
from think_twice import ThinkTwiceMiddleware
from think_twice.testing import ScriptedModel

ASK = {"messages": "Refund order 7."}
DONE = ["Done.", "Done."]
TWO_LOOKS = {"max_chains": 2}
_ids = count()


def refund(amount, **more):
    return calls("refund", f"call-{next(_ids)}", **{"order": 7, "amount": amount, **more})


def both(*messages):
    return reply("", tool_calls=[call for message in messages for call in message.tool_calls])


def lookup():
    return calls("lookup", f"call-{next(_ids)}", order=7)


def decide(*decisions):
    return Command(
        resume={"decisions": [{"type": each} if isinstance(each, str) else each for each in decisions]}
    )


def edit(amount):
    return {"type": "edit", "edited_action": {"name": "refund", "args": {"order": 7, "amount": amount}}}


class Shop:
    def __init__(self, after_refund=lambda: None):
        self.refunds, self.lookups = [], []

        @tool
        def refund(order: int, amount: float, reason: str = "") -> str:
            """Pay money back."""
            self.refunds.append(amount)
            after_refund()
            return "Refunded."

        @tool
        def lookup(order: int) -> str:
            """Find an order."""
            self.lookups.append(order)
            return "It cost 10."

        self.tools = [refund, lookup]

    def agent(self, script, *, before=(), after=(), saver=False, **options):
        self.model = script if isinstance(script, ScriptedModel) else ScriptedModel(script)
        ours = ThinkTwiceMiddleware(**{"confirm_tools": ["refund"]} | options)
        checkpointer = InMemorySaver() if saver else None
        return create_agent(
            self.model, self.tools, middleware=[*before, ours, *after], checkpointer=checkpointer
        )


@pytest.fixture
def shop():
    return Shop()


def results(output):
    return [(each.status, each.text) for each in output["messages"] if each.type == "tool"]


def test_a_confirmed_call_runs_once_and_its_first_reply_reaches_the_agent_whole(mode, shop):
    first = refund("10")
    first.additional_kwargs["reasoning_content"] = "signed"
    output = mode.invoke(shop.agent([lookup(), first, refund(10.0, reason=""), *DONE]), ASK)
    assert (shop.lookups, shop.refunds, len(shop.model.prompts)) == ([7], [10], 5)
    message = output["messages"][3]
    assert (message.tool_calls, message.additional_kwargs) == (first.tool_calls, first.additional_kwargs)
    assert message.response_metadata["think_twice"]["agreement"] == "unanimous"
    proposing, looking = (
        [(each.type, each.content) for each in prompt] for prompt in shop.model.prompts[1:3]
    )
    assert proposing == looking


@pytest.mark.parametrize(
    ("script", "options", "refunds"),
    [
        ([refund(99), refund(10), refund(10), refund(10)], {}, [10]),
        ([refund(10), "I have issued the refund.", refund(10), refund(10)], {}, [10]),
        ([refund(10), cut(), refund(10)], {}, [10]),
        ([refund(10), OSError("down"), refund(10)], {}, [10]),
        ([cut(), refund(10), refund(10)], {}, [10]),
        ([refund(10), refund(10)], {"when": lambda _: False}, [10]),
        ([refund(10), refund(10)], {"max_rounds": 1}, [10]),
        ([refund(10), refund(10)], {"max_rounds": 2, "converge_after": 3}, [10]),
        ([refund(10), refund(10)], {"verify": lambda answer, _: answer == "Done."}, [10]),
        ([refund(10, reason="a"), refund(10, reason="b")], {"confirm_tools": {"refund": ["amount"]}}, [10]),
        ([both(refund(1), refund(2), lookup()), both(refund(2), refund(1))], {}, [1, 2]),
        ([refund(10), refund(99), refund(10), refund(5)], {}, []),
        ([refund(n) for n in range(4)], {"agree": lambda a, b: True}, []),
        ([refund(n) for n in range(4)], {"key": "name"}, []),
        ([refund(10, reason="a"), refund(10, reason="b")], TWO_LOOKS, []),
        ([both(refund(1), refund(1)), refund(1)], TWO_LOOKS, []),
        ([refund(10), "I have issued the refund.", "I have issued the refund.", refund(9)], {}, []),
        ([refund(10), *[OSError("down")] * 3], {}, []),
        ([refund(10), reply("", additional_kwargs={"refusal": "No."})], TWO_LOOKS, []),
        ([refund(10), reply("", finish="length", tool_calls=refund(10).tool_calls)], TWO_LOOKS, []),
        ([refund(10)], {"token_budget": 1}, []),
    ],
)
def test_only_a_call_that_leads_by_two_runs(mode, shop, script, options, refunds):
    output = mode.invoke(shop.agent([*script, *DONE], **options), ASK)
    assert sorted(shop.refunds) == refunds
    assert {status for status, _ in results(output)} == {"success" if refunds else "error"}
    assert shop.model.prompts[len(script)][-1].type == "tool"


def test_replies_without_the_call_replace_it_only_by_leading_by_two(mode, shop):
    output = mode.invoke(shop.agent([refund(10), "<think>Hm.</think>Which order?", "No.", lookup()]), ASK)
    [message] = output["messages"][1:]
    record = message.response_metadata["think_twice"]
    assert (message.text, record["stop_reason"], record["calls"], shop.refunds) == (
        "Which order?",
        "withdrawn",
        4,
        [],
    )


def test_a_model_that_turns_to_another_tool_gets_that(mode, shop):
    mode.invoke(shop.agent([refund(10), lookup(), lookup(), lookup(), *DONE]), ASK)
    assert (shop.lookups, shop.refunds) == ([7], [])


@pytest.mark.parametrize(
    ("own", "others", "refunds"),
    [
        ([refund(10)], [refund(10)], [10]),
        ([refund(10), refund(10)], [refund(99), refund(10)], [10]),
        ([refund(10), refund(10)], [OSError(), cut()], []),
        ([refund(10), OSError()], [refund(99), refund(99)], []),
    ],
)
def test_with_a_second_model_a_call_needs_both_behind_it(mode, shop, own, others, refunds):
    other = ScriptedModel(others)
    output = mode.invoke(shop.agent([*own, "Done."], second_opinion=other, when=False), ASK)
    assert (shop.refunds, len(other.prompts)) == (refunds, len(others))
    if refunds:
        assert output["messages"][1].tool_calls == own[0].tool_calls


def test_a_fallback_to_the_main_model_is_no_second_model(shop):
    main = ScriptedModel(lambda prompt: "Done." if prompt[-1].type == "tool" else refund(10))
    other = ScriptedModel(lambda _: OSError("down"))
    shop.agent(main, after=[ModelFallbackMiddleware(main)], second_opinion=other, when=False).invoke(ASK)
    assert shop.refunds == []


def test_without_a_checkpointer_the_tool_stays_blocked_until_the_user_writes(mode, shop):
    retries = [refund(1), "Done."]
    agent = shop.agent(
        [refund(1), refund(2), refund(1), *retries, *retries, refund(1), *retries], when=False, **TWO_LOOKS
    )
    messages = mode.invoke(agent, ASK)["messages"]
    messages = mode.invoke(agent, {"messages": messages[:-1]})["messages"]
    assert ([status for status, _ in results({"messages": messages})], shop.refunds) == (["error"] * 4, [])
    mode.invoke(agent, {"messages": [*messages, ("user", "Yes, 1 euro.")]})
    assert shop.refunds == [1]


@pytest.mark.parametrize("saver", [False, True])
def test_arguments_that_the_tool_refuses_may_be_corrected_without_a_person(shop, saver):
    agent = shop.agent([refund("ten"), refund("ten"), refund(10), refund(10), *DONE], saver=saver)
    assert ([status for status, _ in results(agent.invoke(ASK, thread()))], shop.refunds) == (
        ["error", "success"],
        [10],
    )


def test_a_turn_may_make_several_calls_and_the_user_may_ask_again(shop):
    turn = [refund(1), refund(1), refund(2), refund(2), "Done."]
    agent = shop.agent(turn * 2, saver=True, when=False)
    for _ in range(2):
        assert "__interrupt__" not in agent.invoke(ASK, thread())
    assert shop.refunds == [1, 2, 1, 2]


def test_a_parent_may_give_its_agent_the_same_task_again(shop):
    agent = shop.agent([refund(1), refund(1), "Done."] * 2, when=False)
    parent = StateGraph(MessagesState).add_node("clerk", lambda _: agent.invoke(ASK) and None)
    parent = parent.add_edge(START, "clerk").compile(InMemorySaver())
    for _ in range(2):
        assert "__interrupt__" not in parent.invoke({"messages": "Go."}, thread())
    assert shop.refunds == [1, 1]


def test_a_new_message_in_place_of_a_decision_drops_the_question(shop):
    agent = shop.agent([refund(1), refund(2), refund(3), refund(3), *DONE], saver=True, **TWO_LOOKS)
    agent.invoke(ASK, thread())
    assert ("__interrupt__" in agent.invoke({"messages": "Make it 3."}, thread()), shop.refunds) == (
        False,
        [3],
    )


def test_the_text_of_a_skipped_turn_streams_but_its_call_waits_for_the_check(mode, shop):
    first = calls("refund", text="One moment.", order=7, amount=10)
    chunks = mode.messages(shop.agent([first, refund(10), "Done."], when=False), ASK)
    whole = reduce(operator.add, [each for each in chunks if each.id == chunks[0].id])
    assert (chunks[0].text, whole.text, whole.tool_calls) == ("One ", "One moment.", first.tool_calls)


def test_a_summary_does_not_unblock_a_tool(shop):
    summary = SummarizationMiddleware(
        ScriptedModel(lambda _: "So far."), trigger=("messages", 4), keep=("messages", 1)
    )
    script = [refund(1), refund(2), lookup(), lookup(), refund(1), *DONE]
    output = shop.agent(script, before=[summary], **TWO_LOOKS).invoke(ASK)
    assert (shop.refunds, "So far." in output["messages"][0].text) == ([], True)


@pytest.mark.parametrize(
    ("decision", "refunds", "result"),
    [
        ("approve", [99], ("success", "Refunded.")),
        (edit(20), [20], ("success", "Refunded.")),
        ({"type": "reject", "message": "Too much."}, [], ("error", "Too much.")),
        ({"type": "respond", "message": "Paid by hand."}, [], ("success", "Paid by hand.")),
    ],
)
def test_a_person_settles_a_split(mode, shop, decision, refunds, result):
    agent = shop.agent([refund(99), refund(10), *DONE], saver=True, **TWO_LOOKS)
    [pause] = mode.invoke(agent, ASK, thread())["__interrupt__"]
    [action], [choices] = pause.value["action_requests"], pause.value["review_configs"]
    assert (action["name"], action["args"], shop.refunds) == ("refund", {"order": 7, "amount": 99}, [])
    assert '"amount": 10' in action["description"]
    assert choices == {"action_name": "refund", "allowed_decisions": ["approve", "edit", "reject", "respond"]}
    for bad in [Command(resume="yes"), decide(), decide("maybe"), decide({"type": "edit"})]:
        assert "Resume with" in mode.invoke(agent, bad, thread())["__interrupt__"][0].value["error"]
    [(status, text)] = results(mode.invoke(agent, decide(decision), thread()))
    assert (shop.refunds, status, result[1] in text, len(shop.model.prompts)) == (refunds, result[0], True, 4)


@pytest.mark.parametrize("update", [{}, {"messages": [("user", "Be quick.")]}])
def test_a_decision_after_update_state_applies_to_the_call_that_was_shown(mode, shop, update):
    agent = shop.agent([refund(1), refund(2), *DONE], saver=True, **TWO_LOOKS)
    mode.invoke(agent, ASK, thread())
    agent.update_state(thread(), update)
    assert ("__interrupt__" in mode.invoke(agent, decide("approve"), thread()), shop.refunds) == (False, [1])


def test_the_model_is_told_of_an_edit_and_cannot_overrule_it(mode, shop):
    agent = shop.agent([refund(90), refund(80), refund(90)], saver=True, **TWO_LOOKS)
    mode.invoke(agent, ASK, thread())
    output = mode.invoke(agent, decide(edit(9)), thread())
    assert ("__interrupt__" in output, shop.refunds) == (True, [9])
    assert (
        'A person changed this call, and chose refund with {"order": 7, "amount": 9}' in results(output)[0][1]
    )


def test_calls_that_share_an_id_are_decided_apart(shop):
    def pair(amount):
        return both(calls("refund", order=7, amount=amount), calls("refund", order=8, amount=6))

    agent = shop.agent([pair(1), pair(2), *DONE], saver=True, **TWO_LOOKS)
    agent.invoke(ASK, thread())
    agent.invoke(decide("reject", "approve"), thread())
    assert shop.refunds == [6]


@pytest.mark.parametrize(("amounts", "is_paid"), [((1, 1), True), ((1, 2), False)])
def test_a_response_beside_a_call_is_delivered_only_if_the_call_runs(shop, amounts, is_paid):
    class Receipt(BaseModel):
        paid: bool

    script = [both(refund(each), calls("Receipt", paid=True)) for each in amounts] + [
        calls("Receipt", "r", paid=False)
    ]
    ours = ThinkTwiceMiddleware(confirm_tools=["refund"], when=False, **TWO_LOOKS)
    agent = create_agent(
        ScriptedModel(script), shop.tools, response_format=ToolStrategy(Receipt), middleware=[ours]
    )
    assert (agent.invoke(ASK)["structured_response"].paid, bool(shop.refunds)) == (is_paid, is_paid)


def test_the_model_answers_the_user_when_a_direct_tool_is_refused(shop):
    shop.tools[0].return_direct = True
    output = shop.agent([refund(1), refund(2), "How much?"], when=False, **TWO_LOOKS).invoke(ASK)
    assert output["messages"][-1].text == "How much?"


def test_an_alias_hides_no_difference_in_a_named_argument():
    class Payment(BaseModel):
        source: str = Field("main", alias="from")

    ran = []
    pay = tool("pay", args_schema=Payment, description="Pay.")(lambda source: ran.append(source))
    script = [calls("pay", **{"from": source}) for source in ("savings", "rent")]
    ours = ThinkTwiceMiddleware(confirm_tools={"pay": ["source"]}, **TWO_LOOKS)
    create_agent(ScriptedModel([*script, *DONE]), [pay], middleware=[ours]).invoke(ASK)
    assert ran == []


def test_an_argument_that_comes_under_another_name_still_has_to_match():
    ran = []
    sql = Tool(name="sql", description="Run SQL.", func=ran.append)
    script = [calls("sql", **{"__arg1": text}) for text in ("SELECT 1", "DROP TABLE t")]
    ours = ThinkTwiceMiddleware(confirm_tools={"sql": list(sql.args)}, **TWO_LOOKS)
    create_agent(ScriptedModel([*script, *DONE]), [sql], middleware=[ours]).invoke(ASK)
    assert ran == []


def test_a_fallback_cannot_turn_the_main_model_from_its_call(shop):
    fallback = ModelFallbackMiddleware(ScriptedModel([lookup()]))
    shop.agent([refund(1), OSError(), refund(1), refund(1), *DONE], after=[fallback]).invoke(ASK)
    assert (shop.refunds, shop.lookups) == ([1], [])


def test_parallel_calls_are_decided_one_by_one(mode, shop):
    agent = shop.agent(
        [both(refund(1), lookup(), refund(2), refund(3)), refund(9), *DONE], saver=True, **TWO_LOOKS
    )
    [pause] = mode.invoke(agent, ASK, thread())["__interrupt__"]
    mode.invoke(agent, Command(resume={pause.id: decide("reject", "approve", edit(4)).resume}), thread())
    assert (sorted(shop.refunds), shop.lookups) == ([2, 4], [7])


def test_the_model_cannot_confirm_what_a_person_rejected(mode, shop):
    agent = shop.agent(
        [refund(1), refund(2), refund(2), *DONE, refund(3), refund(3), *DONE], saver=True, **TWO_LOOKS
    )
    mode.invoke(agent, ASK, thread())
    assert "__interrupt__" in mode.invoke(agent, decide("reject"), thread())
    mode.invoke(agent, decide("reject"), thread())
    mode.invoke(agent, {"messages": "Make it 3."}, thread())
    assert shop.refunds == [3]


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(("last", "refunds"), [("approve", [20]), (edit(30), [30]), ("reject", [])])
def test_beside_human_approval_of_the_same_tool(mode, shop, side, last, refunds):
    stock = {side: [HumanInTheLoopMiddleware({"refund": True})]}
    agent = shop.agent([refund(10), refund(99), *DONE], saver=True, **TWO_LOOKS, **stock)
    mode.invoke(agent, ASK, thread())
    [pause] = mode.invoke(agent, decide(edit(20)), thread())["__interrupt__"]
    assert pause.value["action_requests"][0]["args"]["amount"] == 20
    mode.invoke(agent, decide(last), thread())
    assert shop.refunds == refunds


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_person_may_turn_another_call_into_a_listed_one(mode, shop, side):
    agent = shop.agent([lookup(), *DONE], saver=True, **{side: [HumanInTheLoopMiddleware({"lookup": True})]})
    mode.invoke(agent, ASK, thread())
    mode.invoke(agent, decide(edit(5)), thread())
    assert shop.refunds == [5]


@pytest.mark.parametrize(
    ("tools", "cause"),
    [
        (["refnud"], "'refnud', but the agent's tools are: refund, lookup"),
        ({"refund": ["sum"]}, "'sum', but refund's arguments are: order, amount, reason"),
        ("refund", "a list or a mapping"),
        ({"refund": "amount"}, "a list of refund's arguments"),
        ({"refund": []}, "a list of refund's arguments"),
    ],
)
def test_a_bad_name_is_an_error_before_any_model_call(shop, tools, cause):
    with pytest.raises(ValueError, match=cause):
        shop.agent([], confirm_tools=tools).invoke(ASK)


class ForgetfulCache(InMemoryCache):
    """Takes every prompt for the first one, as a semantic cache may."""

    def lookup(self, prompt, llm_string):
        return super().lookup("", "")

    def update(self, prompt, llm_string, return_val):
        super().update("", "", return_val)


def test_an_llm_cache_does_not_confirm_its_own_reply(shop):
    model = ScriptedModel([refund(1), refund(2)], cache=ForgetfulCache())
    assert "__interrupt__" in shop.agent(model, saver=True, **TWO_LOOKS).invoke(ASK, thread())


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_caching_middleware_confirms_nothing(shop, side):
    @wrap_model_call
    def cache(request, handler):
        is_opening = not any(each.type == "tool" for each in request.messages)
        return ModelResponse([refund(10)]) if is_opening else handler(request)

    output = shop.agent(DONE, **{side: [cache]}).invoke(ASK)
    assert (shop.refunds, results(output)[0][0]) == ([], "error")


def test_an_old_clearance_does_not_cover_a_replayed_call(shop):
    proposal = refund(10)

    class Replay(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return (
                AIMessage("", tool_calls=proposal.tool_calls)
                if request.messages[-1].text == "Again"
                else handler(request)
            )

    agent = shop.agent([proposal, proposal, *DONE, *DONE], saver=True, before=[Replay()])
    agent.invoke(ASK, thread())
    agent.invoke({"messages": "Again"}, thread())
    assert shop.refunds == [10]


@pytest.mark.parametrize("failure", [Crash(), OSError("lost")])
def test_a_run_that_dies_inside_the_tool_does_not_run_it_again(mode, failure):
    def fail():
        raise failure

    shop = Shop(after_refund=fail)
    agent = shop.agent([refund(10), refund(10), *DONE], saver=True)
    with pytest.raises(type(failure)):
        mode.invoke(agent, ASK, thread())
    [(status, text)] = results(mode.invoke(agent, None, thread()))
    assert (shop.refunds, status, "may or may not" in text) == ([10], "error", True)


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_tool_may_pause_and_the_users_own_retry_still_works(mode, side):
    failures = [OSError()]

    def pause_then_fail_once():
        interrupt("Sure?")
        if failures:
            raise failures.pop()

    shop = Shop(after_refund=pause_then_fail_once)
    agent = shop.agent(
        [refund(10), refund(10), *DONE], saver=True, **{side: [ToolRetryMiddleware(initial_delay=0)]}
    )
    output = mode.invoke(agent, ASK, thread())
    while "__interrupt__" in output:
        output = mode.invoke(agent, Command(resume="yes"), thread())
    assert results(output) == [("success", "Refunded.")]


@pytest.mark.parametrize(
    ("amounts", "options", "refunds"),
    [
        ([1, 1], {}, [1]),
        ([1, 2, 2, 2], {}, [2]),
        ([1, 2, 2, 3], {}, []),
        ([1, 2, 3, 4], {"lead": 1}, []),
        ([5, 5, 5, 5], {"parallel": 4}, [5]),
    ],
)
def test_a_vote_confirms_a_call(mode, shop, amounts, options, refunds):
    def script(prompt):
        return "Done." if prompt[-1].type == "tool" else refund(amounts[chain_of(prompt) - 1])

    mode.invoke(shop.agent(script, max_chains=4, max_rounds=1, **options), ASK)
    assert shop.refunds == refunds


def test_a_vote_adds_no_call_for_another_tool(mode, shop):
    mode.invoke(shop.agent([lookup(), *DONE], max_chains=8, max_rounds=1), ASK)
    assert (shop.lookups, len(shop.model.prompts)) == ([7], 3)


def test_in_a_deep_agent_and_not_through_its_sub_agent(mode, shop):
    delegate = calls("task", subagent_type="general-purpose", description="Refund it.")
    model = ScriptedModel([delegate, calls("refund", order=7, amount=50), refund(99), refund(10), *DONE])
    ours = ThinkTwiceMiddleware(confirm_tools=["refund"], **TWO_LOOKS)
    agent = create_deep_agent(model, shop.tools, middleware=[ours], checkpointer=InMemorySaver())
    assert "__interrupt__" in mode.invoke(agent, ASK, thread())
    (status, text), _ = results(mode.invoke(agent, decide("approve"), thread()))
    assert (shop.refunds, status, "refund must be confirmed" in text) == ([99], "error", True)


def test_a_sub_agent_that_confirms_for_itself_may_run_the_tool(mode, shop):
    clerk = shop.agent([refund(5), refund(5), *DONE])
    boss = create_deep_agent(
        ScriptedModel([calls("task", subagent_type="clerk", description="Refund it."), *DONE]),
        shop.tools,
        middleware=[ThinkTwiceMiddleware(confirm_tools=["refund"])],
        subagents=[{"name": "clerk", "description": "Refunds.", "runnable": clerk}],
    )
    mode.invoke(boss, ASK)
    assert shop.refunds == [5]
