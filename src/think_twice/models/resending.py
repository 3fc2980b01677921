"""Keep a call from being sent again after a timeout, which is billed twice, or once it is called off.

Each SDK still retries a call that the provider turned away, such as a 429. Most have no setting
that tells these apart, so we replace a private method on the model's own client. If an SDK stops
calling that method, it only goes back to its own retries, and tests/real/test_providers.py fails.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain_core.exceptions import ModelTimeoutError
from langchain_core.rate_limiters import BaseRateLimiter

from think_twice.core.waiting import stop_if_called_off
from think_twice.models.providers import provider_of
from think_twice.models.wrappers import extended

Client = TypeVar("Client", bound=Any)


def never_resend(client: Client, *, after_silence: bool = True) -> Client:
    """For the SDKs of OpenAI, Anthropic and Groq, which are generated from one template."""

    def sleep_for_retry(**kwargs: Any) -> Any:
        error: Any = sys.exception()
        if after_silence and error and _is_silence(error):
            sdk = sys.modules[type(client).__module__.partition(".")[0]]
            raise sdk.APITimeoutError(error.request) from error
        sleep = type(client)._sleep_for_retry(client, **kwargs)  # An async client has yet to await it.
        stop_if_called_off()
        return sleep

    client._sleep_for_retry = sleep_for_retry
    return client


def guard(model: Any) -> None:
    """Change the clients of a model that we built."""
    match provider_of(model).name:
        case "anthropic":
            never_resend(model._client)
            never_resend(model._async_client)
        case "deepseek" | "groq" | "openai":
            for resource in filter(None, (model.client, model.async_client)):
                never_resend(resource._client)
        case "bedrock" | "bedrock_converse":
            model.client.meta.events.register_first("needs-retry.bedrock-runtime", _give_up_on_silence)
            model.client.meta.events.register("before-send.bedrock-runtime", lambda **_: stop_if_called_off())
        case "google_genai":
            client = model.client._api_client
            send_async = client._async_request_once

            async def send_once(*args: Any, **kwargs: Any) -> Any:
                with _one_attempt():
                    return await send_async(*args, **kwargs)

            client._request_once, client._async_request_once = _one_attempt()(client._request_once), send_once
        case "openrouter":  # Left alone, it goes on trying for five minutes, or an hour with `max_retries=0`.
            from openrouter.utils import BackoffStrategy, RetryConfig

            backoff = BackoffStrategy(500, 8000, 2, max_elapsed_time=1000 * model.max_retries)
            retries = RetryConfig("backoff" if model.max_retries else "none", backoff, False)
            model.client.sdk_configuration.retry_config = retries


def heeding_call_off(model: Any) -> Any:
    """A copy of any model, whose waits end in `CalledOff`. The user's own clients are left as they are."""
    changes: Any = {"rate_limiter": _StoppableLimiter(model.rate_limiter)} if model.rate_limiter else {}
    field = "_client" if provider_of(model).name == "anthropic" else "root_client"
    client: Any = getattr(model, field, None)
    if hasattr(type(client), "_sleep_for_retry") and "_sleep_for_retry" not in vars(client):
        changes[field] = client = never_resend(client.with_options(), after_silence=False)
        changes |= {"client": client.chat.completions} if field == "root_client" else {}
    return extended(model, changes)


@dataclass
class _StoppableLimiter(BaseRateLimiter):
    limiter: BaseRateLimiter

    def acquire(self, *, blocking: bool = True) -> bool:
        stop_if_called_off()
        while (is_acquired := self.limiter.acquire(blocking=False)) is False and blocking:
            time.sleep(getattr(self.limiter, "check_every_n_seconds", 0.1))
            stop_if_called_off()
        return is_acquired

    async def aacquire(self, *, blocking: bool = True) -> bool:
        return await self.limiter.aacquire(blocking=blocking)


@contextmanager
def _one_attempt() -> Iterator[None]:
    stop_if_called_off()
    try:
        yield
    except Exception as error:
        _give_up_on_silence(error)
        raise


def _give_up_on_silence(caught_exception: Exception | None, **_: Any) -> None:
    if caught_exception and _is_silence(caught_exception):
        raise ModelTimeoutError("The model sent nothing within the timeout.") from caught_exception


def _is_silence(error: BaseException) -> bool:
    """By name, because each HTTP library has its own class. A timeout while connecting costs nothing."""
    return any(type(each).__name__.startswith("ReadTimeout") for each in (error, error.__cause__))
