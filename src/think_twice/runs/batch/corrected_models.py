"""A batch may replace a model that has never answered, as when its name was mistyped."""

from collections.abc import Iterable, Mapping

_OPTIONS = ("model", "second_opinion", "escalate_to")


def corrected_models(
    old: Mapping[str, object], new: Mapping[str, object], calls: Iterable[str]
) -> dict[str, object]:
    """The new settings that replace only such models. `calls` names every reply that was paid for."""
    kept = {None, True, *(_model_of(call, old) for call in calls)}  # None and True name no model to replace.

    def is_corrected(option: str) -> bool:
        before = _listed(old.get(option))
        after = _listed(new.get(option))
        if len(before) != len(after):
            return False
        return all(was == now or was not in kept for was, now in zip(before, after, strict=True))

    return {option: new.get(option) for option in _OPTIONS if is_corrected(option)}


def _model_of(call: str, settings: Mapping[str, object]) -> object:
    others = [name for name in _listed(settings.get("second_opinion")) if isinstance(name, str)]
    in_turn = [settings["model"], *others]
    match call.split("/"):
        case [_attempt, _chain, _round, "second_opinion", _digest]:
            return in_turn[-1]
        case [_attempt, _chain, _round, "escalation", _digest]:
            return settings.get("escalate_to")
        case [_attempt, chain, _round, _role, _digest]:
            return in_turn[(int(chain) - 1) % len(in_turn)]
        case [_digest]:  # From release 0.2, which had one model.
            return settings["model"]
    return None


def _listed(models: object) -> list[object]:
    return models if isinstance(models, list) else [models]
