"""Think Twice as a subgraph: one node of a larger pipeline."""

from langchain_core.messages import HumanMessage
from langgraph.graph import START, MessagesState, StateGraph

from think_twice import Record, create_think_twice
from think_twice.settings import Settings


class Ticket(MessagesState):
    problem: str
    think_twice: Record  # Optional: the run's record arrives here.


def write_prompt(state: Ticket) -> dict:
    return {"messages": HumanMessage(state["problem"] + "\nPut your final answer in \\boxed{}.")}


pipeline = StateGraph(Ticket)
pipeline.add_sequence([write_prompt, ("solve", create_think_twice(Settings.read().load_model()))])
pipeline.add_edge(START, "write_prompt")

result = pipeline.compile().invoke({"problem": "What is 17 times 6?"})
print(result["messages"][-1].text)
print("Stopped:", result["think_twice"]["stop_reason"])
