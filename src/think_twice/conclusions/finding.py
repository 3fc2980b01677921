"""Find what a reply concludes, as it is written."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile
from typing import Literal, NamedTuple

from think_twice.conclusions.figures import closing_figure
from think_twice.conclusions.programs import is_substance
from think_twice.conclusions.spelling import choice_letter, is_bare_value, is_plain_value
from think_twice.conclusions.statements import MAX_PHRASE, final_claims
from think_twice.text.code import Block, code_key, is_bare_sql, split_code
from think_twice.text.json_text import bare_json, canonical_json
from think_twice.text.notation import plain_forms, undecorate

Source = Literal["json", "code", "boxed", "stated", "figure", "whole", "prose"]

_EDGE = 1000  # Characters in which an opening or a closing line is sought.
_MAX_LABELLED = 20_000  # Characters. A longer text is a document, whatever its last line says.
_REPORTS_OUTPUT = re.compile(
    r"\b(?:prints|outputs|[Rr]esult(?: is|:)|[Oo]utput(?: is|:))[ *`]{1,5}(-?\d+(?:[.,]\d+)*)"
)
_LEADS_A_SENTENCE = re.compile(
    r"(?:^|[.\n])\W*(?:(?:so|thus|therefore),? )?(?:the )?(?:final |correct )?\Z", re.I
)
_VERDICT_MARK = re.compile(r"\[\[ ?([^\s\[\],]{1,20}) ?\]\]|\[RESULT\]:? ?([\w./]{1,20})")
_FIELD = re.compile(r"[-*#_ ]{0,6}([^\W\d_][\w ]{0,24}?)[*_]{0,2} ?:[*_]{0,2} *([^\s*].*|\*\*\w.*)")
_JUDGES = "verdict|judge?ment|grade|rating|score|decision|winner"
_NAMES_A_VERDICT = re.compile(rf"(?:\w+ )?(?:{_JUDGES}|label|category|class|classification|sentiment)")
_BEFORE_A_VERDICT = re.compile(rf"(?<=[.!]) (?=\**(?:final )?(?:{_JUDGES})\**:)", re.I)
_NAMES_A_FINDING = re.compile(
    rf"{_NAMES_A_VERDICT.pattern}|(?:\w+ )?(?:result|outcome|conclusion|recommendation|intent|topic|type"
    r"|status|language|prediction|diagnosis|priority|severity|urgency|risk|choice|option|route|team|queue"
    r"|department|kategorie|categor[ií]a|catégorie|ergebnis)"
)
_NAMES_AN_ASIDE = re.compile(
    r"reason(?:ing)?|explanation|rationale|justification|analysis|why|notes?|confidence(?: score)?|sources?"
)
_OPTION_LINE = re.compile(r"^[-* ]{0,4}\(?([A-J])[.):]", re.M)
_PICKS_AN_OPTION = re.compile(
    r"(?:\b[Oo]ption \(?([A-J])\)? is (?:the )?(?:only )?(?:correct|right|best)"
    r"|\b(?:choose|pick|select|go with|corresponds to|matches) option \(?([A-J])\b\)?\.?$)"
)
_LABEL_LINE = re.compile(r"\*{0,2}([a-z][a-z_-]{2,30}|(?i:yes|no))\.?\*{0,2}\.? *\n\n(?=[A-Z*])")
_CHANGES_ITS_MIND = re.compile(r"\b(?:wait|actually|correction|on second thought)\b", re.I)
_HEDGES = re.compile(r"\b(?:not|never|wrong|incorrect|worst|if|unless)\b|n't")
_IT_IS = re.compile(r"^(?:It|That)(?: is|'s) (?=\W{0,3}\d)")


class Conclusion(NamedTuple):
    source: Source
    parts: tuple[str, ...] = ()
    """Each value, as it is written; for code and JSON, in one spelling. Prose has none."""


class Page:
    """A reply's text, in the pieces that the rules look at."""

    def __init__(self, text: str) -> None:
        self.text = text
        prose, self.blocks = split_code(text)
        self.prose = plain_forms(prose).strip()
        self.closing_lines = _lines(self.prose[-_EDGE:])[::-1]
        """The last line first."""


