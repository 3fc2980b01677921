"""The kinds of answer. Each gives a reply its key once, and says whether two replies agree."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from think_twice.conclusions.answers import bare_key, is_same_sort, label_key, plain_text, sure_key
from think_twice.core.options import Agree, key_paths
from think_twice.core.records import WorkingRound, compared_text
from think_twice.core.waiting import Waiting, at_hand, call
from think_twice.engine.job import Job
from think_twice.engine.reader import read
from think_twice.engine.replies import escaped
from think_twice.rules.fields import named_fields, object_key
from think_twice.text.code import split_code
from think_twice.text.grounding import is_drawn_from
from think_twice.text.json_text import bare_json, canonical_json, is_same_shape, object_in

_LONGEST_REMARK = 140  # Characters. A weak reader may find an answer in a remark, but remarks are short.


class Text:
    """Any reply, by sure rules or else by the reader. An object compares field by field."""

    compares_for_free = True
    """Whether it costs nothing to compare two replies that have their keys."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def give_key(self, new: WorkingRound) -> Waiting[None]:
        """As far as no model is needed."""
        text = compared_text(new)
        if ("{" in text or "[" in text) and (value := object_in(text)) is not None:
            _set_key(new, object_key(value), "too long")
        else:
            new["key"] = text if "validated" in new else sure_key(text)
        return at_hand(None)

    def agree(self, earlier: WorkingRound, new: WorkingRound) -> Waiting[bool | None]:
        """`None` if they cannot be compared."""
        if (earlier["key"] is None or new["key"] is None) and _is_same_text(earlier, new):
            return True
        yield from self.read(new)
        if new.get("no_key") in (None, "no answer"):  # Otherwise no reading of the other would help.
            yield from self.read(earlier)
        if earlier.get("no_key") == "misread" and (sure := _sure_key_of(new)) is not None:
            # A sure value that the earlier reply never mentions cannot be its answer.
            return None if is_drawn_from(sure, earlier["answer"] or "") else False
        if earlier["key"] is None or new["key"] is None or earlier["key"].startswith(f"{new['key']} "):
            return None  # The last is `5` after `5 km`.
        return earlier["key"] == new["key"]

    def read(self, round_: WorkingRound) -> Waiting[None]:
        if round_["key"] is None and "no_key" not in round_:
            yield from read(round_, self.job)

    def is_whole(self, new: WorkingRound, standing: WorkingRound) -> bool:
        """Whether a re-asked reply could stand in for the one that the model was shown."""
        text, before = new["answer"] or "", standing["answer"] or ""
        if (value := object_in(before)) is not None:  # The user's program may parse it.
            blocks = split_code(text)[1] if bare_json(before) is None else ()
            found = [object_in(text), *(bare_json(block.code) for block in blocks if new["key"] is not None)]
            return "validated" in new or any(is_same_shape(value, each) for each in found)
        if (sure := _sure_key_of(new)) is not None:
            is_alike = is_same_sort(before, standing["key"], text, sure)
            if is_alike or len(text) <= _LONGEST_REMARK:
                return is_alike
        if new.get("no_key") == "no answer" and standing.get("no_key") in (None, "too long"):
            return False
        is_rival = new["key"] is not None and standing["key"] is not None and len(text) > _LONGEST_REMARK
        return (is_rival or 2 * len(text) >= len(before)) and ("```" in text or "```" not in before)


class Declared(Text):
    """By the user's `key` or `labels`. A reply in which they find nothing abstains."""

    def give_key(self, new: WorkingRound) -> Waiting[None]:
        options, text = self.job.options, compared_text(new)

        def by_function() -> Waiting[list[str | None]]:
            return [_as_text((yield from call(function, text)))]

        if callable(function := options["key"]):
            (key,) = yield from self.job.consult(f"{new['place']}/key", text, by_function)
        elif options["labels"]:
            key = label_key(text, options["labels"])
        else:
            key = named_fields(key_paths(options), object_in(text))
        _set_key(new, key, "no answer")

    def agree(self, earlier: WorkingRound, new: WorkingRound) -> Waiting[bool | None]:
        return at_hand(None if earlier["key"] is None or new["key"] is None else earlier["key"] == new["key"])

    def is_whole(self, new: WorkingRound, standing: WorkingRound) -> bool:
        return new["key"] is not None or standing["key"] is None


class Judged(Text):
    """By the user's `agree`. The key is only shown."""

    compares_for_free = False

    def __init__(self, job: Job, agree: Agree) -> None:
        super().__init__(job)
        self._agree = agree

    def give_key(self, new: WorkingRound) -> Waiting[None]:
        new["key"] = sure_key(compared_text(new))
        return at_hand(None)

    def agree(self, earlier: WorkingRound, new: WorkingRound) -> Waiting[bool | None]:
        texts = compared_text(earlier), compared_text(new)

        def verdict() -> Waiting[list[bool]]:
            return [bool((yield from call(self._agree, *texts)))]

        (agrees,) = yield from self.job.consult(f"{new['place']}/agree", texts, verdict)
        return agrees


def kind_of(job: Job) -> Text:
    if agree := job.options["agree"]:
        return Judged(job, agree)
    return Declared(job) if job.options["key"] or job.options["labels"] else Text(job)


def first_to_agree(kind: Text, earlier: Sequence[WorkingRound], new: WorkingRound) -> Waiting[int | None]:
    """The index of the first of `earlier` that `new` agrees with."""
    for index, each in enumerate(earlier):
        if (yield from kind.agree(each, new)):
            return index
    return None


def _sure_key_of(round_: WorkingRound) -> str | None:
    return None if "reader" in round_ else round_["key"]


def _set_key(round_: WorkingRound, key: str | None, otherwise: Any) -> None:
    round_["key"] = escaped(key)
    if key is None:
        round_["no_key"] = otherwise


def _is_same_text(a: WorkingRound, b: WorkingRound) -> bool:
    """Apart from layout or, in a bare value, spelling."""
    first, second = compared_text(a), compared_text(b)
    if not (first and second):  # Pictures.
        return False
    if first == second or plain_text(first) == plain_text(second):
        return True
    return (key := a["key"] or bare_key(first)) is not None and key == (b["key"] or bare_key(second))


def _as_text(key: Any) -> str | None:
    """Keys are text, like the built-in ones. As JSON, `true` does not equal `1`, but `1.0` does."""
    try:
        value = to_jsonable_python(sorted(key) if isinstance(key, set | frozenset) else key)
    except ValueError:
        raise TypeError(f"key must return a JSON value or None, got {type(key).__name__}.") from None
    return value if value is None or isinstance(value, str) else canonical_json(value)
