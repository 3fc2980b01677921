"""Think Twice as a tool, to which a cheap agent hands its hard questions."""

from collections.abc import Sequence
from typing import Any, Unpack

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel, Field

from think_twice.core.errors import NoAnswerError
from think_twice.core.options import Model, VoteOptions, check_vote_options, showing, without_draft
from think_twice.core.records import RECORD_KEY
from think_twice.core.waiting import Waiting, arun, invoke, run
from think_twice.entry_points.runnable import with_think_twice

DESCRIPTION = (
    "Solve one hard problem with a reasoning model that answers, then checks itself over several rounds. "
    "It is slow and costs many tokens. Use it for difficult maths, logic, science or programming problems "
    "that have one right answer and where a mistake matters. Do not use it to look facts up, to write "
    "prose, or for anything you can answer with confidence."
)


class Problem(BaseModel):
    question: str = Field(
        pattern=r"\S",
        description="The whole problem. The solver has no tools and cannot see this conversation.",
    )


@showing(VoteOptions)
def create_think_twice_tool(
    model: Model | Sequence[Model],
    *,
    name: str = "think_twice",
    description: str = DESCRIPTION,
    **options: Unpack[VoteOptions],
) -> BaseTool:
    """Build a tool that takes a `question`. The agent reads the answer, and the record is the artifact.

    Args:
        model: A chat model or a model string. A list gives one per round, and its last repeats.
        name: What the agent calls the tool.
        description: What the agent is told about it.
    """
    solver = with_think_twice(model, **without_draft(check_vote_options(options), "a tool"))

    def solve(question: str) -> Waiting[tuple[str, Any]]:
        try:
            message = yield from invoke(solver, question, {})
        except NoAnswerError as error:  # The agent can carry on without an answer.
            raise ToolException(str(error)) from error
        if message.tool_calls or message.invalid_tool_calls:  # Such a message keeps its reasoning.
            raise ToolException("The solver called a tool instead of answering, but it has none.")
        return message.text or "The solver gave no answer.", message.response_metadata[RECORD_KEY]

    def blocking(question: str) -> tuple[str, Any]:
        return run(solve(question))

    async def awaitable(question: str) -> tuple[str, Any]:
        return await arun(solve(question))

    return StructuredTool(
        name=name,
        description=description,
        args_schema=Problem,
        func=blocking,
        coroutine=awaitable,
        response_format="content_and_artifact",
        handle_tool_error=True,
    )
