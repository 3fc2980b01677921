"""Every finish reason that the providers document, and what it means for the reply."""

import re
from enum import Enum, auto
from functools import lru_cache


class Cause(Enum):
    ORDINARY = auto()
    LIMIT = auto()
    CONTEXT = auto()
    REPETITION = auto()
    PAUSED = auto()
    MALFORMED = auto()
    INTERRUPTED = auto()
    FILTERED = auto()
    """A filter cut the model's own text short."""
    REFUSED = auto()
    """The text, if any, is a notice."""


_ENDINGS = {
    Cause.ORDINARY: """stop end_turn stop_sequence eos eos_token complete completed
        tool_call tool_calls tool_use function_call finish_reason_unspecified""",
    Cause.LIMIT: "length max_length max_tokens max_output_tokens token_limit continuation",
    Cause.CONTEXT: "model_length model_context_window_exceeded context_exceeded error_limit",
    Cause.REPETITION: "repetition",
    Cause.PAUSED: "pause_turn compaction max_messages too_many_tool_calls steered",
    Cause.MALFORMED: """malformed_function_call malformed_response malformed_model_output malformed_tool_use
        unexpected_tool_call missing_thought_signature schema_enforcement_failed no_image""",
    Cause.INTERRUPTED: """abort aborted error failed cancelled incomplete in_progress queued unload
        insufficient_system_resource network_error timeout server_timeout reasoning_deadline_exceeded
        other image_other""",
    Cause.FILTERED: """content_filter content_filtered safety recitation language blocklist spii escalation
        prohibited_content image_safety image_prohibited_content image_recitation model_armor
        pup_limited_disabled error_toxic""",
    Cause.REFUSED: "refusal guardrail_intervened",
}
CUT_SHORT = {
    Cause.LIMIT: "The reply was cut off before the answer ended. Raise the model's max_tokens.",
    Cause.CONTEXT: "The reply filled the model's context. Shorten the prompt, or use a longer context.",
    Cause.REPETITION: "The server stopped the model for repeating itself. Try a higher temperature.",
    Cause.PAUSED: "The provider paused the turn before the answer. Ask for less use of its own tools.",
    Cause.MALFORMED: "The provider could not use the model's output. Simplify the tools or the schema.",
    Cause.INTERRUPTED: "The server ended the reply early. Try again, and check the server's log or status.",
}
"""The causes that leave a reply unfinished, each with its remedy."""

_CAUSES = {name: cause for cause, names in _ENDINGS.items() for name in names.split()}
_NAME = re.compile("|".join(sorted(_CAUSES, key=len, reverse=True)))


@lru_cache(maxsize=64)
def cause_of(ending: str | None) -> Cause | None:
    """`None` for an ending that no provider documents."""
    # Merged stream chunks join their endings, as in "lengthlength". The first that is not ordinary counts.
    ending = (ending or "").lower()
    names = _NAME.findall(ending)
    if not names or "".join(names) != ending:
        return None
    return next((_CAUSES[name] for name in names if _CAUSES[name] is not Cause.ORDINARY), Cause.ORDINARY)
