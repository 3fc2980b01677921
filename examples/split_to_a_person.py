"""A workflow that routes a ticket by itself where a blind second opinion agrees, and else asks a person."""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from think_twice import Record, create_think_twice
from think_twice.settings import Settings


class Ticket(MessagesState):
    think_twice: Record
    team: str


def route(state: Ticket) -> Command:
    record = state["think_twice"]
    if record["agreement"] == "unanimous":
        return Command(update={"team": record["key"]}, goto=END)
    return Command(goto="ask_a_person")


def ask_a_person(state: Ticket) -> dict:
    return {"team": interrupt([each["key"] for each in state["think_twice"]["rounds"]])}


# With max_rounds=1, a dispute goes straight to a person, and the model is not asked again.
model = Settings.read().load_model()
label = create_think_twice(model, labels=["billing", "shipping"], second_opinion=True, max_rounds=1)
builder = StateGraph(Ticket).add_sequence([("label", label), route]).add_node(ask_a_person)
workflow = builder.add_edge(START, "label").compile(InMemorySaver())
thread = {"configurable": {"thread_id": "ticket"}}

instructions = ("system", "Which team should get this ticket?")
result = workflow.invoke(
    {"messages": [instructions, ("user", "I paid for express, but it came late.")]}, thread
)
if "__interrupt__" in result:
    team = input(f"The model said {result['__interrupt__'][0].value}. Which team? ").strip()
    result = workflow.invoke(Command(resume=team), thread)
print("Team:", result["team"])
