"""Stop a thread whose work nobody is waiting for. A thread cannot be cancelled, so it has to ask."""

import threading
from contextvars import ContextVar

called_off: ContextVar[threading.Event | None] = ContextVar("think_twice_called_off", default=None)
"""The event that is set once the current thread's work is no longer wanted."""


class CalledOff(BaseException):
    """Ends a thread whose race is over. Not an `Exception`, which a retry would catch."""

    ls_run_status = "cancelled"
    """Makes LangChain's tracer show a cancellation, and not an error."""


def stop_if_called_off() -> None:
    if (event := called_off.get()) and event.is_set():
        raise CalledOff
