"""An unconfirmed call never runs unattended, and a confirmed one runs once."""

from contextlib import suppress
from itertools import count

import pytest
from deepagents import create_deep_agent
from hypothesis import given, settings
from hypothesis import strategies as st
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
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage
from langchain_core.tools import Tool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from helpers import Crash, Mode, calls, chain_of, cut, reply, thread
from think_twice import ThinkTwiceMiddleware
from think_twice.testing import ScriptedModel

ASK = {"messages": "Refund order 7."}
DONE = ["Done.", "Done."]
SYNC = Mode(is_async=False)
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


def test_a_repeated_call_runs_once_and_reaches_the_agent_whole(mode, shop):
    second = refund(10.0, reason="")
    second.additional_kwargs["reasoning_content"] = "signed"
    output = mode.invoke(shop.agent([lookup(), refund("10"), second, *DONE]), ASK)
    assert (shop.lookups, shop.refunds, len(shop.model.prompts)) == ([7], [10], 5)
    message = output["messages"][3]
    assert (message.tool_calls, message.additional_kwargs) == (second.tool_calls, second.additional_kwargs)
    assert message.response_metadata["think_twice"]["agreement"] == "unanimous"
    shown = shop.model.prompts[2][-1].text
    assert '{"name": "refund", "args": {"order": 7, "amount": "10"}}' in shown
    assert "has not run" in shown


@pytest.mark.parametrize(
    ("script", "options", "refunds"),
    [
        ([refund(99), refund(10), refund(10)], {}, [10]),
        ([refund(10), "Yes, that is correct.", refund(10)], {}, [10]),
        ([refund(10), cut(), refund(10)], {}, [10]),
        ([refund(10), '{"name": "refund", "args": {"order": 7, "amount": 10}}', refund(10)], {}, [10]),
        ([refund(10), refund(10)], {"when": lambda _: False}, [10]),
        ([refund(10), refund(10)], {"max_rounds": 2, "converge_after": 3}, [10]),
        ([refund(10), refund(10)], {"max_rounds": 2, "converge_after": None}, [10]),
        ([refund(10), refund(10)], {"verify": lambda answer, _: answer == "Done."}, [10]),
        ([refund(10, reason="a"), refund(10, reason="b")], {"confirm_tools": {"refund": ["amount"]}}, [10]),
        ([both(refund(1), refund(2), lookup()), both(refund(2), refund(1))], {}, [1, 2]),
        ([refund(n) for n in range(4)], {}, []),
        ([refund(n) for n in range(4)], {"agree": lambda a, b: True}, []),
        ([refund(n) for n in range(4)], {"key": "name"}, []),
        ([refund(10, reason="a"), refund(10, reason="b")], {"max_rounds": 2}, []),
        ([both(refund(1), refund(1)), refund(1)], {"max_rounds": 2}, []),
        ([refund(10), "Yes, that is correct.", "My previous answer is correct."], {}, []),
        ([refund(10), OSError("down")], {}, []),
        ([refund(10), reply("", additional_kwargs={"refusal": "No."})], {}, []),
        ([refund(10), reply("", finish="length", tool_calls=refund(10).tool_calls)], {"max_rounds": 2}, []),
        ([refund(10)], {"token_budget": 1}, []),
        ([refund(10)], {"max_rounds": 1}, []),
    ],
)
def test_only_a_repeated_call_runs(mode, shop, script, options, refunds):
    output = mode.invoke(shop.agent([*script, *DONE], **options), ASK)
    assert sorted(shop.refunds) == refunds
    assert {status for status, _ in results(output)} == {"success" if refunds else "error"}
    assert shop.model.prompts[len(script)][-1].type == "tool"


@pytest.mark.parametrize("script", [["No.", "No."], ["Which order?", "Which order?"], ["No.", refund(10)]])
def test_a_model_that_turns_to_text_runs_nothing(mode, shop, script):
    output = mode.invoke(shop.agent([refund(10), *script]), ASK)
    assert ([each.text for each in output["messages"][1:]], shop.refunds) == (script[:1], [])


def test_a_model_that_turns_to_another_tool_gets_that(mode, shop):
    mode.invoke(shop.agent([refund(10), lookup(), *DONE]), ASK)
    assert (shop.lookups, shop.refunds) == ([7], [])


def test_without_a_checkpointer_the_tool_stays_blocked_until_the_user_writes(mode, shop):
    retries = [refund(1), *DONE]
    agent = shop.agent(
        [refund(1), refund(2), refund(1), *retries, *retries, refund(1), *retries], max_rounds=2
    )
    messages = mode.invoke(agent, ASK)["messages"]
    messages = mode.invoke(agent, {"messages": messages[:-1]})["messages"]
    assert ([status for status, _ in results({"messages": messages})], shop.refunds) == (["error"] * 4, [])
    mode.invoke(agent, {"messages": [*messages, ("user", "Yes, 1 euro.")]})
    assert shop.refunds == [1]


