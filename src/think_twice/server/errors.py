"""Errors in OpenAI's shape."""

from collections.abc import Mapping
from typing import Any, Self

from think_twice.core import failures
from think_twice.core.errors import NoAnswerError, describe
from think_twice.core.limits import AboveLimitError
from think_twice.server.model import ModelNotSetError

_OUTCOMES: dict[type[Exception], tuple[int, str]] = {
    # A key that the model's server refuses is the operator's fault, so it is 502 and not 401.
    **dict.fromkeys(failures.KINDS.values(), (502, "model_failed")),
    AboveLimitError: (400, "above_limit"),
    failures.ContextOverflowError: (400, "context_length_exceeded"),
    failures.ModelInvalidRequestError: (400, "model_rejected_request"),
    NoAnswerError: (422, "no_answer"),
    failures.ModelRateLimitError: (429, "rate_limit_exceeded"),
    ModelNotSetError: (503, "model_not_set"),
    failures.ModelTimeoutError: (504, "model_timeout"),
}
_BY_CLASS_NAME = {kind.__name__: outcome for kind, outcome in _OUTCOMES.items()}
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
        if failure.get("error") == failures.NoCheckpointerError.__name__:
            return cls.paused(None)
        # An error from a graph's own code has not had the keys taken out of it.
        message = describe(Exception(failure.get("message")), failures.ModelError)
        if outcome := _BY_CLASS_NAME.get(str(failure.get("error"))):
            return cls(*outcome, message)
        return cls.run_failed(f"{failure.get('error')}: {message}")

    @classmethod
    def paused(cls, stored_thread: str | None) -> Self:
        cause = "The graph waits for a person's decision, which this route cannot take. Use the LangGraph SDK"
        how = (
            f" to resume thread {stored_thread}"
            if stored_thread
            else ", or send store: true and resume with it"
        )
        return cls(409, "needs_a_person", f"{cause}{how}.")

    @classmethod
    def run_failed(cls, cause: str) -> Self:
        return cls(500, "run_failed", f"{cause.rstrip('.')}. See the server's log.")
