"""The options that the entry points take."""

import inspect
import re
import textwrap
import unicodedata
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, Literal, TypeVar, get_type_hints

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

PAPER_TEMPLATE = "\nThe assistant’s previous answer is: <answer> {answer} </answer>, and please re-answer."
PLACEHOLDER = re.compile(r"\{(answer|key)\}")
MOST_ROUNDS = 32
AUTO_ROUNDS = 4
MOST_CHAINS = 128
ENSEMBLE_CHAINS = 8

Model = str | Runnable[Any, Any]
Agree = Callable[[str, str], bool | Awaitable[bool]]
Verify = Callable[[str, list[BaseMessage]], bool | Awaitable[bool]]
Key = Callable[[str], Any] | Annotated[str | Sequence[str], Field(min_length=1)]
_Label = Annotated[str, Field(pattern=r"^[^\n]*\S[^\n]*$")]
Labels = (
    Annotated[Sequence[_Label], Field(min_length=2)] | Annotated[Mapping[_Label, str], Field(min_length=2)]
)
Chains = Annotated[int, Field(ge=1, le=MOST_CHAINS)]
Rounds = Annotated[int, Field(ge=1, le=MOST_ROUNDS)]
Streak = Annotated[int, Field(ge=2, le=MOST_ROUNDS)]
Tokens = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0)]
Function = TypeVar("Function", bound=Callable[..., Any])


def _option(default: object, meaning: str, accepts: str = "True or False") -> Any:
    return Field(default=default, description=meaning, title=accepts)


@with_config(ConfigDict(arbitrary_types_allowed=True))
class Options(TypedDict, total=False):
    max_rounds: Annotated[
        Rounds | Literal["auto"],
        _option("auto", 'The most rounds. "auto" is 4, or 1 for an essay.', '1 to 32, or "auto"'),
    ]
    converge_after: Annotated[
        Streak | Literal["auto"] | None,
        _option("auto", "Stop after this many equal answers in a row.", '2 to 32, "auto" or None'),
    ]
    second_opinion: Annotated[
        bool | Model | Annotated[Sequence[Model], Field(min_length=1)],
        _option(False, "Also get a blind answer. A list votes.", "True, False, a model or a list of models"),
    ]
    escalate_to: Annotated[
        Model | None, _option(None, "The model that answers when the others differ.", "a model, or None")
    ]
    key: Annotated[
        Key | None,
        _option(None, "What to compare.", "a function of the answer, a field's path, or a list of paths"),
    ]
    labels: Annotated[
        Labels | None,
        _option(
            None,
            "The answers to choose from.",
            "a list of two or more one-line labels, or a dict of them and their descriptions",
        ),
    ]
    agree: Annotated[
        Agree | None, _option(None, "Whether two answers are equal.", "a function of two answers, or None")
    ]
    reader: Annotated[
        Model | Literal[False] | None,
        _option(None, "Who reads a reply that no rule can read.", "a model, False, or None"),
    ]
    verify: Annotated[
        Verify | None,
        _option(None, "Stop when this accepts an answer.", "a function of the answer and the messages"),
    ]
    template: Annotated[
        str,
        Field(pattern=PLACEHOLDER.pattern),
        _option(PAPER_TEMPLATE, "The words that ask again.", "text with {answer} or {key} in it"),
    ]
    draft: Annotated[bool, _option(False, "Take the input's last AI message as round 1.")]
    token_budget: Annotated[
        Tokens | None,
        _option(None, "Start no round after this many output tokens.", "a positive whole number, or None"),
    ]
    time_budget: Annotated[
        Seconds | None,
        _option(None, "Start no round after this long.", "a positive number of seconds, or None"),
    ]
    on_error: Annotated[
        Literal["keep", "raise"],
        _option("keep", "Whether a failed call leaves the earlier answer, or raises.", '"keep" or "raise"'),
    ]
    review: Annotated[bool, _option(False, "Pause for a person before each re-ask. Needs a checkpointer.")]
    keep_reasoning: Annotated[bool, _option(False, "Keep each round's reasoning in the record.")]
    stream_drafts: Annotated[
        bool | Literal["reasoning"],
        _option(False, "Stream each round, raw or as reasoning blocks.", 'True, False or "reasoning"'),
    ]


