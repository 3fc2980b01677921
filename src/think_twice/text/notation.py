"""One spelling for each way to write a short value. Nothing is evaluated."""

import re
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import takewhile
from typing import NamedTuple

from think_twice.text.units import CURRENCIES, SCALE_WORD, SCALES, is_measure, unit_of

_MAX_LENGTH = 1000  # Longer values keep their own spelling.
_MAX_FAMILIAR_DENOMINATOR = 16

_PLAIN_FORMS = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # Full-width ASCII.
_PLAIN_FORMS |= {ord(sign): " " for sign in "\u00a0\u2009\u202f\u3000"} | {ord(sign): "-" for sign in "−–"}
_PLAIN_FORMS |= {code: str(int(chr(code))) for code in range(0x600, 0x2000) if chr(code).isdecimal()}
_PLAIN_FORMS |= dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"), "")  # Invisible.
_PLAIN_FORMS |= {ord("’"): "'", ord("½"): " 1/2", ord("¼"): " 1/4", ord("¾"): " 3/4", ord("π"): "\\pi "}
_HAS_A_PLAIN_FORM = re.compile(f"[{''.join(map(chr, _PLAIN_FORMS))}]")
_LATEX_REWRITES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\(?:left|right|displaystyle|[bB]igg?[lr]?)(?![a-zA-Z])", ""),
        (r"(?<!\\)\\!", ""),
        (r"(?<!\\)\\(?:[,;: ]|q?quad)|(?<=\d)~|(?<=\d)(?=\\(?:text|mathrm|mbox))", " "),
        (r"\{,\}", ","),
        (r"\\(?:text(?:bf|it|rm)?|math(?:rm|bf)|mbox)\s*\{([^{}]*)\}", r"\1"),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\(frac|sqrt)\s*(\w)", r"\\\1{\2}"),
        (r"(\\frac\{[^{}]*\})\s*(\w)", r"\1{\2}"),
        (r"([_^])\{(\w|\\[a-z]+)\}(?![a-zA-Z\d])", r"\1\2"),
        (r"\^\\circ", "°"),
        (r"\\([%$])", r"\1"),
    )
)
_MARKS = ("**", "__", "$$", "$", "`", "*", "_", '"', "'")
_ENCLOSURES = (*zip(_MARKS, _MARKS, strict=True), (r"\(", r"\)"), (r"\[", r"\]"), ("“", "”"))
_DECORATED_OPENING = re.compile(r"^(?:\*\*(.+?)\*\*|\$([^$]+)\$)(?=[ .,:)])")  # As in "**5** km".
_NAMED = re.compile(r"([a-zA-Z]|\\[a-z]+) ?= ?([^=]+)")
_GROUPED = r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+)"
_THOUSANDS_IN_WORDS = re.compile(r"(?<![\d,.])[1-9]\d{0,2}(?:,\d{3})+(?![\d]|,\d)")
_QUANTITY = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<currency>[{CURRENCIES}]?) ?(?P<number>(?:\d+ ?)?\\frac\{{-?\d+\}}\{{\d+\}}"
    rf"|(?:\d+ )?\d+ ?/ ?\d+|-?(?:{_GROUPED}|\d+)(?:\.\d+)?|\.\d+)"
    rf"(?: ?(?P<scale>(?i:{'|'.join(SCALES)}))(?![a-z]))?(?P<percent> ?%| per ?cent)?(?P<unit>.*)",
    re.ASCII,
)
_WORDS_AFTER_NUMBER = re.compile(
    r"(?:\$|\\\)|\*\*)? ?(?:\\[ ,;])?(?:\\text\{ ?)?((?:\\?%|[^\s\d,;:.!$*{}\\()]{1,20}[23]? ?){1,4})"
)
# "1 2" is not "12", nor "a part" "apart"; any other space is layout.
_LAYOUT_SPACE = re.compile(r"(?<![^\W_]) | (?![^\W_])|(?<=\d) (?=[^\W\d])")
_FORMULA_AND_UNIT = re.compile(r"(?=.*\\)(.*(?:[\d}]|\\pi)) ((?:square |cubic )?[a-z]{2,}(?:\^[23])?)")
_PHRASE = re.compile(r"[^\W\d_]{3} | [^\W\d_]{3}")
_DECIMAL = re.compile(r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)", re.ASCII)
_RATIO = re.compile(r"(-?)(?:(\d+) ?(?=\\)|(\d+) )?(?:\\frac\{(-?\d+)\}\{(\d+)\}|(\d+)/(\d+))", re.ASCII)
_WORD = re.compile(r"(?<![\\\w])[^\W\d]{3,}\b|^(?:NO|No|OK|Ok|Ja|Sí)$")

