"""Find the figure that a worked answer closes on. A figure in a claim or an argument is no conclusion."""

import re

from think_twice.text.notation import plain_forms
from think_twice.text.quantities import with_unit
from think_twice.text.units import CURRENCIES, SCALES

_ENDING = 3000  # Characters of working that are read.
_MAX_SENTENCE = 400

_NUMBER = r"\d++(?:,\d{3})*+(?:\.\d+)?+(?:/\d+)?+"
_FIGURE = re.compile(
    rf"(?<![\w.,^/:√{{])(?<!sqrt\()(?P<figure>(?:(?<![\d)] )-)?[{CURRENCIES}]?(?P<number>{_NUMBER})"
    rf"(?: ?%| percent| (?:{'|'.join(SCALES)}))?)(?![\w^}}\\]|[:.-]\w)"
)
_ARITHMETIC = re.compile(
    r"\d[^\d\n.,]{0,24}?(?:[+×*·÷=]|\\times|\\cdot|\\div| [-x/] | (?:times|plus|minus"
    r"|divided by) )[ ($*]{0,4}\d"
)
_MARKUP = re.compile(r"<<[^<>\n]{1,80}>>|\\[()\[\]]|\$\$|\\(?=[$%])|\\text\{([^{}]{0,80})\}|\$(\d[\d.,]*)\$")
_SENTENCE_END = re.compile(r"(?<!\b[DMS][rt])(?<!\bMrs)(?<!^\d)[.!]\**\s+(?=[A-Z*\[])|\n", re.M)
_LIST_MARKER = re.compile(r"^(?:[-*•]|\d+[.)]) ")
_ASSIGNMENT = re.compile(r"\W*[a-z] ?= ?\W?[\d./]+\W*")
_BEFORE_LAST_CLAUSE = re.compile(
    r".*(?:[,;] (?:and )?(?=so\b|which\b|leaving\b|for a total)|: (?=[$\d(]))", re.S
)
_CONCLUDES = re.compile(
    r"\b(?:so|thus|therefore|hence|total|altogether|overall|in all|finally|result)\b", re.I
)
# These make the figure one part of what is said: its direction, its limit or whom it favours matter too.
QUALIFIES = re.compile(
    r"\b(?:not|no|never|cannot|[a-z]{1,6}n't|yes|if|unless|or|but|should|recommend\w*|at (?:least|most)|up to"
    r"|(?:more|less|fewer|\w+er) than(?= \W?\d)|rose|fell|grew|dropped|(?:in|de)creas(?:e[ds]|e(?= of"
    r"| by))|wins?|loses?|lost|loss"
    r"|cheaper|dearer|better|worse|faster|slower|higher|lower|over(?= \W?\d)|under|above|below|owes?"
    r"|fewer|refund|charge|credit|debit|\w*eligible|approved?|den(?:y|ied)|reject(?:ed)?|avoid"
    r"|north|south|east|west|late|early|by(?= \W{0,3}\d[\d.,]*\W{0,3}(?:\w+\W*)?$)(?<!ed by))\b|[<>≤≥?]",
    re.I,
)
_ASSERTS = re.compile(r"(?:=|≈|\b(?:is|are|was|were|be|has|have|gets?|equals|total of))[ *]{1,3}\Z|=\Z")
_IS_OPERAND = re.compile(r"(?:\*\*)?+\)? ?(?:[-+×*·÷/x] ?[$(]?\w|[=(^]\S|= |\\[a-z])")
_ALGEBRA = re.compile(r"\b\d*[a-z](?:\^\d)? ?[-+^] ?\d*[a-z\d]\b[^=]{0,30}=[^=]*$|[-+] ?\d*[a-z] ?=[^=]*$")
_NAMES = re.compile(
    r"[A-Z][a-z]+ (?:pays|gives|sends) [A-Z]|\d (?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)"
    r"|(?i:\b(?:version|release|section|chapter)\b)"
)
_LISTS_FIGURES = re.compile(
    r"\d\**(?: [a-z]+){0,2}(?:,| and|, and) \W{0,3}\d\S*(?: [a-z]+){0,3}\W*$|\d [a-z]+s \d"
)
_MORE_MATHS = re.compile(
    r"[\d\\=+^/√]|\b(?:wrong|incorrect|minus|negative|plus|times|twice|half|halves|thirds?|quarters?"
    r"|\w+[fhnrx]ths|squared|cubed|root|factorial|pi)\b(?<!months)"
)
_SIGN_OFF = re.compile(r"(?:Let me know|I hope|Hope th|Feel free)[^\d\n]{0,100}\Z")


