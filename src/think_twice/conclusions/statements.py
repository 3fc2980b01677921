r"""Find the values that a reply declares: in a `\boxed{}`, or after words such as "The answer is"."""

import re
from itertools import islice
from typing import NamedTuple

from think_twice.conclusions.spelling import choice_letter, is_plain_value
from think_twice.text.boxes import boxes_in
from think_twice.text.notation import undecorate
from think_twice.text.quantities import with_unit

MAX_PHRASE = 60  # Characters. Anything longer is prose, unless it is set apart as the answer.
_MAX_LINE = 200
_MAX_GAP = 20_000  # Characters beside a claim in which a change of mind is sought.
_MAX_CLAIMS = 300  # A reply with more is stuck in a loop.

_VERDICTS = ("yes", "no", "true", "false")
_BEFORE_BOX = re.compile(
    r"(?:(?<![-+*/^\\_])(?<![-+*/] )\b([a-zA-Z] ?[=<>≤≥] ?)|(\\\$|[€£¥₹]|-(?=\\)))(?:\$|\\\()?(?=\\[bf]\Z)"
)
_DISMISSES = re.compile(
    r"[$*\\)]{0,3} (?:(?:is|was|would be) (?:wrong|incorrect|not (?:right|correct))|fails)\b"
)

_OPENER = re.compile(
    r"(?=[abcfrо答정<#])(?:"  # Looking at the first letter alone passes over most text quickly.
    r"(?<![^\W_])(?:answer|(?:correct|final|best|right|appropriate|accurate) (?:option|choice)|antwort"
    r"|respuesta|resposta|réponse|risposta|ответ)"
    r"(?: to (?:the|this|your) (?:question|problem)| finale?| correct[ae])?[*_]{0,2}"
    r"(?: (?:is|would be|should be|must be|ist|lautet|es|est)\b[*_]{0,2}(?:,? (?:therefore|thus"
    r"|indeed|still)\b)?[,:]?"
    r"| ?:|(?<=\*)(?=\n)|(?<=# final answer)(?=\n)|(?<=# answer)(?=\n))"
    r"|(?:答案|答え|정답)[*_]{0,2}(?:是|为|は|은|:):?|<answer>|####(?= ?[-$\\\d])(?! ?\d+[.)] \S))",
    re.I,
)
_OF_ANOTHER = re.compile(
    r"(?:\b|(?=..'s))(?:previous|earlier|prior|original|initial|first|wrong|incorrect|your|this|that|each|an?"
    r"|if the|whether the"
    r"|vorherige|last|reference|expected|given|provided|submitted|his|her|their|\w\w's) \Z",
    re.I,
)
_GAP_BEFORE_VALUE = re.compile(r"(?:\s|#{4}|[*_]{2}(?=\s)|\\\[|\$\$){0,12}")
_SENTENCE_END = re.compile(r"(?<!\b[A-Za-z])(?<!\b[DMS][rt])(?<!\bMrs)\.[*_]{0,2}\s+(?=[A-Z*(])|。")
# In "17. April 1985" and "1. FC Köln", the full stop marks an ordinal, and ends no sentence.
_ORDINAL_AND_NAME = re.compile(r"[*_]{0,2}\d{1,2}\.(?: [A-Z\d][\w-]*){1,4}[*_.]{0,3} *")
_LETTER_THEN_SENTENCE = re.compile(r"([A-J])\. (?=(?:The|It|This|That|I|We|Note)\b)")
_REASON = re.compile(r",? \(?(?:because|since)\b|, (?:as|which|given|not|so)\b| \((?:as|see|i\.e)\b| —|です$")
_HESITATES = re.compile(r"\b(?:but|however|instead|unless|otherwise)\b[^.\n]{0,80}\d", re.I)
_WITHDRAWS = re.compile(
    r"\b(?:wait[,.!:]|actually[,:]|actually (?:it|the answer)|scratch that|my mistake|correction:"
    r"|(?:that|this|which|it)(?:'s| is| was) (?:wrong|incorrect|a mistake|not right)|i made "
    r"(?:a mistake|an error))",
    re.I,
)
_REJECTS = re.compile(r"\b(?:not|rather than|instead of|n't) [$*\\(]{0,3}\Z")
_PART_LABEL = re.compile(
    r"(?:^|\s)[*#]{0,3}(?:\(([a-h]|[ivx]{1,4})\)|(?i:part|question|problem) \(?(\d{1,3}|[a-hA-H]"
    r"|[IVX]{1,4})\b|Q(\d{1,3})\b)"
    r"|^[ *#]{0,6}(?:([a-h])[.)]|\(?(\d{1,2})[.)] (?=[^\n]{0,200}\Z))",
    re.M,
)
_SUBJECT = re.compile(r"(\w+)(?:\**(?: is| are| ?=|:)[\s$*\\(\[]{0,8}|,? the (?:correct )?)\Z")
_REPLACES = re.compile(r"\b(?:final|corrected|revised|wrong|mistake|recheck\w*|wait|actually)\b", re.I)
_CONCLUDES = re.compile(r"\b(?:so|thus|therefore|hence|finally|answer|correct)\b", re.I)