# A letter, alone or before its option's text. "J. K. Rowling" and "C. elegans" are no choices.
_CHOICE = re.compile(
    r"(?:(?i:option|choice) ?)?(?:\(?([A-J])\)|\[([A-J])\]|\(([a-j])\)$"
    r"|([A-J])(?=$|:| \((?![^)]{0,3}\))| - \w\w|, [a-z]{3}| is (?:the )?(?:correct|right|best)"
    r"|\. (?![a-z]|[A-Z]\.)))"
    r"(?=$|[\s.,:;])(?!\W{0,3}(?:and|or|[,;&/])\W{0,3}(?:(?i:option) )?[A-J]\b(?! [a-z]{2}))"
    r"(?!.{0,80}(?:\(|(?:[,;]|and|or) )[A-J]\))"
)
_BARE_OPTION = re.compile(r"(?i:option |choice )?[(\[]?\w(?:[)\]]?|[.)] (?![a-z]+ )\S+(?: \S+){0,3})")
_LETTER_LIST = re.compile(r"\(?[A-J]\)?(?:(?: ?[,;&] ?|,? and )\(?[A-J]\)?)+")
_SURNAME = re.compile(r"[A-J]\. ((?:[A-Z][a-z]+ ?){1,2})")


class Value(NamedTuple):
    name: str | None
    """What the value is given as, such as `x` in `x = 7`."""
    spelling: str
    unit: str | None = None


def plain_forms(text: str) -> str:
    """Replace full-width and typographic characters, and other scripts' digits, by those on a keyboard."""
    return text if text.isascii() or not _HAS_A_PLAIN_FORM.search(text) else text.translate(_PLAIN_FORMS)


def undecorate(value: str) -> str:
    """Remove the emphasis, quotes, maths delimiters and full stop around a value."""
    for _ in range(4):
        value = value.strip()
        if value.endswith((".", "。")) and not value.endswith(".."):
            value = value[:-1].rstrip()
        if value[:1].isalnum():
            break
        for opener, closer in _ENCLOSURES:
            inner = value[len(opener) : -len(closer)]
            if inner and value.startswith(opener) and value.endswith(closer) and opener not in inner:
                value = inner
                break
    return value


def normalise(value: str, *, is_boxed: bool = True) -> Value:
    """The canonical spelling of a value, apart from any name or unit that it is given."""
    if len(value) > _MAX_LENGTH:
        return Value(None, value.strip())
    value, name = _tidy(value), None
    if value.isdecimal():  # A leading zero marks a code, except that contests pad a box to three digits.
        return Value(None, str(int(value)) if is_boxed and len(value) == 3 else value)
    if letters := _several_letters(value):
        return Value(None, letters)
    if letter := choice_letter(value):
        surname = _SURNAME.fullmatch(value)  # "J. Smith" may be option J, but is not "J. Jones".
        return Value(surname and surname[1], letter)
    if named := _NAMED.fullmatch(value):
        name, value = named.groups()
    if quantity := _quantity(value):
        return quantity._replace(name=name)
    if (formula := _FORMULA_AND_UNIT.fullmatch(value)) and (unit := unit_of(formula[2])):
        return Value(name, _LAYOUT_SPACE.sub("", formula[1]), unit)
    if not is_boxed or re.fullmatch(r"[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*", value):
        value = _fold_case(value)
    if _PHRASE.search(value) and "\\" not in value:  # Words keep their spaces, to stay readable.
        return Value(name, _THOUSANDS_IN_WORDS.sub(lambda number: number[0].replace(",", ""), value))
    if value.lower() in ("yes", "no", "true", "false") and value != "NO":  # NO is also a molecule.
        return Value(name, value.lower())
    return Value(name, _LAYOUT_SPACE.sub("", value))


def choice_letter(value: str) -> str | None:
    """The one option that `value` names, with or without that option's text."""
    found = _CHOICE.match(value)
    return found[found.lastindex or 0].upper() if found else None


def is_plain_value(value: str) -> bool:
    """Whether `value` is a quantity or options' letters, which no sentence begins like."""
    if value.isdecimal():
        return True
    value = _tidy(value[:_MAX_LENGTH])
    return bool(choice_letter(value) or _quantity(value) or _several_letters(value))


