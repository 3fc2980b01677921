"""See which model really answers a call. A later middleware may replace the one that we chose."""

from dataclasses import replace
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from think_twice.engine.choosing import Models, NamedModel
from think_twice.models.wrappers import parts_of, rebuilt
from think_twice.rules.looks import MAIN_MODEL

_MARK = "think_twice_second_model"


def with_marks(models: Models) -> Models:
    """Each model in `second_opinion` gets its number in its metadata, which every callback is shown."""
    return replace(models, others=[_marked(each, number) for number, each in enumerate(models.others, 1)])


class Witness(BaseCallbackHandler):
    run_inline = True

    def __init__(self, models: Models) -> None:
        self._models = models
        self._metadata: dict[str, Any] = {}

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        self._metadata = kwargs.get("metadata") or {}

    def who_answered(self, asked: int) -> int:
        """The number of the second model that answered. Any other model counts as the main one."""
        if _MARK in self._metadata:
            return int(self._metadata[_MARK])
        name = self._metadata.get("ls_model_name")
        if name is None or name == self._models.main[0].name:
            return MAIN_MODEL
        for number, model in enumerate(self._models.others, 1):
            could_not_be_marked = not parts_of(model.runnable)
            if name == model.name or (number == asked and could_not_be_marked):
                return number
        return MAIN_MODEL


def _marked(model: NamedModel, number: int) -> NamedModel:
    def mark(part: BaseChatModel) -> BaseChatModel:
        return part.model_copy(update={"metadata": {**(part.metadata or {}), _MARK: number}})

    return model._replace(runnable=rebuilt(model.runnable, mark))
