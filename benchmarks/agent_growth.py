"""How an agent's CPU grows with the length of its conversation, with the middleware and without."""

import sys
import time
from statistics import median

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from benchmarks.tools import judge
from think_twice import ThinkTwiceMiddleware

FEW_TURNS, MANY_TURNS = 8, 80
RUNS = 7
# Our growth over a plain agent's. 1 would mean that we add no growth of our own.
LIMIT = 1.25
model = ChatOpenAI(model="0:50:8", base_url=sys.argv[1], api_key="none")


def seconds_of(turns: int, middleware: list, has_checkpointer: bool) -> float:
    checkpointer = InMemorySaver() if has_checkpointer else None
    agent = create_agent(model, middleware=middleware, checkpointer=checkpointer)
    history = []
    started = time.process_time()
    for turn in range(turns):
        question = f"What is in box {turn}?"
        output = agent.invoke({"messages": [*history, question]}, {"configurable": {"thread_id": "1"}})
        history = [] if has_checkpointer else output["messages"]
    return time.process_time() - started


def growth(middleware: list, has_checkpointer: bool) -> float:
    few = seconds_of(FEW_TURNS, middleware, has_checkpointer)
    many = seconds_of(MANY_TURNS, middleware, has_checkpointer)
    return many / few


figures = []
for place, has_checkpointer in (("without a checkpointer", False), ("with a checkpointer", True)):
    # Interleaved, so that a busy moment costs both alike.
    runs = [
        (growth([ThinkTwiceMiddleware()], has_checkpointer), growth([], has_checkpointer))
        for _ in range(RUNS)
    ]
    ours, plain = map(median, zip(*runs, strict=True))
    print(f"     CPU of {MANY_TURNS} turns over {FEW_TURNS}, {place}: ours {ours:.1f}, plain {plain:.1f}")
    figures.append((f"an agent's growth over a plain agent's, {place}", ours / plain, LIMIT))
judge(*figures)