class Claim(NamedTuple):
    start: int
    end: int
    value: str
    is_boxed: bool


def final_claims(text: str) -> list[Claim] | None:
    """Each part of the declared answer. `None` means that a box was left empty or unfinished."""
    boxes = [Claim(*box, is_boxed=True) for box in islice(boxes_in(text), _MAX_CLAIMS + 1)]
    if len(boxes) > _MAX_CLAIMS or (boxes and not boxes[-1].value):
        return None
    after_boxes = boxes[-1].end if boxes else 0
    boxes = [_with_neighbours(text, box) for box in boxes if box.value and not _is_rejected(text, box)]
    statements = _statements(text, after_boxes)
    firm = [statement for statement in statements if _is_firm(text, statement)]
    if boxes or any(is_plain_value(statement.value) for statement in firm):
        statements = firm
    if statements and boxes and _PART_LABEL.search(text, after_boxes, statements[-1].start):
        statements = [*boxes, *statements]
    claims = statements or boxes
    if not claims or _WITHDRAWS.search(text, claims[-1].end, claims[-1].end + _MAX_GAP):
        return []
    return _parts(text, claims) if len(claims) > 1 else claims


def _is_rejected(text: str, box: Claim) -> bool:
    return bool(_REJECTS.search(text, max(0, box.start - 16), box.start) or _DISMISSES.match(text, box.end))


def _with_neighbours(text: str, box: Claim) -> Claim:
    """Add the name, sign, currency, scale or unit that stands beside a box."""
    value = with_unit(box.value, text[box.end : box.end + MAX_PHRASE])
    before = _BEFORE_BOX.search(text, max(0, box.start - 8), box.start + 2)
    if before and "=" not in value:
        value = (before[1] or before[2]) + value
    return box._replace(value=value)


def _statements(text: str, position: int) -> list[Claim]:
    openers = list(islice(_OPENER.finditer(text, position), _MAX_CLAIMS + 1))
    if len(openers) > _MAX_CLAIMS:
        return []
    claims: list[Claim] = []
    for opener in openers:
        if _OF_ANOTHER.search(text, max(0, opener.start() - 14), opener.start()):
            continue
        if claims and opener.start() < claims[-1].end:  # As in "Answer: the answer is 5".
            claims.pop()
        if claim := _statement(text, opener):
            claims.append(claim)
        elif claims and _PART_LABEL.search(text, claims[-1].end, opener.start()):
            return []  # One part cannot be read, so the others are not the whole answer.
    return claims


