"""How each provider is told how hard to think. Every `on_` function gives fields of its LangChain class."""

import re
from collections.abc import Sequence
from typing import Any, Literal, get_args

from think_twice.models.chunked import PAPER_MAX_TOKENS, Json

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[str, ...] = get_args(Effort)

_LEAST_BUDGET = 1024
_BUDGETS = {"none": 0, "minimal": _LEAST_BUDGET, "low": 4096, "medium": 8192}
_LARGEST_BUDGET = 24_576
_THREE_LEVELS = ("low", "medium", "high")
_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?")
_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?")
_OPENAI_REASONS = re.compile(r"o\d|gpt-[5-9](?!.*chat)")


def can_think(model: Any) -> bool:
    return bool((model.profile or {}).get("reasoning_output"))


def forces_a_tool(tool_choice: Any) -> bool:
    if isinstance(tool_choice, dict):
        return tool_choice.get("type") not in ("auto", "none") and "auto" not in tool_choice
    return bool(tool_choice) and tool_choice not in ("auto", "none")


def by_level(model: Any, effort: str) -> Json:
    """For a provider that takes OpenAI's `reasoning_effort`."""
    if model.profile and not can_think(model):
        return {}
    first_gpt_5 = ("minimal", *_THREE_LEVELS) if _version(_GPT, model) == (5, 0) else ()
    o_series = _THREE_LEVELS if re.match(r"o\d", _name(model)) else ()
    return {"reasoning_effort": _nearest(effort, _levels(model) or first_gpt_5 or o_series)}


def on_openai(model: Any, effort: str) -> Json:
    fields = by_level(model, effort)
    if fields and model.reasoning:
        return {"reasoning": model.reasoning | {"effort": fields["reasoning_effort"]}}
    # These refuse tools beside reasoning in Chat Completions. From GPT-6 on, LangChain switches by itself.
    if effort != "none" and model.use_responses_api is None and (5, 4) <= _version(_GPT, model) < (6, 0):
        return fields | {"use_responses_api": True, "store": bool(model.store)}
    return fields


def default_for_openai(model: Any) -> str | None:
    """GPT-5.1 to 5.4 do not think unless asked. For 5.5 and 5.6 it is their own default."""
    can_be_off = "none" in _levels(model) and "pro" not in _name(model)
    return "medium" if can_be_off and (5, 1) <= _version(_GPT, model) < (6, 0) else None


def openai_takes_sampling(model: Any) -> bool:
    effort = (model.reasoning or {}).get("effort") or model.reasoning_effort
    if effort:
        return bool(effort == "none")
    thinks_only_if_asked = (5, 1) <= _version(_GPT, model) <= (5, 4)
    return thinks_only_if_asked or not _OPENAI_REASONS.match(_name(model))


def claude_version(model: Any) -> tuple[int, int]:
    """From the name, because LangChain has no profile for older models, nor for the newest."""
    return _version(_CLAUDE, model)


def is_on(claude_thinking: Json | None) -> bool:
    return (claude_thinking or {}).get("type") in ("enabled", "adaptive")


def default_for_claude(model: Any) -> str:
    return str((model.profile or {}).get("reasoning_effort_default", "high"))


def on_anthropic(model: Any, effort: str) -> Json:
    thinking, level = _claude(model, effort)
    config = (model.output_config or {}) | {"effort": level} if level else model.output_config
    # Not in `reasoning_effort`, from which LangChain would turn thinking back on.
    return {"thinking": thinking, "output_config": config, "reasoning_effort": None}


def limit_on_anthropic(model: Any, tokens: int) -> Json:
    return {"max_tokens": tokens, "thinking": _within(tokens, model.thinking)}


def limit_on_bedrock(model: Any, tokens: int) -> Json:
    request = dict(model.additional_model_request_fields or {})
    if thinking := _within(tokens, request.pop("thinking", None)):
        request["thinking"] = thinking
    return {"max_tokens": tokens, "additional_model_request_fields": request or None}


def on_bedrock(model: Any, effort: str) -> Json:
    from langchain_aws.utils import reasoning_effort_additional_fields

    request = dict(model.additional_model_request_fields or {})
    if claude_version(model) >= (3, 7):
        thinking, level = _claude(model, effort)
        request.pop("thinking", None)
        request |= {"thinking": thinking} if thinking else {}
        request |= {"output_config": request.get("output_config", {}) | {"effort": level}} if level else {}
    elif effort == "none" and "nova" in _name(model):
        request.pop("reasoningConfig", None)
    elif levels := _levels(model):
        name = re.sub(r"^[\w-]+\.(?=[a-z]+\.)", "", _name(model))  # Without a region, such as "us."
        request |= reasoning_effort_additional_fields(name, _nearest(effort, levels))
    return {"additional_model_request_fields": request or None}


