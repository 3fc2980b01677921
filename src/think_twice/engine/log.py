"""The log of paid calls, which lets a resumed run repeat none. It has one rule: do this once."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt, is_invalid_resume
from langgraph.types import Interrupt

from think_twice.core.waiting import T, Waiting, at_hand, stop_if_called_off

Work = Callable[[RunnableConfig], Waiting[T]]

_as_json = json.JSONEncoder(sort_keys=True, default=str).encode


class Log:
    """Entries of plain JSON, each written once. This one keeps nothing; subclasses save them somewhere."""

    is_saved = False

    def load(self) -> Waiting[None]:
        return at_hand(None)

    def get(self, key: str) -> Any:
        return None

    def put(self, key: str, value: Any) -> Waiting[None]:
        return at_hand(None)

    def answer_to(self, key: str, question: Interrupt) -> Waiting[Any]:
        """Pause for a person, where the log's owner can."""
        raise GraphInterrupt([question])

    def known_answer(self, key: str) -> Any:
        return None

    def take_back_answer(self, key: str) -> None:
        """Leave the question open, so that it can be answered again."""

    def config_for_step(self, config: RunnableConfig, answers: list[Any]) -> RunnableConfig:
        return config


@dataclass
class Steps:
    """One run's part of a log. Its `prefix` stands for the question and the models."""

    log: Log = field(default_factory=Log)
    prefix: str = ""
    older: Callable[[str, Any], Any] = lambda name, arguments: None
    """Finds what an earlier release saved for a step."""
    release: Callable[[], None] = lambda: None
    """Lets the caller's next try take these steps over."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind and not issubclass(kind, GraphInterrupt):
            self.release()

    def get(self, name: str) -> Any:
        return self.log.get(self.prefix + name) or self.older(name, None)

    def put(self, name: str, value: Any) -> Waiting[None]:
        return self.log.put(self.prefix + name, value)

    def discard(self) -> Waiting[None]:
        """Make the next try start afresh, as these steps would only lead to the same failure."""
        return self.put("discarded", True)

    def once(self, name: str, arguments: Any, work: Work[T], config: RunnableConfig) -> Waiting[T]:
        """What `work` gives, which must not be `None`. With other `arguments` it is another step."""
        stop_if_called_off()
        if not self.log.is_saved:
            return (yield from work(config))
        yield from self.log.load()
        key = f"{self.prefix}{name}/{digest(arguments)}"
        result: T = self.log.get(key) or self.older(name, arguments)
        if result is None:
            result = yield from self._with_answers(name, work, config)
            stop_if_called_off()  # The run is over by then, and its thread may have been deleted.
            yield from self.log.put(key, result)
        return result

    def answer_to(self, name: str, question: Interrupt) -> Waiting[Any]:
        answer = self.older(name, None)
        if answer is None:
            answer = yield from self.log.answer_to(self.prefix + name, question)
        return answer

    def _with_answers(self, name: str, work: Work[T], config: RunnableConfig) -> Waiting[T]:
        """The user's code may interrupt. As in a node, it then runs again, and gets the person's answers."""
        answers: list[Any] = []
        while True:
            asked = f"{name}/question/{len(answers)}"
            answer = self.log.known_answer(self.prefix + asked)
            if answer is None:
                try:
                    return (yield from work(self.log.config_for_step(config, answers)))
                except GraphInterrupt as pause:
                    answer = yield from self.answer_to(asked, pause.args[0][0])
                except ValueError as error:
                    if is_invalid_resume(error):  # The last answer does not fit its `response_schema`.
                        self.log.take_back_answer(f"{self.prefix}{name}/question/{len(answers) - 1}")
                    raise
            answers.append(answer)


def digest(*values: Any) -> str:
    return hashlib.sha256(_as_json(values).encode()).hexdigest()[:20]


def digest_of_messages(messages: Sequence[BaseMessage]) -> str:
    """Of all that a model reads in them. Ids are left out, as a node that runs again may make new ones."""
    calls = [[(call["name"], call["args"]) for call in getattr(each, "tool_calls", ())] for each in messages]
    turns = [
        (each.type, vars(each).get("role"), each.name, each.content, each.additional_kwargs)
        for each in messages
    ]
    return digest(turns, calls)
