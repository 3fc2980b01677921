"""Answer a request with a run on this same server, so that it shares the queue and the checkpoints."""

import asyncio
import logging
import os
from contextlib import suppress
from typing import Any, cast
from uuid import uuid4

import httpx
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError
from langgraph_sdk.schema import StreamPart

from think_twice.core.errors import NoAnswerError
from think_twice.core.records import Round
from think_twice.server.client import as_api_errors
from think_twice.server.errors import ApiError
from think_twice.server.replies import Reply, cut_reply, read_reply
from think_twice.server.requests import ChatRequest, Json

logger = logging.getLogger("think_twice")

# Minutes until the server deletes a thread that this instance did not live to delete. No run takes longer.
_LIFE_OF_AN_UNSTORED_THREAD = 24 * 60

_unfinished: set[asyncio.Task[None]] = set()


class Run:
    """Gives any drafts and each round, then the reply. It is cancelled the moment that `hang_up` is done."""

    def __init__(self, client: LangGraphClient, chat: ChatRequest, hang_up: asyncio.Task[None]) -> None:
        self.client, self.chat, self.hang_up = client, chat, hang_up
        thread_id = str(uuid4())
        self.completion_id = f"chatcmpl-{thread_id}"
        self.metadata = {"completion_id": self.completion_id}
        # A thread lets another instance take the run over. `langgraph dev` has no other instance, and keeps
        # a deleted thread's values in memory, so there the run is stateless.
        is_dev_server = os.environ.get("LANGGRAPH_RUNTIME_EDITION") == "inmem"
        self.thread_id = thread_id if chat.store or not is_dev_server else None
        self.has_ended = False
        self.events: asyncio.Queue[Json | asyncio.Task[Reply]] = asyncio.Queue()
        self.rounds: list[Round] = []
        self.work = asyncio.create_task(self._see_through())
        _unfinished.add(self.work)  # The event loop holds tasks only weakly.
        self.work.add_done_callback(_unfinished.discard)

    async def next(self, seconds: float | None) -> Json | Reply:
        """The next event, or an empty one after so many seconds."""
        try:
            event = await asyncio.wait_for(self.events.get(), seconds)
        except TimeoutError:
            return {}
        if isinstance(event, dict):
            return event
        if event.cancelled():
            raise ApiError(499, "client_closed_request", "The client hung up.")
        with as_api_errors():
            return event.result()

    async def _see_through(self) -> None:
        """Nothing cancels this, so the thread is deleted whatever the client does."""
        reply = asyncio.create_task(self._reply())
        self.hang_up.add_done_callback(lambda _: reply.cancel())
        try:
            await asyncio.gather(reply, return_exceptions=True)
            if not self.chat.store:
                await self._delete_thread()
        finally:
            self.events.put_nowait(reply)
            self.hang_up.cancel()

    async def _reply(self) -> Reply:
        if self.thread_id:
            ttl = None if self.chat.store else _LIFE_OF_AN_UNSTORED_THREAD
            await self.client.threads.create(thread_id=self.thread_id, ttl=ttl)
        run_id, failure, values, is_paused = "", None, None, False
        stream: Any = self.client.runs.stream
        async for part in stream(
            self.thread_id,
            self.chat.model,
            input=self.chat.run_input(),
            config={"configurable": self.chat.configurable()},
            stream_mode=["custom"] if self.thread_id else ["custom", "values", "updates"],
            metadata=self.metadata,
            stream_subgraphs=True,
            on_disconnect="cancel",
        ):
            if part.event == "metadata":
                run_id = part.data["run_id"]
            elif part.event == "error":
                failure = part.data
            elif part.event == "values":
                values = part.data
            elif part.event == "updates":
                is_paused |= "__interrupt__" in part.data
            elif part.event.startswith("custom"):
                self._pass_on(part)
        self.has_ended = True
        if failure and failure.get("error") == NoAnswerError.__name__ and (cut := cut_reply(self.rounds)):
            return self._stopped(cut)
        if failure and self.thread_id:  # Aegra hides the cause from the stream, but not from `join`.
            cause = (await self.client.runs.join(self.thread_id, run_id)).get("__error__", failure)
            failure |= {"message": cause.get("message")}
        if failure:
            raise ApiError.of_run(failure)
        if self.thread_id:
            state: Any = await self.client.threads.get_state(self.thread_id)
            values, is_paused = None if state["next"] else state["values"], bool(state["interrupts"])
            if state["next"] and not is_paused:  # At a breakpoint, or else cancelled.
                is_paused = (await self.client.runs.get(self.thread_id, run_id))["status"] == "success"
        if is_paused:
            raise ApiError.paused(self.thread_id if self.chat.store else None)
        if not values:
            raise ApiError.run_failed("The run was stopped before it finished")
        return self._stopped(read_reply(values))

    def _pass_on(self, part: StreamPart) -> None:
        """A user's graph may write anything to the same stream."""
        match part.data:
            case {"event": "draft", "round": int(), "text": str()}:
                self.events.put_nowait(part.data)
            case {"event": "round_end", "round": int(), "status": str(), "answer": _}:
                round_ = part.data if _is_the_graphs_own(part) else part.data | {"answer": None}
                self.rounds.append(cast(Round, {"input_tokens": 0, "output_tokens": 0, **round_}))
                self.events.put_nowait(round_)

    def _stopped(self, reply: Reply) -> Reply:
        content = self.chat.stopped(reply.content)
        is_whole_now = reply.finish_reason == "length" and content != reply.content
        return reply._replace(content=content, finish_reason="stop" if is_whole_now else reply.finish_reason)

    async def _delete_thread(self) -> None:
        try:
            if self.thread_id:
                await self._delete(self.thread_id)
            elif not self.has_ended:  # The server forgets its own thread if the run never left the queue.
                for thread in await self.client.threads.search(metadata=self.metadata):
                    await self._delete(thread["thread_id"])
        except NotFoundError:
            pass
        except httpx.HTTPError as error:
            logger.warning("The thread of %s was not deleted: %r", self.completion_id, error)

    async def _delete(self, thread_id: str) -> None:
        # A run that is still going would write to the thread after it had been deleted.
        with suppress(httpx.HTTPStatusError):  # It may end by itself meanwhile.
            for run in [] if self.has_ended else await self.client.runs.list(thread_id):
                if run["status"] in ("pending", "running"):
                    await self.client.runs.cancel(thread_id, run["run_id"], wait=True)
        await self.client.threads.delete(thread_id)


def _is_the_graphs_own(part: StreamPart) -> bool:
    """Whether the round is not from inside an agent or a parent, whose guardrails never see its drafts."""
    return "|" not in part.event and not part.data.get("nested")
