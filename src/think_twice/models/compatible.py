"""A client for OpenAI-compatible servers: vLLM, SGLang, llama.cpp, Ollama, LM Studio.

`ChatOpenAI` will not do for these. It drops their reasoning, sends a token limit that some ignore,
accepts a stream that was cut short, and falls back on `OPENAI_API_KEY` whatever the server.
"""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import cycle
from typing import Any

import httpx2
import openai
from langchain_core.exceptions import ModelAPIError, ModelConnectionError, ModelError, ModelTimeoutError
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, PrivateAttr, SecretStr

from think_twice.core.errors import describe, failure_kind
from think_twice.models.chunked import PAPER_MAX_TOKENS, ChunkedModel, Json

_PATH = "/chat/completions"
_POOLS = 8  # A pool scans all its connections on every request, and silently queues those past 1,000.
_certificates = cache(httpx2.create_ssl_context)


class CompatibleModel(ChunkedModel):
    base_url: str
    api_key: SecretStr | None = Field(default=None, exclude=True)
    timeout: float = 600
    """Seconds of silence to put up with, time in the server's queue included."""
    max_retries: int = 2
    """The only retry layer. It covers failures before the reply begins."""

    _async_clients: dict[asyncio.AbstractEventLoop, Iterator[openai.AsyncOpenAI]] = PrivateAttr(
        default_factory=dict
    )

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
        def post(body: Json) -> openai.Stream[Any]:
            cls = openai.Stream[object]  # Plain dicts, at a third of the cost of the SDK's models.
            return self._client.post(_PATH, body=body, cast_to=object, stream=True, stream_cls=cls)

        with self._explained_errors():
            try:
                stream = post(_body(request, with_default_limit=True))
            except openai.BadRequestError as error:
                if not _refuses_default_limit(request, error):
                    raise
                stream = post(_body(request, with_default_limit=False))
            with stream:
                yield from stream

    async def _achunks(self, request: Json) -> AsyncGenerator[Json, None]:
        async def post(body: Json) -> openai.AsyncStream[Any]:
            cls = openai.AsyncStream[object]
            return await client.post(_PATH, body=body, cast_to=object, stream=True, stream_cls=cls)

        client = self._async_client()
        with self._explained_errors():
            try:
                stream = await post(_body(request, with_default_limit=True))
            except openai.BadRequestError as error:
                if not _refuses_default_limit(request, error):
                    raise
                stream = await post(_body(request, with_default_limit=False))
            async with stream:
                async for chunk in stream:
                    yield chunk

    @cached_property
    def _client(self) -> openai.OpenAI:
        return openai.OpenAI(**self._client_settings())

    def _async_client(self) -> openai.AsyncOpenAI:
        """Connections belong to one event loop, and a script may call `asyncio.run` many times."""
        loop = asyncio.get_running_loop()
        if loop not in self._async_clients:
            live = {each: clients for each, clients in self._async_clients.items() if not each.is_closed()}
            pools = (openai.DefaultAsyncHttpxClient(verify=_certificates()) for _ in range(_POOLS))
            new = cycle([openai.AsyncOpenAI(http_client=pool, **self._client_settings()) for pool in pools])
            self._async_clients = {**live, loop: new}
        return next(self._async_clients[loop])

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

    @contextmanager
    def _explained_errors(self) -> Iterator[None]:
        try:
            yield
        except (openai.APIError, httpx2.HTTPError, json.JSONDecodeError) as error:
            kind = failure_kind(error)
            if isinstance(error, openai.APITimeoutError | httpx2.TimeoutException):
                kind = ModelTimeoutError
            elif isinstance(error, openai.APIConnectionError | httpx2.HTTPError):
                kind = ModelConnectionError
            elif kind is ModelError:
                kind = ModelAPIError
            # Not chained: the original may quote the key.
            raise kind(f"{self.model_name} at {self.base_url}: {describe(error, kind)}") from None


def _body(request: Json, *, with_default_limit: bool) -> Json:
    limit = {"max_tokens": PAPER_MAX_TOKENS} if with_default_limit else {}
    body = {"stream_options": {"include_usage": True}, **limit, **request}
    return {name: value for name, value in body.items() if value is not None}


def _refuses_default_limit(request: Json, error: openai.BadRequestError) -> bool:
    """vLLM and SGLang refuse a limit that exceeds the context, and fill the context when given none."""
    names_the_limit = str(PAPER_MAX_TOKENS) in error.message or "max_tokens" in error.message
    return "max_tokens" not in request and names_the_limit
