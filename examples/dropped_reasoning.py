"""Watch a model reason, and see that only its answer goes into the next round's prompt."""

from langchain_core.callbacks import BaseCallbackHandler

from think_twice import create_think_twice
from think_twice.settings import Settings


class ShowCalls(BaseCallbackHandler):
    def on_chat_model_start(self, serialized, messages, **kwargs):
        print(f"\n--- The model is sent:\n{messages[0][-1].text}\n--- It writes:")

    def on_llm_new_token(self, token, *, chunk, **kwargs):
        print(chunk.message.additional_kwargs.get("reasoning_content", ""), token, sep="", end="", flush=True)


model = Settings.read().load_model().bind(stream=True)
graph = create_think_twice(model, max_rounds=2, keep_reasoning=True)
question = "What is 17 times 6? Think briefly, and reply with only the number in \\boxed{}."
record = graph.invoke({"messages": question}, {"callbacks": [ShowCalls()]})["think_twice"]

print()
for round_ in record["rounds"]:
    print(
        f"Round {round_['round']}: dropped {len(round_['reasoning']):,} characters, kept {round_['answer']!r}"
    )
print(f"The answer is {record['key']} ({record['agreement']}).")
