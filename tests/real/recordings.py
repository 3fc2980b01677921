"""Play recorded replies through the public API."""

from collections import defaultdict
from statistics import fmean

from think_twice import NoAnswerError, with_think_twice
from think_twice.testing import ScriptedModel


class Replay:
    """Call it with a case, for the record of a run whose replies are `script(case, round, chain, role)`."""

    def __init__(self, script, reading=None, **options):
        self.script, self.reading, self.case = script, reading, None
        models = {name: self._model() for name, value in options.items() if value is ScriptedModel}
        self.runnable = with_think_twice(self._model(), **options | models)

    def __call__(self, case):
        self.case = case
        try:
            return self.runnable.invoke("Q").response_metadata["think_twice"]
        except NoAnswerError as error:
            return error.record

    def _model(self):
        def line(prompt):
            place = prompt[-1].response_metadata.get("sample", {})
            return self.script(self.case, place.get("round", 1), place.get("chain") or 1, place.get("role"))

        return ScriptedModel(
            line, reading=lambda text: self.reading(self.case, text) if self.reading else text
        )


def publishers_value(replies, text):
    """A reader that is always right."""
    return next(str(each["value"]) for each in replies if each["text"].strip() == text)


def percent(values):
    return round(100 * fmean(values), 1)


def by_label(records, grades):
    """How often each label's answers are right, and its share of all."""
    found = defaultdict(list)
    for record, grade in zip(records, grades, strict=True):
        found[record["agreement"]].append(grade)
    return {
        label: {"right": percent(each), "share": round(100 * len(each) / len(grades), 1)}
        for label, each in sorted(found.items())
    }
