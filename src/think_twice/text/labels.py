"""Find which of the user's labels a reply gives."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache

from think_twice.text.notation import plain_forms
from think_twice.text.words import UNSPACED, caseless

_ROOM_FOR_MARKUP = 60  # Characters around a label.

_MARKER = re.compile(r"(?<![a-z\d])(?<![a-z\d]_)label[*_`\"']{0,3} ?[:：]", re.I)
_PLURAL_MARKER = re.compile(r"\W{0,4}labels\W{0,3}[:：]", re.I)
_INTRODUCTION = re.compile(r"[^:：\n]{1,30}[:：]|(?i:the \w+ is) ")
_BULLET = re.compile(r"(?:[-•>]|#+|\d{1,2}[.)]) +")
_MARKUP = re.compile(
    r"</?[a-z]{1,12}>|\\[a-z]{1,12}\{"
    r"|[*_`\"'$\\{}()\[\]“”„‘‚«»‹›「」『』【】《》〈〉〔〕]"
    r"|[.!。।](?!\w)|(?<=[^\W\d])-(?=[^\W\d])"
)
# Where a label may end: before another label, or before a note.
_ASIDE = r" ?\([^()]{1,40}\)"
_JOINER = r"[\s(]*(?:[/&+]|\b(?:and/or|and|or)\b)\s*"
_COMMA = r"[,;|、，；]\s*(?:(?:and|or) )?"
_NOTE = r"[.!:][*_`\"']{0,3}\s|[。（—]|\s[-–(\[]|\s(?:because|since)\b"
_BOUNDARY = re.compile(rf"(?:{_ASIDE})?(?:(?P<joiner>{_JOINER})|(?P<comma>{_COMMA}))|{_NOTE}|\Z")


def labels_stated(reply: str, labels: Sequence[str]) -> list[str]:
    """The labels that follow `Label:` or, if the reply has no such mark, that have a line to themselves."""
    index = _index_of(tuple(labels))
    lines = reply.splitlines()
    stated: set[str] = set()
    if any(map(_has_a_marker, set(lines))):
        for text in _marked_texts(lines, index):
            stated.update(index.labels_opening(text))
    else:
        for line in set(lines):
            stated.update(index.labels_filling(_without_prefix(_PLURAL_MARKER, line)))
    return [label for label in dict.fromkeys(labels) if label in stated]


def label_copied(copy: str, reply: str, labels: Sequence[str]) -> str | None:
    """The label that the reader picked, if the reply names it."""
    index = _index_of(tuple(labels))
    copy = copy.strip()
    label = index.find(copy) or index.find(_without_prefix(_INTRODUCTION, copy))
    return label if label is not None and _is_named(label, reply, labels) else None


def _exact(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _without_emphasis(text: str) -> str:
    return _exact(text).strip("*_`\"'. ")


def _without_markup(text: str) -> str:
    return "".join(_MARKUP.sub("", plain_forms(_exact(text))).split())


def _without_markup_or_case(text: str) -> str:
    return caseless(_without_markup(text))


# The strictest comes first, so that `A` and `a` can both be labels.
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    _exact,
    _without_emphasis,
    _without_markup,
    _without_markup_or_case,
)


class _Index:
    """The labels, under each way to spell them."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.longest = max(map(len, labels), default=0) + _ROOM_FOR_MARKUP
        self.tables: list[dict[str, set[str]]] = []
        for spelling in _SPELLINGS:
            table: dict[str, set[str]] = {}
            for label in labels:
                table.setdefault(spelling(label), set()).add(label)
            table.pop("", None)
            self.tables.append(table)

    def find(self, text: str) -> str | None:
        """The one label that is all of `text`."""
        text = text.strip()
        if len(text) > self.longest:
            return None
        for written in dict.fromkeys([text, _without_prefix(_BULLET, text)]):
            for spelling, table in zip(_SPELLINGS, self.tables, strict=True):
                found = table.get(spelling(written), set())
                if len(found) == 1:
                    return next(iter(found))
        return None

    def labels_opening(self, text: str) -> list[str]:
        """The label that opens `text`, and a second one that is joined to it. A note may follow."""
        label, boundary = self._first(text)
        if label is None or boundary is None:
            return []
        if not (boundary["joiner"] or boundary["comma"]):
            return [label]
        second, _ = self._first(text[boundary.end() :])
        if second is not None:
            return [label, second]
        return [] if boundary["joiner"] else [label]  # As in "billing or something else".

    def labels_filling(self, line: str) -> list[str]:
        """The label, or the list of labels, that is all of `line`."""
        if (label := self.find(line)) is not None:
            return [label]
        if len(line) > 2 * self.longest:
            return []
        listed = self.labels_opening(line)
        return listed if len(set(listed)) > 1 else []

    def _first(self, text: str) -> tuple[str | None, re.Match[str] | None]:
        """The longest label that opens `text`, and the boundary after it."""
        for boundary in reversed(list(_BOUNDARY.finditer(text[: self.longest + 1]))):
            label = self.find(text[: boundary.start()])
            if label is not None:
                return label, boundary
        return None, None


@lru_cache(maxsize=16)  # A batch asks about the same labels for every row.
def _index_of(labels: tuple[str, ...]) -> _Index:
    return _Index(labels)


def _has_a_marker(line: str) -> bool:
    return "label" in line.lower() and bool(_MARKER.search(line))  # The first is many times quicker.


def _marked_texts(lines: list[str], index: _Index) -> set[str]:
    """What follows each marker: the rest of its line or, if that is empty, the labels on the next lines."""
    texts: set[str] = set()
    is_awaited = False
    for line in lines:
        if _has_a_marker(line):
            _, *marked = _MARKER.split(line)
            texts.update(text.strip()[: 2 * index.longest] for text in marked)
            is_awaited = not marked[-1].strip("*_` ")
        elif is_awaited and line.strip("` "):
            texts.add(line.strip()[: 2 * index.longest])
            is_awaited = index.find(line) is not None
    return texts


def _without_prefix(prefix: re.Pattern[str], text: str) -> str:
    found = prefix.match(text)
    return text[found.end() :] if found else text


def _is_named(label: str, reply: str, labels: Sequence[str]) -> bool:
    """Whether the reply has the label as whole words, and not only inside a longer label."""
    if len(label) == 1 and label.isascii():  # "a" and "I" are also words.
        return bool(_whole_words(label).search(reply))
    said = _as_words(reply)
    name = _as_words(label)
    for other in map(_as_words, labels):
        if name in other and name != other:
            said = _whole_words(other).sub(" ", said)
    return bool(_whole_words(name).search(said))


def _as_words(text: str) -> str:
    return " ".join(re.sub(r"[*_`]|(?<=\w)-(?=\w)", " ", caseless(plain_forms(text))).split()) or text


def _whole_words(name: str) -> re.Pattern[str]:
    # Korean has spaces, but joins its particles to the word before them.
    letter = rf"[^\W{UNSPACED}\uac00-\ud7a3]"
    opening = rf"(?<!{letter})" if re.match(letter, name) else ""
    closing = rf"(?!{letter}|[+#])" if re.match(letter, name[-1:]) else ""
    return re.compile(opening + re.escape(name) + closing)
