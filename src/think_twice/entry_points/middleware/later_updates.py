"""Keep what the middleware that is listed after ours writes to the state from `wrap_model_call`.

It writes once for each call, whereas LangChain keeps only the last call's update, and mixes up calls that
run at once. Here, a key with a reducer gets every call's update. Any other gets the returned reply's,
or else that of the last call that wrote to it.
"""

import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

from langchain_core.runnables import RunnableConfig
from langgraph.channels import EphemeralValue, LastValue, UntrackedValue

from think_twice.core.internals import Update, channels_of, checkpointer_of, is_overwrite
from think_twice.core.waiting import Waiting, stop_if_called_off
from think_twice.engine.log import Steps
from think_twice.engine.storable import from_storable, storable

_WITHOUT_A_REDUCER = (LastValue, EphemeralValue, UntrackedValue)


class LaterUpdates:
    """Serves one execution of an agent's model node."""

    def __init__(self, config: RunnableConfig) -> None:
        self._config = config
        self._saver = checkpointer_of(config)
        self._steps = Steps()
        self._calls: list[Sequence[Update]] = []
        self._lock = threading.Lock()

    def resume(self, steps: Steps) -> None:
        """A call that is taken from the log passes no middleware, so its updates are in the log too."""
        self._steps = steps
        for number in count():
            saved = steps.get(_name(number))
            if saved is None or self._saver is None:
                return
            load = self._saver.serde.loads_typed
            self._calls.append([(key, load((kind, data))) for key, kind, data in from_storable(saved)])

    def add(self, updates: Sequence[Update]) -> Waiting[int]:
        """Note one call's updates, and give their number."""
        with self._lock:
            number = len(self._calls)
            self._calls.append(updates)
        saved = self._serialised(updates)
        if saved is not None:
            stop_if_called_off()  # The run is over by then, and its thread may have been deleted.
            yield from self._steps.put(_name(number), storable(saved))
        return number

    def to_write(self, returned: int | None) -> list[Update]:
        """The returned reply's come last, in case a reducer keeps only the newest value."""
        calls = sorted(enumerate(list(self._calls)), key=lambda call: call[0] == returned)
        last_to_set = {
            update[0]: number for number, updates in calls for update in updates if not self._adds_up(update)
        }
        return [
            update
            for number, updates in calls
            for update in updates
            if self._adds_up(update) or last_to_set[update[0]] == number
        ]

    def _adds_up(self, update: Update) -> bool:
        key, value = update
        channel = channels_of(self._config).get(key)
        has_a_reducer = channel is not None and not isinstance(channel, _WITHOUT_A_REDUCER)
        # The conversation gains one answer, however many calls that took.
        return has_a_reducer and not is_overwrite(value) and key != "messages"

    def _serialised(self, updates: Sequence[Update]) -> list[tuple[str, str, bytes]] | None:
        """Those that a checkpoint would hold, in the checkpointer's own form."""
        if self._saver is None:
            return None
        saved = []
        for key, value in updates:
            channel = channels_of(self._config).get(key)
            if channel is not None and not isinstance(channel, UntrackedValue):
                with suppress(TypeError):  # Only what its reducer makes of it may fit a checkpoint.
                    saved.append((key, *self._saver.serde.dumps_typed(value)))
        return saved


def _name(number: int) -> str:
    return f"later updates/{number}"
