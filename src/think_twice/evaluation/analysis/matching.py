"""Check that several runs asked the same questions in the same way, and pair their questions up."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from think_twice.evaluation.datasets.questions import Question
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.results import QuestionId
from think_twice.text.excerpts import shortened

_MOST_SHOWN = 80  # Characters.
_MUST_MATCH = {
    "labels": "labels",
    "schema": "schemas",
    "key": "keys",
    "system": "system prompts",
    "template": "re-ask templates",
    "functions": "functions",
}

_Content = tuple[str, str, int]
"""What a question asks, its right answer, and how many such questions came before it."""


def common_questions(folders: Sequence[RunFolder]) -> list[list[QuestionId]]:
    """For each question that all of them have, its id in each. A row's id may differ in a shorter file."""
    for index, folder in enumerate(folders):
        for earlier in folders[:index]:
            if folder.path.samefile(earlier.path):
                raise ValueError(f"{folder.path} is given twice.")
    for folder in folders[1:]:
        _refuse_other_set_up(folders[0], folder)

    contents = list(map(_by_content, folders))
    largest = max(contents, key=len)
    for folder, own in zip(folders, contents, strict=True):
        for content, question in own.items():
            if content not in largest:
                raise _difference(folder, question, folders[contents.index(largest)])
    return [
        [(own[content].benchmark, own[content].id) for own in contents]
        for content in contents[0]
        if all(content in own for own in contents)
    ]


def _refuse_other_set_up(first: RunFolder, other: RunFolder) -> None:
    for name, plural in _MUST_MATCH.items():
        ours, theirs = (each.plan["settings"].get(name) for each in (first, other))
        # The order of labels or of a schema's fields is part of the prompt.
        if json.dumps(ours) != json.dumps(theirs):
            raise _refusal(first, other, f"their {plural} differ", ours, theirs)
    if first.plan["grader"] != other.plan["grader"]:
        raise _refusal(first, other, "their graders differ", first.plan["grader"], other.plan["grader"])


def _by_content(folder: RunFolder) -> dict[_Content, Question]:
    seen = Counter[tuple[str, str]]()
    found = {}
    for question in folder.questions():
        content = (_asked(question), json.dumps([question.answer, question.alternatives]))
        found[*content, seen[content]] = question
        seen[content] += 1
    return found


def _asked(question: Question) -> str:
    return json.dumps([question.earlier, question.prompt])


def _difference(folder: RunFolder, question: Question, largest: RunFolder) -> ValueError:
    """Names why `largest` lacks this question of `folder`."""
    others = largest.questions()
    for other in others:
        if _asked(other) == _asked(question) and other.answer != question.answer:
            what = f"the right answers to question {question.id} differ"
            return _refusal(folder, largest, what, question.answer, other.answer)
    for other in others:
        if other.id == question.id and other.template != question.template:
            return _refusal(folder, largest, "their prompts differ", question.template, other.template)
    what = f"their questions differ. Only the first has question {question.id}, {_shown(question.prompt)}"
    return ValueError(f"{folder.path} and {largest.path} cannot be compared: {what}.")


def _refusal(first: RunFolder, other: RunFolder, what: str, ours: object, theirs: object) -> ValueError:
    ours_shown, theirs_shown = _from_the_difference(repr(ours), repr(theirs))
    return ValueError(
        f"{first.path} and {other.path} cannot be compared: {what}. "
        f"The first has {ours_shown}, and the second {theirs_shown}."
    )


def _from_the_difference(ours: str, theirs: str) -> list[str]:
    """Two long texts may differ only in a part that shortening would leave out."""
    differing = (index for index, pair in enumerate(zip_longest(ours, theirs)) if pair[0] != pair[1])
    shared = next(differing, 0)
    start = shared - _MOST_SHOWN // 4 if shared > _MOST_SHOWN // 2 else 0
    end = start + _MOST_SHOWN
    return [f"{'…' * (start > 0)}{text[start:end]}{'…' * (len(text) > end)}" for text in (ours, theirs)]


def _shown(text: str) -> str:
    return repr(shortened(text, _MOST_SHOWN))
