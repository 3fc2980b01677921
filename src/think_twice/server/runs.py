"""Answer a request with a run on this same server, so that it shares the queue and the checkpoints."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import httpx
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError
from langgraph_sdk.schema import StreamPart

from think_twice.server.client import as_api_errors
from think_twice.server.errors import ApiError
from think_twice.server.replies import Reply, read_reply
from think_twice.server.requests import ChatRequest, Json

logger = logging.getLogger("think_twice")

_deletions: set[asyncio.Task[None]] = set()


async def run_events(
    client: LangGraphClient, chat: ChatRequest, thread_id: str
) -> AsyncIterator[Json | Reply]:
    """Each round as it ends, then the reply. Closing this cancels the run."""
    run = _Run(client, chat, thread_id)
    try:
        with as_api_errors():
            async for round_ in run.rounds():
                yield round_
    finally:
        if not chat.store:
            deletion = asyncio.create_task(run.delete_thread())
            _deletions.add(deletion)  # The event loop holds tasks only weakly.
            deletion.add_done_callback(_deletions.discard)
            await asyncio.shield(deletion)  # A client that hangs up must not stop it.
    if run.is_paused:
        raise ApiError.paused(thread_id if chat.store else None)
    if run.values is None:
        raise ApiError.run_failed("The run was stopped before it finished")
    yield read_reply(run.values)


class _Run:
    def __init__(self, client: LangGraphClient, chat: ChatRequest, thread_id: str) -> None:
        self.client, self.chat, self.label = client, chat, {"completion_id": f"chatcmpl-{thread_id}"}
        # A thread lets another instance take the run over. `langgraph dev` has no other instance, and keeps
        # a deleted thread's values in memory, so there the run is stateless.
        is_dev_server = os.environ.get("LANGGRAPH_RUNTIME_EDITION") == "inmem"
        self.thread_id = thread_id if chat.store or not is_dev_server else None
        self.has_ended = self.is_paused = False
        self.values: Json | None = None
        """The graph's output, once it has finished."""

    async def rounds(self) -> AsyncIterator[Json]:
        if self.thread_id:
            await self.client.threads.create(thread_id=self.thread_id)
        run_id, failure = "", None
        stream: Any = self.client.runs.stream
        async for part in stream(
            self.thread_id,
            self.chat.model,
            input=self.chat.run_input(),
            config={"configurable": self.chat.configurable()},
            stream_mode=["custom"] if self.thread_id else ["custom", "values", "updates"],
            metadata=self.label,
            stream_subgraphs=True,
            on_disconnect="cancel",
        ):
            if part.event == "metadata":
                run_id = part.data["run_id"]
            elif part.event == "error":
                failure = part.data
            elif part.event == "values":
                self.values = part.data
            elif part.event == "updates":
                self.is_paused |= "__interrupt__" in part.data
            elif part.event.startswith("custom") and _is_round(part.data):
                yield part.data if _is_the_graphs_own(part) else part.data | {"answer": None}
        self.has_ended = True
        if failure and self.thread_id:  # Aegra hides the cause from the stream, but not from `join`.
            cause = (await self.client.runs.join(self.thread_id, run_id)).get("__error__", failure)
            failure |= {"message": cause.get("message")}
        if failure:
            raise ApiError.of_run(failure)
        if self.thread_id:
            await self._read_thread(self.thread_id, run_id)

    async def delete_thread(self) -> None:
        try:
            if self.thread_id:
                await self._delete(self.thread_id)
            elif not self.has_ended:  # The server forgets its own thread if the run never left the queue.
                for thread in await self.client.threads.search(metadata=self.label):
                    await self._delete(thread["thread_id"])
        except NotFoundError:
            pass
        except httpx.HTTPError as error:
            logger.warning("The thread of %s was not deleted: %r", self.label, error)

    async def _delete(self, thread_id: str) -> None:
        # A run that is still going would write to the thread after it had been deleted.
        with suppress(httpx.HTTPStatusError):  # It may end by itself meanwhile.
            for run in [] if self.has_ended else await self.client.runs.list(thread_id):
                if run["status"] in ("pending", "running"):
                    await self.client.runs.cancel(thread_id, run["run_id"], wait=True)
        await self.client.threads.delete(thread_id)

    async def _read_thread(self, thread_id: str, run_id: str) -> None:
        state: Any = await self.client.threads.get_state(thread_id)
        self.values = None if state["next"] else state["values"] or None
        self.is_paused = bool(state["interrupts"])
        if state["next"] and not self.is_paused:  # At a breakpoint, or else cancelled.
            self.is_paused = (await self.client.runs.get(thread_id, run_id))["status"] == "success"


def _is_the_graphs_own(part: StreamPart) -> bool:
    """Whether the round is not from inside an agent or a parent, whose guardrails never see its drafts."""
    _, *nodes = (name.partition(":")[0] for name in part.event.split("|"))
    return nodes == (["vote"] if "chain" in part.data else [])


def _is_round(event: Any) -> bool:
    """A user's graph may write anything to the same stream."""
    match event:
        case {"event": "round_end", "round": int(), "status": str(), "answer": _}:
            return True
    return False
