"""When to stop asking. A new stop rule is one more test in `stop_reason`."""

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
    if last["verified"]:
        return "verified"
    if last["status"] in ("refused", "tool_call", "error"):
        return last["status"]
    if _has_converged(rounds, options):
        return "converged"
    if len(rounds) >= round_limit(options) or _is_futile(rounds, options):
        return "max_rounds"
    tokens = sum(round_["output_tokens"] for round_ in rounds)
    return "budget" if over_budget(tokens, sum(round_["seconds"] for round_ in rounds), options) else None


def over_budget(tokens: int, seconds: float, options: Options) -> bool:
    spending = ((tokens, options["token_budget"]), (seconds, options["time_budget"]))
    return any(budget is not None and spent >= budget for spent, budget in spending)


def streak(rounds: Sequence[WorkingRound]) -> int:
    """How many of the latest complete answers are equal."""
    complete = (round_ for round_ in reversed(rounds) if round_["status"] == "complete")
    return 1 + len(list(takewhile(lambda round_: round_["agrees"], complete)))


def _has_converged(rounds: Sequence[WorkingRound], options: Options) -> bool:
    first, last, needed = rounds[0], rounds[-1], options["converge_after"]
    if last["status"] != "complete" or last["verified"] is False:  # A verifier outranks agreement.
        return False
    if needed == "auto":
        needed = 3 if first.get("draft_tokens", first["output_tokens"]) > LONG_ROUND_TOKENS else 2
    if last.get("form") == "call" and len(rounds) >= round_limit(options):
        # A call runs only on convergence, so it must not need more repeats than the rounds allow.
        needed = max(2, min(needed or 2, len(rounds)))
    return needed is not None and streak(rounds) >= needed


def _is_futile(rounds: Sequence[WorkingRound], options: Options) -> bool:
    """Under `"auto"`, two rounds show that a model gives no answer, or only prose."""
    if options["max_rounds"] != "auto" or len(rounds) < 2:
        return False
    complete = [round_ for round_ in rounds if round_["status"] == "complete"]
    if not complete or all(round_["status"] in ("remark", "patch", "dissent") for round_ in rounds[-2:]):
        return True
    comparer = Comparer.of(options)
    is_prose = len(complete) >= 2 and not any(comparer.can_tell(round_["key"]) for round_ in complete[-2:])
    return is_prose and not options["verify"]
