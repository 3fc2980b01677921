"""Checkpoint bytes of an agent with the middleware over those of one without, for 500-character answers."""

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.tools import SQLITE_BYTES, judge
from think_twice import ThinkTwiceMiddleware
from think_twice.testing import ScriptedModel

ANSWER = ("The order left the warehouse on Monday. " * 13)[:500]
TURNS = (50, 200)


def size(value) -> int:
    if isinstance(value, bytes):
        return len(value)
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ()
    return sum(map(size, parts))


def stored(build, middleware: list, saver) -> dict[int, int]:
    agent, sizes = build(ScriptedModel(lambda _: ANSWER), middleware=middleware, checkpointer=saver), {}
    for turn in range(1, max(TURNS) + 1):
        agent.invoke({"messages": f"Where is order {turn}?"}, {"configurable": {"thread_id": "1"}})
        if turn in TURNS and isinstance(saver, SqliteSaver):
            sizes[turn] = saver.conn.execute(SQLITE_BYTES).fetchone()[0]
        elif turn in TURNS:
            sizes[turn] = size((saver.storage, saver.writes, saver.blobs))
    return sizes


def in_memory(build, middleware: list) -> dict[int, int]:
    return stored(build, middleware, InMemorySaver())


def in_sqlite(build, middleware: list) -> dict[int, int]:
    with SqliteSaver.from_conn_string(":memory:") as saver:
        return stored(build, middleware, saver)


figures = []
for build in (create_agent, create_deep_agent):
    for place in (in_memory, in_sqlite):
        ours, plain = place(build, [ThinkTwiceMiddleware()]), place(build, [])
        figures += [
            (f"{build.__name__}, {place.__name__}, {n} turns", ours[n] / plain[n], 1.5) for n in TURNS
        ]
judge(*figures)
