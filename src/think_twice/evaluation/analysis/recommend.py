"""The recommendation for one run or several, as `recommend --json` prints it."""

from collections.abc import Sequence
from math import ceil, isnan

from think_twice.evaluation.analysis import mistakes
from think_twice.evaluation.analysis.candidates import Candidate, candidates_of, reader_of
from think_twice.evaluation.analysis.choice import Rule, Wishes, frontier, rule_for, within_limits
from think_twice.evaluation.analysis.command import batch_command
from think_twice.evaluation.analysis.program import program
from think_twice.evaluation.analysis.replay import Recording
from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.analysis.statistics import FEWEST_QUESTIONS, Difference
from think_twice.evaluation.analysis.trials import Trial, can_mix, finished_questions, replay_all

# With this share of a model's replies lost, its figures say little, whatever the choice.
_OFTEN_LOST = 0.2


def recommend(recordings: Sequence[Recording], wishes: Wishes) -> Json | None:
    """`None` if there is no question that every run has finished."""
    candidates = candidates_of(recordings, wishes.prices)
    questions = finished_questions(recordings)
    if not questions:
        return None
    trials = replay_all(candidates, questions)
    allowed = within_limits(trials, wishes)
    rule = rule_for(trials, wishes, len(candidates))
    chosen = rule.choose(allowed)
    worthwhile = rule.frontier(allowed)
    best = worthwhile[-1]

    single_calls = [each for each in trials if each.setting.is_one_call]
    one_call = rule.frontier(single_calls)[-1]
    figures = _with_frontiers({each: _figures(each, one_call, rule, candidates) for each in trials})
    # One call has no agreement to report, so show what the cheapest other setting of its model would tell.
    others = [each for each in trials if each.setting.model == chosen.setting.model and each is not chosen]
    labelled = min(others, key=rule.cost, default=None) if chosen.setting.is_one_call else chosen
    cheaper = worthwhile[: worthwhile.index(chosen)]
    loss = None if chosen is best else best.gain_over(chosen)
    has_enough = len(questions) >= FEWEST_QUESTIONS
    return {
        "code": program(candidates, chosen.setting),
        **batch_command(candidates, chosen.setting),
        "budget": wishes.budget,
        "seconds": wishes.seconds,
        "tolerance": rule.tolerance,
        "cost_in": rule.unit,
        "questions": len(questions),
        "models": [_model(index, candidates, allowed, rule) for index in range(len(candidates))],
        "mixes_models": len(candidates) > 1 and can_mix(candidates),
        "chosen": figures[chosen],
        "one_call": figures[one_call],
        "most_accurate": figures[best],
        "loss": loss,
        "questions_needed": _questions_needed(loss, rule.tolerance),
        "next_cheaper": figures[cheaper[-1]] | {"loss": best.gain_over(cheaper[-1])} if cheaper else None,
        "held_out": _scores(rule.held_out(allowed), one_call, rule) if has_enough else None,
        "by_agreement": figures[labelled] if labelled else None,
        "by_label": mistakes.by_label(chosen, candidates[0].folder),
        "settings": sorted(figures.values(), key=lambda each: each["cost"]),
    }


def _questions_needed(loss: Difference | None, tolerance: float | None) -> int | None:
    """About how many would narrow the interval to the tolerance either way, if it now reaches beyond that."""
    if loss is None or not tolerance or loss["high"] <= tolerance / 100:
        return None
    margin = loss["high"] - loss["mean"]
    return max(ceil(loss["questions"] * (100 * margin / tolerance) ** 2), 2 * loss["questions"])


def _model(index: int, candidates: Sequence[Candidate], trials: Sequence[Trial], rule: Rule) -> Json:
    candidate = candidates[index]
    results = candidate.recording.results()
    cut_off = sum(each["status"] == "truncated" for each in results)
    unread = sum(each["status"] == "empty" or each.get("unread", False) for each in results)
    lost = cut_off + unread
    reader = reader_of(candidate.identity)
    return {
        "model": candidate.name,
        "folder": str(candidate.folder.path),
        "price": candidate.price._asdict() if candidate.price.is_known else None,
        "unpriced_reader": reader["model"] if reader and not candidate.reader_price.is_known else None,
        "questions": len(candidate.recording.samples),
        "samples": min(candidate.folder.plan["samples"].values()),
        "missing_rounds": candidate.recording.missing_rounds(),
        "tokens_are_estimated": any(each["estimated"] for each in results),
        "replies": len(results),
        "cut_off": cut_off,
        "unread": unread,
        "could_change_the_choice": lost > 0
        and (lost > _OFTEN_LOST * len(results) or rule.could_change(trials, index)),
    }


def _figures(trial: Trial, one_call: Trial, rule: Rule, candidates: Sequence[Candidate]) -> Json:
    setting = trial.setting
    arguments = setting.arguments([each.name for each in candidates])
    return {
        "model": candidates[setting.model].name,
        "arguments": arguments,
        "max_rounds": setting.max_rounds,
        "converge_after": setting.converge_after,
        "max_chains": setting.max_chains,
        "lead": setting.lead,
        "parallel": setting.parallel,
        "second_opinion": arguments.get("second_opinion", False),
        "escalate_to": arguments.get("escalate_to"),
        **_scores(trial, one_call, rule),
    }


def _scores(trial: Trial, one_call: Trial, rule: Rule) -> Json:
    return {
        "accuracy": trial.accuracy,
        "gain": trial.gain_over(one_call),
        "tokens": trial.output_tokens,
        "input_tokens": trial.input_tokens,
        "dollars": None if isnan(trial.dollars) else trial.dollars,
        "cost": rule.cost(trial),
        "seconds": trial.seconds,
        "labels": mistakes.by_agreement(trial),
        "accepted": mistakes.accepted(trial),
    }


def _with_frontiers(figures: dict[Trial, Json]) -> dict[Trial, Json]:
    rows = list(figures.values())
    marks = {"cost": "on_cost_frontier", "tokens": "on_token_frontier", "seconds": "on_latency_frontier"}
    for measure, mark in marks.items():
        positions = set(frontier([(each[measure], each["accuracy"]) for each in rows]))
        for position, row in enumerate(rows):
            row[mark] = position in positions
    return figures
