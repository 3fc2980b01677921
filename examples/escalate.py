"""A cheap model answers twice, blind. A strong model is asked only if those answers differ."""

from think_twice import with_think_twice
from think_twice.settings import Settings

cheap = Settings.read().load_model()
strong = Settings.read().load_model()  # In practice, load a stronger model here.

answer = with_think_twice(cheap, escalate_to=strong).invoke("What is 17 times 6?")
print(answer.text)
print("Stopped:", answer.response_metadata["think_twice"]["stop_reason"])
