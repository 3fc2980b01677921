"""A chat model over any source of OpenAI-style stream chunks."""

from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import aclosing, closing
from io import StringIO
from typing import Any

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessageChunk,
    BaseMessage,
    convert_to_openai_messages,
    message_chunk_to_message,
)
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from think_twice.core.errors import describe

PAPER_MAX_TOKENS = 32_768
Json = dict[str, Any]


class ChunkedModel(BaseChatModel):
    """Always streams from its source, so that silence and a cut reply can be told from thinking."""

    model_name: str
    sampling: Json

    @abstractmethod
    def _chunks(self, request: Json) -> Generator[Json, None, None]: ...

    @abstractmethod
    def _achunks(self, request: Json) -> AsyncGenerator[Json, None]: ...

    @property
    def _identifying_params(self) -> Json:
        return {"model_name": self.model_name, **self.sampling}

    def _request(self, messages: list[BaseMessage], stop: list[str] | None, settings: Json) -> Json:
        sent = convert_to_openai_messages(messages)
        for message, wire in zip(messages, sent, strict=False):
            if "tool_calls" in wire and (reasoning := message.additional_kwargs.get("reasoning_content")):
                wire["reasoning_content"] = reasoning  # DeepSeek and Kimi need it back with a tool's result.
        request = {"model": self.model_name, "messages": sent, **self.sampling, **settings}
        request |= request.pop("extra_body", None) or {}
        request.pop("ls_structured_output_format", None)
        return request | {"stream": True} | ({"stop": stop} if stop else {})

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        reply = _Reply(self.model_name)
        with closing(self._chunks(self._request(messages, stop, kwargs))) as chunks:
            for chunk in chunks:
                reply.add(chunk)
        return reply.result()

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        reply = _Reply(self.model_name)
        async with aclosing(self._achunks(self._request(messages, stop, kwargs))) as chunks:
            async for chunk in chunks:
                reply.add(chunk)
        return reply.result()

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        reply = _Reply(self.model_name)
        with closing(self._chunks(self._request(messages, stop, kwargs))) as chunks:
            for chunk in chunks:
                if reply.add(chunk):
                    yield ChatGenerationChunk(message=reply.take())
        yield ChatGenerationChunk(message=reply.finish())

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        reply = _Reply(self.model_name)
        async with aclosing(self._achunks(self._request(messages, stop, kwargs))) as chunks:
            async for chunk in chunks:
                if reply.add(chunk):
                    yield ChatGenerationChunk(message=reply.take())
        yield ChatGenerationChunk(message=reply.finish())


class _Reply:
    """Folds chunks as they arrive. LangChain would keep each one, at 2.5 KB a token."""

    def __init__(self, model_name: str) -> None:
        self.model_name = model_name
        self.text, self.reasoning = StringIO(), StringIO()
        self.refusal = ""
        self.calls: dict[int, Json] = {}
        self.usage: Json | None = None
        self.finish_reason: str | None = None

    def add(self, chunk: Json) -> bool:
        """Take in one chunk, and say whether it brought any text."""
        self.usage = chunk.get("usage") or self.usage
        if not chunk.get("choices"):
            return False
        choice = chunk["choices"][0]
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = choice.get("delta") or {}
        self.refusal += delta.get("refusal") or ""
        for part in delta.get("tool_calls") or ():
            index, function = part.get("index", len(self.calls)), part.get("function") or {}
            new = {"index": index, "id": part.get("id"), "name": function.get("name"), "args": ""}
            self.calls.setdefault(index, new)["args"] += function.get("arguments") or ""
        content = delta.get("content") or ""
        reasoning = delta.get("reasoning_content") or delta.get("reasoning") or ""
        if isinstance(content, list):  # Mistral sends typed parts.
            reasoning += "".join(
                each.get("text", "") for part in content for each in part.get("thinking", ())
            )
            content = "".join(part.get("text", "") for part in content)
        return bool(self.text.write(content) + self.reasoning.write(reasoning))

    def take(self, **fields: Any) -> AIMessageChunk:
        """The text that has arrived since the last `take`."""
        text, reasoning = self.text.getvalue(), self.reasoning.getvalue()
        self.text, self.reasoning = StringIO(), StringIO()
        extras = {"reasoning_content": reasoning} if reasoning else {}
        return AIMessageChunk(content=text, additional_kwargs=extras, **fields)

    def finish(self) -> AIMessageChunk:
        if not self.finish_reason:
            cut = IncompleteStreamError("The model's reply ended without a finish reason")
            raise IncompleteStreamError(describe(cut))
        last = self.take(
            # A call that was cut short would still parse, with some of its arguments missing.
            tool_call_chunks=[] if self.finish_reason == "length" else list(self.calls.values()),
            usage_metadata=self._usage_metadata(),
            response_metadata={"model_name": self.model_name, "finish_reason": self.finish_reason},
            chunk_position="last",
        )
        if self.refusal:
            last.additional_kwargs["refusal"] = self.refusal
        return last

    def result(self) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=message_chunk_to_message(self.finish()))])

    def _usage_metadata(self) -> Json | None:
        if not self.usage:
            return None
        read, written = self.usage.get("prompt_tokens") or 0, self.usage.get("completion_tokens") or 0
        usage: Json = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        if cached := (self.usage.get("prompt_tokens_details") or {}).get("cached_tokens"):
            usage["input_token_details"] = {"cache_read": cached}
        details = self.usage.get("completion_tokens_details") or self.usage
        if reasoning := details.get("reasoning_tokens"):
            usage["output_token_details"] = {"reasoning": reasoning}
        return usage
