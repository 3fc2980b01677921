"""What SQLite stores per round, for replies of 130 KB with an answer of 2 KB."""

from itertools import count

from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.tools import SQLITE_BYTES, judge
from think_twice import create_think_twice
from think_twice.testing import ScriptedModel

REPLY = f"<think>{'but wait ' * 14_200}</think>{'Therefore ' * 200}"


def stored_per_reply(rounds: int) -> float:
    answers = count()
    model = ScriptedModel(lambda _: f"{REPLY}\\boxed{{{next(answers)}}}")
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = create_think_twice(model, max_rounds=rounds, checkpointer=saver)
        graph.invoke({"messages": "Q"}, {"configurable": {"thread_id": "1"}})
        return saver.conn.execute(SQLITE_BYTES).fetchone()[0] / rounds / len(REPLY)


judge(
    *((f"checkpoint bytes per reply byte, {n} rounds", stored_per_reply(n), 2.5) for n in (2, 4, 8, 16, 32))
)
