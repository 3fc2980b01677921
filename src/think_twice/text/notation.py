"""One spelling for each way to write a short value. Nothing is evaluated."""

import re
from fractions import Fraction

_MAX_LENGTH = 1000  # Longer values keep their own spelling.

_REWRITES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[−–]", "-"),
        (r"\\(?:left|right|displaystyle|[bB]igg?[lr]?)(?![a-zA-Z])", ""),
        (r"(?<!\\)\\!", ""),
        (r"(?<!\\)\\(?:[,;: ]|q?quad)", " "),
        (r"\{,\}", ","),
        (r"\\(?:text(?:bf|it|rm)?|math(?:rm|bf)|mbox)\s*\{([^{}]*)\}", r"\1"),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\(frac|sqrt)\s*(\w)", r"\\\1{\2}"),
        (r"(\\frac\{[^{}]*\})\s*(\w)", r"\1{\2}"),
        (r"([_^])\{(\w|\\[a-z]+)\}(?![a-zA-Z\d])", r"\1\2"),
        (r"°", r"^\\circ"),
        (r"π", r"\\pi "),
        (r"\\([%$])", r"\1"),
        (r"\s+", " "),
    )
)
_ENCLOSURES = (("**", "**"), ("$$", "$$"), ("$", "$"), (r"\(", r"\)"), (r"\[", r"\]"), ("`", "`"), ("*", "*"))
_NAMED = re.compile(r"([a-zA-Z]|\\[a-z]+) ?= ?([^=]+)")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
# "1 2" is not "12", nor "a part" "apart"; any other space is layout.
_LAYOUT_SPACE = re.compile(r"(?<![^\W_]) | (?![^\W_])|(?<=\d) (?=[^\W\d])")
_DECIMAL = re.compile(r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)", re.ASCII)
_RATIO = re.compile(r"(-?)(?:\\frac\{(-?\d+)\}\{(\d+)\}|(\d+)/(\d+))", re.ASCII)
_CHOICE = re.compile(r"\(?([A-J])\)")


def undecorate(value: str) -> str:
    """Remove the emphasis, maths delimiters and full stop around a value."""
    for opener, closer in _ENCLOSURES * 2:
        value = value.strip()
        if value.endswith((".", "。")) and not value.endswith(".."):
            value = value[:-1]
        inner = value[len(opener) : -len(closer)]
        if inner and value.startswith(opener) and value.endswith(closer) and opener not in inner:
            value = inner
    return value.strip()


def normalise(value: str) -> tuple[str | None, str]:
    """The name that a value is given, if any (`x` in `x = 7`), and its canonical spelling."""
    if len(value) > _MAX_LENGTH:
        return None, value.strip()
    for pattern, replacement in _REWRITES:
        value = pattern.sub(replacement, value)
    value, name = undecorate(value), None
    if named := _NAMED.fullmatch(value):
        name, value = named.groups()
    if _THOUSANDS.fullmatch(value):
        value = value.replace(",", "")
    if re.search("[a-zA-Z]{3} | [a-zA-Z]{3}", value) and "\\" not in value:
        return name, value  # Words keep their spaces, so that the key stays readable.
    value = _LAYOUT_SPACE.sub("", value)
    if choice := _CHOICE.fullmatch(value):
        return name, choice[1]
    if value.lower() in ("yes", "no", "true", "false") and value != "NO":  # NO is also a molecule.
        return name, value.lower()
    number = exact_number(value)
    return name, value if number is None else str(number)


def exact_number(value: str) -> Fraction | None:
    """The value of a plain decimal or a ratio of integers."""
    if len(value) > _MAX_LENGTH:
        return None
    if _DECIMAL.fullmatch(value):
        return Fraction(value)
    if ratio := _RATIO.fullmatch(value):
        numerator, denominator = int(ratio[2] or ratio[4]), int(ratio[3] or ratio[5])
        if denominator:
            return Fraction(-numerator if ratio[1] else numerator, denominator)
    return None
