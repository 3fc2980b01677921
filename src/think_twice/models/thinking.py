"""Tell a hosted model how hard to think, going by its profile."""

import re
from typing import Any, Literal, cast, get_args

from langchain_core.language_models import BaseChatModel

from think_twice.models.chunked import PAPER_MAX_TOKENS, Json
from think_twice.models.providers import name_of, profile_of, provider_of
from think_twice.models.wrappers import AnyRunnable, edited, extended, values_of

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[str, ...] = get_args(Effort)
SWITCHES = (
    *("reasoning_effort", "effort", "reasoning", "reasoningConfig"),
    *("thinking", "thinking_budget", "thinking_level", "thinking_config"),
)
"""Each provider's names for how hard to think."""
THINKING_WORDS = "think|reason|effort|budget"
"""What an error says when it refuses one of them."""

_LEAST_BUDGET = 1024
_BUDGETS = dict(zip(EFFORTS, (0, _LEAST_BUDGET, 4096, 8192, 24_576, 24_576, 24_576), strict=True))
# These refuse tools beside reasoning in Chat Completions. For GPT-6, LangChain switches by itself.
_NEEDS_RESPONSES = re.compile(r"gpt-(?:5\.[4-9]|[7-9])")
_CLAUDE_THAT_THINKS_ONLY_IF_ASKED = re.compile(r"claude-(?:[a-z]+-)?[34]")


def with_effort(model: Any, effort: str) -> BaseChatModel:
    """A copy that thinks at the nearest level that the model has. A tie goes to more thinking."""
    provider, profile, name = provider_of(model), profile_of(model), name_of(model)
    if profile.get("reasoning_output") is False:
        return cast(BaseChatModel, model)
    listed = profile.get("reasoning_effort_levels", ())
    levels = sorted(map(EFFORTS.index, set(listed) & set(EFFORTS) or provider.levels), reverse=True)
    level = EFFORTS[min(levels, key=lambda each: abs(each - EFFORTS.index(effort)))]
    is_on = effort != "none"
    fields: Json = {"reasoning_effort": level}
    match provider.name:
        case "anthropic" | "bedrock_converse" if "claude" in name:
            fields = _for_claude(model, effort, level if "max" in listed else None)
        case "bedrock_converse" if listed and (is_on or "nova" not in name):
            from langchain_aws.utils import reasoning_effort_additional_fields

            without_region = re.sub(r"^[\w-]+\.(?=[a-z]+\.)", "", name)
            fields = reasoning_effort_additional_fields(without_region, level)
        case "deepseek":
            switch = {"extra_body": {"thinking": {"type": "enabled" if is_on else "disabled"}}}
            fields = fields | switch if is_on else switch
        case "google_genai" if "gemini-2.5" in name:
            fields = {"thinking_budget": max(_BUDGETS[effort], 128 if "pro" in name else 0)}
        case "groq" if "gpt-oss" not in name:
            fields = {} if is_on else {"reasoning_effort": "none"}
        case "mistralai" if not name.startswith("mistral-"):
            fields = {}
        case "ollama":
            fields = {"reasoning": level if "gpt-oss" in name else is_on}
        case "openai" | "openrouter" if model.reasoning or provider.name == "openrouter":
            fields = {"reasoning": (model.reasoning or {}) | {"effort": level}}
        case "openai" if is_on and model.use_responses_api is None and _NEEDS_RESPONSES.match(name):
            if (vars(model).get("openai_api_version") or "v1") >= "2025-03":  # When Azure got that API.
                fields |= {"use_responses_api": True, "store": bool(model.store)}
        case "bedrock" | "bedrock_converse" | "google_genai" if "gemini" not in name:
            fields = {}
    if provider.name == "bedrock_converse":
        fields = {"additional_model_request_fields": fields}
    return cast(BaseChatModel, extended(edited(model, dict.fromkeys(SWITCHES)), fields))


def default_effort(model: Any) -> str | None:
    """The effort for a model that can think, and might not unless it is asked."""
    provider, profile, name = provider_of(model).name, profile_of(model), name_of(model)
    thinks_unasked = provider in ("deepseek", "groq", "google_genai") and "flash-lite" not in name
    if not provider or thinks_unasked or not profile.get("reasoning_output"):
        return None
    usual: str = profile.get("reasoning_effort_default", "high" if "claude" in name else "none")
    return "medium" if usual in ("none", "minimal") else usual


def takes_sampling(model: Any) -> bool:
    """Whether the model accepts a temperature and a top-p. Claude and OpenAI's do not while they think."""
    provider, profile = provider_of(model).name, profile_of(model)
    if provider == "openai" and (effort := (model.reasoning or {}).get("effort") or model.reasoning_effort):
        return bool(effort == "none" and profile.get("temperature", True))
    if provider == "openai" and profile.get("reasoning_output"):
        return False
    thinking = values_of(vars(model), ["thinking"]) if "claude" in name_of(model) else ()
    is_thinking = any(each and each.get("type") != "disabled" for each in thinking)
    return profile.get("temperature", True) and not is_thinking


def is_thinking_off(model: AnyRunnable) -> bool:
    """Whether the model is sure not to think: it cannot, or a switch says so."""
    if isinstance(model, BaseChatModel):
        if profile_of(model).get("reasoning_output") is False:
            return True
        if _CLAUDE_THAT_THINKS_ONLY_IF_ASKED.search(name_of(model)):
            switches = values_of(vars(model), ("thinking", "reasoning", "reasoning_effort"))
            return all(switch is None or _says_off(switch) for switch in switches)
    return any(map(_says_off, values_of(vars(model), (*SWITCHES, "enable_thinking"))))


def keeps_reasoning_out_of_text(model: BaseChatModel) -> bool:
    """Whether all of its text is answer, even in a reply that was cut off."""
    is_known = bool(profile_of(model))  # An unknown name may be any model, on a compatible server.
    name = name_of(model)
    is_closed = "gpt-oss" not in name and re.search(r"claude|gemini|gpt-|^o\d", name)
    return is_thinking_off(model) or bool(is_known and is_closed)


def _says_off(switch: object) -> bool:
    if isinstance(switch, dict):
        return switch.get("effort") == "none" or switch.get("type") == "disabled"
    return switch in ("none", False)  # A budget of 0 equals False.


def _for_claude(model: Any, effort: str, level: str | None) -> Json:
    """Not in `reasoning_effort`, which turns thinking on for only some models. Older ones take a budget."""
    if level:
        switch = {} if effort == "none" else {"thinking": {"type": "adaptive"}}
        return {"output_config": {"effort": level}, **switch}
    wanted = {"type": "enabled", "budget_tokens": _BUDGETS[effort]}
    thinking = budget_within(model.max_tokens or PAPER_MAX_TOKENS, wanted)
    return {"thinking": thinking} if thinking else {}


def budget_within(tokens: int, thinking: Any) -> Any:
    """Claude refuses a budget that is too small, or not below the limit. A quarter is left to answer in."""
    if not isinstance(thinking, dict) or "budget_tokens" not in thinking:
        return thinking
    budget = min(thinking["budget_tokens"], tokens * 3 // 4)
    return thinking | {"budget_tokens": budget} if budget >= _LEAST_BUDGET else None
