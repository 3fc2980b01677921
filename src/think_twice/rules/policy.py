"""From a chain's rounds so far: whom to ask next, or why to stop. A new stop rule goes in `next_step`."""

from collections.abc import Sequence
from itertools import takewhile
from typing import get_args

from typing_extensions import TypeIs

from think_twice.core.options import Options, round_limit
from think_twice.core.records import Role, Round, StopReason, WorkingRound, costs, main_rounds, standing_round

# On recorded chains, an early agreement was often wrong after a first round this long, and never below it.
LONG_ROUND_TOKENS = 4000

_ROLES = get_args(Role)


def next_step(rounds: Sequence[WorkingRound], options: Options) -> Role | StopReason:
    if not rounds:
        return "main"
    standing, own, opinion = standing_round(rounds), main_rounds(rounds), second_opinion_in(rounds)
    last, ending = rounds[-1], own[-1]["status"]
    is_spent = is_over_budget(rounds, options)
    if standing and standing.get("accepted"):
        return "accepted"
    if last.get("role") == "escalation":
        return "escalated" if standing is last else _failure(last) or "max_rounds"
    if not standing and (ending == "refused" or ending == "tool_call"):
        return ending
    if standing and wants_second_opinion(options) and not opinion and not is_spent:
        return "second_opinion"
    if standing and standing["verified"]:
        return "verified"
    if standing and not standing["answer"]:  # A picture can be neither shown again nor compared.
        return "incomparable"

    if standing and opinion and opinion["status"] == "complete" and standing["verified"] is None:
        if opinion is not standing and opinion["group"] == standing["group"]:
            return "converged"
        is_missing = opinion is standing or "no answer" in (standing.get("no_key"), opinion.get("no_key"))
        if (opinion["group"] is None or opinion is standing) and not (is_missing and options["escalate_to"]):
            return _failure(own[-1]) or "incomparable"
    if options["escalate_to"]:
        return "budget" if is_spent else "escalation"

    # A failure beside an opinion is not raised. If that gave nothing either, the next call may raise.
    if (failure := _failure(own[-1])) and (standing or not opinion):
        return failure
    if _has_converged(rounds, options):
        return "converged"
    if len(own) >= round_limit(options) or _is_futile(own, options):
        return "max_rounds"
    return "budget" if is_spent else "main"


def is_role(step: Role | StopReason) -> TypeIs[Role]:
    return step in _ROLES


def wants_second_opinion(options: Options) -> bool:
    return bool(options["second_opinion"] or options["escalate_to"])


def second_opinion_in(rounds: Sequence[WorkingRound]) -> WorkingRound | None:
    return next((round_ for round_ in rounds if round_.get("role") == "second_opinion"), None)


def spending(rounds: Sequence[Round]) -> tuple[int, float]:
    """The output tokens, and the seconds waited. A second opinion mostly runs beside round 1."""
    calls = costs(rounds)
    seconds = sum(call["seconds"] for call in calls)
    if len(rounds) > 1 and rounds[1].get("role") == "second_opinion" and "waited" not in rounds[1]:
        seconds -= min(rounds[0]["seconds"], rounds[1]["seconds"])
    return sum(call["output_tokens"] for call in calls), seconds


def is_over_budget(rounds: Sequence[Round], options: Options) -> bool:
    has_budget = options["token_budget"] is not None or options["time_budget"] is not None
    return has_budget and over_budget(*spending(rounds), options)


def over_budget(tokens: int, seconds: float, options: Options) -> bool:
    spent = ((tokens, options["token_budget"]), (seconds, options["time_budget"]))
    return any(budget is not None and amount >= budget for amount, budget in spent)


def streak(rounds: Sequence[WorkingRound]) -> int:
    """How many of the main model's latest answers are the standing one."""
    standing = standing_round(rounds)
    answers = (round_ for round_ in reversed(main_rounds(rounds)) if round_["status"] == "complete")
    return len(list(takewhile(lambda round_: standing and round_["group"] == standing["group"], answers)))


def _failure(round_: WorkingRound) -> StopReason | None:
    status = round_["status"]
    return status if status == "refused" or status == "tool_call" or status == "error" else None


def _has_converged(rounds: Sequence[WorkingRound], options: Options) -> bool:
    first, last, needed = rounds[0], rounds[-1], options["converge_after"]
    if needed is None or last["status"] != "complete" or options["verify"]:  # A verifier outranks agreement.
        return False
    if needed == "auto":
        needed = 3 if first.get("draft_tokens", first["output_tokens"]) > LONG_ROUND_TOKENS else 2
    return streak(rounds) >= needed


def _is_futile(own: Sequence[WorkingRound], options: Options) -> bool:
    """Under `"auto"`, two rounds show that a model gives no answer, or none that can be compared."""
    if options["max_rounds"] != "auto" or len(own) < 2:
        return False
    if own[-1]["status"] == "complete":
        return own[-1]["group"] is None and not options["verify"]
    return own[-1]["standing"] is None or all(each["status"] in ("remark", "dissent") for each in own[-2:])
