"""What we know of each hosted provider and its models.

To add a provider, add a row to `PROVIDERS`. One without a row gets LangChain's own defaults.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel


class Provider(NamedTuple):
    name: str
    """As in a reply's `model_provider`."""
    chat_class: str
    """The name of its LangChain class, by which we know a model that the user built."""
    defaults: Mapping[str, Any] = {}
    """Settings of every model string, unless the user gives others."""
    limit: str = "max_tokens"
    """Its field for the most output tokens."""
    levels: Sequence[str] = ("low", "medium", "high")
    """Its reasoning efforts, for a model whose profile lists none."""
    subclass: str | None = None
    """Our own subclass in this folder, for what settings cannot mend."""
    seed: str | None = "seed"
    """Its name for a seed, if it takes one."""
    has_penalties: bool = True


_WHOLE = {"require_finish_signal": True}
_OPENAI = _WHOLE | {"stream_usage": True}
# A streamed reply starts at once, so that the timeout measures silence and not the whole call.
_STREAMED = _WHOLE | {"streaming": True}
_OLLAMA = {"reasoning": True, "num_ctx": 32_768}
_UP_TO_XHIGH = ("none", "minimal", "low", "medium", "high", "xhigh")

PROVIDERS = {
    "anthropic": Provider(
        "anthropic", "ChatAnthropic", _STREAMED, subclass="ThinkingAnthropic", seed=None, has_penalties=False
    ),
    "azure_openai": Provider("openai", "AzureChatOpenAI", _OPENAI),
    "bedrock": Provider("bedrock", "ChatBedrock", seed=None, has_penalties=False),
    "bedrock_converse": Provider(
        "bedrock_converse",
        "ChatBedrockConverse",
        {"streaming": True},
        subclass="ThinkingBedrock",
        seed=None,
        has_penalties=False,
    ),
    "deepseek": Provider(
        "deepseek",
        "ChatDeepSeek",
        _OPENAI | _STREAMED,
        levels=("low", "high", "max"),
        subclass="WholeDeepSeek",
    ),
    "google_genai": Provider("google_genai", "ChatGoogleGenerativeAI", _STREAMED, "max_output_tokens"),
    "groq": Provider("groq", "ChatGroq", _STREAMED),
    "mistralai": Provider(
        "mistralai", "ChatMistralAI", _STREAMED, levels=("none", "high"), seed="random_seed"
    ),
    "ollama": Provider(
        "ollama", "ChatOllama", _OLLAMA, "num_predict", subclass="WholeOllama", has_penalties=False
    ),
    "openai": Provider("openai", "ChatOpenAI", _OPENAI),
    "openrouter": Provider(
        "openrouter", "ChatOpenRouter", _WHOLE, levels=_UP_TO_XHIGH, subclass="ChatOpenRouter"
    ),
}
UNLISTED = Provider("", "", seed=None)
_BY_CLASS = {provider.chat_class: provider for provider in PROVIDERS.values()}

_RECENT = re.compile(r"claude-[a-z]+-[5-9]|gpt-[5-9](?!.*chat)|^o\d")
_LIKE_THE_LATEST = {
    "reasoning_output": True,
    "reasoning_effort_levels": ("low", "medium", "high", "xhigh", "max"),
    "temperature": False,
}


def provider_of(model: BaseChatModel) -> Provider:
    """Found by the class's name, so that no provider's package has to be imported."""
    names = (each.__name__ for each in type(model).__mro__)
    return next((_BY_CLASS[name] for name in names if name in _BY_CLASS), UNLISTED)


def name_of(model: BaseChatModel) -> str:
    fields = ("base_model_id", "model", "model_name", "model_id", "deployment_name")
    return next((name for name in map(vars(model).get, fields) if name and isinstance(name, str)), "")


def profile_of(model: BaseChatModel) -> dict[str, Any]:
    """LangChain's profile. A Claude or GPT that is too new to have one is taken to be like the latest."""
    profile = dict(model.profile or {})
    is_new = "reasoning_output" not in profile and _RECENT.search(name_of(model))
    return _LIKE_THE_LATEST | profile if is_new else profile
