"""Let a person accept or replace each answer before the model is asked again."""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from think_twice import create_think_twice
from think_twice.settings import Settings

graph = create_think_twice(Settings.read().load_model(), review=True, checkpointer=InMemorySaver())
thread = {"configurable": {"thread_id": "review"}}

result = graph.invoke({"messages": "What is 17 times 6?"}, thread)
while "__interrupt__" in result:
    request = result["__interrupt__"][0].value
    print(f"Round {request['round']}: {request['answer']}")
    typed = input("Press Enter to ask again, type y to accept, or type a better answer: ").strip()
    decision = {"action": "accept"} if typed == "y" else {"action": "continue", "answer": typed or None}
    result = graph.invoke(Command(resume=decision), thread)
print(result["messages"][-1].text)
print("Stopped:", result["think_twice"]["stop_reason"])