def is_bare_value(value: str) -> bool:
    """Whether `value` is only a number, with any known unit, or only options. "2 errors" is neither."""
    value = _tidy(value[:_MAX_LENGTH])
    if quantity := _quantity(value):
        return not quantity.unit or is_measure(quantity.unit)
    return bool(_several_letters(value) or (choice_letter(value) and _BARE_OPTION.fullmatch(value)))


def with_unit(number: str, following: str) -> str:
    """`number`, with any scale and unit that the text after it begins with."""
    found = _WORDS_AFTER_NUMBER.match(following)
    words = found[1].split() if found else []
    for count in range(len(words), 0, -1):
        longer = " ".join([number, *words[:count]])
        if _quantity(_tidy(longer)) or ("\\" in number and normalise(longer).unit):
            return longer
    return number


def exact_number(value: str) -> Fraction | None:
    """The value of a plain decimal, a ratio of integers or a mixed number."""
    if len(value) > _MAX_LENGTH:
        return None
    if _DECIMAL.fullmatch(value):
        return Fraction(value)
    if ratio := _RATIO.fullmatch(value):
        whole = int(ratio[2] or ratio[3] or 0)
        numerator, denominator = int(ratio[4] or ratio[6]), int(ratio[5] or ratio[7])
        if denominator and (not whole or 0 < numerator < denominator):
            size = whole + Fraction(numerator, denominator)
            return -size if ratio[1] else size
    return None


def _tidy(value: str) -> str:
    value = plain_forms(value)
    if "\\" in value or "{" in value:
        for pattern, replacement in _LATEX_REWRITES:
            value = pattern.sub(replacement, value)
    value = undecorate(" ".join(value.split()))
    return _DECORATED_OPENING.sub(r"\1\2", value) if value.startswith(("*", "$")) else value


def _several_letters(value: str) -> str | None:
    """Options that are chosen together. Their order counts only in a ranking, or if one comes twice."""
    letters = re.findall("[A-J]", value) if _LETTER_LIST.fullmatch(value) else []
    is_ranking = len(letters) > 2 and max(letters) == chr(ord("A") + len(letters) - 1)
    return ",".join(letters if is_ranking or len(set(letters)) < len(letters) else sorted(letters)) or None


def _fold_case(value: str) -> str:
    """Lower the case of words, but not of symbols such as Co, mW or NaCl."""
    if value in ("a", "b", "c", "d"):
        return value.upper()
    value = re.sub(r"(?<=[^\W\d]{2})!$", "", value)
    return _WORD.sub(
        lambda word: word[0].lower() if word[0].istitle() or word[0].isupper() else word[0], value
    )


def _quantity(value: str) -> Value | None:
    found = _QUANTITY.fullmatch(value)
    if not found:
        return None
    written = found["number"].replace(" /", "/").replace("/ ", "/")
    number = exact_number(written if "/" in written else re.sub("[, ]", "", written))
    if number is None:
        return None
    if re.fullmatch(r"\d+/\d+", written) and written != f"{number.numerator}/{number.denominator}":
        return None  # 120/80 is a reading or a score, and is not 150/100.
    unit, words = found["currency"] or None, found["unit"].strip()
    scales = list(takewhile(SCALE_WORD.fullmatch, words.lower().split()))
    if words := " ".join(words.split()[len(scales) :]):
        is_product = not found["unit"].startswith(" ") and words.isascii() and len(words.split("^")[0]) == 1
        named = unit_of(f"{unit} {words}" if unit and words.startswith(("/", "per ")) else words)
        if is_product or not named or (unit and not named.startswith(unit)):
            return None
        unit = named
    number *= SCALES.get((found["scale"] or "").lower(), 1) * (-1 if found["sign"] == "-" else 1)
    spelling = found["sign"] + written if re.fullmatch(r"0\d+", written) else _spell(number)
    return Value(None, " ".join([spelling, *scales]) + ("%" if found["percent"] else ""), unit)


def _spell(number: Fraction) -> str:
    """As people would write it: 1200, 19.99, 1/2 or 22/7."""
    is_familiar = abs(number) < 1 and number.denominator <= _MAX_FAMILIAR_DENOMINATOR
    if number.denominator == 1 or is_familiar or 10**6 % number.denominator:
        return str(number)
    with localcontext(prec=2 * _MAX_LENGTH):
        return f"{Decimal(number.numerator) / number.denominator:f}"