def _lines(text: str) -> list[str]:
    lines = _BEFORE_A_VERDICT.sub("\n", text).splitlines() if ":" in text else text.splitlines()
    return [line.strip() for line in lines if line.strip()] or [""]


def _bare_json_or_sql(page: Page) -> Conclusion | None:
    if (value := bare_json(page.text)) is not None:
        return Conclusion("json", (canonical_json(value),))
    if not page.blocks and is_bare_sql(page.text):
        return Conclusion("code", (code_key(Block("sql", page.text)),))
    return None


def _verdict(page: Page) -> Conclusion | None:
    """A judge's verdict outranks the answer or the code that it quotes. A mere label does not."""
    marks = list(_VERDICT_MARK.finditer(page.prose))
    if marks and not page.prose[marks[-1].end() :].strip("*_`\"'. "):
        verdict = Conclusion("stated", (undecorate(marks[-1][1] or marks[-1][2]),))
        outranks = True
    elif (names := _verdict_names(page)) or marks:
        verdict = _labelled_lines(page) or Conclusion("prose")
        outranks = len(verdict.parts) == 1 and bool(re.search(_JUDGES, " ".join(names)))
    else:
        return None
    rival = _declared(page) or _fenced_code(page)
    if rival and rival.parts != verdict.parts:
        return verdict if outranks else rival
    return verdict if verdict.parts else None


def _verdict_names(page: Page) -> list[str]:
    """The names, such as "grade", of the fields on the first line and on the closing ones."""
    if ":" not in page.prose:
        return []
    lines = _lines(page.prose[:_EDGE])[:1] + page.closing_lines
    fields = filter(None, map(_field, lines))
    return [name for name, _ in fields if _NAMES_A_VERDICT.fullmatch(name)]


def _declared(page: Page) -> Conclusion | None:
    claims = final_claims(page.prose)
    if claims is None:
        return Conclusion("prose")
    if not claims:
        return None
    last = claims[-1]
    values = tuple(claim.value for claim in claims)
    if last.is_boxed:
        return Conclusion("boxed", values)
    # "For an empty list the answer is 0" only describes a program, so there both must agree.
    code = _fenced_code(page)
    leads = _LEADS_A_SENTENCE.search(page.prose[max(0, last.start - 40) : last.start])
    if code and not (leads and is_plain_value(last.value)):
        return code._replace(parts=code.parts + values) if code.source == "code" else code
    is_a_sentence = len(values) == 1 and last.value.count(" ") > 3 and not is_plain_value(last.value)
    figure = _closing_figure(page) if is_a_sentence else None
    return figure or Conclusion("stated", values)


def _fenced_code(page: Page) -> Conclusion | None:
    if not page.blocks or not is_substance(page.blocks, page.prose):
        return None
    json_keys = [_json_key(block) for block in page.blocks]
    if len(json_keys) == 1 and json_keys[0]:
        return Conclusion("json", (json_keys[0],))
    keys = [key or code_key(block) for key, block in zip(json_keys, page.blocks, strict=True)]
    outputs = _REPORTS_OUTPUT.findall(page.prose[-_EDGE:])
    return Conclusion("code", (*keys, *outputs))


def _json_key(block: Block) -> str | None:
    value = bare_json(block.code) if block.language in ("", "json") else None
    return None if value is None else canonical_json(value)


def _labelled_lines(page: Page) -> Conclusion | None:
    """As in "Category: billing", at either end. The fields beside it count too, and others like it."""
    if ":" not in page.prose or len(page.prose) > _MAX_LABELLED:
        return None
    fields = list(map(_field, _lines(page.prose)))
    at_an_end = {field for field in (*takewhile(bool, fields), *takewhile(bool, fields[::-1])) if field}
    counted = [
        field
        for field in filter(None, fields)
        if (field in at_an_end or _NAMES_A_FINDING.fullmatch(field[0]))
        and not _NAMES_AN_ASIDE.fullmatch(field[0])
    ]
    if not any(_NAMES_A_FINDING.fullmatch(name) for name, _ in at_an_end.intersection(counted)):
        return None
    if any(value.count(" ") > 4 or "=" in value for _, value in counted):
        return None
    if len(counted) == 1:
        return Conclusion("stated", (counted[0][1],))
    return Conclusion("stated", tuple(f"{name}: {value}" for name, value in counted))


