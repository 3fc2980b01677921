"""The models to choose among: each one's recorded rounds, its name and its prices."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

from think_twice.evaluation.analysis.prices import Price, listed_price
from think_twice.evaluation.analysis.replay import Recording
from think_twice.evaluation.folder import RunFolder
from think_twice.models.hosted import split_spec
from think_twice.settings import Settings

Identity = Mapping[str, Any]
"""A model's name, `base_url` and `sampling`, as run.json has them."""


class Candidate(NamedTuple):
    name: str
    """As its run named it. Where two runs share a name, the folder follows."""
    recording: Recording
    price: Price
    reader_price: Price

    @property
    def folder(self) -> RunFolder:
        return self.recording.folder

    @property
    def identity(self) -> Identity:
        return self.folder.plan["settings"]


def candidates_of(recordings: Sequence[Recording], prices: Mapping[str, Price]) -> list[Candidate]:
    """`prices` are the user's, by a model's name with or without its provider."""
    identities = [each.folder.plan["settings"] for each in recordings]
    readers = list(map(reader_of, identities))
    _refuse_unused(prices, [each["model"] for each in (*identities, *readers) if each])

    runs_of = Counter(identity["model"] for identity in identities)
    candidates = []
    for recording, identity, reader in zip(recordings, identities, readers, strict=True):
        prompt_tokens = round(fmean([each["input_tokens"] for each in recording.results()] or [0]))
        listed_as = recording.folder.plan.get("listed_as") or _hosted_name(identity)
        price = _given_price(identity["model"], prices) or listed_price(listed_as, prompt_tokens)
        reader_price = price
        if reader:
            given = _given_price(reader["model"], prices)
            reader_price = given or listed_price(_hosted_name(reader), 0)
        name = identity["model"]
        if runs_of[name] > 1:
            name = f"{name} ({recording.folder.path})"
        candidates.append(Candidate(name, recording, price, reader_price))
    return candidates


def reader_of(identity: Identity) -> Identity | None:
    """The run's reader, if that is not its own model."""
    reader = identity.get("reader")
    if isinstance(reader, dict):
        return reader
    if not isinstance(reader, str):
        return None
    if "is_model_object" in identity:
        return {"model": reader, "base_url": None, "sampling": {}}
    return beside(identity, reader)


def beside(main: Identity, name: str) -> Identity:
    """The model that a command loads by this name, when its `--model` is `main`."""
    settings = settings_of(main).for_model(name)
    return {"model": name, "base_url": settings.base_url, "sampling": settings.sampling()}


def settings_of(identity: Identity) -> Settings:
    """The fewest settings with which a command loads this model."""
    plain = Settings(identity["model"], identity["base_url"])
    defaults = plain.sampling()
    chosen = {
        name: value
        for name, value in identity["sampling"].items()
        if name not in defaults or value != defaults[name]
    }
    max_tokens = chosen.pop("max_tokens") if chosen.get("max_tokens") else None
    return replace(plain, max_tokens=max_tokens, model_options=chosen)


def _hosted_name(identity: Identity) -> str | None:
    """A server of the user's own may give any name to any model, so its price is not looked up."""
    if identity["base_url"] or "is_model_object" in identity or identity["model"].startswith("local:"):
        return None
    name, provider = split_spec(identity["model"])
    return provider and f"{provider}:{name}"


def _spellings(model: str) -> list[str]:
    return [model, model.partition(":")[2]]


def _given_price(model: str, prices: Mapping[str, Price]) -> Price | None:
    return next((prices[name] for name in _spellings(model) if name in prices), None)


def _refuse_unused(prices: Mapping[str, Price], models: Sequence[str]) -> None:
    for name in prices:
        if not any(name in _spellings(model) for model in models):
            raise ValueError(
                f"--price names {name!r}, but the models are {', '.join(dict.fromkeys(models))}."
            )
