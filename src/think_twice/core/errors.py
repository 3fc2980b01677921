"""Our exceptions, and how to describe a model's failure without giving away a key."""

import os
import re
from collections.abc import Iterator
from typing import Any

from langchain_core import exceptions
from langchain_core.exceptions import ModelError

from think_twice.core.endings import CUT_SHORT, Cause, cause_of
from think_twice.core.records import Record, all_rounds

_SECRET_NAME = re.compile(r"(?:key|token|secret|password|authorization)$", re.I)
_SECRET_TEXT = re.compile(r"\bsk-[\w*-]{8,}|(?<=://)[^/\s@]{1,200}(?=@)")
_OVERFLOW = re.compile(
    r"context.(?:length|size|window)|(?:prompt|input) (?:is )?too long|sequence length is greater"
    r"|input token count.{0,30}exceeds|max_new_tokens` must be|maximum prompt length",
    re.I,
)
_BY_STATUS: dict[int, type[ModelError]] = {
    401: exceptions.ModelAuthenticationError,
    402: exceptions.ModelPermissionDeniedError,
    403: exceptions.ModelPermissionDeniedError,
    404: exceptions.ModelNotFoundError,
    408: exceptions.ModelTimeoutError,
    424: exceptions.ModelAPIError,
    429: exceptions.ModelRateLimitError,
    504: exceptions.ModelTimeoutError,
}
# Errors that arrive inside a stream or with a misleading status, by the provider's name for them.
_STATUS_BY_CODE = {
    "unrecognizedclientexception": 401,
    "invalidsignatureexception": 401,
    "expiredtokenexception": 401,
    "modeltimeoutexception": 408,
    "validationexception": 400,
    "throttlingexception": 429,
    "servicequotaexceededexception": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "api_error": 500,
    "internalserverexception": 500,
    "modelstreamerrorexception": 500,
    "overloaded_error": 503,
    "serviceunavailableexception": 503,
}
# Gemini answers 400 to a bad key. Bedrock, Mistral, DeepSeek and OpenRouter do so to an unknown model.
_BAD_KEY = re.compile(r"API key not valid|API_KEY_INVALID")
_NO_SUCH_MODEL = re.compile(
    r"model identifier is invalid|invalid model:|model not exist|not a valid model", re.I
)
# Each SDK has its own classes for these, and this module imports none of them.
_BY_CLASS_NAME: dict[str, type[ModelError]] = {
    "Timeout": exceptions.ModelTimeoutError,
    "NoCredentials|PartialCredentials": exceptions.ModelAuthenticationError,
    "Connect|TransportError|ProtocolError|ResponseStreamingError": exceptions.ModelConnectionError,
}
_REMEDIES: dict[type[ModelError], str] = {
    exceptions.ContextOverflowError: (
        "Shorten the prompt, lower max_tokens, or use a longer context (num_ctx on Ollama)."
    ),
    exceptions.ModelAuthenticationError: "Check the API key (THINK_TWICE_API_KEY, or the provider's own).",
    exceptions.ModelPermissionDeniedError: "Check that the API key may use this model, and has credit.",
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

    def __init__(self, message: str, record: Record) -> None:
        super().__init__(message, record)
        self.record = record

    def __str__(self) -> str:
        return str(self.args[0])


def no_answer(record: Record) -> NoAnswerError:
    rounds = all_rounds(record)
    if errors := [round_["error"] for round_ in rounds if "error" in round_]:
        cause = errors[-1]
    elif cut := [round_ for round_ in rounds if round_["status"] == "truncated"]:
        ending = cut[-1].get("ending", "length")
        remedy = CUT_SHORT.get(cause_of(ending) or Cause.LIMIT, CUT_SHORT[Cause.LIMIT])
        cause = remedy if ending == "length" else f"{remedy} Its finish reason was {ending!r}."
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
    status, text = _status(error), f"{getattr(error, 'code', '')} {error}"
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if _OVERFLOW.search(text):
        return exceptions.ContextOverflowError
    if _BAD_KEY.search(text):
        return exceptions.ModelAuthenticationError
    if _NO_SUCH_MODEL.search(text):
        return exceptions.ModelNotFoundError
    if known := next((kind for kind in _REMEDIES if isinstance(error, kind)), None):
        return known
    if status:
        return exceptions.ModelAPIError if status >= 500 else exceptions.ModelInvalidRequestError
    names = " ".join(each.__name__ for each in type(error).__mro__)
    return next((kind for name, kind in _BY_CLASS_NAME.items() if re.search(name, names)), ModelError)


def _status(error: BaseException) -> int | None:
    """The HTTP status that an error has, or would have had outside a stream."""
    response, body = getattr(error, "response", None), getattr(error, "body", None)
    codes = [getattr(error, "code", None), getattr(error, "type", None), _inside(body, "error", "type")]
    aws_code = _inside(response, "Error", "Code")  # botocore's response is a dict.
    statuses = [
        _STATUS_BY_CODE.get(str(aws_code).lower()),
        getattr(error, "status_code", None),
        getattr(response, "status_code", None),
        _inside(response, "ResponseMetadata", "HTTPStatusCode"),
        *(_STATUS_BY_CODE.get(str(code).lower(), code) for code in codes),
        *re.findall(r"\(code: (\d{3})\)$", str(error)),  # OpenRouter's package raises a ValueError.
    ]
    return next((int(str(each)) for each in statuses if re.fullmatch(r"[45]\d\d", str(each))), None)


def _inside(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def describe(error: BaseException, kind: type[ModelError] | None = None) -> str:
    """What failed and what to do about it, fit for a log, a record or a client."""
    text = str(error) or type(error).__name__
    for secret in _secrets(error):
        text = text.replace(secret, "***")
    text = _SECRET_TEXT.sub("***", text[:2000])
    remedy = _REMEDIES.get(kind or failure_kind(error), "")
    return text if remedy in text else f"{text.rstrip('. ')}. {remedy}"


def without_remedy(text: str) -> str:
    """What the provider said, out of a text that `describe` may have made."""
    for remedy in _REMEDIES.values():
        text = text.removesuffix(remedy)
    return text


def _secrets(error: BaseException) -> Iterator[str]:
    """Servers may echo the key that they refuse, so look for it in the request and the environment."""
    try:
        headers = getattr(getattr(error, "request", None), "headers", {})
    except RuntimeError:  # httpx raises this for an error that has no request.
        headers = {}
    for name, value in (*headers.items(), *os.environ.items()):
        secret = value.removeprefix("Bearer ")
        if _SECRET_NAME.search(name) and len(secret) >= 6:
            yield secret
