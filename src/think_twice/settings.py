"""The `THINK_TWICE_*` variables, which the command line and the server read."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from langchain_core.language_models import BaseChatModel

from think_twice.core.options import Options
from think_twice.models import load_model

NO_MODEL = """No model is set. Paste one of these lines, or give a command --model:

  export THINK_TWICE_MODEL=openai:gpt-5-mini OPENAI_API_KEY=...
  export THINK_TWICE_MODEL=Qwen/QwQ-32B THINK_TWICE_BASE_URL=http://127.0.0.1:8000/v1
  export THINK_TWICE_MODEL=local:Qwen/Qwen3-1.7B"""

_COUNTS = ("max_rounds", "max_tokens", "token_budget", "timeout")


@dataclass(frozen=True)
class Settings:
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    max_rounds: int | None = None
    max_tokens: int | None = None
    token_budget: int | None = None
    timeout: int | None = None

    @classmethod
    def read(cls, flags: Mapping[str, Any] | None = None) -> Self:
        """From the environment, except where `flags` has a value."""
        given = {name: value for name, value in (flags or {}).items() if value is not None}
        values = {each.name: given.get(each.name) or _variable(each.name) for each in fields(cls)}
        if str(given.get("model")).startswith("local:") and "base_url" not in given:
            values["base_url"] = None  # The flag wins over the server that the environment names.
        provider, is_hosted, _ = (_variable("model") or "").partition(":")
        goes_elsewhere = "base_url" in given or not str(values["model"]).startswith(f"{provider}:")
        if is_hosted and not _variable("base_url") and "model" in given and goes_elsewhere:
            values["api_key"] = None  # It was set for that provider.
        return cls(**values)

    def load_model(self, **sampling: Any) -> BaseChatModel:
        if not self.model:
            raise ValueError(NO_MODEL)
        if self.max_tokens:
            sampling["max_tokens"] = min(self.max_tokens, sampling.get("max_tokens", self.max_tokens))
        if self.timeout and not self.model.startswith("local:"):
            sampling["timeout"] = self.timeout
        return load_model(self.model, base_url=self.base_url, api_key=self.api_key, **sampling)

    def options(self) -> Options:
        return {"max_rounds": self.max_rounds or "auto", "token_budget": self.token_budget}


def _variable(name: str) -> Any:
    variable = f"THINK_TWICE_{name.upper()}"
    value = os.environ.get(variable, "").strip()
    if not value or (name, value) == ("max_rounds", "auto"):
        return None
    if name not in _COUNTS:
        return value
    if not value.isdecimal() or not int(value):
        raise ValueError(f"{variable} must be a positive whole number, got {value!r}.")
    return int(value)
