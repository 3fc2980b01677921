"""Remove the tags and tokens that a model puts around its answer. A reply about them stays whole."""

import re

from think_twice.text.families import BOX_TOKENS, END_OF_TURN, WRAPPERS
from think_twice.text.json_text import bare_json
from think_twice.text.layout import trimmed
from think_twice.text.mentions import FENCE, is_quoted, line_after, line_before, sentence_goes_on

_ANSWER_TAG = re.compile("</?answer>")
_STRAY_TAGS = (["<answer>"], ["</answer>"], ["<answer>", "</answer>"])
_INTRODUCES = re.compile(r"(?:[^\W\d]|[,:=]) \Z")
_MOST_END_TOKENS = 4


def unwrap(text: str, *, after_reasoning: bool) -> str:
    """Remove the markers that enclose the whole of an answer."""
    if "<" not in text:
        return text
    # Twice, because a model that was shown <answer> tags may copy them inside its own.
    for opener, closer in WRAPPERS * 2:
        if not text.lstrip().startswith(opener):
            continue
        inner = text.lstrip().removeprefix(opener).removesuffix(closer)
        is_xml = opener == "<response>" and (not after_reasoning or inner.lstrip().startswith("<"))
        is_mention = not text.endswith(closer) and (closer in inner or sentence_goes_on(inner))
        has_siblings = closer in inner.partition(opener)[0] and opener in inner
        if not (is_xml or is_mention or has_siblings):
            text = trimmed(inner)
    return text


def without_end_tokens(text: str) -> str:
    """Remove the end-of-turn tokens that a server left at the end of a reply."""
    for _ in range(_MOST_END_TOKENS):
        text = text.rstrip()
        if not text.endswith(END_OF_TURN):
            break
        token = next(filter(text.endswith, END_OF_TURN))
        before = text.removesuffix(token)
        is_named = bool(_INTRODUCES.search(before[-2:]))  # As in "Gemma stops at <eos>".
        closes_html = token == "</s>" and "<s>" in before
        if is_named or closes_html or not before.strip():
            break
        text = before
    return text


def without_box_tokens(text: str) -> str:
    """Remove GLM's box tokens, and keep what is between them."""
    if "<|begin_of_box|>" not in text:
        return text

    def content(box: re.Match[str]) -> str:
        is_named = is_quoted(line_before(text, box.start()), line_after(text, box.end()))
        are_listed = (
            box[1].startswith((" ", ",", "`")) and box[1].endswith((" ", "`")) and "```" not in box[1]
        )
        return box[0] if is_named or are_listed else box[1]

    return BOX_TOKENS.sub(content, text)


def without_stray_tags(text: str) -> str:
    """Remove the `<answer>` tags that a model copied from the re-ask."""
    tags = list(_ANSWER_TAG.finditer(text))
    if [tag[0] for tag in tags] not in _STRAY_TAGS:
        return text
    is_in_a_code_block = len(FENCE.findall(text, 0, tags[0].start())) % 2 == 1
    if is_in_a_code_block or bare_json(text):
        return text
    before = line_before(text, tags[0].start())
    after = line_after(text, tags[-1].end())
    is_within_a_line = before.strip() and after.strip(". ")
    opens_a_sentence = len(tags) == 1 and sentence_goes_on(after)
    if is_quoted(before, after) or is_within_a_line or opens_a_sentence:
        return text
    return trimmed(_ANSWER_TAG.sub("", text)) or text
