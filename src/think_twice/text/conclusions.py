"""Find what a reply concludes, as it is written. The loop and the graders both read replies this way."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Literal, NamedTuple

from think_twice.text.code import Block, code_key, is_bare_sql, is_substance, json_key, split_code
from think_twice.text.figures import closing_figure
from think_twice.text.notation import choice_letter, is_plain_value, plain_forms, undecorate
from think_twice.text.statements import MAX_PHRASE, final_claims

Source = Literal["json", "code", "boxed", "stated", "figure", "whole", "prose"]

_EDGE = 1000  # Characters in which an opening or a closing line is sought.
_MAX_LABELLED = 20_000  # Characters. A longer text is a document, whatever its last line says.
_REPORTS_OUTPUT = re.compile(
    r"\b(?:prints|outputs|[Rr]esult(?: is|:)|[Oo]utput(?: is|:))[ *`]{1,5}(-?\d+(?:[.,]\d+)*)"
)
_LEADS_A_SENTENCE = re.compile(
    r"(?:^|[.\n])\W*(?:(?:so|thus|therefore),? )?(?:the )?(?:final |correct )?\Z", re.I
)
_FIELD = re.compile(r"[-*#_ ]{0,6}([^\W\d_][\w ]{0,24}?)[*_]{0,2} ?:[*_]{0,2} +(\S.*)")
_NAMES_THE_ANSWER = re.compile(
    r"(?:\w+ )?(?:label|category|class|classification|verdict|decision|result|outcome|conclusion"
    r"|recommendation"
    r"|sentiment|intent|topic|type|status|language|prediction|diagnosis|priority|severity|urgency|risk|winner"
    r"|rating|score|grade|choice|option|route|team|queue|department|kategorie|categor[ií]a|catégorie"
    r"|ergebnis)"
)
_NAMES_AN_ASIDE = re.compile(
    r"reason(?:ing)?|explanation|rationale|justification|why|notes?|confidence|sources?"
)
_OPTION_LINE = re.compile(r"^[-* ]{0,4}\(?([A-J])[.):]", re.M)
_ENDS_ON_A_NAME = re.compile(
    r"(?:(?:^|\. )(?:So|Thus|Therefore)|^The)\b[^.*\n]{0,150} (?:is|was) \*\*([A-Z][^*\n]{0,40})\*\*\.?\Z"
)
_PICKS_AN_OPTION = re.compile(
    r"(?:\b[Oo]ption \(?([A-J])\)? is (?:the )?(?:only )?(?:correct|right|best)"
    r"|\b(?:choose|pick|select|go with|corresponds to|matches) option \(?([A-J])\b\)?\.?$)"
)
_LABEL_LINE = re.compile(r"\*{0,2}([a-z][a-z_-]{2,30}|(?i:yes|no))\.?\*{0,2}\.? *\n\n(?=[A-Z*])")
_CHANGES_ITS_MIND = re.compile(r"\b(?:wait|actually|correction|on second thought)\b", re.I)
_HEDGES = re.compile(r"\b(?:not|never|wrong|incorrect|worst|if|unless)\b|n't")
_IT_IS = re.compile(r"(?:It|That)(?: is|'s) (?=\W{0,3}\d)")


class Conclusion(NamedTuple):
    source: Source
    parts: tuple[str, ...] = ()
    """Each value, as it is written; for code and JSON, in one spelling. Prose has none."""


class Reply:
    def __init__(self, text: str) -> None:
        self.text = text
        prose, self.blocks = split_code(text)
        self.prose = plain_forms(prose).strip()

    @cached_property
    def opening_lines(self) -> list[str]:
        return [line.strip() for line in self.prose[:_EDGE].splitlines() if line.strip()] or [""]

    @cached_property
    def closing_lines(self) -> list[str]:
        """The last line first."""
        return [line.strip() for line in self.prose[-_EDGE:].splitlines()[::-1] if line.strip()] or [""]


def _bare_json_or_sql(reply: Reply) -> Conclusion | None:
    if key := json_key(reply.text):
        return Conclusion("json", (key,))
    if not reply.blocks and is_bare_sql(reply.text):
        return Conclusion("code", (code_key(Block("sql", reply.text)),))
    return None


def _declared(reply: Reply) -> Conclusion | None:
    claims = final_claims(reply.prose)
    if claims is None:
        return Conclusion("prose")
    if not claims:
        return None
    last, values = claims[-1], tuple(claim.value for claim in claims)
    if last.is_boxed:
        return Conclusion("boxed", values)
    if code := _fenced_code(reply):
        # "For an empty list the answer is 0" only describes a program, so there both must agree.
        leads = _LEADS_A_SENTENCE.search(reply.prose[max(0, last.start - 40) : last.start])
        if not (leads and is_plain_value(last.value)):
            return code._replace(parts=code.parts + values) if code.source == "code" else code
    is_a_sentence = len(values) == 1 and last.value.count(" ") > 3 and not is_plain_value(last.value)
    return (is_a_sentence and _closing_figure(reply)) or Conclusion("stated", values)


def _fenced_code(reply: Reply) -> Conclusion | None:
    if not reply.blocks or not is_substance(reply.blocks, reply.prose):
        return None
    first = reply.blocks[0]
    if len(reply.blocks) == 1 and first.language in ("", "json") and (key := json_key(first.code.strip())):
        return Conclusion("json", (key,))
    outputs = _REPORTS_OUTPUT.findall(reply.prose[-_EDGE:])
    return Conclusion("code", (*map(code_key, reply.blocks), *outputs))


def _labelled_lines(reply: Reply) -> Conclusion | None:
    """As in "Category: billing", at either end. The fields beside it count too, and others like it."""
    if ":" not in reply.prose or len(reply.prose) > _MAX_LABELLED:
        return None
    fields = [_field(line.strip()) for line in reply.prose.splitlines() if line.strip()]
    opening = len(list(takewhile(bool, fields)))
    closing = len(fields) - len(list(takewhile(bool, reversed(fields))))
    at_an_end = {field for field in fields[:opening] + fields[closing:] if field}
    if not any(_NAMES_THE_ANSWER.fullmatch(name) for name, _ in at_an_end):
        return None
    counted = [
        field
        for field in filter(None, fields)
        if _NAMES_THE_ANSWER.fullmatch(field[0])
        or (field in at_an_end and not _NAMES_AN_ASIDE.fullmatch(field[0]))
    ]
    if any(value.count(" ") > 4 or "=" in value for _, value in counted):
        return None
    if len(counted) == 1:
        return Conclusion("stated", (counted[0][1],))
    return Conclusion("stated", tuple(f"{name}: {value}" for name, value in counted))


def _field(line: str) -> tuple[str, str] | None:
    found = _FIELD.fullmatch(line)
    return (found[1].lower(), undecorate(found[2].replace("**", ""))) if found else None


def _value_on_the_last_line(reply: Reply) -> Conclusion | None:
    last, *earlier = reply.closing_lines
    if not earlier or len(last) > MAX_PHRASE:
        return None
    stands_apart = reply.prose.endswith(f"\n\n{last}") or re.search(r"[.:!]\W{0,2}$|=", earlier[0])
    value = undecorate(last)
    is_one_of_several = is_plain_value(earlier[0]) or (len(value) > 3 and _OPTION_LINE.match(earlier[0]))
    is_a_verdict = value.lower() in ("yes", "no", "true", "false")
    if (
        (is_plain_value(value) or is_a_verdict)
        and stands_apart
        and not is_one_of_several
        and not last.startswith("- ")
    ):
        return Conclusion("stated", (value,))
    return None


def _opening_choice(reply: Reply) -> Conclusion | None:
    """As in "(B) Mitochondria. They make…", unless the reply goes through the options."""
    line = reply.opening_lines[0].replace("**", "")
    letter = choice_letter(line)
    if letter and (len(reply.prose) > MAX_PHRASE or len(reply.opening_lines) > 1):
        is_dismissed = re.search(r"\b(?:is|are) (?:wrong|incorrect)|\bwait\b", line[:80], re.I)
        if not is_dismissed and set(_OPTION_LINE.findall(reply.prose)) <= {letter}:
            return Conclusion("stated", (letter,))
    return None


def _closing_figure(reply: Reply) -> Conclusion | None:
    figure = closing_figure(reply.prose)
    return Conclusion("figure", (figure,)) if figure else None


def _closing_pick(reply: Reply) -> Conclusion | None:
    """As in "So option C is correct." or "So the capital is **Canberra**."."""
    line = reply.closing_lines[0]
    options = {"".join(found) for found in _PICKS_AN_OPTION.findall(reply.prose)}
    if len(options) == 1 and _PICKS_AN_OPTION.search(line) and not _HEDGES.search(line.rpartition(". ")[2]):
        return Conclusion("stated", (*options,))
    name = _ENDS_ON_A_NAME.search(line)
    return Conclusion("stated", (name[1],)) if name and not _HEDGES.search(name[0]) else None


def _opening_label(reply: Reply) -> Conclusion | None:
    """A word with a capital is more likely a title, unless it is yes or no."""
    found = _LABEL_LINE.match(reply.text)
    if not found or _CHANGES_ITS_MIND.search(reply.text[:_MAX_LABELLED]):
        return None
    return Conclusion("stated", (found[1],))


def _short_reply(reply: Reply) -> Conclusion | None:
    if not reply.text or len(reply.text) > MAX_PHRASE or "\n" in reply.text:
        return None
    lead = _IT_IS.match(reply.prose)
    rest = reply.prose[lead.end() :] if lead else ""
    return Conclusion("whole", (rest if is_plain_value(rest) else reply.prose,))


# The first reader that finds a conclusion decides. Each must take time linear in the text.
READERS: tuple[Callable[[Reply], Conclusion | None], ...] = (
    _bare_json_or_sql,
    _declared,
    _fenced_code,
    _labelled_lines,
    _value_on_the_last_line,
    _opening_choice,
    _closing_pick,
    _closing_figure,
    _opening_label,
    _short_reply,
)


@lru_cache(maxsize=32)
def find_conclusion(text: str) -> Conclusion:
    reply = Reply(text.strip())
    for reader in READERS:
        if conclusion := reader(reply):
            return conclusion
    return Conclusion("prose")
