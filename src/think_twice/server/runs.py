"""Answer a request with a run on this same server, so that it shares the queue and the checkpoints."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from fastapi import Request
from langgraph_sdk.client import LangGraphClient

from think_twice.server.errors import ApiError
from think_twice.server.model import SAMPLING_KEY
from think_twice.server.requests import ChatRequest

_NOT_FORWARDED = ("accept", "connection", "content-", "expect", "keep-alive", "transfer-", "upgrade")
_transport = httpx.AsyncHTTPTransport(limits=httpx.Limits(max_connections=None, keepalive_expiry=1))


async def sign_in(request: Request) -> LangGraphClient:
    """A client with the caller's own credentials, which the server has accepted.

    It goes through the server's port. The in-process client would skip authentication.
    """
    host, port = request.scope["server"]
    headers = [pair for pair in request.headers.raw if not pair[0].decode().startswith(_NOT_FORWARDED)]
    url = httpx.URL(scheme="http", host=host, port=port)
    client = LangGraphClient(
        httpx.AsyncClient(base_url=url, headers=headers, transport=_transport, timeout=None, trust_env=False)
    )
    with _as_api_errors():
        await client.assistants.search(limit=1)
    return client


async def run_events(client: LangGraphClient, chat: ChatRequest, thread_id: str) -> AsyncIterator[Any]:
    """Each round as it ends, then the thread's final values. Closing this cancels the run."""
    question: Any = {"messages": [message.model_dump() for message in chat.messages]}
    with _as_api_errors():
        await client.threads.create(thread_id=thread_id)  # A stateless run would have no checkpoints.
        async for part in client.runs.stream(
            thread_id,
            chat.model,
            input=question,
            config={"configurable": {SAMPLING_KEY: chat.sampling()}},
            stream_mode="custom",
            stream_subgraphs=True,
            on_disconnect="cancel",
        ):
            if part.event == "metadata":
                run_id = part.data["run_id"]
            elif part.event == "error":  # Aegra hides the cause from the stream, but not from `join`.
                failure = (await client.runs.join(thread_id, run_id)).get("__error__", part.data)
                raise ApiError.of_run(str(failure.get("message")))
            elif part.event.startswith("custom") and part.data["event"] == "round_end":
                yield part.data
        values: Any = (await client.threads.get_state(thread_id))["values"]
    if not values.get("think_twice"):
        raise ApiError.of_run("The run was stopped before it finished")
    record = values["think_twice"]
    if record["answer"] is None and record["stop_reason"] == "tool_call":  # That message keeps its reasoning.
        raise ApiError(422, "no_answer", "The model called a tool instead of answering, but it has none.")
    yield values


@contextmanager
def _as_api_errors() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        raise ApiError(status, "invalid_api_key" if status == 401 else "server_refused", str(error)) from None
    except httpx.TransportError as error:
        raise ApiError.of_run(f"The connection to the run was lost ({type(error).__name__})") from None
