"""A chat model over any source of OpenAI-style stream chunks."""

from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import aclosing, closing, contextmanager
from typing import Any, ClassVar

from langchain_core.exceptions import ModelError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from think_twice.core.cancelling import stop_if_called_off
from think_twice.core.endings import Cause, cause_of
from think_twice.models.folding import FoldedReply, as_sent

PAPER_MAX_TOKENS = 32_768
Json = dict[str, Any]
PAPER_SAMPLING: Json = {"temperature": 0.6, "top_p": 0.95}


class ChunkedModel(BaseChatModel):
    """Always streams from its source, so that silence and a cut reply can be told from thinking."""

    model_name: str
    sampling: Json
    thinking_off: ClassVar[Json]
    """The settings that ask its source not to think."""

    @abstractmethod
    def _chunks(self, request: Json) -> Generator[Json, None, None]: ...

    @abstractmethod
    def _achunks(self, request: Json) -> AsyncGenerator[Json, None]: ...

    @property
    def _identifying_params(self) -> Json:
        return {"model_name": self.model_name, **self.sampling}

    def _request(self, messages: list[BaseMessage], stop: list[str] | None, settings: Json) -> Json:
        stop_if_called_off()
        sent = [part for message in messages for part in as_sent(message)]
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
        reply = FoldedReply(self.model_name)
        with (
            _cut_outranks_errors(reply),
            closing(self._chunks(self._request(messages, stop, kwargs))) as chunks,
        ):
            for chunk in chunks:
                reply.add(chunk)
        return _result(reply)

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        reply = FoldedReply(self.model_name)
        with _cut_outranks_errors(reply):
            async with aclosing(self._achunks(self._request(messages, stop, kwargs))) as chunks:
                async for chunk in chunks:
                    reply.add(chunk)
        return _result(reply)

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        reply = FoldedReply(self.model_name)
        with (
            _cut_outranks_errors(reply),
            closing(self._chunks(self._request(messages, stop, kwargs))) as chunks,
        ):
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
        reply = FoldedReply(self.model_name)
        with _cut_outranks_errors(reply):
            async with aclosing(self._achunks(self._request(messages, stop, kwargs))) as chunks:
                async for chunk in chunks:
                    if reply.add(chunk):
                        yield ChatGenerationChunk(message=reply.take())
        yield ChatGenerationChunk(message=reply.finish())


@contextmanager
def _cut_outranks_errors(reply: FoldedReply) -> Iterator[None]:
    """OpenRouter follows `length` with an error. The first is the cause, and has the right remedy."""
    try:
        yield
    except ModelError:
        if cause_of(reply.finish_reason) is not Cause.LIMIT:
            raise


def _result(reply: FoldedReply) -> ChatResult:
    return ChatResult(generations=[ChatGeneration(message=message_chunk_to_message(reply.finish()))])
