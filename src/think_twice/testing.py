"""A fake chat model, for testing code that uses Think Twice."""

import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, SkipValidation

from think_twice.core.errors import MistakeError
from think_twice.engine.reader import GIVES_NO_ANSWER, READS_KEY

__all__ = ["ScriptedModel"]

Line = str | AIMessage | BaseException
Script = Sequence[Line] | Callable[[list[BaseMessage]], Line]

_recording = threading.Lock()


class ScriptExhaustedError(MistakeError, AssertionError):
    """The model was called more often than its script allows."""


class ScriptedModel(BaseChatModel):
    """Replies from a script, and records what it was sent.

    The script is a list with one entry per call, or a function of the prompt that returns an entry.
    Text is a finished reply, counted at a token per word. An `AIMessage` is returned as it is, and an
    exception is raised.

    The reader's calls use up no entry and are not recorded. `reading(reply)` answers them with the reply's
    final answer, or with `None` if it gives none. By default the reading is the reply itself, so a
    sentence counts as an essay.
    """

    script: SkipValidation[Script] = Field(exclude=True)
    reading: Callable[[str], str | None] = Field(default=str, exclude=True, repr=False)
    prompts: list[list[BaseMessage]] = Field(default_factory=list, exclude=True, repr=False)
    """The messages of each call, in order."""
    settings: list[dict[str, Any]] = Field(default_factory=list, exclude=True, repr=False)
    """The keyword arguments of each call, such as `tools`."""

    def __init__(self, script: Script, **kwargs: Any) -> None:
        super().__init__(**{"script": [script] if isinstance(script, str) else script, **kwargs})

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **kwargs)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages, kwargs))])

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        reply = self._reply(messages, kwargs)
        yield ChatGenerationChunk(
            message=AIMessageChunk(content="", additional_kwargs=reply.additional_kwargs)
        )
        words = (
            re.findall(r"\S+\s*|\s+", reply.content) if isinstance(reply.content, str) else [reply.content]
        )
        for word in words:
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        calls = [
            tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=index)
            for index, call in enumerate(reply.tool_calls)
        ]
        facts = reply.model_dump(include={"usage_metadata", "response_metadata"})
        yield ChatGenerationChunk(
            message=AIMessageChunk(content="", tool_call_chunks=calls, chunk_position="last", **facts)
        )

    def _reply(self, messages: list[BaseMessage], settings: dict[str, Any]) -> AIMessage:
        if (reply := messages[-1].response_metadata.get(READS_KEY)) is not None:
            reading = self.reading(reply)
            return _finished(GIVES_NO_ANSWER if reading is None else reading, messages)
        with _recording:
            self.prompts.append(list(messages))
            self.settings.append(settings)
            call = len(self.prompts)
        if callable(self.script):
            line = self.script(messages)
        elif call <= len(self.script):
            line = self.script[call - 1]
        else:
            raise ScriptExhaustedError(f"Call {call} has no reply: the script holds {len(self.script)}.")
        if isinstance(line, BaseException):
            raise line
        return line.model_copy(deep=True) if isinstance(line, AIMessage) else _finished(line, messages)


def _finished(text: str, prompt: list[BaseMessage]) -> AIMessage:
    read = sum(len(message.text.split()) for message in prompt)
    written = len(text.split())
    return AIMessage(
        text,
        usage_metadata={"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
        response_metadata={"model_name": "scripted", "finish_reason": "stop"},
    )
