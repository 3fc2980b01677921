"""The graphs that langgraph.json names. Each needs its own name, which MCP uses for the tool."""

from think_twice import create_think_twice, create_think_twice_ensemble
from think_twice.server.model import served_model, served_options, served_vote

graph = create_think_twice(served_model(), **served_options())
review = create_think_twice(served_model(), name="think-twice-review", **served_options() | {"review": True})
ensemble = create_think_twice_ensemble(served_model(), **served_options(), **served_vote())
