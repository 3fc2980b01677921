"""The `THINK_TWICE_*` variables, which the command line and the server read."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from langchain_core.language_models import BaseChatModel

from think_twice.core.options import Options
from think_twice.models import PAPER_SAMPLING, load_model
from think_twice.models.chunked import PAPER_MAX_TOKENS

NO_MODEL = """No model is set. Paste one of these lines, or give a command --model:

  export THINK_TWICE_MODEL=openai:gpt-6.1-terra OPENAI_API_KEY=...
  export THINK_TWICE_MODEL=Qwen/QwQ-32B THINK_TWICE_BASE_URL=http://127.0.0.1:8000/v1
  export THINK_TWICE_MODEL=local:Qwen/Qwen3-1.7B"""

_TEXTS = ("model", "base_url", "api_key")
_VOTE = ("max_chains", "lead", "parallel")
_ADDRESS = re.compile(r"(?:^|_)(?:url|base|endpoint|host|proxy|proxies|client_options|model_provider)$", re.I)
_SECRET = re.compile(r"(?:key|key_id|token|secret|password|authorization|headers|credentials|auth)$", re.I)
_CONNECTION = re.compile(r"timeout$|^max_retries$")


@dataclass(frozen=True)
class Settings:
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    max_rounds: int | None = None
    max_tokens: int | None = None
    token_budget: int | None = None
    timeout: int | None = None
    model_options: dict[str, Any] = field(default_factory=dict, repr=False, hash=False)
    max_chains: int | None = None
    lead: int | None = None
    parallel: int | None = None

    @classmethod
    def read(cls, flags: Mapping[str, Any] | None = None) -> Self:
        """From the environment, except where `flags` has a value."""
        given = {name: value for name, value in (flags or {}).items() if value is not None}
        flagged_options = given.pop("model_options", {})
        if _without(_ADDRESS, flagged_options) != flagged_options:
            raise ValueError("--model-option takes no address, as the key would go there. Use --base-url.")
        values = {each.name: given.get(each.name) or _variable(each.name) for each in fields(cls)}
        options = values["model_options"] or {}
        if str(given.get("model")).startswith("local:") and "base_url" not in given:
            values["base_url"] = None  # The flag wins over the server that the environment names.
        provider, is_hosted, _ = (_variable("model") or "").partition(":")
        goes_elsewhere = "base_url" in given or not str(values["model"]).startswith(f"{provider}:")
        if is_hosted and not _variable("base_url") and "model" in given and goes_elsewhere:
            values["api_key"], options = None, {}  # They were set for that provider.
        values["model_options"] = options | flagged_options
        for name in values["model_options"].keys() & _TEXTS:
            raise ValueError(f"{name} is not a model option. Set THINK_TWICE_{name.upper()}.")
        return cls(**values)

    def load_model(self, **sampling: Any) -> BaseChatModel:
        if not self.model:
            raise ValueError(NO_MODEL)
        chosen = self._chosen(sampling)
        if self.timeout and not self.model.startswith("local:"):
            chosen.setdefault("timeout", self.timeout)
        return load_model(self.model, base_url=self.base_url, api_key=self.api_key, **chosen)

    def sampling(self, **sampling: Any) -> dict[str, Any]:
        """The settings that shape the replies of `load_model(**sampling)`. It holds no secret.

        What a provider's model string sets by itself is left out, as it follows from the name.
        """
        is_ours = self.base_url or str(self.model).startswith("local:")
        defaults = PAPER_SAMPLING | {"max_tokens": PAPER_MAX_TOKENS} if is_ours else {}
        sent: dict[str, Any] = defaults | self._chosen(sampling)
        for private in (_SECRET, _ADDRESS, _CONNECTION):
            sent = _without(private, sent)
        # For a provider, null asks for its own default, which is also what an empty record once meant.
        return sent if is_ours else {name: value for name, value in sent.items() if value is not None}

    def options(self) -> Options:
        return {"max_rounds": self.max_rounds or "auto", "token_budget": self.token_budget}

    def vote(self) -> dict[str, int]:
        """Those of `max_chains`, `lead` and `parallel` that are set."""
        return {name: value for name in _VOTE if (value := getattr(self, name))}

    def _chosen(self, sampling: dict[str, Any]) -> dict[str, Any]:
        chosen = self.model_options | sampling
        limit = chosen.get("max_tokens")
        if limit is not None and (type(limit) is not int or limit < 1):
            raise ValueError(f"max_tokens must be a positive whole number, got {limit!r}.")
        if self.max_tokens:
            chosen["max_tokens"] = min(self.max_tokens, limit or self.max_tokens)
        return chosen


def _variable(name: str) -> Any:
    variable = f"THINK_TWICE_{name.upper()}"
    value = os.environ.get(variable, "").strip()
    if not value or (name, value) == ("max_rounds", "auto"):
        return None
    if name in _TEXTS:
        return value
    if name == "model_options":
        return _json_object(variable, value)
    if not value.isdecimal() or not int(value):
        raise ValueError(f"{variable} must be a positive whole number, got {value!r}.")
    return int(value)


def _json_object(variable: str, text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):  # The text is not quoted, as it may hold a secret.
        raise ValueError(f'{variable} must be a JSON object, such as {{"reasoning_effort": "high"}}.')
    return value


def _without(names: re.Pattern[str], options: Any) -> Any:
    """`options` without the entries, at any depth, that have one of these names."""
    if not isinstance(options, dict):
        return options
    return {name: _without(names, value) for name, value in options.items() if not names.search(name)}
