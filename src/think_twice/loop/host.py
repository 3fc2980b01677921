"""All that the loop's nodes do outside the graph: model calls, and calls of the user's functions."""

import logging
import threading
import time
import zlib
from collections.abc import Callable
from typing import Any, Literal, Self, cast

from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import get_runtime

from think_twice.core.errors import MistakeError, describe
from think_twice.core.failures import for_clients
from think_twice.core.options import MOST_ROUNDS
from think_twice.core.records import WorkingRound
from think_twice.core.waiting import T, Waiting, arun, invoke, run
from think_twice.loop.asking import Call, Source
from think_twice.loop.events import Relay, Show, into_messages_stream, unstreamed, with_handler
from think_twice.loop.replies import CallOutcome

logger = logging.getLogger("think_twice")

_KEY = "__think_twice_host"


class Host:
    """Serves a graph that has checkpoints of its own. A chain inside a caller's node has a subclass."""

    is_over: threading.Event | None = None
    """Set when a race no longer needs this chain."""

    def __init__(self, source: Source) -> None:
        self.source = source

    @classmethod
    def of(cls, config: RunnableConfig) -> Self:
        return cast(Self, config["configurable"][_KEY])

    def attached_to(self, config: RunnableConfig) -> RunnableConfig:
        return {**config, "configurable": {**config.get("configurable", {}), _KEY: self}}

    def ask(
        self, call: Call, *, drafts: bool | Literal["reasoning"], keeps_errors: bool
    ) -> Waiting[CallOutcome]:
        call = call._replace(config=self._call_config(call, drafts))
        return self.once(step_name(f"{call.round}/reply", call.re_ask), self._timed(call, keeps_errors))

    def consult(self, name: str, work: Callable[[], Waiting[T]], config: RunnableConfig) -> Waiting[T]:
        """Run one of the user's functions. Any model call inside it stays out of the streams."""

        async def awaitable(_: None) -> T:
            return await arun(work())

        function = RunnableLambda(lambda _: run(work()), awaitable, name=name.partition("/")[0])
        return self.once(name, invoke(function, None, unstreamed(config)))

    def once(self, step: str, work: Waiting[T]) -> Waiting[T]:
        """Do work that a resumed run must not repeat. Here the graph's checkpoints see to that."""
        return work

    def saw(self, rounds: list[WorkingRound]) -> None:
        """Told of the rounds so far."""

    def failed(self, call: Call, error: Exception) -> None:
        """Told of a failure that ends the chain without being raised."""
        logger.warning("Round %d failed, so this chain ends: %r", call.round, describe(error))

    def show(self, call: Call) -> Show | None:
        return into_messages_stream(call.config, call.question[-1].id)

    def _timed(self, call: Call, keeps_errors: bool) -> Waiting[CallOutcome]:
        started = time.perf_counter()
        try:
            outcome: Any = {"reply": (yield from self.source.ask(call))}
        except (GraphBubbleUp, MistakeError):
            raise
        except Exception as error:
            failure = for_clients(error) if get_runtime().server_info else error
            if keeps_errors:
                self.failed(call, failure)
            elif failure is error:
                raise
            else:
                raise failure from None  # Not chained: the server logs it, and it may quote a key.
            outcome = {"error": describe(error)}
        return cast(CallOutcome, outcome | {"seconds": round(time.perf_counter() - started, 3)})

    def _call_config(self, call: Call, drafts: bool | Literal["reasoning"]) -> RunnableConfig:
        labels = {"think_twice_round": call.round}
        labels |= {} if call.chain is None else {"think_twice_chain": call.chain}
        config = call.config if drafts is True else unstreamed(call.config)
        config = {**config, "metadata": {**config.get("metadata", {}), **labels}}
        show = self.show(call) if drafts == "reasoning" else None
        if not (show or self.is_over):
            return config
        block = ((call.chain or 1) - 1) * MOST_ROUNDS + call.round  # Chains at once must not mix.
        return with_handler(config, Relay(show, block, self.is_over))


def step_name(place: str, arguments: object) -> str:
    """What a step is saved under. With other arguments it is another step, and is done again."""
    return f"{place}/{zlib.crc32(ascii(arguments).encode()):x}"
