"""A workflow that routes a ticket by itself where the model agrees with itself, and else asks a person."""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from think_twice import create_think_twice_ensemble
from think_twice.settings import Settings


class Ticket(MessagesState):
    think_twice: dict
    team: str


def route(state: Ticket) -> Command:
    record = state["think_twice"]
    if record["agreement"] in ("unanimous", "settled"):
        return Command(update={"team": record["key"]}, goto=END)
    return Command(goto="ask_a_person")


def ask_a_person(state: Ticket) -> dict:
    return {"team": interrupt({vote["key"]: vote["count"] for vote in state["think_twice"]["votes"]})}


label = create_think_twice_ensemble(Settings.read().load_model(), max_chains=4, max_rounds=1)
builder = StateGraph(Ticket).add_sequence([("label", label), route]).add_node(ask_a_person)
workflow = builder.add_edge(START, "label").compile(InMemorySaver())
thread = {"configurable": {"thread_id": "ticket"}}

instructions = ("system", "Which team should get this ticket? Reply with one word: billing or shipping.")
result = workflow.invoke(
    {"messages": [instructions, ("user", "I paid for express, but it came late.")]}, thread
)
if "__interrupt__" in result:
    team = input(f"The votes are {result['__interrupt__'][0].value}. Which team? ").strip()
    result = workflow.invoke(Command(resume=team), thread)
print("Team:", result["team"])
