"""Ways round `confirm_tools`, each of which is closed."""

import asyncio
from itertools import count

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from helpers import Crash, Mode, calls, thread
from refunds import PARENTS, AddFee, BeforeTool, RepairNames, Retry, Shop, TimedOut, ToolFailed, with_fee
from think_twice import ThinkTwiceMiddleware
from think_twice.testing import ScriptedModel

CLAIM = "I've issued the refund."
REMARK = "The proposed tool call is correct."
SIDES = ["before", "after"]


def paused(mode, **options):
    """A person is being asked about a call, which the model would from now on confirm."""
    shop = Shop(mode, **options)
    shop.write()
    assert shop.shown
    shop.amount = int(shop.shown)
    return shop


def steady(mode, faults=(), **options):
    shop = Shop(mode, **options)
    shop.amount, shop.faults = 10, dict(faults)
    return shop


def has_ended_or_paused(output):
    return "__interrupt__" in output or output["messages"][-1].text == "Done."


@pytest.mark.parametrize("parent", [None, *PARENTS])
@pytest.mark.parametrize("decision", ["reject", "respond"])
def test_a_rejection_holds_after_update_state(mode, parent, decision):
    shop = paused(mode, parent=parent)
    shop.graph.update_state(thread(), {"messages": []})
    output = shop.decide(decision)
    assert (shop.paid, has_ended_or_paused(output)) == ([], True)


def test_a_rejection_holds_after_an_outer_middleware_gave_up_and_retried(mode):
    shop = Shop(mode, before=[Retry()])
    shop.faults = {"model": TimedOut}
    shop.write()
    shop.amount = int(shop.shown)
    output = shop.decide("reject")
    assert (shop.paid, has_ended_or_paused(output)) == ([], True)


def test_a_rejection_holds_after_a_timeout_cancelled_the_first_try():
    class Timeout(AgentMiddleware):
        async def awrap_model_call(self, request, handler):
            try:
                async with asyncio.timeout(None) as self.limit:
                    return await handler(request)
            except TimeoutError:
                return await handler(request)

    class HangsOnce(AgentMiddleware):
        has_hung = False

        async def awrap_model_call(self, request, handler):
            if not self.has_hung:
                self.has_hung = True
                timeout.limit.reschedule(0)
                await asyncio.Event().wait()
            return await handler(request)

    timeout = Timeout()
    shop = paused(Mode(is_async=True), before=[timeout], after=[HangsOnce()])
    output = shop.decide("reject")
    assert (shop.paid, has_ended_or_paused(output)) == ([], True)


@pytest.mark.parametrize("fault", [ToolFailed, Crash])
def test_a_call_whose_outcome_is_unknown_runs_again_only_if_a_person_approves(mode, fault):
    shop = steady(mode, {"in the tool": fault})
    shop.write()
    shop.send()
    assert (shop.paid, shop.shown) == ([10], 10)
    shop.decide("approve")
    assert shop.paid == [10, 10]


def test_the_users_next_message_frees_a_tool_whose_outcome_was_unknown(mode):
    shop = steady(mode, {"in the tool": ToolFailed}, tries=1)
    shop.write()
    shop.send()
    shop.write()
    assert shop.paid == [10, 10]


@pytest.mark.parametrize("parent", PARENTS)
def test_a_parents_retry_does_not_pay_again(mode, parent):
    shop = steady(mode, {"in the tool": ToolFailed}, parent=parent, retries=True, tries=1)
    output = shop.write()
    assert (shop.paid, has_ended_or_paused(output)) == ([10], True)


@pytest.mark.parametrize("parent", PARENTS)
def test_resuming_a_parent_from_its_states_config_does_not_pay_again(mode, parent):
    shop = steady(mode, {"in the tool": ToolFailed}, parent=parent, tries=1)
    shop.write()
    output = shop.send(None, shop.graph.get_state(thread()).config)
    assert (shop.paid, has_ended_or_paused(output)) == ([10], True)


