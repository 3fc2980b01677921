"""Tell a reply's answer from its reasoning, however the provider delivers them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from think_twice.text.inline import split_inline, unwrap

_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking", "reasoning_details")
_REASONING_BLOCKS = ("reasoning", "reasoning_content", "thinking", "redacted_thinking")
_TEXT_KEYS = ("text", "summary", "content", *_REASONING_FIELDS)
_FINISH_KEYS = (
    "finish_reason",
    "normalized_finish_reason",
    "done_reason",
    "stop_reason",
    "stopReason",
    "status",
    "incomplete_details",
)
# Searched for, not compared: merged stream chunks can repeat a value ("lengthlength").
_CUT = re.compile("length|max_tokens|context|incomplete|abort|insufficient|pause|error", re.I)
_REFUSED = re.compile("refusal|content_filter|guardrail|safety|prohibited|blocklist|recitation|spii", re.I)


@dataclass(frozen=True)
class Reply:
    """A model's reply, taken apart."""

    answer: str | None
    """The text after the reasoning. Partial if `truncated`; `None` if there is none to trust."""
    reasoning: str
    truncated: bool
    refused: bool


def strip_reasoning(message_or_text: BaseMessage | str) -> Reply:
    """Separate the answer from the reasoning.

    Pass the whole message where you have it: a reply that was cut off while reasoning can look
    like an answer, and only its finish reason shows the difference.
    """
    if isinstance(message_or_text, str):
        return read_reply(AIMessage(message_or_text))[0]
    if not isinstance(message_or_text, BaseMessage):
        raise TypeError(f"strip_reasoning takes a message or text, got {type(message_or_text).__name__}.")
    return read_reply(message_or_text)[0]


def read_reply(message: BaseMessage) -> tuple[Reply, str]:
    """The reply, and its text without reasoning but with any wrapper or refusal notice."""
    blocks = list(_blocks(message))
    text = "".join(block.get("text") or "" for block in blocks if _is_answer_text(block))
    inline = split_inline(text)

    finish = " ".join(str(message.response_metadata.get(key) or "") for key in _FINISH_KEYS)
    refusal = message.additional_kwargs.get("refusal") or "".join(b.get("refusal") or "" for b in blocks)
    refused = bool(refusal or _REFUSED.search(finish) or _prompt_was_blocked(message))
    truncated = not refused and bool(_CUT.search(finish))

    reasoning_ended = inline.marked or bool(_reasoning_parts(message))
    answer = unwrap(inline.visible, after_reasoning=reasoning_ended)
    visible = inline.visible
    if not reasoning_ended and answer == visible and (truncated or _was_filtered(finish)):
        answer = visible = ""  # With the opener in the prompt, unfinished reasoning has no tag at all.

    reasoning = reasoning_apart(message).strip()
    if inline.reasoning not in reasoning:  # Some servers send it both ways.
        reasoning = f"{reasoning}\n\n{inline.reasoning}".strip()
    reply = Reply(None if refused else answer or None, reasoning, truncated, refused)
    return reply, visible or str(refusal)


def reasoning_apart(message: BaseMessage) -> str:
    """The reasoning that a message, or a chunk of one, carries outside its text."""
    return "\n\n".join(filter(None, map(_text_of, _reasoning_parts(message))))


def _reasoning_parts(message: BaseMessage) -> list[Any]:
    fields = [field for name in _REASONING_FIELDS if (field := message.additional_kwargs.get(name))]
    return [*filter(_is_reasoning, _blocks(message)), *fields[:1]]  # The fields duplicate each other.


def _blocks(message: BaseMessage) -> Iterator[dict[str, Any]]:
    for block in [message.content] if isinstance(message.content, str) else message.content:
        if isinstance(block, str):
            yield {"type": "text", "text": block}
        else:
            yield block.get("value", {}) if block.get("type") == "non_standard" else block


def _is_reasoning(block: dict[str, Any]) -> bool:
    return block.get("type") in _REASONING_BLOCKS or block.get("thought") is True


def _is_answer_text(block: dict[str, Any]) -> bool:
    phase = block.get("phase") or block.get("extras", {}).get("phase")
    return block.get("type") in ("text", "output_text") and phase != "commentary" and not _is_reasoning(block)


def _text_of(value: object) -> str:
    """The readable text inside a provider's reasoning block, however deeply it nests."""
    if isinstance(value, dict):
        text = "".join(_text_of(value.get(key)) for key in _TEXT_KEYS)
        return f"{text}\n\n" if value.get("type") == "summary_text" else text
    if isinstance(value, list):
        return "".join(map(_text_of, value))
    return value if isinstance(value, str) else ""


def _was_filtered(finish: str) -> bool:
    """A filter cuts the model's own text short, whereas a guardrail puts a notice in its place."""
    return "content_filter" in finish and "guardrail" not in finish


def _prompt_was_blocked(message: BaseMessage) -> bool:
    reason = (message.response_metadata.get("prompt_feedback") or {}).get("block_reason")
    return bool(reason) and "UNSPECIFIED" not in str(reason)
