"""Give a reply its value: by rule, or from what the reader copied out of it.

When in doubt, a rule gives none. That costs one short reading, whereas a wrong key can cost the answer.
"""

import re
from collections.abc import Container

from think_twice.text.boxes import boxes_in
from think_twice.text.code import Block, code_key, is_code, is_piece, split_code, without_fence_margin
from think_twice.text.grounding import as_written, is_drawn_from
from think_twice.text.json_text import bare_json, canonical_json
from think_twice.text.marks import has_a_mark, marked_value
from think_twice.text.notation import plain_forms
from think_twice.text.sentences import is_one_statement, is_prose
from think_twice.text.spelling import Form, Value, drops_unit, spell, spell_without_words
from think_twice.text.words import caseless, word_count

__all__ = [
    "Form",
    "Value",
    "drops_unit",
    "figure_before_its_reason",
    "is_long",
    "says_only",
    "value_by_rule",
    "value_copied",
    "value_of_bare_words",
]

_MOST_BARE_WORDS = 2
_LONGEST_BARE_VALUE = 60  # Characters.
_LONGEST_REPEATED_VALUE = 200
_DOUBLE_BRACKETS = re.compile(r"\W{0,3}\[\[ ?([^\[\],]+?) ?\]\]\W{0,3}")
_ANSWER_AS_A_CALL = re.compile(r"""answer[(\[](["']?)(?P<value>[^"'()\[\]]+)\1[)\]]""", re.I)
_LIST_MARKER = re.compile(r"^[ *#]{0,6}(?:[-*•]|\d{1,2}[.)]) ", re.M)


def value_by_rule(reply: str, question: str) -> Value | None:
    """The value of a reply whose shape shows it, or `None` if the reader has to read it.

    `question` is the text of the messages. A fenced block that comes from there is no answer.
    """
    reply = reply.strip()
    if (parsed := bare_json(reply)) is not None:
        return Value("json", canonical_json(parsed))
    prose, blocks = split_code(reply)
    if not blocks:
        text = plain_forms(reply)
        return _only_a_value(text) or marked_value(text)
    closes_with_a_block = reply.endswith("```")
    marked = None if closes_with_a_block else marked_value(plain_forms(prose))
    return marked or _fenced_value(reply, question)


def value_of_bare_words(reply: str) -> Value | None:
    """The value of a reply that is only a word or two, such as "Paris" or "**Yes.**"."""
    reply = plain_forms(reply).strip()
    if len(reply) > _LONGEST_BARE_VALUE or "\n" in reply or "?" in reply:
        return None
    if word_count(reply) > _MOST_BARE_WORDS:
        return None
    if ": " in reply:  # "Answer: Paris" has a marker. In "Rating: 4", only the reader can find the answer.
        return marked_value(reply, _short_value)
    return _value_of_copy(reply, reply)


def is_long(copy: str, reply: str = "") -> bool:
    """Whether the reader copied out a sentence or more, or only one item of the reply's list.

    A reader that meets an essay copies from its start. One that picks out the last sentence has found what
    the working concludes, and that counts as a value.
    """
    copy = plain_forms(copy).strip()
    if bare_json(copy) is not None or marked_value(copy, _short_value):
        return False
    if is_one_statement(copy) and _closes_longer_reply(copy, reply):
        return False
    return is_prose(copy) or _only_heads_an_item(copy, reply)


def figure_before_its_reason(copy: str) -> str | None:
    """The first line of a copy, if it is only a number or an option and one line of prose follows.

    Words would not do, as a letter's greeting also has a line to itself. More lines may hold more answers.
    """
    figure, _, reason = map(str.strip, copy.strip().partition("\n"))
    value = spell_without_words(plain_forms(figure))
    if value is None or value.form == "json":
        return None
    return figure if "\n" not in reason and is_prose(reason) else None


def value_copied(copy: str, reply: str) -> Value | None:
    """The value of what the reader copied out, or `None` if that is not drawn from the reply."""
    copy = copy.strip()
    value = _value_of_copy(plain_forms(copy), reply)
    if value is None or copy in (reply.strip(), ""):
        return value
    # A fraction's key, such as 1/2 for 0.5, has other digits than the reply.
    is_drawn = is_drawn_from(copy, reply) or ("/" not in value.key and is_drawn_from(value.key, reply))
    return value if is_drawn else None


def says_only(reply: str, keys: Container[str | None]) -> Value | None:
    """The value of a reply that, from start to end, only spells one of these keys."""
    if len(reply) > _LONGEST_REPEATED_VALUE:
        return None
    value = value_copied(reply, reply)
    return value if value and value.key in keys else None


def _only_a_value(text: str) -> Value | None:
    return None if "\n" in text else spell_without_words(text)


def _fenced_value(reply: str, question: str) -> Value | None:
    prose, blocks = split_code(without_fence_margin(reply))
    if "```" in prose:  # Another block was cut off, or is written within a line.
        return None
    own = [block for block in blocks if bare_json(block.code) is not None or is_code(block)]
    own = [block for block in dict.fromkeys(own) if not _is_quoted(block, question)]
    if len(own) != 1:
        return None
    (block,) = own
    if (parsed := bare_json(block.code)) is not None:
        return Value("json", canonical_json(parsed))
    if has_a_mark(prose) or is_piece(block, prose):  # Beside a marked answer, code is only the working.
        return None
    return Value("code", code_key(block))


def _is_quoted(block: Block, question: str) -> bool:
    return "".join(block.code.split()) in "".join(question.split())


def _value_of_copy(copy: str, reply: str) -> Value | None:
    if marked := marked_value(copy, _short_value):
        return marked
    if bracketed := _DOUBLE_BRACKETS.fullmatch(copy):  # How judges are often asked to mark a verdict.
        copy = bracketed[1]
    elif called := _ANSWER_AS_A_CALL.fullmatch(copy):  # And how agents are asked to mark theirs.
        copy = called["value"]
    return spell(as_written(_unboxed(copy), reply))


def _short_value(stated: str) -> Value | None:
    return None if is_prose(stated) else spell(stated)


def _unboxed(text: str) -> str:
    pieces = []
    position = 0
    for box in boxes_in(text):
        if box.content:
            pieces += [text[position : box.start], box.content]
            position = box.end
    return "".join([*pieces, text[position:]])


def _closes_longer_reply(copy: str, reply: str) -> bool:
    reply = plain_forms(reply).strip()
    working = reply.removesuffix(copy)
    return working != reply and word_count(working) >= word_count(copy)


def _only_heads_an_item(copy: str, reply: str) -> bool:
    """Faced with three tips, a weak reader copies one. A real answer would be named outside the list too."""
    first, *later = _LIST_MARKER.split(reply)[1:] or [""]
    words = caseless(_LIST_MARKER.sub("", copy)).strip("*_.: ")
    if not later or word_count(words) < 2 or caseless(reply).count(words) != 1:
        return False
    # A later step of some working may well open with its result.
    has_a_figure = any(map(str.isdigit, words))
    items = [first] if has_a_figure else [first, *later]
    return any(caseless(item).lstrip("*_ ").startswith(words) for item in items)
