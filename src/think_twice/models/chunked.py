"""A chat model over any source of OpenAI-style stream chunks."""

from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import aclosing, closing, contextmanager
from typing import Any, ClassVar

from langchain_core.exceptions import ModelError
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable

from think_twice.core.endings import Cause, cause_of
from think_twice.core.waiting import stop_if_called_off
from think_twice.models.folding import FoldedReply, as_sent
from think_twice.models.objects import ObjectParser, response_format

PAPER_MAX_TOKENS = 32_768
Json = dict[str, Any]
PAPER_SAMPLING: Json = {"temperature": 0.6, "top_p": 0.95}


class ChunkedModel(BaseChatModel):
    """Always streams from its source, so that silence and a cut reply can be told from thinking."""

    model_name: str
    sampling: Json
    thinking_off: ClassVar[Json]
    """The settings that ask its source not to think."""
    takes_effort_none: ClassVar[bool]
    seed_setting: ClassVar[str | None]
    """Its source's name for a seed, if it takes one."""

    @abstractmethod
    def _chunks(self, request: Json) -> Generator[Json, None, None]: ...

    @abstractmethod
    def _achunks(self, request: Json) -> AsyncGenerator[Json, None]: ...

    @property
    def _identifying_params(self) -> Json:
        return {"model_name": self.model_name, **self.sampling}

    def with_structured_output(
        self, schema: Any, *, include_raw: bool = False, method: str = "json_schema", **kwargs: Any
    ) -> Runnable[Any, Any]:
        """As LangChain's, but by default the source's grammar keeps the reply to the schema."""
        if method == "function_calling":
            return super().with_structured_output(schema, include_raw=include_raw, **kwargs)
        shape = response_format(schema, method, kwargs.pop("strict", None))
        return self.bind(response_format=shape, **kwargs) | ObjectParser(
            shape=schema, include_raw=include_raw
        )

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        return generate_from_stream(self._stream(*args, is_live=False, **kwargs))

    async def _agenerate(self, *args: Any, **kwargs: Any) -> ChatResult:
        return generate_from_stream(
            iter([each async for each in self._astream(*args, is_live=False, **kwargs)])
        )

    def _stream(self, *args: Any, is_live: bool = True, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        reply, request = FoldedReply(self.model_name), self._request(*args, **kwargs)
        with _cut_outranks_errors(reply), closing(self._chunks(request)) as chunks:
            for chunk in chunks:
                if reply.add(chunk) and is_live:
                    yield ChatGenerationChunk(message=reply.take())
        yield ChatGenerationChunk(message=reply.finish())

    async def _astream(
        self, *args: Any, is_live: bool = True, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        reply, request = FoldedReply(self.model_name), self._request(*args, **kwargs)
        with _cut_outranks_errors(reply):
            async with aclosing(self._achunks(request)) as chunks:
                async for chunk in chunks:
                    if reply.add(chunk) and is_live:
                        yield ChatGenerationChunk(message=reply.take())
        yield ChatGenerationChunk(message=reply.finish())

    def _request(self, messages: list[BaseMessage], stop: list[str] | None = None, **settings: Any) -> Json:
        stop_if_called_off()
        sent = [part for message in messages for part in as_sent(message)]
        request = {"model": self.model_name, "messages": sent, **self.sampling, **settings}
        request |= request.pop("extra_body", None) or {}
        for langchains_own in ("run_manager", "ls_structured_output_format"):
            request.pop(langchains_own, None)
        return request | {"stream": True} | ({"stop": stop} if stop else {})


@contextmanager
def _cut_outranks_errors(reply: FoldedReply) -> Iterator[None]:
    """OpenRouter follows `length` with an error. The first is the cause, and has the right remedy."""
    try:
        yield
    except ModelError:
        if cause_of(reply.finish_reason) is not Cause.LIMIT:
            raise
