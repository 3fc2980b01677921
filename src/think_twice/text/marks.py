"""Find the value that a text closes with and marks as its answer: in a box, or on an answer line.

Only the markers are read. A few other words raise a doubt, which leaves the text to the reader.
"""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from think_twice.text.boxes import Box, boxes_in
from think_twice.text.quantities import with_unit
from think_twice.text.spelling import Value, drops_unit, spell, spell_without_words
from think_twice.text.units import CURRENCIES, is_grammar

_MOST_MARKS = 50  # A reply with more is stuck in a loop.
_NEARBY = 200  # Characters that are read beside a mark. The bound keeps the work linear.
_LONGEST_OPERATOR = len("\\times ")

# Each marker holds one of these, in lower case. Plain text is much quicker to look for than the pattern.
_MARKER_SIGNS = ("answer", "antwort", "resp", "répons", "rispost", "ответ", "答", "정답", "####")
_MARKER = re.compile(
    r"(?=[arо答정<#])(?:"  # Looking at the first letter alone passes over most text quickly.
    r"(?<![^\W_])(?:answer|antwort|respuesta|resposta|réponse|risposta|ответ)(?: finale?)?"
    r"(?:[*_]{0,2} (?:is|ist|lautet|es|est|é|è)\b(?:[*_]{0,2} ?:)?|[*_]{0,2} ?:|(?P<heading>[*_]{0,2})(?=\n))"
    r"|(?:答案|答え|정답)[*_]{0,2}(?:是|为|は|은|:):?"
    r"|<answer>"
    r"|####(?= ?[-$\\\d])(?! ?\d+[.)] \S))",  # The last would be a numbered heading.
    re.I,
)
# All that may stand before a marker in its sentence. So "Your answer is 5" marks nothing.
_LEAD_IN = re.compile(
    r"[\W_]*(?:(?:so|thus|therefore|hence|finally|所以|因此),? ?)?[*_]{0,2}(?:(?:the|my|die|la|a) )?"
    r"[*_]{0,2}(?:final |最终|(?P<correct>correct ))?",
    re.I,
)
_SENTENCE_END = re.compile(r"[.!?][*_]{0,2} |。")
_GAP_BEFORE_VALUE = re.compile(r"(?:\s|[*_]{2}(?=\s)){0,12}")
_CLOSING_MARKUP = re.compile(r"(?:[\s.。*_$]|\\[\])]|\\end\{[a-z*]+\}|</answer>)*+")

# In a box's sentence, these show that it may be rejected, a bound, one of several, or only a part.
_DOUBT = re.compile(
    r"(?:\b(?:not|never|cannot|wrong|incorrect)|n't)(?: [a-z]+){0,3}[\s:$*\\(]{0,6}\Z"
    r"|(?:\b(?:or|than|instead of)|[<>≤≥≠]|\\(?:[lg]eq?|neq?))[\s$*\\(]{0,6}\Z"
    r"|(?<![\w)}])\(?[a-h]\)[ :,]|\b(?:part|question|problem|item|q) ?\(?(?:\d|[b-h]\b)",
    re.I,
)
_REST_OF_SENTENCE = re.compile(r"(?:[$*]|\\\)){0,4} ?(?P<first>[A-Za-z'-]+)(?: [A-Za-z'-]+){0,11}\.?")
# After a box, these show that it may be rejected, a bound, or a distance whose direction matters.
_DOUBT_AFTER = re.compile(
    r"\b(?:not|no|never|wrong|incorrect|fails|or|if|unless|but|at (?:least|most)"
    r"|(?:north|south|east|west)\w*|above|below|before|after|early|late)\b|n't\b"
)
# These show that the reply answers several questions, so that its last value is not all of its answer.
_LATER_PART = re.compile(r"^[ *#]{0,6}(?:\(?b\)|(?i:part|question|problem|q) ?\(?[2bB]\b)", re.M)
_NUMBERED_ANSWER = re.compile(r"\W{0,4}\d{1,2}[.)] [ *$\\(]{0,6}(?:\\boxed|Answer)")
# Just before a box, the first belongs to its value, and the second makes it part of a formula.
_SIGN_OR_CURRENCY = re.compile(rf"(?:-|\\\$|[{CURRENCIES.replace('$', '')}])(?=(?:\$|\\\()?\Z)")
_OPERATOR = re.compile(r"(?:[\d^/+{]|\w_|\\times ?|\\cdot ?|[\w)}] [-+/] |[\w)}]-)\Z")

Speller = Callable[[str], Value | None]


def marked_value(text: str, spell_line: Speller = spell_without_words) -> Value | None:
    """The value of the box or the answer line that closes `text`, unless another one disagrees.

    `spell_line` gives the value of what follows a marker, or `None` if that does not count as one.
    """
    boxes = list(islice(boxes_in(text), _MOST_MARKS))
    markers = list(islice(_markers(text), _MOST_MARKS))
    if not (boxes or markers) or _MOST_MARKS in (len(boxes), len(markers)):
        return None
    if _LATER_PART.search(text) or _NUMBERED_ANSWER.match(text.rpartition("\n")[2]):
        return None
    if boxes and (not markers or markers[-1].start() < boxes[-1].end):
        value = _closing_box(text, boxes[-1])
        if len(boxes) == 1 and not markers:  # Nothing else is marked, as in most replies.
            return value
        # Before a box, a marker often only introduces it, as in "Answer: the sum is …".
        rivals = [spell_without_words(_stated(text, marker)) for marker in markers]
        rivals = [rival for rival in rivals if rival]
        boxes = [box for box in boxes if box.content != boxes[-1].content]
    else:
        value = _closing_line(text, markers[-1], spell_line)
        rivals = [
            spell(_stated(text, marker)) for marker in markers[:-1] if not _leads_to_another(text, marker)
        ]
    if value is None:
        return None
    rivals += [spell(box.content, is_boxed=True) for box in boxes]
    return value if all(_is_repeated_by(rival, value) for rival in rivals) else None


