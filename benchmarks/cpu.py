"""CPU per round of each entry point and the alternatives. All make four calls to one ChatOpenAI."""

import asyncio
import sys
import time
from operator import truediv
from statistics import median

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph_reflection import create_reflection_graph

from benchmarks.tools import judge
from think_twice import (
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    create_think_twice_tool,
    with_think_twice,
)
from think_twice.core.options import PAPER_TEMPLATE

ROUNDS, RUNS, BATCHES = 4, 5, 80
QUESTION = "What is 19 plus 23?"
LIMITS = {("graph", "bare graph"): 1.15, ("runnable", "bare graph"): 1, ("graph", "langgraph-reflection"): 1}
model = ChatOpenAI(model="0:50:8", base_url=sys.argv[1], api_key="none")


class State(MessagesState):
    prompt: str
    raw: str
    answer: str
    rounds: int


def stripped(text: str) -> str:
    return text.rpartition("</think>")[2]


def asking_again(answer: str) -> str:
    return QUESTION + PAPER_TEMPLATE.format(answer=answer)


def node(step, is_async: bool):
    """As a coroutine where the graph is async, which spares the alternatives a thread hop."""

    async def coroutine(state):
        return step(state)

    return coroutine if is_async else step


def calling(prompt_of, update_of, is_async: bool):
    async def coroutine(state):
        return update_of(await model.ainvoke(prompt_of(state)))

    return coroutine if is_async else lambda state: update_of(model.invoke(prompt_of(state)))


def bare_graph(is_async: bool):
    def strip(state):
        answer, rounds = stripped(state["raw"]), state.get("rounds", 0) + 1
        return {"answer": answer, "rounds": rounds} | (
            {"messages": AIMessage(answer)} if rounds == ROUNDS else {}
        )

    graph = StateGraph(State)
    graph.add_node("think", calling(lambda s: s.get("prompt", QUESTION), lambda m: {"raw": m.text}, is_async))
    graph.add_node("strip", node(strip, is_async))
    graph.add_node("re-ask", node(lambda state: {"prompt": asking_again(state["answer"])}, is_async))
    graph.add_edge(START, "think").add_edge("think", "strip").add_edge("re-ask", "think")
    graph.add_conditional_edges("strip", node(lambda s: END if s["rounds"] == ROUNDS else "re-ask", is_async))
    return graph.compile()


def reflection_graph(is_async: bool):
    def single(step):
        return StateGraph(MessagesState).add_node("step", step).add_edge(START, "step").compile()

    def reflect(state):
        again = HumanMessage(asking_again(stripped(state["messages"][-1].text)))
        return {"messages": again} if len(state["messages"]) < 2 * ROUNDS else None

    answer = calling(lambda state: state["messages"][-1:], lambda message: {"messages": message}, is_async)
    graphs = single(answer), single(node(reflect, is_async))
    return create_reflection_graph(*graphs, state_schema=MessagesState).compile()


class PlainLoop:
    def invoke(self, _):
        prompt = QUESTION
        for _ in range(ROUNDS):
            prompt = asking_again(stripped(model.invoke(prompt).text))

    async def ainvoke(self, _):
        prompt = QUESTION
        for _ in range(ROUNDS):
            prompt = asking_again(stripped((await model.ainvoke(prompt)).text))


async def measure(is_async: bool) -> list[tuple[str, float, float]]:
    fixed, state = {"max_rounds": ROUNDS, "converge_after": None}, {"messages": QUESTION}
    two_chains = fixed | {"max_chains": 2, "max_rounds": ROUNDS // 2}
    contenders = {
        "plain loop": (PlainLoop(), state),
        "bare graph": (bare_graph(is_async), state),
        "langgraph-reflection": (reflection_graph(is_async), state),
        "graph": (create_think_twice(model, **fixed), state),
        "ensemble": (create_think_twice_ensemble(model, **two_chains), state),
        "runnable": (with_think_twice(model, **fixed), QUESTION),
        "tool": (create_think_twice_tool(model, **fixed), {"question": QUESTION}),
        "middleware": (create_agent(model, middleware=[ThinkTwiceMiddleware(**fixed)]), state),
    }
    times = {name: [] for name in contenders}
    for _ in range(BATCHES):  # Interleaved, so that a busy moment costs all of them alike.
        for name, (contender, task) in contenders.items():
            started = time.process_time()
            for _ in range(RUNS):
                await contender.ainvoke(task) if is_async else contender.invoke(task)
            times[name].append(1000 * (time.process_time() - started) / RUNS / ROUNDS)
    mode, each = "async" if is_async else "sync", {name: median(values) for name, values in times.items()}
    print(
        f"     CPU ms per round, {mode}: " + ", ".join(f"{name} {value:.2f}" for name, value in each.items())
    )
    return [
        (f"{mode} CPU, {ours} over {other}", median(map(truediv, times[ours], times[other])), limit)
        for (ours, other), limit in LIMITS.items()
    ]


judge(*asyncio.run(measure(False)), *asyncio.run(measure(True)))
