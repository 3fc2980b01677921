"""Talk to the server that this route is part of, as the caller."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from fastapi import Request
from langgraph_sdk.client import LangGraphClient

from think_twice.server.errors import ApiError

_NOT_FORWARDED = ("accept", "connection", "content-", "expect", "keep-alive", "transfer-", "upgrade")
_transport = httpx.AsyncHTTPTransport(limits=httpx.Limits(max_connections=None, keepalive_expiry=1))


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
