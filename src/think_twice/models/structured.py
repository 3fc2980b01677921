"""Ask for an object in a way that the model takes. LangChain's default is to force a tool call."""

import re
from typing import Any

from langchain_core.language_models import BaseChatModel

from think_twice.models.providers import name_of, profile_of, provider_of
from think_twice.models.thinking import with_effort
from think_twice.models.wrappers import AnyRunnable, parts_of, rebuilt

_CLAUDE = re.compile(r"claude-(?!haiku)[a-z]+-(?P<major>\d+)(?:[.-](?P<minor>\d\d?)(?!\d))?")
_LAST_TO_BE_FORCED = (5, 0)


def forces_a_tool(tool_choice: object) -> bool:
    if isinstance(tool_choice, dict):
        return tool_choice.get("type") not in ("auto", "none") and "auto" not in tool_choice
    return bool(tool_choice) and tool_choice not in ("auto", "none")


def is_unforceable_claude(model: BaseChatModel) -> bool:
    """Whether it refuses a forced tool call even with its thinking off."""
    name = name_of(model)
    if "claude" in name and profile_of(model).get("tool_choice") is False:
        return True
    version = _CLAUDE.search(name)
    return version is not None and (int(version["major"]), int(version["minor"] or 0)) > _LAST_TO_BE_FORCED


def with_default_method(model: BaseChatModel, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings for `with_structured_output`, with the provider's own JSON mode where it is needed."""
    return {"method": "json_schema", **settings} if is_unforceable_claude(model) else settings


def structured(model: AnyRunnable, schema: object, **settings: Any) -> AnyRunnable:
    """`model.with_structured_output`, which also works on a Claude or DeepSeek that the user built."""

    def forceable(each: BaseChatModel) -> BaseChatModel:
        is_forced = settings.get("method") != "json_mode"
        is_users_own = not type(each).__module__.startswith("think_twice.")
        if provider_of(each).name == "deepseek" and is_forced and is_users_own:
            return with_effort(each, "none")
        return each

    ready: Any = rebuilt(model, forceable)
    for each in parts_of(model):
        if provider_of(each).name in ("anthropic", "bedrock_converse", "openrouter"):
            settings = with_default_method(each, settings)
    asking: AnyRunnable = ready.with_structured_output(schema, **settings)
    return asking
