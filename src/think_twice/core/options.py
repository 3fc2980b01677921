"""The options that every entry point takes, and the limits that one run may lower."""

import re
from collections.abc import Awaitable, Callable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, cast, get_type_hints

from langchain_core.messages import BaseMessage
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

PAPER_TEMPLATE = "\nThe assistant’s previous answer is: <answer> {answer} </answer>, and please re-answer."
PLACEHOLDER = re.compile(r"\{(answer|key)\}")
MOST_ROUNDS = 32
AUTO_ROUNDS = 4

Agree = Callable[[str, str], bool | Awaitable[bool]]
Verify = Callable[[str, list[BaseMessage]], bool | Awaitable[bool]]
Rounds = Annotated[int, Field(ge=1, le=MOST_ROUNDS)]
Streak = Annotated[int, Field(ge=2, le=MOST_ROUNDS)]
Tokens = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0)]


def _option(default: object, accepts: str = "True or False") -> Any:
    return Field(default=default, description=accepts)


class Options(TypedDict, total=False):
    max_rounds: Annotated[Rounds | Literal["auto"], _option("auto", '1 to 32, or "auto"')]
    """The most model calls. `"auto"` is 4, or 2 for free prose, which cannot converge."""
    converge_after: Annotated[Streak | Literal["auto"] | None, _option("auto", '2 to 32, "auto" or None')]
    """Stop after this many equal answers in a row. `"auto"` is 2, or 3 after a long first round."""
    agree: Annotated[Agree | None, _option(None, "a function of two answers, or None")]
    """Whether two answers are equal."""
    verify: Annotated[Verify | None, _option(None, "a function of the answer and the messages, or None")]
    """Stop when this accepts an answer. It may raise `AnswerRejected` to tell the model why not."""
    template: Annotated[
        str, Field(pattern=PLACEHOLDER.pattern), _option(PAPER_TEMPLATE, "text with {answer} or {key} in it")
    ]
    """What is appended to the prompt to ask again."""
    draft: Annotated[bool, _option(False)]
    """Take the input's last AI message as round 1."""
    token_budget: Annotated[Tokens | None, _option(None, "a positive whole number, or None")]
    """Start no round once this many output tokens are spent."""
    time_budget: Annotated[Seconds | None, _option(None, "a positive number of seconds, or None")]
    """Start no round once the model calls have taken this many seconds."""
    on_error: Annotated[Literal["keep", "raise"], _option("keep", '"keep" or "raise"')]
    """Whether a failed call after a complete answer returns that answer or raises."""
    review: Annotated[bool, _option(False)]
    """Interrupt before each re-ask. Needs a checkpointer."""
    keep_reasoning: Annotated[bool, _option(False)]
    """Keep each round's reasoning in the record."""
    stream_drafts: Annotated[bool, _option(False)]
    """Let each round's raw tokens into the `messages` stream."""


class ThinkTwiceContext(BaseModel):
    """Limits for one run. They may be lower than the graph's own, never higher."""

    max_rounds: Rounds | None = Field(None, description="The most rounds to run.")
    converge_after: Streak | Literal["auto"] | None = Field(
        "auto", description="Stop after this many equal answers in a row. Null runs every round."
    )
    token_budget: Tokens | None = Field(None, description="Start no round after this many output tokens.")
    time_budget: Seconds | None = Field(None, description="Start no round after this many seconds.")


_OPTIONS = TypeAdapter(Options)
_LIMITS = ("max_rounds", "token_budget", "time_budget")


def check_options(given: Mapping[str, Any]) -> Options:
    """Every option, with defaults filled in."""
    names = list(Options.__annotations__)
    for name in given.keys() - names:
        close = get_close_matches(name, names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The options are {', '.join(names)}."
        raise TypeError(f"Unknown option {name}={given[name]!r}. {hint}")
    try:
        return _OPTIONS.validate_python(dict(given), strict=True)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        accepts = get_type_hints(Options, include_extras=True)[name].__metadata__[-1].description
        raise ValueError(f"{name} must be {accepts}, got {given[name]!r}.") from None


def without_draft(options: Options, entry_point: str) -> Options:
    if options["draft"]:
        raise ValueError(f"draft=True does not fit {entry_point}. Use it with create_think_twice.")
    return options


def round_limit(options: Options) -> int:
    return AUTO_ROUNDS if options["max_rounds"] == "auto" else options["max_rounds"]


def requested_limits(options: Options, context: object) -> dict[str, Any]:
    """What one run's context asks for. A context of another type is a parent graph's."""
    if not isinstance(context, ThinkTwiceContext):
        return {}
    requested = context.model_dump(include=context.model_fields_set & ThinkTwiceContext.model_fields.keys())
    for name in _LIMITS:
        value, ceiling = requested.get(name), _ceiling(options, name)
        if value is not None and value > ceiling:
            raise ValueError(f"{name}={value} is above this graph's limit of {ceiling}. Ask for no more.")
    return requested


def lowered(options: Options, requested: Mapping[str, Any]) -> Options:
    """The options for one run. Capped on every use, because a server's clients can edit state."""
    if not requested:
        return options
    changes = {n: min(requested[n], _ceiling(options, n)) for n in _LIMITS if requested.get(n) is not None}
    converge_after = requested.get("converge_after", options["converge_after"])
    return cast(Options, {**options, **changes, "converge_after": converge_after})


def _ceiling(options: Options, name: str) -> float:
    limit = round_limit(options) if name == "max_rounds" else options.get(name)
    return cast(float, limit or float("inf"))
