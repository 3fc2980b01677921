"""Separate reasoning that a model wrote into the text of its reply."""

import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from think_twice.text.families import Family, families_in
from think_twice.text.json_text import bare_json
from think_twice.text.layout import trimmed
from think_twice.text.mentions import (
    NEARBY,
    ends_with_a_word,
    fences_in,
    is_quoted,
    line_after,
    line_before,
    sentence_goes_on,
)
from think_twice.text.wrappers import without_box_tokens, without_end_tokens

_PREAMBLE = re.compile(r"\S*+(?:(?<![:>])\s+)?")  # At most a stray token, or a word that introduces nothing.
_GEMMA_LABEL = re.compile(r"\Athought\n(?![a-z])")
# A tag that is only mentioned follows a word or is quoted. This one can be neither.
_PLAIN_CLOSER = re.compile(r"""(?<![ (/])</think>[^`"'”’\n]*+(?:\n|\Z)""")
_SIDE_BY_SIDE = 5  # Characters between two tags that are named together, as in "<think> and </think>".


class Split(NamedTuple):
    visible: str
    reasoning: str
    marked: bool
    """Whether any tag showed where reasoning begins or ends."""


class _Tag(NamedTuple):
    start: int
    end: int
    opens: bool


def split_inline(text: str) -> Split:
    """Split `text` at the tags of the family that appears first, and remove the model's control tokens."""
    text = without_end_tokens(text)
    return _split_if_plain(text.strip()) or _split_with_care(text)


def _split_if_plain(text: str) -> Split | None:
    """A shortcut for the usual reply, whose only tags are a `</think>` and perhaps a leading `<think>`."""
    closer = text.find("</think>")
    if closer < 0 or not _PLAIN_CLOSER.match(text, closer) or text.startswith(("{", "[")):
        return None
    reasoning, _, answer = text.removeprefix("<think>").partition("</think>")
    if fences_in(reasoning) or families_in(reasoning) or families_in(answer):
        return None
    return Split(without_box_tokens(trimmed(answer)), reasoning.strip(), marked=True)


def _split_with_care(text: str) -> Split:
    stripped = text.strip()
    tags = _tags_of_first_family(stripped)
    if not tags:
        visible = _GEMMA_LABEL.sub("", trimmed(text))
        return Split(without_box_tokens(visible), "", marked=False)
    visible, reasoning = _split_at(tags, stripped)
    return Split(without_box_tokens(visible), reasoning, marked=True)


def _split_at(tags: list[_Tag], text: str) -> tuple[str, str]:
    """The visible text, and the reasoning."""
    visible: list[str] = []
    reasoning: list[str] = []
    position = 0
    is_inside = False
    for tag in tags:
        before = text[position : tag.start]
        is_trailing = position > 0 and tag.end == len(text)
        if is_inside:
            reasoning.append(before)
        elif tag.opens or is_trailing or not before.strip():
            visible.append(before)
        else:  # A closer without an opener: all that came before it was still reasoning.
            reasoning += [*visible, before]
            visible = []
        position = tag.end
        is_inside = tag.opens
    if is_inside:
        reasoning.append(text[position:])
    else:
        visible.append(text[position:])
    return _joined(visible), _joined(reasoning).strip()


def _joined(parts: list[str]) -> str:
    return "\n\n".join(filter(None, map(trimmed, parts)))


def _tags_of_first_family(text: str) -> list[_Tag]:
    present = families_in(text)
    if not present or bare_json(text):  # In JSON, a tag can only be part of a string.
        return []
    if len(present) == 1:
        return _tags(text, present[0])
    candidates = filter(None, (_tags(text, family) for family in present))
    return min(candidates, key=lambda tags: tags[0].start, default=[])


def _tags(text: str, family: Family) -> list[_Tag]:
    """The tags of one family that give the text structure, without those that it only talks about."""
    if family.needs_opener and not family.opener.match(text):
        return []
    openers = [_Tag(*match.span(), opens=True) for match in family.opener.finditer(text)]
    closers = [_Tag(*match.span(), opens=False) for match in family.closer.finditer(text)]
    found = sorted(openers + closers)
    if not found:
        return []
    if family.needs_opener:  # These tags are plain sentences, so only the first pair can be trusted.
        return found[:2]
    tags = list(_structural(text, found))
    if not tags:
        return []
    are_blocks = all(tag.opens for tag in tags[::2])
    if are_blocks and not _PREAMBLE.fullmatch(text, 0, tags[0].start):
        return []  # Reasoning comes first, so these blocks are the answer's own, such as an example.
    if tags[-1].opens and closers and _may_close(text, tags[-1], closers[-1]):
        tags.append(closers[-1])
    return tags


def _may_close(text: str, opener: _Tag, closer: _Tag) -> bool:
    """An open block must end somewhere, so a doubtful closer is better than a lost answer."""
    if closer.start < opener.start:
        return False
    if text.startswith(" ", opener.end):  # This model pads its tags, which makes them look like words.
        return True
    before = text[max(0, closer.start - 2) : closer.start]
    after = text[closer.end : closer.end + 2]
    is_a_word = ends_with_a_word(before) and sentence_goes_on(after)
    return not is_a_word and not is_quoted(before[-1:], after[:1])


def _structural(text: str, found: list[_Tag]) -> Iterator[_Tag]:
    fences = fences_in(text)
    position = 0
    is_inside = False
    end_of_mentioned_opener = -NEARBY
    for index, tag in enumerate(found):
        if is_inside and tag.opens:
            continue
        before = line_before(text, tag.start, earliest=position)
        after = line_after(text, tag.end)
        if tag.start == 0:
            is_mention = False
        elif fences and _is_in_a_code_block(tag, fences, position):
            is_mention = True
        elif tag.opens:
            to_next_tag = found[index + 1].start - tag.end if index + 1 < len(found) else NEARBY
            is_mention = _mentions_opener(before, after, to_next_tag)
        else:
            is_in_answer = position > 0 and not is_inside
            is_mention = _mentions_closer(before, after, tag.start - end_of_mentioned_opener, is_in_answer)
        if not is_mention:
            position = tag.end
            is_inside = tag.opens
            yield tag
        elif tag.opens:
            end_of_mentioned_opener = tag.end


def _is_in_a_code_block(tag: _Tag, fences: list[int], since: int) -> bool:
    """The fences on both sides count, because reasoning often leaves one open."""
    passed = bisect(fences, tag.start)
    before = passed - bisect(fences, since - 1)
    after = len(fences) - passed
    return before % 2 == 1 and after % 2 == 1


def _mentions_opener(before: str, after: str, to_next_tag: int) -> bool:
    if before.strip() and to_next_tag <= _SIDE_BY_SIDE:
        return True
    return is_quoted(before, after) or ends_with_a_word(before) or sentence_goes_on(after)


def _mentions_closer(before: str, after: str, from_opener: int, is_in_answer: bool) -> bool:
    if from_opener < len(before):  # This line has mentioned the opener.
        return from_opener <= _SIDE_BY_SIDE or sentence_goes_on(after) or is_quoted(before, after)
    if before.rstrip().endswith((".", "!", "?", "。")) and not after.startswith(("`", '"')):
        return False
    if is_quoted(before, after):
        return True
    return ends_with_a_word(before) and (sentence_goes_on(after) or is_in_answer)