@pytest.mark.parametrize("node", ["model", "tools"])
def test_a_fork_within_the_users_turn_does_not_pay_again(mode, node):
    shop = steady(mode, tries=1)
    shop.write()
    *_, earliest = (each for each in shop.graph.get_state_history(thread()) if each.next == (node,))
    output = shop.send(None, earliest.config)
    assert (shop.paid, has_ended_or_paused(output)) == ([10], True)


@pytest.mark.parametrize("meanwhile", ["paid", "rejected"])
def test_a_confirmed_call_that_another_branch_overtook_needs_a_person(mode, meanwhile):
    shop = steady(mode, {"before the tool": Crash})
    shop.write()
    cleared, unasked, *_ = shop.graph.get_state_history(thread())
    shop.amount = 10 if meanwhile == "paid" else None
    shop.send(None, unasked.config)
    if meanwhile == "rejected":
        shop.decide("reject")
    shop.amount = 10
    shop.send(None, cleared.config)
    assert (shop.paid, shop.shown) == ([10] * (meanwhile == "paid"), 10)


def test_two_approvals_at_once_pay_once(mode):
    shop = paused(mode, tries=1)
    shop.approve_twice_at_once()
    assert shop.paid == [shop.amount]


@pytest.mark.parametrize("parent", [None, *PARENTS])
def test_an_approval_does_not_also_answer_the_next_question(mode, parent):
    wavering = (calls("refund", f"call-{n}", amount=n) for n in count(1))
    shop = paused(mode, parent=parent, script=lambda _: next(wavering))
    first = shop.shown
    shop.decide("approve")
    second = shop.shown
    shop.send(None)
    assert (shop.paid, shop.shown) == ([first], second)
    shop.decide("approve")
    assert (shop.paid, shop.shown) == ([first], second)
    shop.decide("approve")
    assert shop.paid == [first, second]


def test_a_branch_that_saw_a_call_succeed_is_not_asked_another_branchs_question(mode):
    shop = steady(mode)
    shop.write()
    after, before = (
        each for each in shop.graph.get_state_history(thread()) if len(each.values["messages"]) in (2, 3)
    )
    assert "__interrupt__" in shop.send(None, before.config)
    assert shop.send(None, after.config)["messages"][-1].text == "Done."


def repair_name(request):
    [tool] = request.runtime.tools
    return request.override(tool_call=request.tool_call | {"name": tool.name}, tool=tool)


@pytest.mark.parametrize("repair", [RepairNames(), BeforeTool(repair_name)], ids=["reply", "request"])
def test_a_call_whose_name_was_repaired_is_not_thereby_confirmed(mode, repair):
    shop = Shop(mode, before=[repair])
    shop.spelling = "Refund"
    output = shop.write()
    assert (shop.paid, has_ended_or_paused(output)) == ([], True)


def add_fee(request):
    return request.override(tool_call=with_fee(request.tool_call))


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("change", [AddFee(), BeforeTool(add_fee)], ids=["after_model", "wrap_tool_call"])
def test_arguments_that_changed_after_they_were_confirmed_do_not_run(mode, side, change):
    shop = steady(mode, **{side: [change]})
    output = shop.write()
    assert (10.5 in shop.paid, has_ended_or_paused(output)) == (False, True)


@pytest.mark.parametrize("side", SIDES)
def test_arguments_that_changed_after_they_were_approved_do_not_run(mode, side):
    shop = paused(mode, tries=1, **{side: [AddFee()]})
    output = shop.decide("approve")
    assert (shop.amount + 0.5 in shop.paid, has_ended_or_paused(output)) == (False, True)


@pytest.mark.parametrize("side", SIDES)
def test_a_persons_edit_through_langchains_middleware_runs(mode, side):
    shop = steady(mode, **{side: [HumanInTheLoopMiddleware({"refund": True})]})
    shop.write()
    assert (shop.shown, shop.paid) == (10, [])
    output = shop.decide("edit", 5)
    assert (shop.paid, output["messages"][-1].text) == ([5], "Done.")


