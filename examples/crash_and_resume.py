"""Kill this while it runs, then run it again: it repeats only the round that was in flight.

It needs langgraph-checkpoint-sqlite, and keeps its checkpoints in ./think-twice.sqlite.
"""

from langgraph.checkpoint.sqlite import SqliteSaver

from think_twice import create_think_twice
from think_twice.settings import Settings

thread = {"configurable": {"thread_id": "crash-and-resume"}}

with SqliteSaver.from_conn_string("think-twice.sqlite") as saver:
    model = Settings.read().load_model()
    graph = create_think_twice(model, max_rounds=4, converge_after=None, checkpointer=saver)
    question = None if graph.get_state(thread).tasks else {"messages": "What is 17 times 6?"}
    # "sync" writes each checkpoint before the next step starts.
    for event in graph.stream(question, thread, stream_mode="custom", durability="sync"):
        print(event["event"], event["round"], flush=True)
    print(graph.get_state(thread).values["messages"][-1].text)
