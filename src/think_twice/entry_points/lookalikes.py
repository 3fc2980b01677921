"""Keep apart the saved runs of runnables that have one fingerprint, and are asked one question in one node.

They may fetch different data, as two pipes with their own retrievers do. Each gets a number, under which
the node's log notes a description of its sources.
"""

import threading
from itertools import count, takewhile

from langchain_core.runnables import RunnableConfig

from think_twice.core.internals import node_memory
from think_twice.core.waiting import Waiting
from think_twice.engine.checkpoint_log import NodeLog
from think_twice.engine.sources import Sources

_MIXED_UP = (
    "This node resumed and called two runnables in another order, and they differ only in the data that they "
    "fetch. One was given the other's review. Give each a name, as in with_think_twice(pipe, name='manuals')."
)


def number_among_lookalikes(sources: Sources, request: str, config: RunnableConfig) -> Waiting[int]:
    """`request` stands for the fingerprint and the question."""
    log = NodeLog.of(config)
    name = f"lookalikes/{request}/{log.attempt}"
    lookalikes: _Lookalikes = node_memory(config).setdefault(name, _Lookalikes(log, request))
    number = lookalikes.number_of(sources)
    if log.get(_key(request, number)) is None:
        yield from log.put(_key(request, number), sources.description)
    return number


class _Lookalikes:
    """Serves one attempt of a node."""

    def __init__(self, log: NodeLog, request: str) -> None:
        notes = (log.get(_key(request, number)) for number in count())
        self._saved: list[str] = list(takewhile(bool, notes))
        self._keeps_a_review = log.has_asked_a_person()
        self._taken: dict[int, Sources] = {}
        self._lock = threading.Lock()

    def number_of(self, sources: Sources) -> int:
        with self._lock:
            for number, taker in self._taken.items():
                if taker.are_those_of(sources):
                    return number
            saved = self._saved_number(sources.description)
            unused = (number for number in count(len(self._saved)) if number not in self._taken)
            number = next(unused) if saved is None else saved
            self._taken[number] = sources
            return number

    def _saved_number(self, description: str) -> int | None:
        """`None` if it must be asked anew, as no saved run is known to be its own."""
        alike = [number for number, saved in enumerate(self._saved) if saved == description]
        if any(self._taken[number].description != description for number in alike if number in self._taken):
            raise ValueError(_MIXED_UP)
        if self._keeps_a_review:
            # The order of the calls decides what the descriptions cannot. They may differ on every resume,
            # and the person would then be asked for ever.
            candidates = alike or list(range(len(self._saved)))
        else:
            candidates = alike if len(alike) == 1 else []
        return next((number for number in candidates if number not in self._taken), None)


def _key(request: str, number: int) -> str:
    return f"sources/{request}/{number}"
