"""The `THINK_TWICE_*` variables, which the command line and the server read."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from langchain_core.language_models import BaseChatModel

from think_twice.core.options import ENSEMBLE_CHAINS, Options, VoteOptions, check_vote_options
from think_twice.engine.choosing import Models
from think_twice.models import PAPER_SAMPLING, load_model
from think_twice.models.chunked import PAPER_MAX_TOKENS
from think_twice.models.hosted import split_spec
from think_twice.models.providers import PROVIDERS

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
    second_opinion: Sequence[str] | None = field(default=None, hash=False)
    escalate_to: str | None = None
    reader: str | None = None

    @classmethod
    def read(cls, flags: Mapping[str, Any] | None = None) -> Self:
        """From the environment, except where `flags` has a value."""
        given = {name: value for name, value in (flags or {}).items() if value is not None}
        flagged_options = dict(given.pop("model_options", {}))
        if _without(_ADDRESS, flagged_options) != flagged_options:
            raise ValueError("--model-option takes no address, as the key would go there. Use --base-url.")
        values = {each.name: given.get(each.name) or _variable(each.name) for each in fields(cls)}
        if values["max_rounds"] == "auto":
            values["max_rounds"] = None
        options = values["model_options"] or {}
        if str(given.get("model")).startswith("local:") and "base_url" not in given:
            values["base_url"] = None  # The flag wins over the server that the environment names.
        home = _destination(_variable("model"), _variable("base_url"))
        if home and home != _destination(values["model"], values["base_url"]):
            values["api_key"], options = None, {}  # They were set for that provider or server.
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

    def other_models(self) -> dict[str, Any]:
        """Those of `second_opinion`, `escalate_to` and `reader` that are set, with models by name."""
        named: dict[str, Any] = {"escalate_to": self.escalate_to, "reader": self.reader}
        if opinions := [self.model if each == "true" else each for each in self.second_opinion or ()]:
            named["second_opinion"] = (
                opinions if len(opinions) > 1 else opinions == [self.model] or opinions[0]
            )
        off = {"second_opinion": False, "escalate_to": None, "reader": False}
        return {option: off[option] if name == "none" else name for option, name in named.items() if name}

    def load_other_models(self, main: BaseChatModel) -> dict[str, Any]:
        """`other_models`, loaded. `main` is what `load_model` gave."""

        def load(name: Any) -> Any:
            if isinstance(name, str):
                return main if name == self.model else self.for_model(name).load_model()
            return list(map(load, name)) if isinstance(name, list) else name

        return {option: load(name) for option, name in self.other_models().items()}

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

    def command_options(self, flags: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The options that `ask` or `batch` was given, and the defaults that follow from them."""
        names = ("template", "key", "labels", "converge_after")
        given = {name: flags[name] for name in names if flags[name] is not None}
        chains = {"max_chains": max(ENSEMBLE_CHAINS, self.parallel or 1)} if self.vote() else {}
        return {**self.options(), **self.vote(), **self.other_models(), **given}, chains

    def load_models(self, named: Mapping[str, Any]) -> tuple[VoteOptions, Models]:
        if named.get("converge_after") == "none":  # Among a command's options, None means "not given".
            named = {**named, "converge_after": None}
        check_vote_options(named)  # Before a model is loaded, which can take minutes.
        model = self.load_model()
        options = check_vote_options({**named, **self.load_other_models(model)})
        return options, Models.of(model, options)

    def for_model(self, name: str) -> Self:
        """Another model shares the server, the key and the model options only if it is in the same place."""
        prefix, own = name.partition(":")[0], str(self.model).partition(":")[0]
        names_a_provider = ":" in name and prefix in (*PROVIDERS, "local") and prefix != own
        destination = _destination(name, None if names_a_provider else self.base_url)
        if destination and destination == _destination(self.model, self.base_url):
            return replace(self, model=name)
        return replace(self, model=name, base_url=None, api_key=None, model_options={})

    def _chosen(self, sampling: dict[str, Any]) -> dict[str, Any]:
        chosen = self.model_options | sampling
        limit = chosen.get("max_tokens")
        if limit is not None and (type(limit) is not int or limit < 1):
            raise ValueError(f"max_tokens must be a positive whole number, got {limit!r}.")
        if self.max_tokens:
            chosen["max_tokens"] = min(self.max_tokens, limit or self.max_tokens)
        return chosen


def _destination(model: str | None, base_url: str | None) -> str | None:
    """The server or the provider that a model's calls go to, if that is known."""
    if base_url or not model:
        return base_url and base_url.rstrip("/")
    return "local" if model.startswith("local:") else split_spec(model)[1]


def _variable(name: str) -> Any:
    variable = f"THINK_TWICE_{name.upper()}"
    value = os.environ.get(variable, "").strip()
    if not value or (name, value) == ("max_rounds", "auto"):
        return None
    if name in (*_TEXTS, "escalate_to", "reader"):
        return value
    if name == "second_opinion":
        switches = {"1": "true", "true": "true", "0": "none", "false": "none"}
        return [switches.get(each.lower(), each) for each in re.split(r"\s*,\s*", value) if each]
    if name == "model_options":
        return _json_object(variable, value)
    if not value.isdecimal() or not int(value):
        raise ValueError(f"{variable} must be a positive whole number, got {value!r}.")
    return int(value)


def _json_object(variable: str, text: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    # The text is not quoted, as it may hold a secret.
    raise ValueError(f'{variable} must be a JSON object, such as {{"reasoning_effort": "high"}}.')


def _without(names: re.Pattern[str], options: Any) -> Any:
    """`options` without the entries, at any depth, that have one of these names."""
    if isinstance(options, list):
        return [_without(names, each) for each in options]
    if not isinstance(options, dict):
        return options
    return {name: _without(names, value) for name, value in options.items() if not names.search(name)}
