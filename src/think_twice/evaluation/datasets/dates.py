"""Dates as people write them. 04/05/1985 may be either of two days, and is never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime

_ORDERS = ("%m/%d/%Y", "%d/%m/%Y")
_FORMATS = (*_ORDERS, "%Y/%m/%d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%d/%b/%Y")
_FILLER = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(?:the|of)\b|(?<=\d)(?:st|nd|rd|th)\b|(?<=sep)t\b"
    r"|[t ]00:00:00$|\.(?!\d)|[,\\]"
)


def dates_in(text: str) -> list[date]:
    """Each day that the whole of `text` may name, month first."""
    return list(dict.fromkeys(_by_format(text).values()))


def settled_dates(answers: Iterable[str]) -> dict[str, str]:
    """One file's dates in ISO form, if some of them, such as 04/17/1985, show its order."""
    found = {text: days for text in answers if (days := _by_format(text)).keys() & _ORDERS}
    orders = [order for order in _ORDERS if all(order in days for days in found.values())]
    return {text: str(days[orders[0]]) for text, days in found.items()} if len(orders) == 1 else {}


def _by_format(text: str) -> dict[str, date]:
    text, found = re.sub("[-.]", "/", _FILLER.sub(" ", text.lower())).strip(), {}
    for format_ in _FORMATS if re.search(r"\d{4}", text) else ():
        with suppress(ValueError):
            found[format_] = datetime.strptime(text, format_).date()
    return found
