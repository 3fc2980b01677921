"""Multi-round thinking for LangGraph: answer, drop the reasoning, ask again."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from think_twice import testing as testing
    from think_twice.answers import answer_key as answer_key
    from think_twice.answers import same_answer as same_answer
    from think_twice.ensemble import create_think_twice_ensemble as create_think_twice_ensemble
    from think_twice.failures import AnswerRejected as AnswerRejected
    from think_twice.failures import NoAnswerError as NoAnswerError
    from think_twice.graph import create_think_twice as create_think_twice
    from think_twice.middleware import ThinkTwiceMiddleware as ThinkTwiceMiddleware
    from think_twice.models import load_model as load_model
    from think_twice.options import Options as Options
    from think_twice.options import ThinkTwiceContext as ThinkTwiceContext
    from think_twice.reasoning import Reply as Reply
    from think_twice.reasoning import strip_reasoning as strip_reasoning
    from think_twice.runnable import with_think_twice as with_think_twice
    from think_twice.tool import create_think_twice_tool as create_think_twice_tool
else:
    # Imported on first use, so that `think-twice --help` does not wait for LangChain.
    _MODULES = {
        "AnswerRejected": "failures",
        "NoAnswerError": "failures",
        "Options": "options",
        "Reply": "reasoning",
        "ThinkTwiceContext": "options",
        "ThinkTwiceMiddleware": "middleware",
        "answer_key": "answers",
        "create_think_twice": "graph",
        "create_think_twice_ensemble": "ensemble",
        "create_think_twice_tool": "tool",
        "load_model": "models",
        "same_answer": "answers",
        "strip_reasoning": "reasoning",
        "with_think_twice": "runnable",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name == "testing":
            return import_module("think_twice.testing")
        if name not in _MODULES:
            raise AttributeError(f"module 'think_twice' has no attribute {name!r}")
        return getattr(import_module(f"think_twice.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
