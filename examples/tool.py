"""An agent that hands a hard question to Think Twice. In practice, give the agent a cheaper model."""

from langchain.agents import create_agent

from think_twice import create_think_twice_tool
from think_twice.settings import Settings

model = Settings.read().load_model()
agent = create_agent(model, [create_think_twice_tool(model)])

messages = agent.invoke({"messages": "Use your tool to find 17 times 6."})["messages"]
print(messages[-1].text)
for message in messages:
    if message.type == "tool" and message.artifact:
        print("Stopped:", message.artifact["stop_reason"])
