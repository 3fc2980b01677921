"""Which of the server's graphs the OpenAI route offers as models."""

from itertools import count

from langgraph_sdk.client import LangGraphClient

from think_twice.server.client import as_api_errors
from think_twice.server.errors import ApiError

_PAGE = 100
_takes_messages: dict[str, bool] = {}


async def graphs_seen_by(client: LangGraphClient) -> dict[str, bool]:
    """The caller's graphs, and whether each takes messages. This fails if the server refuses the caller."""
    graphs = {}
    with as_api_errors():
        for offset in count(0, _PAGE):
            page = await client.assistants.search(
                metadata={"created_by": "system"}, limit=_PAGE, offset=offset
            )
            for assistant in page:
                name = assistant["graph_id"]
                if name not in _takes_messages:
                    schema = (await client.assistants.get_schemas(assistant["assistant_id"]))["input_schema"]
                    _takes_messages[name] = "messages" in (schema or {}).get("properties", {})
                graphs[name] = _takes_messages[name]
            if len(page) < _PAGE:
                break
    return graphs


def models_among(graphs: dict[str, bool]) -> list[str]:
    return sorted(filter(graphs.get, graphs))


def check_model(name: str, graphs: dict[str, bool]) -> None:
    if not graphs.get(name):
        why = "does not take messages" if name in graphs else "is no graph of this server"
        models = ", ".join(models_among(graphs)) or "none"
        raise ApiError(404, "model_not_found", f"{name!r} {why}. The models are: {models}.", "model")
