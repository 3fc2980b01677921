"""A model's failure, in the form that a server can pass on to its clients."""

from langgraph.errors import TaskNotFound

from think_twice.core.errors import describe, failure_kind


def for_clients(error: Exception, cause: Exception | None = None) -> Exception:
    """A copy of `error` named for its kind (or that of its `cause`), whose text has a remedy and no key.

    A server logs a run's error, and gives clients only its class's name and its text. The copy is still
    of the error's own class, so a graph's handlers and retry policies treat it as they do anywhere else.
    """
    kind = failure_kind(cause or error)
    try:
        copy = _blank(kind.__name__, type(error))
    except TypeError:  # A bare Exception, or a class that only its own library can make.
        copy = _blank(kind.__name__, kind)
    copy.args = (describe(error, kind),)
    vars(copy).update(vars(error), __notes__=[f"It was raised as {type(error).__name__}."])
    return copy.with_traceback(error.__traceback__)


def _blank(name: str, base: type[Exception]) -> Exception:
    # LangGraph's server hides the text of all but a few classes. Unlike the built-in ones among them,
    # TaskNotFound is caught nowhere, and does not stop the default retry policy from retrying.
    text = {"__str__": BaseException.__str__, "__repr__": BaseException.__repr__}
    named: type[Exception] = type(name, (base, TaskNotFound), text)
    return named.__new__(named)
