"""An agent with a tool. Its tool calls pass through, and its final answer is rethought."""

from langchain.agents import create_agent

from think_twice import ThinkTwiceMiddleware
from think_twice.settings import Settings


def ticket_price(city: str) -> str:
    """Look up the price of one train ticket to a city."""
    return "17 euros"


agent = create_agent(Settings.read().load_model(), [ticket_price], middleware=[ThinkTwiceMiddleware()])

answer = agent.invoke({"messages": "What do 6 tickets to Lyon cost?"})["messages"][-1]
print(answer.text)
print("Stopped:", answer.response_metadata["think_twice"]["stop_reason"])
