"""The options that the entry points take."""

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_type_hints

from langchain_core.messages import BaseMessage
from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

PAPER_TEMPLATE = "\nThe assistant’s previous answer is: <answer> {answer} </answer>, and please re-answer."
PLACEHOLDER = re.compile(r"\{(answer|key)\}")
MOST_ROUNDS = 32
AUTO_ROUNDS = 4
MOST_CHAINS = 128
ENSEMBLE_CHAINS = 8

Agree = Callable[[str, str], bool | Awaitable[bool]]
Verify = Callable[[str, list[BaseMessage]], bool | Awaitable[bool]]
Key = Callable[[str], Any] | Annotated[str | Sequence[str], Field(min_length=1)]
Chains = Annotated[int, Field(ge=1, le=MOST_CHAINS)]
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
    key: Annotated[Key | None, _option(None, "a function of the answer, a field's name, or a list of names")]
    """What to compare about an answer, in place of the built-in key."""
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
    stream_drafts: Annotated[bool | Literal["reasoning"], _option(False, 'True, False or "reasoning"')]
    """Let each round's tokens into the `messages` stream: as they are, or as reasoning blocks."""


class VoteOptions(Options, total=False):
    max_chains: Annotated[Chains, _option(1, "1 to 128")]
    """The most independent chains to vote over."""
    lead: Annotated[Chains, _option(2, "1 to 128")]
    """The vote ends when one answer is this many chains ahead."""
    parallel: Annotated[Chains | None, _option(None, "1 to 128, or None")]
    """Race this many chains, and cancel the losers. `None` starts the fewest that could settle the vote."""


_ADAPTER = TypeAdapter(VoteOptions)


def check_options(given: Mapping[str, Any]) -> VoteOptions:
    """Every option of a single chain, with defaults filled in."""
    return _checked(given, list(Options.__annotations__))


def check_vote_options(given: Mapping[str, Any], default_chains: int = 1) -> VoteOptions:
    """Every option of an entry point that can vote, with defaults filled in."""
    options = _checked(
        {name: value for name, value in given.items() if (name, value) != ("max_chains", None)},
        list(VoteOptions.__annotations__),
    )
    if given.get("max_chains") is None:
        options["max_chains"] = max(default_chains, options["parallel"] or 1)
    return without_draft(options, "a vote, whose chains must be independent") if votes(options) else options


def _checked(given: Mapping[str, Any], names: list[str]) -> VoteOptions:
    for name in given.keys() - names:
        close = get_close_matches(name, names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The options are {', '.join(names)}."
        if name in VoteOptions.__annotations__:
            hint = "To vote, use create_think_twice_ensemble."
        raise TypeError(f"Unknown option {name}={given[name]!r}. {hint}")
    try:
        options = _ADAPTER.validate_python(dict(given), strict=True)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        accepts = get_type_hints(VoteOptions, include_extras=True)[name].__metadata__[-1].description
        raise ValueError(f"{name} must be {accepts}, got {given[name]!r}.") from None
    if options["key"] and options["agree"]:
        raise ValueError("Give key or agree, not both: each replaces the built-in comparison.")
    if inspect.iscoroutinefunction(options["key"]):
        raise ValueError("key must be a plain function. For a comparison that waits, use agree.")
    return options


def without_draft(options: VoteOptions, entry_point: str) -> VoteOptions:
    if options["draft"]:
        raise ValueError(f"draft=True does not fit {entry_point}. Use it with create_think_twice.")
    return options


def votes(options: VoteOptions) -> bool:
    return options["max_chains"] > 1


def round_limit(options: Options) -> int:
    return AUTO_ROUNDS if options["max_rounds"] == "auto" else options["max_rounds"]
