"""Where a setting's mistakes are: under which agreement, among the accepted answers, and in which labels."""

from collections import Counter, defaultdict
from typing import get_args

from think_twice.conclusions.answers import same_answer
from think_twice.core.records import Agreement
from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.analysis.statistics import exact_interval
from think_twice.evaluation.analysis.trials import Trial
from think_twice.evaluation.datasets.questions import Question
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.results import stored_key
from think_twice.runs.labels import find_label


def by_agreement(trial: Trial) -> Json:
    """Of all answers, the share that has each agreement, and the share that has it and is wrong."""

    def figures(agreement: Agreement) -> Json | None:
        share = trial.share(lambda each: each.agreement == agreement)
        wrong = trial.share(lambda each: each.agreement == agreement and not each.is_correct)
        return {"share": share, "accuracy": 1 - wrong / share, "wrong": wrong} if share else None

    found = {agreement: figures(agreement) for agreement in get_args(Agreement)}
    return {agreement: each for agreement, each in found.items() if each}


def accepted(trial: Trial) -> Json:
    """The share of answers that nobody is asked to check, and the share of those that is wrong."""
    share = trial.share(lambda each: each.is_accepted)
    if not share:
        return {"share": 0, "wrong": None, "low": None, "high": None}
    wrong = trial.share(lambda each: each.is_accepted and not each.is_correct)
    low, high = exact_interval(wrong * len(trial.weights), share * len(trial.weights))
    return {"share": share, "wrong": wrong / share, "low": low, "high": high}


def by_label(trial: Trial, folder: RunFolder) -> Json | None:
    """For each right label, the questions that got each label. With several samples, they count in part."""
    labels = list(folder.plan["settings"].get("labels", ()))
    right_labels = {(each.benchmark, each.id): _right_label(each, labels) for each in folder.questions()}
    if not labels or any(right_labels[question] is None for question in trial.weights):
        return None  # The user's own grader may take anything for a right answer.

    label_of = {stored_key(label): label for label in labels}
    given: dict[str | None, dict[str | None, float]] = {label: defaultdict(float) for label in labels}
    for question in trial.weights:
        endings = trial.expectations[question].endings
        for ending, count in Counter(endings).items():
            label = label_of.get(ending.key)
            # A question may have several right labels.
            right = label if ending.is_correct and label else right_labels[question]
            given[right][label] += count / len(endings)

    def figures(label: str) -> Json:
        hits = given[label].get(label, 0)
        questions = sum(given[label].values())
        answers = sum(row.get(label, 0) for row in given.values())
        return {
            "questions": questions,
            "precision": hits / answers if answers else None,
            "recall": hits / questions if questions else None,
            "given": {each: given[label].get(each, 0) for each in labels},
            "no_label": given[label].get(None, 0),
        }

    return {label: figures(label) for label in labels}


def _right_label(question: Question, labels: list[str]) -> str | None:
    for answer in (question.answer, *question.alternatives):
        if label := find_label(answer, labels):
            return label
    return next((label for label in labels if same_answer(question.answer, label)), None)