def closing_figure(text: str) -> str | None:
    """The one figure, with its unit, in which the last sentence of a calculation ends."""
    working, sentence = _split_ending(text)
    text = working + sentence
    if len(sentence) >= _MAX_SENTENCE or re.match(r"\W*(?:yes|no)\b", text, re.I):
        return None
    if not _is_worked(working, sentence):
        return None
    # A lone equation may itself be the answer.
    if not working and not re.search(r"[a-z]{3}|= \*\*", sentence):
        return None
    clause = _LIST_MARKER.sub("", sentence)
    if "**" not in clause and (lead := _BEFORE_LAST_CLAUSE.match(clause)):
        clause = clause[lead.end() :]
    if QUALIFIES.search(clause) or _NAMES.search(clause) or _ALGEBRA.search(clause):
        return None
    results = [each["number"] for each in _FIGURE.finditer(text) if _is_result(text, each)]
    figure = _pick(clause, results)
    if not figure or not _follows_from(working, sentence, figure, results):
        return None
    return with_unit(figure["figure"], clause[figure.end() :])


def only_figure(text: str) -> str | None:
    """The one figure in the last sentence, with its unit. It counts only if a number was asked for."""
    sentence = _split_ending(plain_forms(text))[1]
    figure = _FIGURE.search(sentence)
    if not figure or len(sentence) >= _MAX_SENTENCE or QUALIFIES.search(sentence):
        return None
    value = with_unit(figure["figure"], sentence[figure.end() :])
    rest = sentence[: figure.start()] + " " + sentence[figure.end() :]
    is_a_heading = sentence.startswith((":", ". ", ") "), figure.end())
    return None if is_a_heading or _MORE_MATHS.search(rest) else value


def _split_ending(text: str) -> tuple[str, str]:
    """The working, and the last sentence."""
    text = _MARKUP.sub(lambda found: found[1] or found[2] or "", text[-_ENDING:]).strip()
    text = _SIGN_OFF.sub("", text).rstrip()
    sentence = _SENTENCE_END.split(text[-_MAX_SENTENCE:])[-1].strip()
    return text[: len(text) - len(sentence)], sentence


def _is_worked(working: str, sentence: str) -> bool:
    if _ARITHMETIC.search(working + sentence):
        return True
    if "**" in sentence and not working:
        return True
    return bool("**" in sentence or _CONCLUDES.match(sentence)) and len(_FIGURE.findall(working)) > 1


def _is_result(text: str, figure: re.Match[str]) -> bool:
    before = text[max(0, figure.start() - 6) : figure.start()]
    return before.rstrip(" *").endswith("=") and not _IS_OPERAND.match(text, figure.end())


def _pick(clause: str, results: list[str]) -> re.Match[str] | None:
    """The one figure that stands out: by emphasis, as a sum's result, alone, or as what is asserted."""
    figures = [each for each in _FIGURE.finditer(clause) if not _IS_OPERAND.match(clause, each.end())]
    in_bold = [each for each in figures if clause.count("**", 0, each.start()) % 2]
    sums = [each for each in figures if _is_result(clause, each)]
    if "=" in clause and not sums:
        return None
    if len(sums) > 1 and " and " not in clause and "," not in clause:  # A chain of equalities.
        sums = sums[-1:]
    asserted = [
        each
        for each in figures
        if each["number"] in results or _ASSERTS.search(clause, max(0, each.start() - 12), each.start())
    ]
    if not sums and len(in_bold) != 1 and len(figures) > 1 and _LISTS_FIGURES.search(clause):
        return None
    whole_sentence_is_bold = len(in_bold) == len(figures) > 1
    candidates = (not whole_sentence_is_bold and in_bold) or sums or asserted or figures
    return candidates[-1] if len({each["number"] for each in candidates}) == 1 else None


def _follows_from(working: str, sentence: str, figure: re.Match[str], results: list[str]) -> bool:
    """Whether the sentence ends the working, and is not an aside or the last of several findings."""
    if _CONCLUDES.search(sentence) or not working.strip():
        return True
    if "**" in sentence and "**" not in working and not _LIST_MARKER.match(sentence):
        return True
    if _ASSIGNMENT.fullmatch(sentence):
        before = working.rstrip().rpartition("\n")[2]
        return "=" in before and not _ASSIGNMENT.fullmatch(before)
    if "=" not in sentence:
        is_listed = _LIST_MARKER.match(sentence) or re.match(r"[\w *]{1,30}:", sentence)
        return not is_listed and [figure["number"]] == results[-1:]
    earlier = {each["number"] for each in _FIGURE.finditer(working) if _is_result(working, each)}
    operands = {each["number"] for each in _FIGURE.finditer(sentence.rpartition("=")[0])}
    return not earlier or bool(earlier & operands) or sentence.startswith("=")
