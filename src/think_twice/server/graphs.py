"""Which of the server's graphs the OpenAI route offers as models."""

from dataclasses import dataclass
from itertools import count
from typing import Any, Self

from langgraph_sdk.client import LangGraphClient

from think_twice.server.client import as_api_errors
from think_twice.server.errors import ApiError

_PAGE = 100
_examined: dict[str, str | None] = {}


@dataclass(frozen=True)
class Graphs:
    """The graphs in `langgraph.json` that one caller may see."""

    obstacles: dict[str, str | None]
    """By each graph's name, why a chat client cannot use it."""

    @classmethod
    async def seen_by(cls, client: LangGraphClient) -> Self:
        """This fails if the server refuses the caller."""
        obstacles = {}
        with as_api_errors():
            for offset in count(0, _PAGE):
                page = await client.assistants.search(
                    metadata={"created_by": "system"}, limit=_PAGE, offset=offset
                )
                for assistant in page:
                    name = assistant["graph_id"]
                    if name not in _examined:
                        _examined[name] = await _obstacle(client, assistant["assistant_id"])
                    obstacles[name] = _examined[name]
                if len(page) < _PAGE:
                    break
        return cls(obstacles)

    @property
    def models(self) -> list[str]:
        return sorted(name for name, obstacle in self.obstacles.items() if not obstacle)

    def check(self, name: str) -> None:
        if obstacle := self.obstacles.get(name, "is no graph of this server"):
            models = ", ".join(self.models) or "none"
            raise ApiError(404, "model_not_found", f"{name!r} {obstacle}. The models are: {models}.", "model")


async def _obstacle(client: LangGraphClient, assistant_id: str) -> str | None:
    schema = (await client.assistants.get_schemas(assistant_id))["input_schema"]
    if "messages" not in (schema or {}).get("properties", {}):
        return "does not take messages"
    if _waits_for_a_person(await client.assistants.get_graph(assistant_id, xray=True)):
        return "waits for a person's review, so run it with the LangGraph SDK"
    return None


def _waits_for_a_person(drawing: dict[str, list[dict[str, Any]]]) -> bool:
    """Only with `review=True` can a run end at `re-ask`. LangGraph marks the nodes that it stops at."""
    reviews = any(edge["source"].endswith("re-ask") and edge.get("conditional") for edge in drawing["edges"])
    return reviews or any("__interrupt" in (node.get("metadata") or {}) for node in drawing["nodes"])
