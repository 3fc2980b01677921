"""Ollama, giving a whole reply to the whole question, or else an error."""

import json
from collections.abc import AsyncIterator, Generator, Iterator
from typing import Any

import httpx
from langchain_core.exceptions import IncompleteStreamError
from langchain_core.outputs import ChatGenerationChunk
from langchain_ollama import ChatOllama

from think_twice.models.chunked import Json


class WholeOllama(ChatOllama):
    """`ChatOllama` accepts a stream that was cut. The methods that see the stream end are private."""

    def __init__(self, *, timeout: float | None = None, **settings: Any) -> None:
        client = {"timeout": timeout, "auth": _StrictRequests()} | (settings.get("client_kwargs") or {})
        settings["client_kwargs"] = client
        super().__init__(**settings)

    def _iterate_over_stream(self, *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        chunk = None
        for chunk in super()._iterate_over_stream(*args, **kwargs):
            yield chunk
        _check_end(chunk)

    async def _aiterate_over_stream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        chunk = None
        async for chunk in super()._aiterate_over_stream(*args, **kwargs):
            yield chunk
        _check_end(chunk)


class _StrictRequests(httpx.Auth):
    """An `Auth` is httpx's hook for changing a request, and Ollama's client has no setting for these."""

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        # By default Ollama drops the start of a conversation that outgrows the context, and says nothing.
        body = json.loads(request.content or "{}") | {"truncate": False, "shift": False}
        yield _with_body(request, body) if request.url.path.endswith("/chat") else request


def _with_body(request: httpx.Request, body: Json) -> httpx.Request:
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    return httpx.Request("POST", request.url, headers=headers, json=body, extensions=request.extensions)


def _check_end(last: ChatGenerationChunk | None) -> None:
    if not (last and last.generation_info and last.generation_info.get("done")):
        raise IncompleteStreamError("Ollama's reply ended without a finish reason.")
