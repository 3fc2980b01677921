"""An agent that pays money back only once blind looks propose the same call. A person settles any dispute."""

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from think_twice import ThinkTwiceMiddleware
from think_twice.settings import Settings


def find_order(order: int) -> str:
    """Look up what an order cost."""
    return "Three mugs at 12 euros each, and 5 euros for delivery."


def refund(order: int, amount: float, reason: str = "") -> str:
    """Pay an amount in euros back to the customer."""
    print(f"Paying back {amount:.2f} euros on order {order}.")
    return "Refunded."


# The reason may be worded differently each time, so only the order and the amount must match.
# With when=False, the agent's final answer is not rethought.
think_twice = ThinkTwiceMiddleware(confirm_tools={"refund": ["order", "amount"]}, when=False)
model = Settings.read().load_model()
agent = create_agent(model, [find_order, refund], middleware=[think_twice], checkpointer=InMemorySaver())
thread = {"configurable": {"thread_id": "refund"}}

result = agent.invoke({"messages": "Two of the mugs in order 7 arrived broken. Please refund them."}, thread)
while "__interrupt__" in result:
    decisions = []
    for action in result["__interrupt__"][0].value["action_requests"]:
        print(action["description"])
        is_approved = input(f"Run {action['name']} with {action['args']}? Type y or n: ").strip() == "y"
        decisions.append({"type": "approve" if is_approved else "reject"})
    result = agent.invoke(Command(resume={"decisions": decisions}), thread)
print(result["messages"][-1].text)
