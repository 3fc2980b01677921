"""When to stop asking."""

from collections.abc import Sequence
from itertools import takewhile

from think_twice.core.options import Options, round_limit
from think_twice.core.records import StopReason, WorkingRound
from think_twice.rules.comparing import Comparer

# On recorded chains, an early agreement was often wrong after a first round this long, and never below it.
LONG_ROUND_TOKENS = 4000


def stop_reason(rounds: Sequence[WorkingRound], options: Options) -> StopReason | None:
    """Why the loop ends after these rounds, or `None` if it goes on."""
    last = rounds[-1]
    complete = [round_ for round_ in rounds if round_["status"] == "complete"]
    if last["verified"]:
        return "verified"
    if last["status"] in ("refused", "tool_call", "error"):
        return last["status"]
    if _converged(complete, rounds[0], options):
        return "converged"
    if len(rounds) >= round_limit(options) or _is_futile(rounds, complete, options):
        return "max_rounds"
    tokens = sum(round_["output_tokens"] for round_ in rounds)
    return "budget" if over_budget(tokens, sum(round_["seconds"] for round_ in rounds), options) else None


def over_budget(tokens: int, seconds: float, options: Options) -> bool:
    spending = ((tokens, options["token_budget"]), (seconds, options["time_budget"]))
    return any(budget is not None and spent >= budget for spent, budget in spending)


def compares_by_key(options: Options) -> bool:
    """Whether answers without a key leave no way to tell agreement or success."""
    return Comparer.of(options).needs_keys and options["verify"] is None


def _converged(complete: Sequence[WorkingRound], first: WorkingRound, options: Options) -> bool:
    needed = options["converge_after"]
    if needed is None or options["verify"]:
        return False
    if needed == "auto":
        needed = 3 if first["effort"] > LONG_ROUND_TOKENS else 2
    agreements = takewhile(lambda round_: round_["agrees"], reversed(complete))
    return len(list(agreements)) + 1 >= needed


def _is_futile(rounds: Sequence[WorkingRound], complete: Sequence[WorkingRound], options: Options) -> bool:
    """Under `"auto"`, two rounds show that a model gives no answer, or only prose."""
    if options["max_rounds"] != "auto":
        return False
    if not complete:
        return len(rounds) >= 2
    is_prose = len(complete) >= 2 and all(round_["key"] is None for round_ in complete[-2:])
    return is_prose and compares_by_key(options)
