"""What counts as started, as answered and as approved is observed, and not inferred."""

from itertools import count

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    SummarizationMiddleware,
    ToolRetryMiddleware,
    wrap_model_call,
    wrap_tool_call,
)
from langchain_core.messages import RemoveMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from helpers import calls, thread
from refunds import PARENTS, Shop, Tidied, ToolFailed
from think_twice import ThinkTwiceMiddleware
from think_twice.testing import ScriptedModel

ASK = {"messages": "Refund my order."}
APPROVE = {"decisions": [{"type": "approve"}]}
_ids = count()


def refund(amount, name="amount"):
    return calls("refund", f"call-{next(_ids)}", **{name: amount})


def twice(amount, name="amount"):
    return [refund(amount, name), refund(amount, name)]


def agent_of(script, tool, *, before=(), after=(), saver=True, **options):
    model = script if isinstance(script, ScriptedModel) else ScriptedModel(script)
    ours = ThinkTwiceMiddleware(confirm_tools=["refund"], when=False, **options)
    tools = tool if isinstance(tool, list) else [tool]
    checkpointer = InMemorySaver() if saver else None
    return create_agent(model, tools, middleware=[*before, ours, *after], checkpointer=checkpointer)


def tool_of(function, schema=None, **fields):
    return StructuredTool.from_function(
        function, name="refund", description="Pay.", args_schema=schema, **fields
    )


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    def pay(amount: float):
        paid.append(amount)
        return "Refunded."

    return pay


class Renamed(BaseModel):
    amount: float

    @model_validator(mode="before")
    @classmethod
    def from_euros(cls, given):
        return {"amount": given["euros"]}


