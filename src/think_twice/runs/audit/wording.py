"""Find a key's value as the reply wrote it. A key is spelled for comparing, so `0.5` is `1/2` there."""

import re
from collections.abc import Iterator
from functools import lru_cache

from think_twice.text.boxes import boxes_in
from think_twice.text.code import code_key, split_code, without_fence_margin
from think_twice.text.spelling import spell, spell_without_words

_WORD = re.compile(r"[^\s\u3040-\u30ff\u4e00-\u9fff：，。]+|\S")  # In some scripts, words run together.
_PIECE_OF_A_KEY = re.compile(r"\w+|\S")
_MOST_WORDS_DROPPED = 3  # From a key, as in "5 square metres".
_EMPHASIS = "*`"  # An underscore may belong to a name.
_ENCLOSING = _EMPHASIS + "\"'“”‘’«»()[]"
_PUNCTUATION = ".,;:!?。"
_ABBREVIATION = re.compile(r"(?:[^\W\d]\.){2,}")


def as_the_reply_wrote(key: str, reply: str) -> str:
    """The key itself, if it is an option's letter or the reply only implies it."""
    _, blocks = split_code(without_fence_margin(reply))
    for block in blocks:
        if code_key(block).strip() == key:
            return block.code

    # A reply that is only a value is read anew, as a spreadsheet takes the key `1/2` for a date.
    if bare := spell_without_words(reply):
        key = bare.key
    value = spell(key)
    if value is None or value.form == "option":
        return key
    for text in _candidates(key, reply):
        if _key_of(text) == key:
            return text
    inside_a_word = re.findall(rf"(?<!\w){re.escape(key)}(?!\w)", reply, re.I)  # As in "Lyon/Paris".
    return str(inside_a_word[-1]) if inside_a_word else key


def _candidates(key: str, reply: str) -> Iterator[str]:
    """The later ones come first, as a reply closes with its answer."""
    yield from _trimmed(reply)
    yield from reversed([box.content for box in boxes_in(reply)])

    reply = _without_boxes(reply)  # A unit may follow its box.
    pieces = _PIECE_OF_A_KEY.findall(key.casefold())
    is_a_figure = any(map(str.isdigit, key.split()[0]))
    words = list(_WORD.finditer(reply))
    for at in reversed(range(len(words))):
        first = words[at]
        may_open_it = pieces[0] in first[0].casefold() or (is_a_figure and any(map(str.isdigit, first[0])))
        if may_open_it:
            for last in words[at : at + len(pieces) + _MOST_WORDS_DROPPED]:
                yield from _trimmed(reply[first.start() : last.end()])


def _trimmed(text: str) -> Iterator[str]:
    """The barest form comes first. A bracket or a quote may belong to the value."""
    for marks in (_ENCLOSING, _EMPHASIS):
        bare = text.lstrip(marks).rstrip(marks + _PUNCTUATION)
        yield f"{bare}." if _ABBREVIATION.fullmatch(f"{bare}.") else bare
    yield text


def _without_boxes(reply: str) -> str:
    for box in reversed(list(boxes_in(reply))):
        before = reply[: box.start].removesuffix("$").removesuffix("\\(")
        after = reply[box.end :].removeprefix("$").removeprefix("\\)")
        reply = f"{before}{box.content or ''}{after}"
    return reply


@lru_cache(maxsize=4096)  # A long calculation repeats its figures.
def _key_of(text: str) -> str | None:
    value = None if "\\boxed" in text else spell(text)
    return value.key if value else None
