"""Find what a reply concludes, as it is written, and say whether that is sure.

Only a sure conclusion is a key in the loop. The graders and `answer_key` call no model, and so use the rest.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile
from typing import Literal, NamedTuple

from think_twice.conclusions.figures import closing_figure
from think_twice.conclusions.spelling import choice_letter, is_bare_value, is_plain_value
from think_twice.conclusions.statements import MAX_PHRASE, are_sure, final_claims
from think_twice.text.code import Block, code_key, is_bare_sql, is_fragment, is_substance, split_code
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
_OPENS_WITH_A_VERDICT = re.compile(r"\W{0,3}(yes|no|true|false|(?:in)?correct|wrong)\**[.,:!\n]", re.I)
# A remark on an earlier answer can have these names too, as in "Status: unchanged".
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
    is_sure: bool = False
    is_verdict: bool = False


class Reply:
    def __init__(self, text: str) -> None:
        self.text = text
        prose, self.blocks = split_code(text)
        self.prose = plain_forms(prose).strip()
        self.closing_lines = _lines(self.prose[-_EDGE:])[::-1]
        """The last line first."""


def _lines(text: str) -> list[str]:
    lines = _BEFORE_A_VERDICT.sub("\n", text).splitlines() if ":" in text else text.splitlines()
    return [line.strip() for line in lines if line.strip()] or [""]


def _bare_json_or_sql(reply: Reply) -> Conclusion | None:
    if (value := bare_json(reply.text)) is not None:
        return Conclusion("json", (canonical_json(value),), is_sure=True)
    if not reply.blocks and is_bare_sql(reply.text):
        query = Block("sql", reply.text)
        return Conclusion("code", (code_key(query),), is_sure=not is_fragment(query, ""))
    return None


def _verdict(reply: Reply) -> Conclusion | None:
    """A judge's verdict outranks the answer or the code that it quotes. Where they differ, none is sure."""
    marks = list(_VERDICT_MARK.finditer(reply.prose))
    lines = _lines(reply.prose[:_EDGE])[:1] + reply.closing_lines if ":" in reply.prose else []
    names = [name for name, _ in filter(None, map(_field, lines)) if _NAMES_A_VERDICT.fullmatch(name)]
    if not marks and not names:
        return None
    if marks and not reply.prose[marks[-1].end() :].strip("*_`\"'. "):
        values = [undecorate(mark[1] or mark[2]) for mark in marks]
        verdict, outranks = Conclusion("stated", (values[-1],), len(set(values)) == 1), True
    else:
        closing = {field[0] for field in takewhile(bool, map(_field, reply.closing_lines)) if field}
        verdict = _labelled_lines(reply) or Conclusion("prose")
        outranks = len(verdict.parts) == 1 and bool(re.search(_JUDGES, " ".join(names)))
        verdict = verdict._replace(is_sure=len(verdict.parts) == 1 and bool(closing.intersection(names)))
    rival = _declared(reply) or _fenced_code(reply)
    if rival and rival.parts != verdict.parts:
        return (verdict if outranks else rival)._replace(is_sure=False)
    return verdict._replace(is_verdict=outranks) if verdict.parts else None


def _declared(reply: Reply) -> Conclusion | None:
    claims = final_claims(reply.prose)
    if claims is None:
        return Conclusion("prose")
    if not claims:
        return None
    last, values = claims[-1], tuple(claim.value for claim in claims)
    code = _fenced_code(reply)
    opening = _OPENS_WITH_A_VERDICT.match(reply.prose)
    is_judged = opening and opening[1].lower() != last.value.lower()
    is_sure = not code and not is_judged and are_sure(reply.prose, claims)
    if last.is_boxed:
        return Conclusion("boxed", values, is_sure)
    # "For an empty list the answer is 0" only describes a program, so there both must agree.
    leads = _LEADS_A_SENTENCE.search(reply.prose[max(0, last.start - 40) : last.start])
    if code and not (leads and is_plain_value(last.value)):
        return code._replace(parts=code.parts + values) if code.source == "code" else code
    is_a_sentence = len(values) == 1 and last.value.count(" ") > 3 and not is_plain_value(last.value)
    return (is_a_sentence and _closing_figure(reply)) or Conclusion("stated", values, is_sure)