def default_on_bedrock(model: Any) -> str | None:
    if claude_version(model) >= (3, 7):
        return default_for_claude(model)
    is_off = (model.profile or {}).get("reasoning_effort_default", "none") == "none"
    return "medium" if is_off else None


def bedrock_takes_sampling(model: Any) -> bool:
    return not is_on((model.additional_model_request_fields or {}).get("thinking"))


def on_gemini(model: Any, effort: str) -> Json:
    if "gemini-2.5" in _name(model):
        least = 128 if "pro" in _name(model) else 0  # It cannot stop thinking.
        return {"thinking_budget": max(least, _BUDGETS.get(effort, _LARGEST_BUDGET))}
    if not can_think(model) and re.search(r"gemini-[12]\b|gemma", _name(model)):
        return {}
    return {"reasoning_effort": _nearest(effort, _levels(model) or _THREE_LEVELS), "thinking_budget": None}


def default_for_gemini(model: Any) -> str | None:
    """The others think unasked."""
    return "medium" if "flash-lite" in _name(model) and can_think(model) else None


def on_mistral(model: Any, effort: str) -> Json:
    """Only some models take an effort, and those take two. Magistral always thinks."""
    if not can_think(model) or not _name(model).startswith("mistral-"):
        return {}
    return {"reasoning_effort": "none" if effort == "none" else "high"}


def on_deepseek(model: Any, effort: str) -> Json:
    switch = {"thinking": {"type": "disabled" if effort == "none" else "enabled"}}
    level = None if effort == "none" else _nearest(effort, ("low", "high", "max"))
    return {"extra_body": {**(model.extra_body or {}), **switch}, "reasoning_effort": level}


def on_groq(model: Any, effort: str) -> Json:
    if "gpt-oss" in _name(model):
        return {"reasoning_effort": _nearest(effort, _THREE_LEVELS)}
    return by_level(model, effort) if effort == "none" else {}  # The others can only be switched off.


def on_ollama(model: Any, effort: str) -> Json:
    """Only gpt-oss takes a level, and it cannot stop thinking."""
    return {"reasoning": _nearest(effort, _THREE_LEVELS) if "gpt-oss" in _name(model) else effort != "none"}


def on_openrouter(model: Any, effort: str) -> Json:
    return {"reasoning": {"effort": _nearest(effort, EFFORTS[:-1])}}


def _claude(model: Any, effort: str) -> tuple[Json | None, str | None]:
    """Its `thinking` and its effort. Some models refuse to have thinking disabled, so "none" omits it."""
    version = claude_version(model)
    if version >= (4, 6):
        level = _nearest(effort, _levels(model) or _THREE_LEVELS)
        return (None if effort == "none" else {"type": "adaptive"}), level
    if version < (3, 7):
        return None, None
    thinking = {"type": "enabled", "budget_tokens": _BUDGETS.get(effort, _LARGEST_BUDGET)}
    return _within(model.max_tokens or PAPER_MAX_TOKENS, thinking), None


def _within(tokens: int, thinking: Json | None) -> Json | None:
    """Claude refuses a budget that is too small, or not below the limit. A quarter is left to answer in."""
    if not thinking or "budget_tokens" not in thinking:
        return thinking
    budget = min(thinking["budget_tokens"], tokens * 3 // 4)
    return thinking | {"budget_tokens": budget} if budget >= _LEAST_BUDGET else None


def _nearest(effort: str, levels: Sequence[str]) -> str:
    """The level closest to `effort` among those that the model has. A tie goes to more thinking."""
    known = [level for level in reversed(EFFORTS) if level in levels]
    return min(known, key=lambda level: abs(EFFORTS.index(level) - EFFORTS.index(effort)), default=effort)


def _levels(model: Any) -> Sequence[str]:
    return (model.profile or {}).get("reasoning_effort_levels") or ()


def _name(model: Any) -> str:
    names = (vars(model).get(field) for field in ("base_model_id", "model", "model_name", "model_id"))
    return str(next(filter(None, names), "")).lower()


def _version(family: re.Pattern[str], model: Any) -> tuple[int, int]:
    found = family.search(_name(model))
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)
