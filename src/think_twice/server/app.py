"""The OpenAI-compatible routes."""

import asyncio

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response

from think_twice.server.bodies import Body, Room
from think_twice.server.client import check_model, client_of, graphs_seen_by, models_among
from think_twice.server.errors import ApiError
from think_twice.server.requests import Json, read_request
from think_twice.server.responses import respond
from think_twice.server.runs import Run

_room = Room()

app = FastAPI(title="think-twice", docs_url=None, redoc_url=None)


@app.exception_handler(ApiError)
async def report(request: Request, error: ApiError) -> Response:
    # The model's client has already retried, and a repeated request would pay for every round again.
    return JSONResponse(error.body, error.status, {"x-should-retry": "false"})


@app.get("/v1/models")
async def list_models(request: Request) -> Response:
    models = models_among(await graphs_seen_by(client_of(request)))
    return JSONResponse({"object": "list", "data": list(map(_model_entry, models))})


@app.get("/v1/models/{name:path}")
async def get_model(request: Request, name: str) -> Response:
    check_model(name, await graphs_seen_by(client_of(request)))
    return JSONResponse(_model_entry(name))


@app.post("/v1/chat/completions")
async def complete(request: Request) -> Response:
    client = client_of(request)
    graphs = await graphs_seen_by(client)  # First, so that no stranger's body is read.
    body = Body(request, _room)
    try:
        chat = read_request(await body.read())
        if graphs:  # An operator's own authorisation may hide all the graphs, and still let them run.
            check_model(chat.model, graphs)
    except BaseException:
        body.release()
        raise
    run = Run(client, chat, asyncio.create_task(_hang_up(request)))
    run.work.add_done_callback(lambda _: body.release())
    return await respond(run)


def _model_entry(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": "think-twice"}


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
