"""A model's failure, in the form that a server can pass on to its clients."""

from langgraph.errors import TaskNotFound

from think_twice.core.errors import describe, failure_kind


def for_clients(error: Exception) -> Exception:
    """A copy of `error` whose class is named for its kind, and whose text has a remedy and no key.

    A server logs a run's error, and gives clients only its class's name and its text. The copy is still
    of the error's own class, so a graph's handlers and retry policies treat it as they do anywhere else.
    """
    named = _named_for(failure_kind(error), type(error))
    copy = named.__new__(named)
    copy.args = (describe(error),)
    vars(copy).update(vars(error), __notes__=[f"It was raised as {type(error).__name__}."])
    return copy.with_traceback(error.__traceback__)


def _named_for(kind: type[Exception], original: type[Exception]) -> type[Exception]:
    # LangGraph's server hides the text of all but a few classes. Unlike the built-in ones among them,
    # TaskNotFound is caught nowhere, and does not stop the default retry policy from retrying.
    text = {"__str__": BaseException.__str__, "__repr__": BaseException.__repr__}
    try:
        return type(kind.__name__, (original, TaskNotFound), text)
    except TypeError:  # A bare Exception, or a class that allows no subclasses.
        return type(kind.__name__, (kind, TaskNotFound), text)