def _fenced_code(reply: Reply) -> Conclusion | None:
    if not reply.blocks or not is_substance(reply.blocks, reply.prose):
        return None
    values = [bare_json(code) if language in ("", "json") else None for language, code in reply.blocks]
    keys = [
        code_key(block) if value is None else canonical_json(value)
        for block, value in zip(reply.blocks, values, strict=True)
    ]
    if len(values) == 1 and values[0] is not None:
        return Conclusion("json", (*keys,), is_sure=True)
    is_whole = not is_fragment(max(reply.blocks, key=lambda block: len(block.code)), reply.prose)
    return Conclusion("code", (*keys, *_REPORTS_OUTPUT.findall(reply.prose[-_EDGE:])), is_whole)


def _labelled_lines(reply: Reply) -> Conclusion | None:
    """As in "Category: billing", at either end. The fields beside it count too, and others like it."""
    if ":" not in reply.prose or len(reply.prose) > _MAX_LABELLED:
        return None
    fields = list(map(_field, _lines(reply.prose)))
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


def _value_on_the_last_line(reply: Reply) -> Conclusion | None:
    last, *earlier = reply.closing_lines
    if not earlier or len(last) > MAX_PHRASE or last.startswith("- "):
        return None
    value = undecorate(last)
    is_marked = last.startswith(("**", "__")) or reply.prose.endswith(f"\n\n{last}")
    stands_apart = is_marked or re.search(r"[.:!]\W{0,2}$|=", earlier[0])
    is_one_of_several = is_plain_value(earlier[0]) or (len(value) > 3 and _OPTION_LINE.match(earlier[0]))
    is_a_value = is_plain_value(value) or value.lower() in ("yes", "no", "true", "false")
    return Conclusion("stated", (value,)) if is_a_value and stands_apart and not is_one_of_several else None


def _opening_choice(reply: Reply) -> Conclusion | None:
    """As in "(B) Mitochondria. They make…", unless the reply goes through the options."""
    line = _lines(reply.prose[:_EDGE])[0].replace("**", "")
    letter = choice_letter(line)
    if letter and (len(reply.prose) > MAX_PHRASE or "\n" in reply.prose):
        is_dismissed = re.search(r"\b(?:is|are) (?:wrong|incorrect)|\bwait\b", line[:80], re.I)
        if not is_dismissed and set(_OPTION_LINE.findall(reply.prose)) <= {letter}:
            return Conclusion("stated", (letter,))
    return None


def _closing_figure(reply: Reply) -> Conclusion | None:
    figure = closing_figure(reply.prose)
    return Conclusion("figure", (figure,)) if figure else None


def _closing_pick(reply: Reply) -> Conclusion | None:
    """As in "So option C is correct."."""
    line = reply.closing_lines[0]
    options = {"".join(found) for found in _PICKS_AN_OPTION.findall(reply.prose)}
    if len(options) == 1 and _PICKS_AN_OPTION.search(line) and not _HEDGES.search(line.rpartition(". ")[2]):
        return Conclusion("stated", (*options,))
    return None


def _opening_label(reply: Reply) -> Conclusion | None:
    """A word with a capital is more likely a title, unless it is yes or no."""
    found = _LABEL_LINE.match(reply.text)
    if not found or _CHANGES_ITS_MIND.search(reply.text[:_MAX_LABELLED]):
        return None
    return Conclusion("stated", (found[1],))


def _short_reply(reply: Reply) -> Conclusion | None:
    """Sure only as a number or an option. A word is not, as "Correct." may be an answer or a remark."""
    if not reply.text or len(reply.text) > MAX_PHRASE or "\n" in reply.text:
        return None
    rest = _IT_IS.sub("", reply.prose)
    return Conclusion("whole", (rest if is_plain_value(rest) else reply.prose,), is_bare_value(reply.prose))


def _bare_value(reply: Reply) -> Conclusion | None:
    found = _short_reply(reply)
    return found if found and found.is_sure else None


# The first rule that finds a conclusion decides. Each must take time linear in the text.
Rule = Callable[[Reply], Conclusion | None]
RULES: tuple[Rule, ...] = (_bare_json_or_sql, _verdict, _declared, _fenced_code, _bare_value)
GUESSES: tuple[Rule, ...] = (
    _labelled_lines,
    _value_on_the_last_line,
    _opening_choice,
    _closing_pick,
    _closing_figure,
    _opening_label,
    _short_reply,
)


@lru_cache(maxsize=32)
def find_conclusion(text: str, *, may_guess: bool = True) -> Conclusion:
    reply = Reply(text.strip())
    found = (rule(reply) for rule in (RULES + GUESSES if may_guess else RULES))
    return next(filter(None, found), Conclusion("prose"))
