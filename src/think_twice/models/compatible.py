"""A client for OpenAI-compatible servers: vLLM, SGLang, llama.cpp, Ollama, LM Studio.

`ChatOpenAI` will not do for these. It drops their reasoning, sends a token limit that some ignore,
accepts a stream that was cut short, and falls back on `OPENAI_API_KEY` whatever the server.
"""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import cycle
from typing import Any

import httpx2
import openai
from langchain_core.exceptions import ModelAPIError, ModelError
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, PrivateAttr, SecretStr

from think_twice.core.errors import describe, failure_kind
from think_twice.models.chunked import PAPER_MAX_TOKENS, PAPER_SAMPLING, ChunkedModel, Json
from think_twice.models.extras import MID_REPLY, Extra, GivesWay, default, with_extras
from think_twice.models.requests import Request
from think_twice.models.resending import never_resend
from think_twice.models.tuning import LIMIT_WORDS

_FAILURES = (openai.APIError, httpx2.HTTPError, json.JSONDecodeError)
_POOLS = 8  # A pool scans all its connections on every request, and silently queues those past 1,000.
_certificates = cache(httpx2.create_ssl_context)


@dataclass
class _Clients:
    """A model's connections, which its copies share."""

    sync: openai.OpenAI | None = None
    by_loop: dict[asyncio.AbstractEventLoop, Iterator[openai.AsyncOpenAI]] = field(default_factory=dict)


class CompatibleModel(GivesWay, ChunkedModel):
    thinking_off = {"chat_template_kwargs": {"enable_thinking": False}}  # noqa: RUF012
    takes_effort_none = True
    seed_setting = "seed"

    base_url: str
    api_key: SecretStr | None = Field(default=None, exclude=True)
    timeout: float = 600
    """Seconds of silence to put up with, time in the server's queue included."""
    max_retries: int = 2
    """The only retry layer. It covers failures before the reply begins, but no timeout."""

    _clients: _Clients = PrivateAttr(default_factory=_Clients)

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        _certificates()  # Reading them takes long enough to stall an event loop.

    @property
    def _llm_type(self) -> str:
        return "openai-compatible"

    @property
    def _identifying_params(self) -> Json:
        return {**super()._identifying_params, "base_url": self.base_url}

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        strict = kwargs.pop("strict", None)
        if tools:
            kwargs["tools"] = [convert_to_openai_tool(tool, strict=strict) for tool in tools]
        if tool_choice in ("any", True):
            tool_choice = "required"
        elif isinstance(tool_choice, str) and tool_choice not in ("auto", "none", "required"):
            tool_choice = {"type": "function", "function": {"name": tool_choice}}
        return self.bind(**kwargs, **({"tool_choice": tool_choice} if tool_choice else {}))

    def _chunks(self, request: Json) -> Generator[Json, None, None]:
        chunk: Any = None
        try:
            with _post(self._client(), request, openai.Stream[object]) as stream:
                for chunk in stream:
                    yield chunk
        except _FAILURES as error:
            raise self._explained(error, has_begun=bool(chunk)) from None  # The original may quote the key.

    async def _achunks(self, request: Json) -> AsyncGenerator[Json, None]:
        chunk: Any = None
        try:
            async with await _post(self._async_client(), request, openai.AsyncStream[object]) as stream:
                async for chunk in stream:
                    yield chunk
        except _FAILURES as error:
            raise self._explained(error, has_begun=bool(chunk)) from None

    def _client(self) -> openai.OpenAI:
        if self._clients.sync is None:
            pool = openai.DefaultHttpxClient(verify=_certificates())
            self._clients.sync = never_resend(openai.OpenAI(http_client=pool, **self._client_settings()))
        return self._clients.sync

    def _async_client(self) -> openai.AsyncOpenAI:
        """Connections belong to one event loop, and a script may call `asyncio.run` many times."""
        loop, by_loop = asyncio.get_running_loop(), self._clients.by_loop
        if loop not in by_loop:
            live = {each: clients for each, clients in by_loop.items() if not each.is_closed()}
            pools = (openai.DefaultAsyncHttpxClient(verify=_certificates()) for _ in range(_POOLS))
            new = [openai.AsyncOpenAI(http_client=pool, **self._client_settings()) for pool in pools]
            by_loop = self._clients.by_loop = {**live, loop: cycle(map(never_resend, new))}
        return next(by_loop[loop])

    def _client_settings(self) -> Json:
        # The SDK fills in OpenAI's credentials from the environment. None of them is for this server.
        key = self.api_key.get_secret_value() if self.api_key else "none"
        custom = [
            line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").split("\n")
        ]
        omitted = dict.fromkeys(filter(None, ["OpenAI-Organization", "OpenAI-Project", *custom]), openai.omit)
        return {
            "base_url": self.base_url,
            "api_key": key,
            "default_headers": {**omitted, "Authorization": f"Bearer {key}"},
            "timeout": self.timeout,
            "max_retries": self.max_retries,
        }

    def _explained(self, error: Exception, *, has_begun: bool) -> ModelError:
        kind = ModelAPIError if (found := failure_kind(error)) is ModelError else found
        explained = kind(f"{self.model_name} at {self.base_url}: {describe(error, kind)}")
        if has_begun:
            explained.add_note(MID_REPLY)
        return explained


def _post(client: Any, request: Json, stream_class: Any) -> Any:
    """Gives a stream of plain dicts, at a third of the cost of the SDK's models."""
    body = {"stream_options": {"include_usage": True}, "max_tokens": PAPER_MAX_TOKENS, **request}
    body = {name: value for name, value in body.items() if value is not None}
    return client.post("/chat/completions", body=body, cast_to=object, stream=True, stream_cls=stream_class)


def with_our_defaults(model: CompatibleModel) -> BaseChatModel:
    """`model` with the paper's sampling and limit, and a report of its usage, where the server takes them."""
    sampled = model.model_copy(update={"sampling": PAPER_SAMPLING | model.sampling})
    return with_extras(
        sampled,
        default("the paper's temperature and top-p", "temperature|top.?p", model, sampled),
        # Servers refuse a limit that exceeds the context, and fill the context when given none.
        Extra(
            "the paper's token limit",
            f"{PAPER_MAX_TOKENS}|{LIMIT_WORDS}",
            remove=partial(_unset, "max_tokens"),
        ),
        Extra(
            "a report of its usage", "stream_options|include_usage", remove=partial(_unset, "stream_options")
        ),
    )


def _unset(name: str, request: Request) -> Request:
    """Without the default that `_post` has for a setting. A value from the user stays."""
    return request if request.values([name]) else request._replace(settings=request.settings | {name: None})
