"""Run a Hugging Face model in this process, with mistral.rs."""

import asyncio
import json
import random
import threading
from collections.abc import AsyncGenerator, Generator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from langchain_core.exceptions import ModelInvalidRequestError
from mistralrs import ChatCompletionRequest, Runner, Which

from think_twice.core.errors import describe
from think_twice.models.chunked import PAPER_MAX_TOKENS, ChunkedModel, Json

_FILES = ["*.json", "*.safetensors", "*.jinja", "tokenizer.model"]
_ENGINE_OPTIONS = ("in_situ_quant",)
_submitting = threading.Lock()  # A runner takes requests one at a time, then runs them together.


class EmbeddedModel(ChunkedModel):
    thinking_off = {"enable_thinking": False}  # noqa: RUF012
    takes_effort_none = False
    seed_setting = None

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        _request({**self.sampling, "messages": []})  # Refuse a bad setting before a long download.
        self._runner()

    @property
    def _llm_type(self) -> str:
        return "mistral.rs"

    def bind_tools(self, tools: Any, *, strict: Any = None, tool_choice: Any = None, **kwargs: Any) -> Any:
        if tools:  # The engine's Python API takes no tool calls in a conversation's history.
            raise NotImplementedError(
                "local: models take no tools. For an agent's structured output, use ProviderStrategy. "
                "For tools, serve the model with llama.cpp, Ollama or vLLM, and pass its base URL."
            )
        return self.bind(**kwargs)

    def _runner(self) -> Runner:
        return _load(self.model_name, self.sampling.get("in_situ_quant"))

    def _chunks(self, request: Json) -> Generator[Json, None, None]:
        try:
            with _submitting:
                stream: Any = self._runner().send_chat_completion_request(_request(request))
            for chunk in stream:  # Dropping the stream stops the engine.
                choice, usage = chunk.choices[0], chunk.usage
                delta = {"content": choice.delta.content, "reasoning": choice.delta.reasoning_content}
                yield {
                    "choices": [{"delta": delta, "finish_reason": choice.finish_reason}],
                    "usage": usage
                    and {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens},
                }
        except ValueError as error:
            raise ModelInvalidRequestError(f"local:{self.model_name}: {describe(error)}") from None

    async def _achunks(self, request: Json) -> AsyncGenerator[Json, None]:
        chunks = self._chunks(request)
        while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
            yield chunk


def _request(request: Json) -> ChatCompletionRequest:
    settings = {"max_tokens": PAPER_MAX_TOKENS, **request, "model": "default"}
    settings["stop_seqs"] = settings.pop("stop", None)
    if effort := settings.get("reasoning_effort"):
        settings["reasoning_effort"] = {"minimal": "low", "max": "xhigh"}.get(effort, effort)
    if response_format := settings.pop("response_format", None):
        schema = response_format.get("json_schema", {}).get("schema", {"type": "object"})
        settings |= {"grammar_type": "json_schema", "grammar": json.dumps(schema)}
    return ChatCompletionRequest(
        **{name: value for name, value in settings.items() if name not in _ENGINE_OPTIONS}
    )


@cache
def _load(name: str, in_situ_quant: str | None) -> Runner:
    which: Any = Which.Plain(model_id=str(_find(name)))
    try:
        runner = Runner(which, token_source="none", in_situ_quant=in_situ_quant)
    except ValueError as error:
        raise RuntimeError(
            f"mistral.rs cannot load {name!r}: {str(error).splitlines()[0]}. "
            "Choose a chat model that it supports, or serve this one and pass a base URL."
        ) from None
    # The engine starts every process with the same random numbers, and cannot be seeded on a CPU.
    # Sampling a few tokens at random moves it on, so that two runs are not the same sample.
    warm_up = {"max_tokens": random.SystemRandom().randint(1, 24), "ignore_eos": True, "temperature": 1.0}
    runner.send_chat_completion_request(
        _request({"messages": [{"role": "user", "content": "Hi"}], **warm_up})
    )
    return runner


def _download(name: str) -> str:
    """Cached weights are used as they are, with no network and no progress bar."""
    with suppress(FileNotFoundError):  # Also raised for a download that was interrupted.
        return snapshot_download(name, allow_patterns=_FILES, local_files_only=True)
    return snapshot_download(name, allow_patterns=_FILES)


def _find(name: str) -> Path:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        try:
            folder = Path(_download(name))
        except Exception as error:
            raise FileNotFoundError(
                f"{name!r} is neither a folder nor a model that Hugging Face gives us. Check the name and "
                f"the network, and set HF_TOKEN for a gated model. ({describe(error).splitlines()[0]})"
            ) from None
    if not (folder / "config.json").is_file() or not any(folder.glob("*.safetensors")):
        raise FileNotFoundError(
            f"{name!r} has no config.json with safetensors weights. Serve a GGUF file with llama.cpp or "
            "Ollama, and pass its base URL."
        )
    return folder
