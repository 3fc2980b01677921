"""The words that ask again."""

from collections.abc import Sequence

from think_twice.core.options import PLACEHOLDER
from think_twice.core.records import Round, last_complete

_WHOLE_ANSWER = "\nThe user has not seen that answer, so give the complete answer, with any change made."
_CALL_HAS_NOT_RUN = (
    "\nThat is a proposed tool call, and it has not run. If it is right, call the tool again in the same "
    "way. If not, make the right call, or answer without it."
)


def re_ask_text(template: str, rounds: Sequence[Round]) -> str | None:
    """What follows the question in the next round. Without an answer so far, nothing does."""
    standing = last_complete(rounds)
    if standing is None:
        return None
    values = {"answer": standing["answer"] or "", "key": standing["key"] or standing["answer"] or ""}
    text = PLACEHOLDER.sub(lambda placeholder: values[placeholder[1]], template)
    if feedback := standing.get("feedback"):
        text += f"\nThat answer was rejected: {feedback}"
    if standing.get("form") == "call":
        return text + _CALL_HAS_NOT_RUN
    # In every later round, as a model that has answered so once is likely to do it again.
    asks_for_whole = any(round_["status"] in ("remark", "patch") for round_ in rounds)
    return text + _WHOLE_ANSWER if asks_for_whole else text