def has_a_mark(text: str) -> bool:
    """Whether `text` has a box or an answer line anywhere, or ends in words like those of one."""
    markers = list(islice(_markers(text), _MOST_MARKS))
    if any(boxes_in(text)) or any(_opens_its_sentence(text, marker) for marker in markers):
        return True
    return bool(markers and spell_without_words(text[markers[-1].end() :].strip()))


def _markers(text: str) -> Iterator[re.Match[str]]:
    lowered = text.lower()
    if not any(map(lowered.__contains__, _MARKER_SIGNS)):
        return
    for marker in _MARKER.finditer(text):
        # The bare word is a marker as a heading, but not where a line happens to end in it.
        if marker["heading"] is None or _opens_its_sentence(text, marker):
            yield marker


def _leads_to_another(text: str, marker: re.Match[str]) -> bool:
    """Whether another marker follows at once, as in "Final answer: the answer is 5"."""
    return bool(_MARKER.search(_stated(text, marker)))


def _is_repeated_by(earlier: Value | None, closing: Value) -> bool:
    """An earlier mark may leave out the unit."""
    return earlier is not None and (earlier.key == closing.key or drops_unit(closing.key, earlier.key))


def _closing_box(text: str, box: Box) -> Value | None:
    before = text[max(0, box.start - _NEARBY) : box.start]
    sentence = _SENTENCE_END.split(before.rstrip("\\[$ \n").rpartition("\n")[2])[-1]
    just_before = before[-_LONGEST_OPERATOR:]
    if not box.content or _DOUBT.search(f"{sentence} ") or _OPERATOR.search(just_before):
        return None
    unit = _unit_after_box(text[box.end :])
    if unit is None:
        return None
    written = f"{box.content} {unit}".strip()
    if sign := _SIGN_OR_CURRENCY.search(just_before):
        written = sign[0] + written
    return spell(written, is_boxed=True)


def _unit_after_box(after: str) -> str | None:
    """Any unit that follows the box, or `None` unless the text after it only ends the box's sentence."""
    if _CLOSING_MARKUP.fullmatch(after):
        return ""
    if len(after) > _NEARBY:
        return None
    unit = with_unit("1", after).removeprefix("1").strip()
    rest = after.partition(unit)[2].removeprefix("}") if unit else after
    if _CLOSING_MARKUP.fullmatch(rest):
        return unit
    words = _REST_OF_SENTENCE.fullmatch(rest)
    if not words or _DOUBT_AFTER.search(rest):
        return None
    return unit if unit or is_grammar(words["first"]) else None  # It may be "squared", or an unknown unit.


def _closing_line(text: str, marker: re.Match[str], spell_line: Speller) -> Value | None:
    if not _opens_its_sentence(text, marker):
        return None
    rest = text[_value_start(text, marker) :].strip().removesuffix("</answer>").strip()
    if rest.startswith(("\\[", "$$")):  # Displayed maths has its delimiters on lines of their own.
        rest = rest.replace("\n", " ")
    if "\n" in rest and not rest.startswith(("{", "[")):
        return None
    return spell_line(_without_stray_emphasis(rest))


def _opens_its_sentence(text: str, marker: re.Match[str]) -> bool:
    """Whether the marker opens its sentence, give or take a word such as "So"."""
    if marker[0].startswith(("<", "#")):
        return True
    line = text[max(0, marker.start() - _NEARBY) : marker.start()].rpartition("\n")[2]
    sentence = _SENTENCE_END.split(line)[-1]
    after_heading = sentence.rpartition("nswer:")[2]  # As in "Final answer: the answer is 5".
    lead_in = _LEAD_IN.fullmatch(after_heading)
    if not lead_in:
        return False
    # In "Wrong. The correct answer is 42.", a judge speaks of someone else's answer.
    return not lead_in["correct"] or sentence == line


def _stated(text: str, marker: re.Match[str]) -> str:
    """The rest of the marker's sentence."""
    start = _value_start(text, marker)
    line = text[start : start + _NEARBY].partition("\n")[0].partition("</answer>")[0]
    return _without_stray_emphasis(_SENTENCE_END.split(line, maxsplit=1)[0])


def _value_start(text: str, marker: re.Match[str]) -> int:
    gap = _GAP_BEFORE_VALUE.match(text, marker.end())
    return gap.end() if gap else marker.end()


def _without_stray_emphasis(value: str) -> str:
    """Remove the end of any emphasis that opened before the marker, as in "**Answer: 5**"."""
    return value.replace("**", "") if value.count("**") == 1 else value
