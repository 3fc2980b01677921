"""What each hosted provider needs in order to think, to finish, and to wait neither too little nor for ever.

To add a provider, add a row to `PROVIDERS`. One without a row gets LangChain's own defaults.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel

from think_twice.models import resending, thinking
from think_twice.models.chunked import PAPER_MAX_TOKENS, Json

TIMEOUT = 3600
"""Seconds of silence. A provider that hides its reasoning sends nothing until the model has thought."""

# A streamed reply starts at once, so that the timeout measures silence and not the whole call.
_STREAMED = {"streaming": True, "require_finish_signal": True}


def _in_seconds(timeout: float) -> Json:
    return {"timeout": timeout}


def _also_between_chunks(timeout: float) -> Json:
    return {"timeout": timeout, "stream_chunk_timeout": timeout}


def _in_whole_seconds(timeout: float) -> Json:
    return {"timeout": max(1, round(timeout))}


def _in_milliseconds(timeout: float) -> Json:
    return {"timeout": round(timeout * 1000)}


def _room_for_claude(model: Any) -> int | None:
    """The client falls back on 4,096 tokens for a model that it does not know."""
    return 32_000 if not model.profile and thinking.claude_version(model) >= (3, 7) else None


def _room_on_bedrock(model: Any) -> int | None:
    """Not the model's largest limit, because Bedrock counts all of it against the quota."""
    if not thinking.can_think(model):
        return _room_for_claude(model)
    half_the_context: int = model.profile.get("max_input_tokens", 2 * PAPER_MAX_TOKENS) // 2
    largest: int = model.profile.get("max_output_tokens", PAPER_MAX_TOKENS)
    return min(PAPER_MAX_TOKENS, half_the_context, largest)


@dataclass(frozen=True)
class Provider:
    chat_class: str
    """The name of its LangChain class, by which we know a model that the user built."""
    defaults: Json = field(default_factory=dict)
    """Settings of every model string, unless the user gives others."""
    timeout: Callable[[float], Json] = _in_seconds
    """Its settings for a number of seconds of silence."""
    limit: Callable[[Any, int], Json] = lambda model, tokens: {"max_tokens": tokens}
    """Its fields for the most output tokens."""
    room: Callable[[Any], int | None] = lambda model: None
    """A limit for when the user gives none and the provider's own is too low for thinking."""
    effort: Callable[[Any, str], Json] = thinking.by_level
    """Its fields for a reasoning effort."""
    default_effort: Callable[[Any], str | None] = lambda model: None
    """The effort for a model that would not think unless asked."""
    takes_sampling: Callable[[Any], bool] = lambda model: True
    """Whether the model, as it is set up, accepts a temperature and a top-p."""
    prepare: Callable[[Any], None] = lambda model: None
    """Changes to its SDK client that no setting makes."""
    subclass: str | None = None
    """Our own subclass in this folder, for what settings cannot mend."""
    package: str | None = None
    """What to install for that subclass."""
    renamed: dict[str, str] = field(default_factory=dict)
    """Its names for settings that users give under another."""
    caches_by_block: bool = False
    """Whether its prompt cache matches whole content blocks, rather than tokens."""


_OPENAI = {"require_finish_signal": True, "stream_usage": True}

PROVIDERS = {
    "anthropic": Provider(
        "ChatAnthropic",
        _STREAMED,
        _also_between_chunks,
        limit=thinking.limit_on_anthropic,
        room=_room_for_claude,
        effort=thinking.on_anthropic,
        default_effort=thinking.default_for_claude,
        takes_sampling=lambda model: not thinking.is_on(model.thinking),
        prepare=resending.on_anthropic,
        subclass="anthropic:ThinkingAnthropic",
        package="langchain-anthropic",
        caches_by_block=True,
    ),
    "azure_openai": Provider(
        "AzureChatOpenAI",
        _OPENAI,
        _also_between_chunks,
        takes_sampling=thinking.openai_takes_sampling,
        prepare=resending.on_openai,
    ),
    "bedrock": Provider(
        "ChatBedrock",
        timeout=_in_whole_seconds,
        room=_room_on_bedrock,
        effort=lambda model, effort: {},
        prepare=resending.on_bedrock,
        caches_by_block=True,
    ),
    "bedrock_converse": Provider(
        "ChatBedrockConverse",
        {"streaming": True},
        _in_whole_seconds,
        limit=thinking.limit_on_bedrock,
        room=_room_on_bedrock,
        effort=thinking.on_bedrock,
        default_effort=thinking.default_on_bedrock,
        takes_sampling=thinking.bedrock_takes_sampling,
        subclass="bedrock:ThinkingBedrock",
        package="langchain-aws",
        renamed={"region": "region_name"},
        prepare=resending.on_bedrock,
        caches_by_block=True,
    ),
    "deepseek": Provider(
        "ChatDeepSeek",
        _OPENAI | _STREAMED,
        _also_between_chunks,
        effort=thinking.on_deepseek,
        prepare=resending.on_openai,
    ),
    "google_genai": Provider(
        "ChatGoogleGenerativeAI",
        _STREAMED,
        limit=lambda model, tokens: {"max_output_tokens": tokens},
        effort=thinking.on_gemini,
        default_effort=thinking.default_for_gemini,
        prepare=resending.on_gemini,
    ),
    "groq": Provider("ChatGroq", _STREAMED, effort=thinking.on_groq, prepare=resending.on_groq),
    "mistralai": Provider(
        "ChatMistralAI",
        _STREAMED,
        _in_whole_seconds,
        effort=thinking.on_mistral,
        default_effort=lambda model: "high",
    ),
    "ollama": Provider(
        "ChatOllama",
        {"reasoning": True, "num_ctx": PAPER_MAX_TOKENS},
        limit=lambda model, tokens: {"num_predict": tokens},
        effort=thinking.on_ollama,
        subclass="ollama:WholeOllama",
        package="langchain-ollama",
        renamed={"max_tokens": "num_predict"},
    ),
    "openai": Provider(
        "ChatOpenAI",
        _OPENAI,
        _also_between_chunks,
        effort=thinking.on_openai,
        default_effort=thinking.default_for_openai,
        takes_sampling=thinking.openai_takes_sampling,
        prepare=resending.on_openai,
    ),
    "openrouter": Provider(
        "ChatOpenRouter",
        {"require_finish_signal": True},
        _in_milliseconds,
        effort=thinking.on_openrouter,
        default_effort=lambda model: "medium" if thinking.can_think(model) else None,
        prepare=resending.on_openrouter,
    ),
}
UNLISTED = Provider("")
_BY_CLASS = {provider.chat_class: provider for provider in PROVIDERS.values()}


def provider_of(model: BaseChatModel) -> Provider:
    """Found by the class's name, so that no provider's package has to be imported."""
    names = (each.__name__ for each in type(model).__mro__)
    return next((_BY_CLASS[name] for name in names if name in _BY_CLASS), UNLISTED)