def _field(line: str) -> tuple[str, str] | None:
    found = _FIELD.fullmatch(line)
    if not found:
        return None
    value = undecorate(found[2].replace("**", ""))
    return found[1].lower(), value.upper() if len(value) == 1 else value  # A grade has no case.


def _value_on_the_last_line(page: Page) -> Conclusion | None:
    last, *earlier = page.closing_lines
    if not earlier or len(last) > MAX_PHRASE or last.startswith("- "):
        return None
    value = undecorate(last)
    is_marked = last.startswith(("**", "__")) or page.prose.endswith(f"\n\n{last}")
    stands_apart = is_marked or re.search(r"[.:!]\W{0,2}$|=", earlier[0])
    is_one_of_several = is_plain_value(earlier[0]) or (len(value) > 3 and _OPTION_LINE.match(earlier[0]))
    is_a_value = is_plain_value(value) or value.lower() in ("yes", "no", "true", "false")
    return Conclusion("stated", (value,)) if is_a_value and stands_apart and not is_one_of_several else None


def _opening_choice(page: Page) -> Conclusion | None:
    """As in "(B) Mitochondria. They make…", unless the reply goes through the options."""
    line = _lines(page.prose[:_EDGE])[0].replace("**", "")
    letter = choice_letter(line)
    if letter and (len(page.prose) > MAX_PHRASE or "\n" in page.prose):
        is_dismissed = re.search(r"\b(?:is|are) (?:wrong|incorrect)|\bwait\b", line[:80], re.I)
        if not is_dismissed and set(_OPTION_LINE.findall(page.prose)) <= {letter}:
            return Conclusion("stated", (letter,))
    return None


def _closing_figure(page: Page) -> Conclusion | None:
    figure = closing_figure(page.prose)
    return Conclusion("figure", (figure,)) if figure else None


def _closing_pick(page: Page) -> Conclusion | None:
    """As in "So option C is correct."."""
    line = page.closing_lines[0]
    options = {"".join(found) for found in _PICKS_AN_OPTION.findall(page.prose)}
    if len(options) == 1 and _PICKS_AN_OPTION.search(line) and not _HEDGES.search(line.rpartition(". ")[2]):
        return Conclusion("stated", (*options,))
    return None


def _opening_label(page: Page) -> Conclusion | None:
    """A word with a capital is more likely a title, unless it is yes or no."""
    found = _LABEL_LINE.match(page.text)
    if not found or _CHANGES_ITS_MIND.search(page.text[:_MAX_LABELLED]):
        return None
    return Conclusion("stated", (found[1],))


def _short_reply(page: Page) -> Conclusion | None:
    if not page.text or len(page.text) > MAX_PHRASE or "\n" in page.text:
        return None
    rest = _IT_IS.sub("", page.prose)
    return Conclusion("whole", (rest if is_plain_value(rest) else page.prose,))


def _bare_value(page: Page) -> Conclusion | None:
    found = _short_reply(page)
    return found if found and is_bare_value(page.prose) else None


# The first rule that finds a conclusion decides. Each must take time linear in the text.
_RULES: tuple[Callable[[Page], Conclusion | None], ...] = (
    _bare_json_or_sql,
    _verdict,
    _declared,
    _fenced_code,
    _bare_value,
    _labelled_lines,
    _value_on_the_last_line,
    _opening_choice,
    _closing_pick,
    _closing_figure,
    _opening_label,
    _short_reply,
)


@lru_cache(maxsize=32)  # A grader asks about the same reply several times.
def find_conclusion(text: str) -> Conclusion:
    page = Page(text.strip())
    for rule in _RULES:
        if found := rule(page):
            return found
    return Conclusion("prose")