def test_a_summary_does_not_unblock_a_tool(shop):
    summary = SummarizationMiddleware(
        ScriptedModel(lambda _: "So far."), trigger=("messages", 4), keep=("messages", 1)
    )
    script = [refund(1), refund(2), lookup(), lookup(), refund(1), *DONE]
    output = shop.agent(script, before=[summary], max_rounds=2).invoke(ASK)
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
    agent = shop.agent([refund(10), refund(99), *DONE], saver=True, max_rounds=2)
    [pause] = mode.invoke(agent, ASK, thread())["__interrupt__"]
    [action], [choices] = pause.value["action_requests"], pause.value["review_configs"]
    assert (action["name"], action["args"], shop.refunds) == ("refund", {"order": 7, "amount": 99}, [])
    assert '"amount": 10' in action["description"]
    assert choices == {"action_name": "refund", "allowed_decisions": ["approve", "edit", "reject", "respond"]}
    for bad in [Command(resume="yes"), decide(), decide("maybe"), decide({"type": "edit"})]:
        assert "Resume with" in mode.invoke(agent, bad, thread())["__interrupt__"][0].value["error"]
    [(status, text)] = results(mode.invoke(agent, decide(decision), thread()))
    assert (shop.refunds, status, result[1] in text, len(shop.model.prompts)) == (refunds, result[0], True, 4)


def test_an_approval_never_covers_a_call_that_was_not_shown(mode, shop):
    agent = shop.agent([refund(n) for n in (1, 2, 3, 4)] + DONE, saver=True, max_rounds=2)
    mode.invoke(agent, ASK, thread())
    agent.update_state(thread(), {})
    [pause] = mode.invoke(agent, decide("approve"), thread())["__interrupt__"]
    assert (pause.value["action_requests"][0]["args"]["amount"], shop.refunds) == (4, [])
    mode.invoke(agent, decide(edit(5)), thread())
    assert shop.refunds == [5]


def test_the_re_ask_shows_the_whole_reply(shop):
    shop.agent([both(refund(1), lookup()), both(refund(1), lookup()), *DONE]).invoke(ASK)
    assert '"name": "lookup"' in shop.model.prompts[1][-1].text


def test_an_argument_that_comes_under_another_name_still_has_to_match():
    ran = []
    sql = Tool(name="sql", description="Run SQL.", func=ran.append)
    script = [calls("sql", **{"__arg1": text}) for text in ("SELECT 1", "DROP TABLE t")]
    ours = ThinkTwiceMiddleware(confirm_tools={"sql": list(sql.args)}, max_rounds=2)
    create_agent(ScriptedModel([*script, *DONE]), [sql], middleware=[ours]).invoke(ASK)
    assert ran == []


def test_a_fallback_cannot_turn_the_main_model_from_its_call(shop):
    fallback = ModelFallbackMiddleware(ScriptedModel([lookup()]))
    shop.agent([refund(1), OSError(), refund(1), *DONE], after=[fallback]).invoke(ASK)
    assert (shop.refunds, shop.lookups) == ([1], [])


def test_parallel_calls_are_decided_one_by_one(mode, shop):
    agent = shop.agent(
        [refund(9), both(refund(1), lookup(), refund(2), refund(3)), *DONE], saver=True, max_rounds=2
    )
    [pause] = mode.invoke(agent, ASK, thread())["__interrupt__"]
    mode.invoke(agent, Command(resume={pause.id: decide("reject", "approve", edit(4)).resume}), thread())
    assert (sorted(shop.refunds), shop.lookups) == ([2, 4], [7])


def test_the_model_cannot_confirm_what_a_person_rejected(mode, shop):
    agent = shop.agent(
        [refund(1), refund(2), refund(2), *DONE, refund(3), refund(3), *DONE], saver=True, max_rounds=2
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
    agent = shop.agent([refund(10), refund(99), *DONE], saver=True, max_rounds=2, **stock)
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
    assert "__interrupt__" in shop.agent(model, saver=True, max_rounds=2).invoke(ASK, thread())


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
    model = ScriptedModel([delegate, calls("refund", order=7, amount=50), refund(10), refund(99), *DONE])
    ours = ThinkTwiceMiddleware(confirm_tools=["refund"], max_rounds=2)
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


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([1, 1, 2, "Yes, that is correct.", "No.", "cut", "error", "crash"]), max_size=6),
    st.booleans(),
    st.sampled_from([None, 15]),
)
def test_whatever_happens_only_a_repeated_call_runs_and_only_once(steps, dies_in_tool, budget):
    def die():
        if dies_in_tool:
            raise Crash

    def script(prompt):
        if any(each.type == "tool" for each in prompt) or not upcoming:
            return "Done."
        sent.append(step := upcoming.pop(0))
        lines = {"cut": cut(), "error": OSError(), "crash": Crash()}
        return refund(step) if isinstance(step, int) else lines.get(step, step)

    upcoming, sent, shop = list(steps), [], Shop(after_refund=die)
    agent, value = shop.agent(script, saver=True, token_budget=budget), ASK
    for _ in range(len(steps) + 2):
        with suppress(Exception):
            agent.invoke(value, thread())
        value = None
    proposals = [step for step in sent if isinstance(step, int)]
    assert shop.refunds == [] or proposals[-2:] == shop.refunds * 2
    if steps[:2] == [1, 1]:
        assert shop.refunds == [1]