def _statement(text: str, opener: re.Match[str]) -> Claim | None:
    gap = _GAP_BEFORE_VALUE.match(text, opener.end())
    start = gap.end() if gap else opener.end()
    line = text[start : start + 2 * _MAX_LINE].partition("\n")[0].partition("</answer>")[0]
    following = text[start + len(line) : start + len(line) + _MAX_LINE].removeprefix("</answer>").strip()
    if following and re.match(r"(?:1[.)]|[-*•]) ", line):  # The first item of a list.
        return None
    sentence, *more = [line] if _ORDINAL_AND_NAME.fullmatch(line) else _SENTENCE_END.split(line, maxsplit=1)
    if letter := _LETTER_THEN_SENTENCE.match(sentence):
        sentence = letter[1]
    value = _without_stray_marks(_REASON.split(sentence, maxsplit=1)[0])
    if opener[0] == "####" and not is_plain_value(value):
        value = value.partition(" ")[0]
    claim = Claim(opener.start(), start + len(sentence), value, is_boxed=False)
    if is_plain_value(value):
        is_a_figure = not value[0].isalpha() and value[0] != "("
        return None if is_a_figure and opener[0] != "####" and _HESITATES.search("".join(more)) else claim
    # "The answer is complicated." may open an essay, so other words must close the reply or stand out.
    is_set_apart = opener[0].rstrip("*_").endswith((":", ">"))
    closes = not more and not following
    is_one_phrase = len(line.split()) <= 4 and value.lower() not in _VERDICTS  # As in "Acme Inc. Japan".
    if is_set_apart and not following and (is_one_phrase or (closes and not _REASON.search(line))):
        value = _without_stray_marks(line)
        return claim._replace(value=value) if 0 < len(value) <= _MAX_LINE else None
    is_a_name = value.istitle() or value.lower() in _VERDICTS or line.startswith("**")
    stands_out = (is_a_name or is_set_apart) and len(value.split()) <= 4 and not value.endswith(":")
    if "\n" in text[opener.end() : start] and following and not text.startswith("\n\n", start + len(line)):
        return None  # The first of several lines.
    return claim if (closes or stands_out) and 0 < len(value) <= MAX_PHRASE else None


def _without_stray_marks(value: str) -> str:
    """Remove decoration, including the end of any that opened before the statement."""
    value = value.strip().removesuffix("\\]").removesuffix("$$").strip()
    for mark in ("**", "__"):
        value = value.replace(mark, "") if value.count(mark) == 1 else value
    if value.count("}") > value.count("{"):
        value = value.removesuffix("}")
    return undecorate(value)


def _is_firm(text: str, statement: Claim) -> bool:
    """Whether it gives a value, and is no remark such as "the answer is unique"."""
    stands_out = ":" in text[statement.start : statement.start + 20] or statement.value.istitle()
    return is_plain_value(statement.value) or (stands_out and len(statement.value.split()) <= 4)


def _parts(text: str, claims: list[Claim]) -> list[Claim]:
    """Drop the claims that a later one repeats or replaces. All the others count."""
    parts: dict[str, dict[object, Claim]] = {}
    label = ""
    earlier = Claim(0, 0, "", is_boxed=False)
    for claim in claims:
        gap = text[earlier.end : claim.start][-_MAX_GAP:]
        if labels := _PART_LABEL.findall(gap):
            label = "".join(labels[-1])
        if _replaces(text, earlier, claim):
            parts.pop(label, None)
        is_next_in_a_list = gap.strip("$ ") in (",", ";")  # There a value may well come twice.
        identity = claim.start if is_next_in_a_list else (_subject(text, claim), claim.value)
        parts.setdefault(label, {})[identity] = claim
        earlier = claim
    if len(parts) > 1:
        parts.pop("", None)
    found = [claim for part in parts.values() for claim in part.values()]
    values = {choice_letter(claim.value) or claim.value for claim in found}
    return found[-1:] if len(parts) == len(values) == 1 else found


def _replaces(text: str, earlier: Claim, claim: Claim) -> bool:
    """Whether `claim` corrects or completes the working before it, and is not one more finding."""
    gap = text[earlier.end : claim.start][-_MAX_GAP:]
    opener = "" if claim.is_boxed else text[claim.start : claim.start + len("correct option")]
    if _REPLACES.search(gap[-_MAX_LINE:] + opener) or _WITHDRAWS.search(gap) or opener.startswith("####"):
        return True
    if choice_letter(claim.value) and not choice_letter(earlier.value):  # As in "It is 12. Answer: B".
        return True
    subjects = {_subject(text, earlier), _subject(text, claim)}
    are_two_things = len(subjects) == 2 and not subjects & {"", "answer", "so", "thus", "therefore", "hence"}
    return not are_two_things and bool(_CONCLUDES.search(gap))


def _subject(text: str, claim: Claim) -> str:
    """What the value is said to be: `width` in "the width is 3"."""
    found = _SUBJECT.search(text, max(0, claim.start - 40), claim.start)
    return found[1].lower() if found else ""
