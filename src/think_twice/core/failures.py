"""A run's failure, in the form that a server can pass on: the name of its class, and its text."""

from langchain_core import exceptions
from langgraph.errors import TaskNotFound

from think_twice.core.errors import describe, failure_kind


class NoCheckpointerError(ValueError):
    """The run must pause for a person, and has nowhere to wait."""


class ModelError(exceptions.ModelError, TaskNotFound):
    """LangGraph's server hides the text of all but a few classes, of which only this base is retried."""


class ContextOverflowError(exceptions.ContextOverflowError, ModelError): ...


class IncompleteStreamError(exceptions.IncompleteStreamError, ModelError): ...


class ModelAPIError(exceptions.ModelAPIError, ModelError): ...


class ModelAuthenticationError(exceptions.ModelAuthenticationError, ModelError): ...


class ModelConnectionError(exceptions.ModelConnectionError, ModelError): ...


class ModelInvalidRequestError(exceptions.ModelInvalidRequestError, ModelError): ...


class ModelNotFoundError(exceptions.ModelNotFoundError, ModelError): ...


class ModelPermissionDeniedError(exceptions.ModelPermissionDeniedError, ModelError): ...


class ModelRateLimitError(exceptions.ModelRateLimitError, ModelError): ...


class ModelTimeoutError(exceptions.ModelTimeoutError, ModelError): ...


KINDS: dict[str, type[ModelError]] = {
    kind.__name__: kind for kind in [*ModelError.__subclasses__(), ModelError]
}


def for_clients(error: Exception, cause: Exception | None = None) -> Exception:
    """`error` as LangChain's kind of failure (or that of its `cause`), whose text has a remedy and no key."""
    kind = failure_kind(cause or error)
    shown = KINDS.get(kind.__name__, ModelError)(describe(error, kind))
    vars(shown).update(vars(error), __notes__=[f"It was raised as {type(error).__name__}."])
    return shown.with_traceback(error.__traceback__)
