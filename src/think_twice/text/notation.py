"""Remove what only decorates a value: typography, Markdown, LaTeX, spacing and case."""

import re

_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_SPACES = dict.fromkeys(map(ord, "\u00a0\u2009\u202f\u3000"), " ")
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"), "")
_OTHER_DIGITS = {code: str(int(chr(code))) for code in range(0x600, 0x2000) if chr(code).isdecimal()}
_SIGNS = {"−": "-", "–": "-", "’": "'", "½": " 1/2", "¼": " 1/4", "¾": " 3/4", "π": "\\pi "}
_PLAIN_FORMS = _FULL_WIDTH | _SPACES | _INVISIBLE | _OTHER_DIGITS | str.maketrans(_SIGNS)
_HAS_A_PLAIN_FORM = re.compile(f"[{''.join(map(chr, _PLAIN_FORMS))}]")

_LATEX_REWRITES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # Sizes and spaces.
        (r"\\(?:left|right|displaystyle|[bB]igg?[lr]?)(?![a-zA-Z])", ""),
        (r"(?<!\\)\\!", ""),
        (r"(?<!\\)\\(?:[,;: ]|q?quad)|(?<=\d)~|(?<=\d)(?=\\(?:text|mathrm|mbox))", " "),
        (r"\{,\}", ","),
        # Fonts.
        (r"\\(?:text(?:bf|it|rm)?|math(?:rm|bf)|mbox)\s*\{([^{}]*)\}", r"\1"),
        # Fractions and roots always get braces, and a power or an index of one sign never does.
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\(frac|sqrt)\s*(\w)", r"\\\1{\2}"),
        (r"(\\frac\{[^{}]*\})\s*(\w)", r"\1{\2}"),
        (r"([_^])\{(\w|\\[a-z]+)\}(?![a-zA-Z\d])", r"\1\2"),
        # Signs.
        (r"\^\\circ", "°"),
        (r"\\([%$])", r"\1"),
    )
)
_MARKS = ("**", "__", "$$", "$", "`", "*", "_", '"', "'")
_ENCLOSURES = (*zip(_MARKS, _MARKS, strict=True), (r"\(", r"\)"), (r"\[", r"\]"), ("“", "”"))
_MOST_ENCLOSURES = 4
_DECORATED_OPENING = re.compile(r"^(?:\*\*(.+?)\*\*|\$([^$]+)\$)(?=[ .,:)])")  # As in "**5** km".

# "1 2" is not "12", nor "a part" "apart". Any other space is layout.
_LAYOUT_SPACE = re.compile(r"(?<![^\W_]) | (?![^\W_])|(?<=\d) (?=[^\W\d])")
_PHRASE = re.compile(r"[^\W\d_]{3} | [^\W\d_]{3}")
_NUMBER_WITH_COMMAS = re.compile(r"(?<![\d,.])[1-9]\d{0,2}(?:,\d{3})+(?![\d]|,\d)")
_WORD = re.compile(r"(?<![\\\w])[^\W\d]{3,}\b|^(?:NO|No|OK|Ok|Ja|Sí)$")
_EXCLAMATION = re.compile(r"(?<=[^\W\d]{2})!$")  # After a number or one letter, it is a factorial.


def plain_forms(text: str) -> str:
    """Replace full-width and typographic characters, and other scripts' digits, by those on a keyboard."""
    if text.isascii() or not _HAS_A_PLAIN_FORM.search(text):
        return text
    return text.translate(_PLAIN_FORMS)


def undecorate(value: str) -> str:
    """Remove the emphasis, quotes, maths delimiters and full stop around a value."""
    for _ in range(_MOST_ENCLOSURES):
        value = value.strip()
        if value.endswith((".", "。")) and not value.endswith(".."):
            value = value[:-1].rstrip()
        if value[:1].isalnum():
            break
        value = _unenclosed(value)
    return value


def tidy(value: str) -> str:
    """The value on one line, undecorated, and with one spelling for each piece of LaTeX."""
    value = plain_forms(value)
    if "\\" in value or "{" in value:
        for pattern, replacement in _LATEX_REWRITES:
            value = pattern.sub(replacement, value)
    value = undecorate(" ".join(value.split()))
    return _DECORATED_OPENING.sub(r"\1\2", value)


def fold_case(value: str) -> str:
    """Lower the case of words, but not of symbols such as Co, mW or NaCl."""
    return _WORD.sub(_lowered, _EXCLAMATION.sub("", value))


def respace(value: str) -> str:
    """Take the spaces out of a formula. A phrase keeps them, and loses only the commas in its numbers."""
    if _PHRASE.search(value) and "\\" not in value:
        return _NUMBER_WITH_COMMAS.sub(lambda number: number[0].replace(",", ""), value)
    return without_layout_spaces(value)


def without_layout_spaces(formula: str) -> str:
    return _LAYOUT_SPACE.sub("", formula)


def _unenclosed(value: str) -> str:
    for opener, closer in _ENCLOSURES:
        if value.startswith(opener) and value.endswith(closer):
            inner = value[len(opener) : -len(closer)]
            if inner and opener not in inner:
                return inner
    return value


def _lowered(found: re.Match[str]) -> str:
    word = found[0]
    return word.lower() if word.istitle() or word.isupper() else word
