"""Rethink an agent's final answer. A reply that only calls a tool ends the run after one round."""

from collections.abc import Awaitable, Callable
from typing import Literal

from think_twice.core.waiting import Waiting, call
from think_twice.engine.run import answer
from think_twice.engine.vote import Result
from think_twice.entry_points.middleware.model_step import ModelStep
from think_twice.entry_points.middleware.sampler import Request

When = Callable[[Request], bool | Awaitable[bool]] | Literal[False] | None


class Rethinker:
    def __init__(self, when: When) -> None:
        if when not in (None, False) and not callable(when):
            raise ValueError(f"when must be a function of the model request, False or None, got {when!r}.")
        self._when = when

    def wants(self, request: Request) -> Waiting[bool]:
        if not callable(self._when):
            return self._when is None
        return bool((yield from call(self._when, request)))

    def rethink(self, step: ModelStep, *, opens_alone: bool = False) -> Waiting[Result]:
        job = step.job
        # Most turns of an agent with tools only call one, so a second call beside the first would be wasted.
        expects_a_tool_call = job.has_tools and not job.options["parallel"]
        return (yield from answer(job, opens_alone=opens_alone or expects_a_tool_call))
