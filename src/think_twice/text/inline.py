"""Separate reasoning that a model wrote into the text of its reply."""

import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from think_twice.text.json_text import bare_json


class Format(NamedTuple):
    """How one family marks its reasoning, as regular expressions."""

    opener: str
    closer: str
    # Most chat templates put the opener in the prompt, so a closer alone is enough.
    needs_opener: bool = False


FORMATS = (
    Format("<think>", "</think>"),  # DeepSeek-R1, QwQ, Qwen3, GLM, Kimi K2, Phi-4, AM, Hunyuan
    Format("<thinking>", "</thinking>"),
    Format("<thought>", "</thought>"),  # EXAONE Deep
    Format("<mm:think>", "</mm:think>"),  # MiniMax-M3
    Format("<seed:think>", "</seed:think>"),  # Seed-OSS
    Format(r"\[THINK\]", r"\[/THINK\]"),  # Magistral
    Format("◁think▷", "◁/think▷"),  # earlier Kimi models
    Format(r"<\|open\|>think<\|sep\|>", r"<\|close\|>think<\|sep\|>"),  # Kimi K3
    Format(r"<\|channel>thought", r"<channel\|>"),  # Gemma 4
    Format(r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # Sky-T1, OpenThinker
    Format(  # gpt-oss
        r"<\|(?:start\|>assistant<\|)?channel\|>(?:analysis|commentary)(?:<\|message\|>)?",
        r"<\|(?:end\|><\|)?(?:start\|>assistant<\|)?channel\|>final"
        r"(?: ?<\|constrain\|>\w{1,20})?<\|message\|>",
    ),
    Format(r"\Aanalysis(?=(?:We|The|User|I|Need|Let|Okay|This)\b)", "assistantfinal"),  # gpt-oss, no tokens
    Format(r"\AHere(?: is|['’]s) my thought process:", r"Here(?: is|['’]s) my response:", True),  # Granite
)

# What some families put around the answer itself.
WRAPPERS = (
    ("<answer>", "</answer>"),
    ("<response>", "</response>"),
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
    ("<|open|>response<|sep|>", "<|close|>response<|sep|>"),
)
END_OF_TURN = ("<|return|>", "<|end|>", "<|close|>message<|sep|>", "<turn|>")

_PATTERNS = [(family, re.compile(family.opener), re.compile(family.closer)) for family in FORMATS]
_ANSWER_TAG = re.compile("</?answer>")
_FENCE = re.compile(r"```+|~~~+")
_AFTER_A_WORD = re.compile(r"(?:[^\W\d]|,) $|[(/]$")
_SENTENCE_GOES_ON = re.compile(r" [a-z(]|[.,;:)?!](?:\s|$)")
_PREAMBLE = re.compile(r"\S*+(?:(?<![:>])\s+)?")  # At most a stray token, or a word that introduces nothing.
_GEMMA_LABEL = re.compile(r"\Athought\n(?![a-z])")
_SIDE_BY_SIDE = 5  # Characters between two tags that are named together.
_NEARBY = 200  # Characters read around a tag; a bound keeps the work linear.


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
    """Split `text` at the tags of the family that appears first."""
    text = text.strip()
    present = (each for each in _PATTERNS if each[2].search(text) or each[1].search(text))
    families = [] if bare_json(text) else [tags for pattern in present if (tags := _tags(text, *pattern))]
    if not families:
        return Split(_GEMMA_LABEL.sub("", text), "", marked=False)

    visible: list[str] = []
    reasoning: list[str] = []
    position, inside = 0, False
    for tag in min(families, key=lambda tags: tags[0].start):
        before = text[position : tag.start]
        trailing = position > 0 and tag.end == len(text)
        if inside:
            reasoning.append(before)
        elif tag.opens or trailing or not before.strip():
            visible.append(before)
        else:  # A closer without an opener: all that came before it was still reasoning.
            reasoning += [*visible, before]
            visible = []
        position, inside = tag.end, tag.opens
    (reasoning if inside else visible).append(text[position:])
    return Split(_join(visible), _join(reasoning), marked=True)


def unwrap(text: str, *, after_reasoning: bool) -> str:
    """Remove the markers that enclose the whole of an answer."""
    if "<" not in text:
        return text
    for marker in END_OF_TURN if after_reasoning else ():
        text = text.removesuffix(marker).rstrip()
    # Twice, because a model that was shown <answer> tags may copy them inside its own.
    for opener, closer in WRAPPERS * 2:
        if not text.startswith(opener):
            continue
        inner = text.removeprefix(opener).removesuffix(closer)
        is_xml = opener == "<response>" and (not after_reasoning or inner.lstrip().startswith("<"))
        is_mention = not text.endswith(closer) and (closer in inner or _SENTENCE_GOES_ON.match(inner))
        has_siblings = closer in inner.partition(opener)[0] and opener in inner
        if not (is_xml or is_mention or has_siblings):
            text = inner.strip()
    return text


def without_stray_tags(text: str) -> str:
    """Remove the `<answer>` tags that a model copied from the re-ask. A reply about them stays whole."""
    tags = list(_ANSWER_TAG.finditer(text))
    if [tag[0] for tag in tags] not in (["<answer>"], ["</answer>"], ["<answer>", "</answer>"]):
        return text
    if bare_json(text) or len(_FENCE.findall(text, 0, tags[0].start())) % 2:
        return text
    before, after = text[: tags[0].start()].rpartition("\n")[2], text[tags[-1].end() :].partition("\n")[0]
    is_named = _is_quoted(before, after) or (before.strip() and after.strip(". "))
    if is_named or (len(tags) == 1 and _SENTENCE_GOES_ON.match(after)):
        return text
    return _ANSWER_TAG.sub("", text).strip() or text


def _tags(text: str, family: Format, opener: re.Pattern[str], closer: re.Pattern[str]) -> list[_Tag]:
    """The tags of one family that give the text structure, without those that it only talks about."""
    if family.needs_opener and not opener.match(text):
        return []
    found = [_Tag(*match.span(), True) for match in opener.finditer(text)]
    found += [_Tag(*match.span(), False) for match in closer.finditer(text)]
    found.sort()
    if family.needs_opener:  # Plain sentences: only the first pair can be trusted.
        return found[:2]
    tags = list(_structural(text, found))
    are_blocks = all(tag.opens for tag in tags[::2])
    if tags and are_blocks and not _PREAMBLE.fullmatch(text, 0, tags[0].start):
        return []  # Reasoning comes first, so these blocks are the answer's own, such as an example.
    if tags and tags[-1].opens:
        # An open block must end somewhere, so a doubtful closer is better than a lost answer.
        doubtful = (tag for tag in reversed(found) if not tag.opens and tag.start > tags[-1].start)
        last = next(doubtful, None)
        pads_its_tags = text.startswith(" ", tags[-1].end)
        if last and (pads_its_tags or not _is_only_named(text, last)):
            tags.append(last)
    return tags


def _structural(text: str, found: list[_Tag]) -> Iterator[_Tag]:
    fences = [match.start() for match in _FENCE.finditer(text)]
    position, inside, mentioned_opener = 0, False, -_NEARBY
    for index, tag in enumerate(found):
        if inside and tag.opens:
            continue
        before = text[max(position, tag.start - _NEARBY) : tag.start].rpartition("\n")[2]
        after = text[tag.end : tag.end + _NEARBY].partition("\n")[0]
        passed = bisect(fences, tag.start)
        if tag.start == 0:
            mention = False
        elif (passed - bisect(fences, position - 1)) % 2 and (len(fences) - passed) % 2:
            mention = True  # In a code block. Both sides count, since reasoning often abandons a fence.
        elif tag.opens:
            to_next = found[index + 1].start - tag.end if index + 1 < len(found) else _NEARBY
            mention = _mentions_opener(before, after, to_next)
        else:
            in_answer = position > 0 and not inside
            mention = _mentions_closer(before, after, tag.start - mentioned_opener, in_answer)
        if not mention:
            position, inside = tag.end, tag.opens
            yield tag
        elif tag.opens:
            mentioned_opener = tag.end


def _mentions_opener(before: str, after: str, to_next_tag: int) -> bool:
    if before.strip() and to_next_tag <= _SIDE_BY_SIDE:
        return True
    return _is_quoted(before, after) or _follows_a_word(before) or bool(_SENTENCE_GOES_ON.match(after))


def _mentions_closer(before: str, after: str, from_opener: int, in_answer: bool) -> bool:
    goes_on = bool(_SENTENCE_GOES_ON.match(after))
    if from_opener < len(before):  # This line has mentioned the opener.
        return from_opener <= _SIDE_BY_SIDE or goes_on or _is_quoted(before, after)
    if before.rstrip().endswith((".", "!", "?", "。")) and not after.startswith(("`", '"')):
        return False
    return _is_quoted(before, after) or (_follows_a_word(before) and (goes_on or in_answer))


def _follows_a_word(before: str) -> bool:
    return bool(_AFTER_A_WORD.search(before[-2:]))


def _is_quoted(before: str, after: str) -> bool:
    """Whether a line holds the tag in inline code or in a quoted string."""
    if before.count("`") % 2 and "`" in after:
        return True
    if before.count('"') % 2 and after.count('"') % 2:
        return True
    return before.endswith(("'", "“", "‘")) and after.startswith(("'", "”", "’"))


def _is_only_named(text: str, tag: _Tag) -> bool:
    before, after = text[max(0, tag.start - 2) : tag.start], text[tag.end : tag.end + 2]
    if _follows_a_word(before) and _SENTENCE_GOES_ON.match(after):
        return True
    return _is_quoted(before[-1:], after[:1])


def _join(parts: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, parts)))
