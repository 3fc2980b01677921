"""The OpenAI-compatible routes."""

import asyncio
from collections.abc import AsyncIterator

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse

from think_twice.server.client import client_of
from think_twice.server.errors import ApiError
from think_twice.server.graphs import check_model, graphs_seen_by, models_among
from think_twice.server.replies import Reply
from think_twice.server.requests import Json, read_request
from think_twice.server.responses import Completion, model_entry, server_event
from think_twice.server.runs import run_events

MAX_BODY_BYTES = 4 * 2**20
_KEEP_ALIVE_SECONDS = 5

app = FastAPI(title="think-twice", docs_url=None, redoc_url=None)


@app.exception_handler(ApiError)
async def report(request: Request, error: ApiError) -> Response:
    # The model's client has already retried, and a repeated request would pay for every round again.
    return JSONResponse(error.body, error.status, {"x-should-retry": "false"})


@app.get("/v1/models")
async def list_models(request: Request) -> Response:
    models = models_among(await graphs_seen_by(client_of(request)))
    return JSONResponse({"object": "list", "data": list(map(model_entry, models))})


@app.get("/v1/models/{name:path}")
async def get_model(request: Request, name: str) -> Response:
    check_model(name, await graphs_seen_by(client_of(request)))
    return JSONResponse(model_entry(name))


@app.post("/v1/chat/completions")
async def complete(request: Request) -> Response:
    client = client_of(request)
    graphs = await graphs_seen_by(client)  # First, so that no stranger's body is read.
    chat = read_request(await _body(request))
    if graphs:  # An operator's own authorisation may hide all the graphs, and still let them run.
        check_model(chat.model, graphs)
    completion = Completion(chat)
    relay = _Relay(run_events(client, chat, completion.thread_id), request)
    if chat.stream:
        # The status goes out with the first byte, so an early failure gets a moment to show.
        first = await relay.next(_KEEP_ALIVE_SECONDS)
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        return StreamingResponse(_stream(completion, relay, first), 200, headers, "text/event-stream")
    rounds = []
    while not isinstance(event := await relay.next(None), Reply):
        rounds.append(event)
    return JSONResponse(completion.whole(rounds, event))


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_BODY_BYTES:
            raise ApiError(413, "request_too_large", f"The body is over {MAX_BODY_BYTES // 2**20} MiB.")
    return bytes(body)


async def _stream(completion: Completion, relay: "_Relay", event: Json | Reply) -> AsyncIterator[str]:
    try:
        yield completion.opening()
        while not isinstance(event, Reply):
            yield completion.round(event) if event else ": thinking\n\n"
            event = await relay.next(_KEEP_ALIVE_SECONDS)
        yield completion.ending(event)
    except ApiError as error:
        yield server_event(error.body)
    finally:
        relay.reader.cancel()


class _Relay:
    """Reads a run's events in a task of its own, which ends the moment that the client hangs up."""

    def __init__(self, events: AsyncIterator[Json | Reply], request: Request) -> None:
        self.queue: asyncio.Queue[Json | Reply | Exception] = asyncio.Queue()
        self.reader = asyncio.create_task(self._read(events))
        self.watcher = asyncio.create_task(self._watch(request))
        self.reader.add_done_callback(lambda _: self.watcher.cancel())

    async def next(self, seconds: float | None) -> Json | Reply:
        """The next event, or an empty one after so many seconds."""
        try:
            async with asyncio.timeout(seconds):
                event = await self.queue.get()
        except TimeoutError:
            return {}
        if isinstance(event, Exception):
            raise event
        return event

    async def _read(self, events: AsyncIterator[Json | Reply]) -> None:
        try:
            async for event in events:
                self.queue.put_nowait(event)
        except Exception as error:
            self.queue.put_nowait(error)

    async def _watch(self, request: Request) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self.queue.put_nowait(ApiError(499, "client_closed_request", "The client hung up."))
        self.reader.cancel()
