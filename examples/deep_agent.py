"""Think Twice as a sub-agent of a deep agent. It needs deepagents."""

from deepagents import create_deep_agent

from think_twice import create_think_twice
from think_twice.settings import Settings

model = Settings.read().load_model()
solver = {
    "name": "solver",
    "description": "Solves one hard, self-contained maths or logic problem. Slow, but careful.",
    "runnable": create_think_twice(model),
}
agent = create_deep_agent(model, subagents=[solver])

print(agent.invoke({"messages": "Ask the solver for 17 times 6."})["messages"][-1].text)
