"""Keep an SDK from sending a call again after a timeout: the provider would bill for both.

Each SDK still retries a call that the provider turned away, such as a 429. Most have no setting
that tells the two apart, so we replace a private method on the model's own client. If an SDK stops
calling that method, it only goes back to its own retries, and tests/real/test_providers.py fails.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, TypeVar

from langchain_core.exceptions import ModelTimeoutError

Client = TypeVar("Client", bound=Any)


def never_resend(client: Client) -> Client:
    """For the SDKs of OpenAI, Anthropic and Groq, which are generated from one template."""
    sdk = import_module(type(client).__module__.partition(".")[0])

    def pause_before_retry(*args: Any, **kwargs: Any) -> Any:
        error: Any = sys.exception()
        if error and _is_silence(error):
            raise sdk.APITimeoutError(error.request) from error
        return type(client)._calculate_retry_timeout(client, *args, **kwargs)

    client._calculate_retry_timeout = pause_before_retry
    return client


def on_openai(model: Any) -> None:
    for client in filter(None, (model.root_client, model.root_async_client)):
        never_resend(client)


def on_anthropic(model: Any) -> None:
    for name in ("_client", "_async_client"):
        if client := getattr(model, name, None):
            never_resend(client)


def on_groq(model: Any) -> None:
    for resource in (model.client, model.async_client):
        if client := getattr(resource, "_client", None):
            never_resend(client)


def on_gemini(model: Any) -> None:
    client: Any = getattr(model.client, "_api_client", None)

    def send(*args: Any, **kwargs: Any) -> Any:
        with _silence_is_final():
            return type(client)._request_once(client, *args, **kwargs)

    async def send_async(*args: Any, **kwargs: Any) -> Any:
        with _silence_is_final():
            return await type(client)._async_request_once(client, *args, **kwargs)

    if client:
        client._request_once, client._async_request_once = send, send_async


def on_bedrock(model: Any) -> None:
    def give_up(caught_exception: Exception | None, **_: Any) -> None:
        if caught_exception and _is_silence(caught_exception):
            raise caught_exception

    model.client.meta.events.register_first("needs-retry.bedrock-runtime", give_up)


def on_openrouter(model: Any) -> None:
    """Left alone, it goes on trying for five minutes, or for an hour with `max_retries=0`."""
    from openrouter.utils import BackoffStrategy, RetryConfig

    strategy = "backoff" if model.max_retries else "none"
    backoff = BackoffStrategy(500, 8000, 2, max_elapsed_time=1000 * model.max_retries)
    model.client.sdk_configuration.retry_config = RetryConfig(
        strategy, backoff, retry_connection_errors=False
    )


@contextmanager
def _silence_is_final() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if _is_silence(error):
            raise ModelTimeoutError("The model sent nothing within the timeout.") from error
        raise


def _is_silence(error: BaseException) -> bool:
    """By name, because each HTTP library has its own class. A timeout while connecting costs nothing."""
    return any(type(each).__name__.startswith("ReadTimeout") for each in (error, error.__cause__))
