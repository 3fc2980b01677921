"""Errors in OpenAI's shape."""

from collections.abc import Mapping
from typing import Any, Self

from langchain_core import exceptions

from think_twice.core.errors import NoAnswerError, describe
from think_twice.core.limits import AboveLimitError
from think_twice.server.model import ModelNotSetError

_OUTCOMES: dict[type[Exception], tuple[int, str]] = {
    AboveLimitError: (400, "above_limit"),
    exceptions.ContextOverflowError: (400, "context_length_exceeded"),
    exceptions.ModelInvalidRequestError: (400, "model_rejected_request"),
    NoAnswerError: (422, "no_answer"),
    exceptions.ModelRateLimitError: (429, "rate_limit_exceeded"),
    ModelNotSetError: (503, "model_not_set"),
    exceptions.ModelTimeoutError: (504, "model_timeout"),
}
# A key that the model's server refuses is the operator's fault, so it is 502 and not 401.
_OTHER_FAILURES = [exceptions.ModelError, exceptions.IncompleteStreamError]
_OTHER_FAILURES += [exceptions.ModelAPIError, exceptions.ModelConnectionError, exceptions.ModelNotFoundError]
_OTHER_FAILURES += [exceptions.ModelAuthenticationError, exceptions.ModelPermissionDeniedError]
_BY_CLASS_NAME = {kind.__name__: (502, "model_failed") for kind in _OTHER_FAILURES}
_BY_CLASS_NAME |= {kind.__name__: outcome for kind, outcome in _OUTCOMES.items()}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
        self.body: dict[str, Any] = {
            "error": {"message": message, "type": kind, "param": param, "code": code}
        }

    @classmethod
    def of_run(cls, failure: Mapping[str, Any]) -> Self:
        """From a server's report of a failed run: its exception's class as `error`, and its `message`."""
        # An error from a graph's own code has not had the keys taken out of it.
        message = describe(Exception(failure.get("message")), exceptions.ModelError)
        if outcome := _BY_CLASS_NAME.get(str(failure.get("error"))):
            return cls(*outcome, message)
        return cls.run_failed(f"{failure.get('error')}: {message}")

    @classmethod
    def run_failed(cls, cause: str) -> Self:
        return cls(500, "run_failed", f"{cause.rstrip('.')}. See the server's log.")
