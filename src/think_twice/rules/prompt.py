"""The words that ask again."""

from think_twice.core.options import PLACEHOLDER
from think_twice.core.records import Round


def re_ask_text(template: str, previous: Round) -> str:
    values = {"answer": previous["answer"] or "", "key": previous["key"] or previous["answer"] or ""}
    text = PLACEHOLDER.sub(lambda placeholder: values[placeholder[1]], template)
    if feedback := previous.get("feedback"):
        text += f"\nThat answer was rejected: {feedback}"
    return text