@with_config(ConfigDict(arbitrary_types_allowed=True))
class VoteOptions(Options, total=False):
    max_chains: Annotated[
        Chains | None, _option(None, "The most independent chains to vote over.", "1 to 128")
    ]
    lead: Annotated[Chains, _option(2, "The vote ends when an answer is this far ahead.", "1 to 128")]
    parallel: Annotated[
        Chains | None, _option(None, "Race this many chains, and cancel the losers.", "1 to 128, or None")
    ]


_ADAPTER = TypeAdapter(VoteOptions)
_HINTS = get_type_hints(VoteOptions, include_extras=True)
_FIELDS = {name: hint.__metadata__[-1] for name, hint in _HINTS.items()}


def check_options(given: Mapping[str, Any]) -> VoteOptions:
    """Every option of a single chain, with defaults filled in."""
    options = _checked(given, list(Options.__annotations__))
    if isinstance(options["second_opinion"], list | tuple):
        raise ValueError("A list in second_opinion starts a vote. To vote, use create_think_twice_ensemble.")
    return options


def check_vote_options(given: Mapping[str, Any], default_chains: int = 1) -> VoteOptions:
    """Every option of an entry point that can vote, with defaults filled in."""
    options = _checked(given, list(_FIELDS))
    others = options["second_opinion"]
    if isinstance(others, list | tuple):
        default_chains = 1 + len(others)
    elif "lead" in given and not options["parallel"]:  # Only a vote has a lead, so that asks for one.
        default_chains = max(ENSEMBLE_CHAINS, options["lead"])
    options["max_chains"] = options["max_chains"] or max(default_chains, options["parallel"] or 1)
    return without_draft(options, "a vote, whose chains must be independent") if votes(options) else options


def _checked(given: Mapping[str, Any], names: list[str]) -> VoteOptions:
    for name in given.keys() - names:
        close = get_close_matches(name, names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The options are {', '.join(names)}."
        if name in _FIELDS:
            hint = "To vote, use create_think_twice_ensemble."
        raise TypeError(f"Unknown option {name}={given[name]!r}. {hint}")
    try:
        options = _ADAPTER.validate_python(dict(given), strict=True)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise ValueError(f"{name} must be {_FIELDS[name].title}, got {given[name]!r}.") from None
    _refuse_equal_labels(options["labels"] or ())
    chosen = [name for name in ("key", "labels", "agree") if options.get(name)]
    if len(chosen) > 1:
        raise ValueError(f"Give {chosen[0]} or {chosen[1]}, not both: each says how answers are compared.")
    return options


def _refuse_equal_labels(labels: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for label in labels:
        earlier = seen.setdefault(unicodedata.normalize("NFC", label).strip(), label)
        if earlier != label:
            raise ValueError(
                f"The labels {earlier!a} and {label!a} cannot be told apart in a reply. Remove one."
            )


def without_draft(options: VoteOptions, entry_point: str) -> VoteOptions:
    if options["draft"]:
        raise ValueError(f"draft=True does not fit {entry_point}. Use it with create_think_twice.")
    return options


def chain_limit(options: VoteOptions) -> int:
    return options["max_chains"] or 1


def votes(options: VoteOptions) -> bool:
    return chain_limit(options) > 1


def says_what_counts(options: Options) -> bool:
    """Whether the user has said which part of a reply is its answer."""
    return bool(options["key"] or options["labels"] or options["agree"])


def round_limit(options: Options) -> int:
    return AUTO_ROUNDS if options["max_rounds"] == "auto" else options["max_rounds"]


def key_paths(options: Options) -> list[str]:
    """The fields that `key` names, if it is no function."""
    key = options["key"]
    if key is None or callable(key):
        return []
    return [key] if isinstance(key, str) else list(key)


def showing(options: type) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in its signature and its docstring, for `help()`."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        fields = {name: _FIELDS[name] for name in options.__annotations__}
        *named, _ = signature.parameters.values()
        named += [
            inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=f.default) for n, f in fields.items()
        ]
        lines = "\n".join(
            f"{name}: {each.description} It takes {each.title}." for name, each in fields.items()
        )
        vars(function)["__signature__"] = signature.replace(parameters=named)
        function.__doc__ = f"{inspect.getdoc(function)}\n{textwrap.indent(lines, '    ')}"
        return function

    return decorate
