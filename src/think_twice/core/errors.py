"""Our exceptions, and how to describe a model's failure without giving away a key."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core import exceptions
from langchain_core.exceptions import ModelError

from think_twice.core.records import Round

_SECRET_NAME = re.compile(r"(?:key|token|secret|password|authorization)$", re.I)
_SECRET_TEXT = re.compile(r"\bsk-[\w*-]{8,}|(?<=://)[^/\s@]{1,200}(?=@)")
_OVERFLOW = re.compile(r"context.(?:length|size|window)|prompt is too long|sequence length is greater", re.I)
_BY_STATUS: dict[int, type[ModelError]] = {
    401: exceptions.ModelAuthenticationError,
    403: exceptions.ModelPermissionDeniedError,
    404: exceptions.ModelNotFoundError,
    429: exceptions.ModelRateLimitError,
}
_REMEDIES: dict[type[ModelError], str] = {
    exceptions.ContextOverflowError: "Shorten the prompt, lower max_tokens, or use a longer context.",
    exceptions.ModelAuthenticationError: "Check the API key (THINK_TWICE_API_KEY, or the provider's own).",
    exceptions.ModelPermissionDeniedError: "Check that the API key may use this model.",
    exceptions.ModelNotFoundError: "Check the model's name, and that a base URL ends in /v1.",
    exceptions.ModelRateLimitError: "Wait and try again, or send fewer requests at once.",
    exceptions.ModelTimeoutError: "Check the server's load, or raise the timeout (THINK_TWICE_TIMEOUT).",
    exceptions.ModelConnectionError: "Check that the model server is running and reachable.",
    exceptions.IncompleteStreamError: "Try again, and check the model server's log and any proxy's timeout.",
    exceptions.ModelInvalidRequestError: "Check that the model accepts these messages and settings.",
    exceptions.ModelAPIError: "Try again, and check the model server's log.",
}


class AnswerRejected(Exception):
    """Raise this from `verify` to reject an answer and tell the model why."""


class MistakeError(Exception):
    """A fault in the caller's code that shows during a model call. No earlier answer may hide it."""


class NoAnswerError(ModelError, RuntimeError):
    """No round gave a complete answer. `record` holds the rounds, with any partial answer."""

    def __init__(self, message: str, record: Mapping[str, Any]) -> None:
        super().__init__(message, record)
        self.record = record

    def __str__(self) -> str:
        return str(self.args[0])


def no_answer(rounds: Sequence[Round], record: Mapping[str, Any]) -> NoAnswerError:
    if errors := [round_["error"] for round_ in rounds if "error" in round_]:
        cause = errors[-1]
    elif any(round_["status"] == "truncated" for round_ in rounds):
        cause = "The reply was cut off before the answer ended. Raise the model's max_tokens."
    else:
        cause = (
            "The model wrote nothing after its reasoning. "
            "Check the server's chat template and reasoning parser, or try another model."
        )
    count = "1 round" if len(rounds) == 1 else f"{len(rounds)} rounds"
    spent = " The budget allowed no more rounds." if record["stop_reason"] == "budget" else ""
    return NoAnswerError(f"No complete answer in {count}. {cause}{spent}", record)


def failure_kind(error: BaseException) -> type[ModelError]:
    """The LangChain error class that fits any client's exception."""
    status = getattr(error, "status_code", None)
    if status not in _BY_STATUS and _OVERFLOW.search(f"{getattr(error, 'code', '')} {error}"):
        return exceptions.ContextOverflowError
    if known := next((kind for kind in _REMEDIES if isinstance(error, kind)), None):
        return known
    if isinstance(status, int):
        fallback = exceptions.ModelAPIError if status >= 500 else exceptions.ModelInvalidRequestError
        return _BY_STATUS.get(status, fallback)
    return ModelError


def describe(error: BaseException, kind: type[ModelError] | None = None) -> str:
    """What failed and what to do about it, fit for a log, a record or a client."""
    text = str(error) or type(error).__name__
    for secret in _secrets(error):
        text = text.replace(secret, "***")
    text = _SECRET_TEXT.sub("***", text[:2000])
    remedy = _REMEDIES.get(kind or failure_kind(error), "")
    return text if remedy in text else f"{text.rstrip('. ')}. {remedy}"


def _secrets(error: BaseException) -> Iterator[str]:
    """Servers may echo the key that they refuse, so look for it in the request and the environment."""
    headers = getattr(getattr(error, "request", None), "headers", {})
    for name, value in (*headers.items(), *os.environ.items()):
        secret = value.removeprefix("Bearer ")
        if _SECRET_NAME.search(name) and len(secret) >= 6:
            yield secret