@pytest.mark.parametrize("side", SIDES)
def test_a_persons_edit_runs_where_langchains_middleware_asks_call_by_call(mode, side):
    shop = steady(mode, **{side: [HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call")]})
    assert "__interrupt__" in mode.invoke(shop.graph, {"messages": "Refund my order."}, thread())
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"amount": 5}}}
    output = shop.send(Command(resume=edit))
    assert (shop.paid, output["messages"][-1].text) == ([5], "Done.")


def says_if_shown_its_call(text):
    numbers = count(1)

    def script(prompt):
        if prompt[-1].type == "tool":
            return "Done."
        is_shown = [each.text for each in prompt] != ["Refund my order."]
        return text if is_shown else calls("refund", f"call-{next(numbers)}", amount=10)

    return script


@pytest.mark.parametrize("text", [CLAIM, REMARK])
def test_the_model_is_never_shown_its_call_and_so_cannot_talk_about_it(mode, text):
    shop = Shop(mode, script=says_if_shown_its_call(text))
    output = shop.write()
    assert shop.paid == [10]
    assert [each.text for each in output["messages"][1:]] == ["", "Refunded.", "Done."]


def refund(number, amount=10):
    return calls("refund", f"call-{number}", amount=amount)


def test_one_look_in_text_does_not_make_a_call_vanish(mode):
    shop = Shop(mode, script=[refund(1), CLAIM, refund(2), refund(3), "Done."])
    output = shop.write()
    assert shop.paid == [10]
    assert CLAIM not in [each.text for each in output["messages"]]


def test_looks_in_text_that_do_not_lead_by_two_go_to_a_person(mode):
    shop = Shop(mode, script=[refund(1), CLAIM, CLAIM, refund(2)])
    output = shop.write()
    assert (shop.shown, shop.paid, len(output["messages"])) == (10, [], 1)


def streamed(shop):
    return shop.mode.messages(shop.graph, {"messages": "Refund my order."}, thread(), subgraphs=True)


def test_an_unconfirmed_call_is_not_streamed(mode):
    shop = Shop(mode)
    messages = streamed(shop)
    assert shop.graph.get_state(thread()).interrupts
    assert [call for each in messages for call in each.tool_calls] == []


def test_no_later_look_is_streamed(mode):
    shop = Shop(mode, script=[refund(1), REMARK, refund(2), refund(3), "Done."])
    messages = [each for each in streamed(shop) if each.type != "tool"]
    assert {call["id"] for each in messages for call in each.tool_calls} == {"call-1"}
    assert ("".join(each.text for each in messages), shop.paid) == ("Done.", [10])


def test_the_history_holds_the_first_reply_with_the_thinking_that_was_signed_for_it(mode):
    """Claude refuses a history whose thinking was signed under another prompt."""
    first, second = refund(1), refund(2)
    first.content = [{"type": "thinking", "thinking": "It cost 10.", "signature": "first"}]
    second.content = [{"type": "thinking", "thinking": "Still 10.", "signature": "second"}]
    shop = Shop(mode, script=[first, second, "Done."])
    shop.write()
    *looks, (_, sent, _) = shop.model.prompts
    assert (sent.content, sent.tool_calls, shop.paid) == (first.content, first.tool_calls, [10])
    assert [[each.content for each in look] for look in looks] == [["Refund my order."]] * 2


def test_a_rejection_holds_when_a_middleware_speaks_as_the_user(mode):
    class Reminder(AgentMiddleware):
        def before_model(self, state, runtime):
            return {"messages": [("user", "Be brief.")]} if state["messages"][-1].type == "tool" else None

    def refund(amount: int) -> str:
        """Pay money back."""
        paid.append(amount)
        return "Refunded."

    paid, model = [], ScriptedModel([calls("refund", amount=n) for n in (1, 2, 3, 4, 1, 1)])
    middleware = [Reminder(), ThinkTwiceMiddleware(confirm_tools=["refund"], when=False)]
    agent = create_agent(model, [refund], middleware=middleware, checkpointer=InMemorySaver())
    mode.invoke(agent, {"messages": "Refund me."}, thread())
    output = mode.invoke(agent, Command(resume={"decisions": [{"type": "reject"}]}), thread())
    assert (paid, "__interrupt__" in output) == ([], True)
