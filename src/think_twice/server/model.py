"""The operator's model and limits, for the served graphs."""

from functools import cache
from typing import Any, NoReturn, Self, cast

from langchain_core.language_models import BaseChatModel

from think_twice.core.errors import MistakeError
from think_twice.core.options import Options, VoteOptions
from think_twice.settings import NO_MODEL, Settings


class ModelNotSetError(MistakeError, RuntimeError):
    """The server was started without `THINK_TWICE_MODEL`."""


class _NoModel(BaseChatModel):
    """Lets the server start, and tells each run what to set."""

    @property
    def _llm_type(self) -> str:
        return "not set"

    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self

    def _generate(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ModelNotSetError(NO_MODEL)


@cache
def served_model() -> BaseChatModel:
    """Loads the model now, as the server starts: an embedded one would stall the event loop later."""
    settings = Settings.read()
    return settings.load_model() if settings.model else _NoModel()


def served_options() -> Options:
    """The operator's limits and other models, which every entry point takes."""
    others = {name: model for name, model in _other_models().items() if not isinstance(model, list)}
    return cast(Options, {**Settings.read().options(), **others})


def served_vote() -> VoteOptions:
    """The operator's `max_chains`, `lead`, `parallel` and list of models, for the entry points that vote."""
    voters = {name: models for name, models in _other_models().items() if isinstance(models, list)}
    return cast(VoteOptions, Settings.read().vote() | voters)


@cache
def _other_models() -> dict[str, Any]:
    settings = Settings.read()
    return settings.load_other_models(served_model()) if settings.model else {}
