"""Give a reply its one reading. The first of these that fits gives it:

1. what the user declared: a `key`, labels or a schema
2. a rule: the reply is a bare value, closes with a marked one, or has one block of JSON or code
3. the reader, a short model call that copies the answer out
"""

from collections.abc import Sequence

from think_twice.core.options import Agree, key_paths
from think_twice.core.waiting import Waiting
from think_twice.engine.consulting import users_agreement, users_key
from think_twice.engine.job import Job
from think_twice.engine.reader import GIVES_NO_ANSWER, IS_LONG, ask_reader
from think_twice.engine.storable import storable
from think_twice.rules.conversation import listed
from think_twice.rules.course import Course
from think_twice.rules.fields import named_fields, object_key
from think_twice.rules.rounds import (
    MISREAD,
    UNREAD,
    Reading,
    ReadingSource,
    StoredRound,
    compared_text,
    is_blind,
    key_of,
)
from think_twice.text.json_text import object_in
from think_twice.text.labels import label_copied, labels_stated
from think_twice.text.layout import plain_text
from think_twice.text.options import as_option_letter
from think_twice.text.values import (
    Value,
    is_long,
    says_only,
    value_by_rule,
    value_copied,
    value_of_bare_words,
)

_WHICH_LABEL = "Which one of these labels does the reply choose? "


def with_reading(new: StoredRound, course: Course, job: Job, *, may_pay: bool = True) -> Waiting[StoredRound]:
    """`course` holds the rounds before it. Without `may_pay`, a reply that needs the reader is `unread`."""
    options = job.options
    if options["labels"]:
        return (yield from _with_label(new, list(options["labels"]), job))
    if options["key"]:
        return {**new, "reading": (yield from _by_key(new, job))}

    reading = _by_rule(new, course, job)
    if options["agree"]:
        # The user's function compares whole replies, so there is nothing for the reader to copy out.
        like = yield from _likeness(options["agree"], new, course, job)
        reading = reading or {"kind": "long", "source": "reader", "key": None}
        return {**new, "reading": {**reading, "like": like}}
    if reading or not may_pay:
        return {**new, "reading": reading or UNREAD}
    return (yield from _with_readers_reading(new, job))


def reading_of_copy(copy: str | None, reply: str) -> Reading:
    """What the reader's words mean. A value that is not drawn from the reply was made up."""
    if not copy:
        return UNREAD
    if GIVES_NO_ANSWER in copy:
        return {"kind": "no answer", "source": "reader", "key": None}
    if IS_LONG in copy or is_long(copy, reply):
        return {"kind": "long", "source": "reader", "key": None}
    value = value_copied(copy, reply)
    return _reading_of_value(value, "reader") if value else MISREAD


def remember(round_: StoredRound, job: Job) -> None:
    """Note what the reader made of this text. After a failed call, the same text is worth another try."""
    if "reader" in round_ and "error" not in round_["reader"] and "reading" in round_:
        job.readings[plain_text(compared_text(round_))] = round_["reading"]


def _with_label(new: StoredRound, labels: Sequence[str], job: Job) -> Waiting[StoredRound]:
    text = compared_text(new)
    stated = labels_stated(text, labels)
    if stated:
        return {**new, "reading": declared(stated[0] if len(stated) == 1 else None, text)}

    named = [label for label in labels if label_copied(label, text, labels) == label]
    if not named or job.models.reader is None:
        return {**new, "reading": declared(None, text)}
    if known := job.readings.get(plain_text(text)):
        return {**new, "reading": known}
    found = yield from ask_reader(_WHICH_LABEL + listed(named), new, job)
    label = label_copied(found["reading"], text, labels) if found["reading"] else None
    return {**new, "reading": declared(label, text), "reader": found["cost"]}


def _by_key(new: StoredRound, job: Job) -> Waiting[Reading]:
    text = compared_text(new)
    key = job.options["key"]
    if callable(key):
        return declared((yield from users_key(key, new, job)), text)
    return declared(named_fields(key_paths(job.options), object_in(text)), text)


def declared(key: str | None, text: str) -> Reading:
    reading: Reading = {
        "kind": "no answer" if key is None else "value",
        "source": "declaration",
        "key": storable(key),
    }
    # The user has said what an answer is, so the only form to keep is JSON that their program may parse.
    return reading if object_in(text) is None else {**reading, "form": "json"}


def _by_rule(new: StoredRound, course: Course, job: Job) -> Reading | None:
    text = compared_text(new)
    if not text:  # A picture.
        return {"kind": "long", "source": "rule", "key": None}
    if new.get("form") == "object":
        return _reading_of_object(text, "declaration")

    value = value_by_rule(text, job.question_text if "```" in text else "")
    if value is None:
        value = _bare_words(new, course, job)
    if value is None:
        return None
    if value.form == "json" and object_in(text) is not None:
        return _reading_of_object(text, "rule")
    return _reading_of_value(value, "rule")


def _bare_words(new: StoredRound, course: Course, job: Job) -> Value | None:
    """A blind word or two is an answer. After a re-ask, "Correct." may be a remark, so the reader decides.

    Neither is the reader needed for a reply that only says what an earlier one was read as.
    """
    text = compared_text(new)
    is_re_asked = course.shown is not None and not is_blind(new)
    value = None if is_re_asked else value_of_bare_words(text)
    if value is not None:
        return value_of_bare_words(as_option_letter(text, job.question_text))
    return says_only(text, set(map(key_of, course.rounds))) if course.judged else None


def _reading_of_object(text: str, source: ReadingSource) -> Reading:
    """Long text in an object is not compared, so an object that holds nothing else is an essay."""
    found = object_in(text)
    key = text if found is None else object_key(found)  # A schema may also ask for a bare string or number.
    return {
        "kind": "long" if key is None else "value",
        "source": source,
        "key": storable(key),
        "form": "json",
    }


def _reading_of_value(value: Value, source: ReadingSource) -> Reading:
    # "Answer: [1, 2]" is no JSON for a program to parse, so it must not replace a reply that is.
    form = "formula" if value.form == "json" else value.form
    return {"kind": "value", "source": source, "key": value.key, "form": form}


def _with_readers_reading(new: StoredRound, job: Job) -> Waiting[StoredRound]:
    text = compared_text(new)
    if known := job.readings.get(plain_text(text)):
        return {**new, "reading": known}
    if job.models.reader is None:
        return {**new, "reading": UNREAD}
    found = yield from ask_reader(job.request_as_sent() or "", new, job)
    copy = found["reading"] and as_option_letter(found["reading"], job.question_text)
    return {**new, "reading": reading_of_copy(copy, text), "reader": found["cost"]}


def _likeness(agree: Agree, new: StoredRound, course: Course, job: Job) -> Waiting[str]:
    """The name that `new` shares with the replies that `agree` finds equal to it.

    Each comparison may be a paid call. So only the standing answer and the independent ones are tried.
    """
    candidates = [course.answer, *filter(is_blind, course.rounds)]
    tried = set[str]()
    for earlier in candidates:
        like = earlier["reading"].get("like") if earlier and "reading" in earlier else None
        if earlier is None or like is None or like in tried:
            continue
        tried.add(like)
        if (yield from users_agreement(agree, earlier, new, job)):
            return like
    return new["log_name"]
