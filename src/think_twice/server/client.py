"""Talk to the server that this route is part of, as the caller."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

import httpx
from fastapi import Request
from langgraph_sdk.client import LangGraphClient

from think_twice.server.errors import ApiError

_NOT_FORWARDED = ("accept", "connection", "content-", "expect", "keep-alive", "transfer-", "upgrade")
_transport = httpx.AsyncHTTPTransport(limits=httpx.Limits(max_connections=None, keepalive_expiry=1))
_PAGE = 100
_takes_messages: dict[str, bool] = {}


def client_of(request: Request) -> LangGraphClient:
    """A client with the caller's own credentials.

    It goes through the server's port. The in-process client would skip authentication.
    """
    host, port = request.scope["server"]
    headers = [pair for pair in request.headers.raw if not pair[0].decode().startswith(_NOT_FORWARDED)]
    url = httpx.URL(scheme="http", host=host, port=port)
    return LangGraphClient(
        httpx.AsyncClient(base_url=url, headers=headers, transport=_transport, timeout=None, trust_env=False)
    )


@contextmanager
def as_api_errors() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        raise ApiError(status, "invalid_api_key" if status == 401 else "server_refused", str(error)) from None
    except httpx.TransportError as error:
        raise ApiError.run_failed(f"The connection to the run was lost ({type(error).__name__})") from None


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
