"""The operator's model and limits, for the served graphs."""

from functools import cache, lru_cache
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from pydantic import BaseModel, ConfigDict, Field

from think_twice.core.options import Options
from think_twice.core.waiting import Node, Waiting, call, invoke
from think_twice.models.chunked import PAPER_MAX_TOKENS
from think_twice.server.errors import run_failure
from think_twice.settings import NO_MODEL, Settings

SAMPLING_KEY = "think_twice_sampling"


class Sampling(BaseModel):
    """All that a client may change about a model call."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    max_tokens: int | None = Field(None, ge=1)


def served_options() -> Options:
    return Settings.read().options()


@cache
def served_model() -> Node:
    """Loads the model now, as the server starts: an embedded one would stall the event loop later."""
    settings = Settings.read()
    default = settings.load_model() if settings.model else None

    @lru_cache(maxsize=16)
    def load(sampling: Sampling) -> BaseChatModel:
        changes: dict[str, Any] = sampling.model_dump(exclude_none=True)
        if sampling.max_tokens:
            changes["max_tokens"] = min(sampling.max_tokens, settings.max_tokens or PAPER_MAX_TOKENS)
        return settings.load_model(**changes)

    def model(prompt: list[BaseMessage], config: RunnableConfig) -> Waiting[AIMessage]:
        if default is None:
            raise RuntimeError(f"model_not_set: {NO_MODEL}")
        asked = config["configurable"].get(SAMPLING_KEY)
        chosen = (yield from call(load, Sampling.model_validate(asked))) if asked else default
        try:
            return (yield from invoke(chosen, prompt, config))
        except Exception as error:
            raise run_failure(error) from None  # Not chained: the server logs it, and it may quote a key.

    return Node(model)
