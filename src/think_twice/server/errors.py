"""Why a run failed, in a form that reaches the server's clients."""

import re
from typing import Any, Self

from langchain_core import exceptions

from think_twice.core.errors import describe, failure_kind

_CODES: dict[type[Exception], str] = {
    exceptions.ContextOverflowError: "context_length_exceeded",
    exceptions.ModelInvalidRequestError: "model_rejected_request",
    exceptions.ModelRateLimitError: "rate_limit_exceeded",
    exceptions.ModelTimeoutError: "model_timeout",
}
# A key that the model's server refuses is the operator's fault, so it is 502 and not 401.
_STATUSES = {
    "context_length_exceeded": 400,
    "model_rejected_request": 400,
    "rate_limit_exceeded": 429,
    "model_failed": 502,
    "model_not_set": 503,
    "model_timeout": 504,
}
_CODE = re.compile(rf"\b({'|'.join(_STATUSES)}): ")
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def run_failure(error: Exception) -> RuntimeError:
    """LangGraph's server passes on only the text of an error, and only for a few classes."""
    return RuntimeError(f"{_CODES.get(failure_kind(error), 'model_failed')}: {describe(error)}")


class ApiError(Exception):
    """An error in OpenAI's shape."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
        self.body: dict[str, Any] = {
            "error": {"message": message, "type": kind, "param": param, "code": code}
        }

    @classmethod
    def of_run(cls, message: str) -> Self:
        if code := _CODE.search(message):
            return cls(_STATUSES[code[1]], code[1], message.replace(code[0], "", 1))
        if "No complete answer" in message:
            return cls(422, "no_answer", message)
        return cls(500, "run_failed", f"{message.rstrip('.')}. See the server's log.")