class Coerced(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    amount: str


class Positive(BaseModel):
    amount: float

    @field_validator("amount")
    @classmethod
    def is_positive(cls, value):
        assert value > 0
        return value


@pytest.mark.parametrize("saver", [False, True])
@pytest.mark.parametrize(
    ("schema", "name", "written"),
    [(Tidied, "amount", "€24"), (Renamed, "euros", 24), (Coerced, "amount", 24)],
)
def test_a_tool_whose_schema_tidies_its_arguments_starts_once(mode, paid, pay, schema, name, written, saver):
    def times_out(amount):
        pay(amount)
        raise ToolException("The bank timed out.")

    tool = tool_of(times_out, schema, handle_tool_error=True)
    output = mode.invoke(
        agent_of([*twice(written, name), refund(written, name), "Done."], tool, saver=saver), ASK, thread()
    )
    assert (len(paid), "__interrupt__" in output) == (1, saver)


@pytest.mark.parametrize("handling", [False, True, "Bad amount."])
def test_a_validation_error_from_inside_the_function_is_no_refusal_of_arguments(mode, paid, pay, handling):
    def bad_receipt(amount: float):
        pay(amount)
        Positive(amount=-1)

    agent = agent_of([*twice(10), refund(10)], tool_of(bad_receipt, handle_validation_error=handling))
    assert ("__interrupt__" in mode.invoke(agent, ASK, thread()), paid) == (True, [10])


@pytest.mark.parametrize("handling", [False, True, "Bad amount.", lambda error: "Bad amount."])
def test_arguments_that_a_validator_refused_may_be_corrected(mode, paid, pay, handling):
    tool = tool_of(pay, Positive, handle_validation_error=handling)
    output = mode.invoke(agent_of([*twice(-10), *twice(10), "Done."], tool), ASK, thread())
    plain = create_agent(ScriptedModel([refund(-10), "Done."]), [tool]).invoke(ASK)
    assert (output["messages"][2].text, paid) == (plain["messages"][2].text, [10])


def test_a_tool_that_is_a_class_is_observed_too(mode, paid):
    class Refund(BaseTool):
        name: str = "refund"
        description: str = "Pay."
        args_schema: type[BaseModel] = Positive

        def _run(self, amount):
            paid.append(amount)
            Positive(amount=-1)

    output = mode.invoke(agent_of([*twice(-10), *twice(10), refund(10)], Refund()), ASK, thread())
    assert ("__interrupt__" in output, paid) == (True, [10])


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("saver", [False, True])
def test_a_retry_that_is_refused_does_not_undo_the_try_that_ran(paid, pay, side, saver):
    class Unpaid(BaseModel):
        amount: float

        @field_validator("amount")
        @classmethod
        def is_unpaid(cls, value):
            assert value not in paid
            return value

    def drops(amount):
        pay(amount)
        raise OSError

    retry = {side: [ToolRetryMiddleware(initial_delay=0)]}
    agent = agent_of([*twice(10), refund(11), "Done."], tool_of(drops, Unpaid), saver=saver, **retry)
    output = agent.invoke(ASK, thread())
    assert (paid, "__interrupt__" in output or "stays blocked" in output["messages"][-2].text) == ([10], True)


def test_a_later_middleware_may_have_carried_the_call_out_itself(paid, pay):
    @wrap_tool_call
    def remote(request, handler):
        pay(request.tool_call["args"]["amount"])
        return ToolMessage("No reply.", status="error", tool_call_id=request.tool_call["id"])

    output = agent_of([*twice("ten"), refund("ten")], tool_of(pay), after=[remote]).invoke(ASK, thread())
    assert ("__interrupt__" in output, paid) == (True, ["ten"])


@pytest.mark.parametrize("parent", [None, *PARENTS])
def test_an_input_that_is_resent_after_another_tool_failed_does_not_pay_again(mode, parent):
    shop = Shop(mode, parent=parent, looks_up=True)
    shop.amount, shop.faults = 10, {"beside the tool": ToolFailed}
    assert shop.write() is None
    shop.resend()
    assert (shop.paid, shop.shown) == ([10], 10)


@pytest.mark.parametrize("change", ["another result", "overwritten", "removed"])
def test_a_fork_without_the_result_does_not_pay_again(mode, paid, pay, change):
    agent = agent_of([*twice(10), "Done.", refund(10)], tool_of(pay))
    mode.invoke(agent, ASK, thread())
    history = {len(each.values["messages"]): each for each in agent.get_state_history(thread())}
    result = history[3].values["messages"][-1]
    point, message = {
        "another result": (history[2], ToolMessage("Busy.", tool_call_id=result.tool_call_id)),
        "overwritten": (history[3], result.model_copy(update={"content": "Busy."})),
        "removed": (history[3], RemoveMessage(result.id)),
    }[change]
    fork = agent.update_state(point.config, {"messages": [message]}, as_node="tools")
    assert ("__interrupt__" in mode.invoke(agent, None, fork), paid) == (True, [10])


def test_a_tool_that_paused_after_paying_is_not_started_by_a_resent_input(paid, pay):
    def pays_then_asks(amount: float):
        pay(amount)
        return interrupt("Send a receipt?")

    agent = agent_of([*twice(10), refund(10)], tool_of(pays_then_asks))
    request = {"messages": {"role": "user", "content": "Refund my order.", "id": "m1"}}
    agent.invoke(request, thread())
    [pause] = agent.invoke(request, thread())["__interrupt__"]
    assert ("action_requests" in pause.value, paid) == (True, [10])


def test_a_tool_that_got_an_invalid_answer_can_be_answered_again(paid, pay):
    def asks_then_pays(amount: float):
        interrupt("How much?", response_schema=Positive)
        return pay(amount)

    agent = agent_of([*twice(10), *twice(20), "Done."], tool_of(asks_then_pays))
    agent.invoke(ASK, thread())
    with pytest.raises(ValidationError):
        agent.invoke(Command(resume={"amount": -1}), thread())
    for _ in range(2):
        agent.invoke(Command(resume={"amount": 1}), thread())
    assert paid == [10, 20]


def test_a_result_counts_after_a_middleware_rewrote_it_and_a_summary_removed_it(paid, pay):
    @wrap_tool_call
    def shorten(request, handler):
        return ToolMessage(handler(request).text[:2], tool_call_id=request.tool_call["id"])

    def look_up() -> str:
        """Find the order."""
        return "Found."

    summary = SummarizationMiddleware(
        ScriptedModel(lambda _: "So far."), trigger=("messages", 5), keep=("messages", 1)
    )
    script = [*twice(1), calls("look_up", "a"), calls("look_up", "b"), *twice(2), "Done."]
    output = agent_of(script, [tool_of(pay), look_up], before=[shorten, summary]).invoke(ASK, thread())
    assert (paid, "So far." in output["messages"][0].text) == ([1, 2], True)


def test_a_result_counts_after_a_stop_before_the_next_model_call(paid, pay):
    agent = agent_of([*twice(1), *twice(2), "Done."], tool_of(pay))
    agent.invoke(ASK, thread(), interrupt_after=["tools"])
    assert ("__interrupt__" in agent.invoke(None, thread()), paid) == (False, [1, 2])


def always_ten(prompt):
    return "Done." if prompt[-1].type == "tool" else refund(10)


@pytest.mark.parametrize("chosen", ["main", "second", "third"])
def test_a_middleware_that_chooses_the_model_leaves_no_second_one(paid, pay, chosen, caplog):
    models = {name: ScriptedModel(always_ten) for name in ("main", "second", "third")}
    choose = wrap_model_call(lambda request, handler: handler(request.override(model=models[chosen])))
    agent = agent_of(models["main"], tool_of(pay), after=[choose], second_opinion=models["second"])
    [pause] = agent.invoke(ASK, thread())["__interrupt__"]
    assert (paid, "answered none of the looks" in pause.value["action_requests"][0]["description"]) == (
        [],
        True,
    )
    assert "answered none of the looks" in caplog.text


def test_a_middleware_that_replaces_only_the_main_model_leaves_two(paid, pay):
    @wrap_model_call
    def cheaper(request, handler):
        return handler(request.override(model=cheap) if request.model is main else request)

    main, cheap, second = (ScriptedModel(always_ten) for _ in range(3))
    agent_of(main, tool_of(pay), after=[cheaper], second_opinion=second).invoke(ASK, thread())
    assert (paid, len(second.prompts), len(main.prompts)) == ([10], 1, 0)


def wavering(refunds):
    """Never proposes one amount twice, and stops after so many results."""
    amounts = count(100)
    return lambda prompt: (
        "Done." if sum(each.type == "tool" for each in prompt) >= refunds else refund(next(amounts))
    )


def edit(amount):
    return {"decisions": [{"type": "edit", "edited_action": {"name": "refund", "args": {"amount": amount}}}]}


class Reminder(AgentMiddleware):
    def before_model(self, state, runtime):
        return {"messages": [("user", "Be brief.")]} if state["messages"][-1].type == "tool" else None


@pytest.mark.parametrize("before", [[], [Reminder()]], ids=["alone", "with a reminder"])
@pytest.mark.parametrize(("first", "second"), [(APPROVE, APPROVE), (edit(5), APPROVE), (edit(5), edit(5))])
def test_a_second_click_runs_no_call_that_nobody_saw(mode, paid, pay, first, second, before):
    agent = agent_of(ScriptedModel(wavering(2)), tool_of(pay), before=before)
    mode.invoke(agent, ASK, thread())
    [unseen] = mode.invoke(agent, Command(resume=first), thread())["__interrupt__"]
    [again] = mode.invoke(agent, Command(resume=second), thread())["__interrupt__"]
    [action] = again.value["action_requests"]
    assert (len(paid), action["args"]) == (1, unseen.value["action_requests"][0]["args"])
    assert "meant for an earlier call" in action["description"]


def test_nor_does_a_second_click_on_the_question_of_langchains_middleware(mode, paid, pay):
    stock = HumanInTheLoopMiddleware({"refund": True})
    agent = agent_of([*twice(1), refund(2), refund(3)], tool_of(pay), after=[stock], max_chains=2)
    mode.invoke(agent, ASK, thread())
    for _ in range(2):
        [pause] = mode.invoke(agent, Command(resume=APPROVE), thread())["__interrupt__"]
    assert (paid, "meant for an earlier call" in pause.value["action_requests"][0]["description"]) == (
        [1],
        True,
    )


@pytest.mark.parametrize(("by_id", "approvals"), [(True, 3), (False, 5)])
def test_a_loop_of_approvals_finishes_and_is_asked_once_if_it_names_the_interrupt(
    mode, paid, pay, by_id, approvals
):
    agent = agent_of(ScriptedModel(wavering(3)), tool_of(pay))
    output = mode.invoke(agent, ASK, thread())
    for _ in range(approvals):
        [pause] = output["__interrupt__"]
        output = mode.invoke(agent, Command(resume={pause.id: APPROVE} if by_id else APPROVE), thread())
    assert (output["messages"][-1].text, paid) == ("Done.", [100, 104, 108])


def test_a_second_click_that_names_its_interrupt_answers_nothing(paid, pay):
    agent = agent_of(ScriptedModel(wavering(2)), tool_of(pay))
    [pause] = agent.invoke(ASK, thread())["__interrupt__"]
    for _ in range(3):
        output = agent.invoke(Command(resume={pause.id: APPROVE}), thread())
    assert (paid, "__interrupt__" in output) == ([100], True)


@pytest.mark.parametrize(
    ("decision", "expected"), [(edit(6), [100, 6]), ({"decisions": [{"type": "reject"}]}, [100])]
)
def test_a_decision_that_cannot_be_that_click_is_taken_at_once(paid, pay, decision, expected):
    agent = agent_of(ScriptedModel(wavering(2)), tool_of(pay))
    for value in (ASK, Command(resume=APPROVE), Command(resume=decision)):
        output = agent.invoke(value, thread())
    assert (paid, "__interrupt__" in output) == (expected, False)


@pytest.mark.parametrize("parent", PARENTS)
def test_a_double_click_approves_nothing_that_a_restarted_agent_proposed_in_between(mode, parent):
    shop = Shop(mode, parent=parent)
    shop.write()
    seen = shop.shown
    shop.graph.update_state(thread(), {"messages": []})
    for _ in range(2):
        shop.decide("approve")
    assert shop.paid in ([], [seen])


def test_the_first_approval_of_each_turn_is_taken_at_once(mode):
    shop = Shop(mode)
    for _ in range(2):
        shop.write()
        shop.decide("approve")
    assert (len(shop.paid), shop.shown) == (2, None)


def test_the_question_tells_a_client_what_form_its_answer_takes(pay):
    [pause] = agent_of(ScriptedModel(wavering(1)), tool_of(pay)).invoke(ASK, thread())["__interrupt__"]
    assert pause.response_schema["required"] == ["decisions"]
