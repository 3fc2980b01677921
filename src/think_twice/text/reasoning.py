"""Tell a reply's answer from its reasoning, however the provider delivers them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from think_twice.core.endings import CUT_SHORT, Cause, cause_of
from think_twice.text.inline import split_inline, unwrap

Block = dict[str, Any]

_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking", "reasoning_details")
_REASONING_BLOCKS = ("reasoning", "reasoning_content", "thinking", "redacted_thinking")
_TEXT_KEYS = ("text", "summary", "content", *_REASONING_FIELDS)
# The most exact first.
_FINISH_KEYS = ("native_finish_reason", "finish_reason", "done_reason", "stop_reason", "stopReason", "status")
_TOOL_BLOCK = re.compile(r"(?!image_generation).*(?:tool_use|_call|_result|_output)|executable_code")


@dataclass(frozen=True)
class Reply:
    """A model's reply, taken apart."""

    answer: str | None
    """The text after the reasoning. Partial if `truncated`; `None` if there is none to trust."""
    reasoning: str
    truncated: bool
    refused: bool
    ending: str | None = None
    """The provider's finish reason, unless that was an ordinary stop."""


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
    if isinstance(message.content, str):
        blocks, text = [], message.content
    else:
        blocks = list(map(native, blocks_of(message)))
        text = "".join(block["text"] for block in answer_blocks(blocks))
    inline = split_inline(text)

    ending, cause = _ending(message.response_metadata)
    refusal = message.additional_kwargs.get("refusal") or "".join(b.get("refusal") or "" for b in blocks)
    refused = bool(refusal or cause in (Cause.FILTERED, Cause.REFUSED) or _prompt_was_blocked(message))
    truncated = not refused and cause in CUT_SHORT

    parts = _reasoning_parts(message, blocks)
    reasoning_ended = inline.marked or bool(parts)
    answer = unwrap(inline.visible, after_reasoning=reasoning_ended)
    visible = inline.visible
    if not reasoning_ended and answer == visible and (truncated or cause is Cause.FILTERED):
        answer = visible = ""  # With the opener in the prompt, unfinished reasoning has no tag at all.

    reasoning = _joined(parts).strip()
    if inline.reasoning not in reasoning:  # Some servers send it both ways.
        reasoning = f"{reasoning}\n\n{inline.reasoning}".strip()
    reply = Reply(None if refused else answer or None, reasoning, truncated, refused, ending)
    return reply, visible or str(refusal)


def reasoning_apart(message: BaseMessage) -> str:
    """The reasoning that a message, or a chunk of one, carries outside its text."""
    return _joined(_reasoning_parts(message, map(native, blocks_of(message))))


def _reasoning_parts(message: BaseMessage, blocks: Iterable[Block]) -> list[Any]:
    fields = list(filter(None, map(message.additional_kwargs.get, _REASONING_FIELDS)))
    return [*filter(is_reasoning, blocks), *fields[:1]]  # The fields duplicate each other.


def _joined(parts: list[Any]) -> str:
    return "\n\n".join(filter(None, map(_text_of, parts)))


def blocks_of(message: BaseMessage) -> list[Block]:
    content = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]


def answer_blocks(blocks: list[Block]) -> list[Block]:
    """The text after the last tool that the provider ran. Text before it, "Let me look", is narration."""
    answer: list[Block] = []
    after_tool = False
    for block in blocks:
        if is_tool_block(block):
            after_tool = True
        elif _is_answer_text(block):
            if after_tool and block["text"].strip():
                answer, after_tool = [], False
            answer.append(block)
    return answer


def is_tool_block(block: Block) -> bool:
    return bool(_TOOL_BLOCK.fullmatch(str(native(block).get("type"))))


def native(block: Block) -> Block:
    """The provider's own block, which LangChain wraps if it has no standard form."""
    return block.get("value", {}) if block.get("type") == "non_standard" else block


def is_reasoning(block: Block) -> bool:
    return block.get("type") in _REASONING_BLOCKS or block.get("thought") is True


def _is_answer_text(block: Block) -> bool:
    phase = block.get("phase") or block.get("extras", {}).get("phase")
    is_text = block.get("type") in ("text", "output_text") and isinstance(block.get("text"), str)
    return is_text and phase != "commentary" and not is_reasoning(block)


def _text_of(value: object) -> str:
    """The readable text inside a provider's reasoning block, however deeply it nests."""
    if isinstance(value, dict):
        text = "".join(_text_of(value.get(key)) for key in _TEXT_KEYS)
        return f"{text}\n\n" if value.get("type") == "summary_text" else text
    if isinstance(value, list):
        return "".join(map(_text_of, value))
    return value if isinstance(value, str) else ""


def _ending(metadata: dict[str, Any]) -> tuple[str | None, Cause | None]:
    """The finish reason and its cause. An undocumented reason has no cause, and counts as complete."""
    reported = [(metadata.get("incomplete_details") or {}).get("reason"), *map(metadata.get, _FINISH_KEYS)]
    if not str(normalized := metadata.get("normalized_finish_reason")).startswith("other"):
        reported.append(normalized)  # LangChain's "other" only says that it does not know the reason.
    causes = {ending: cause_of(ending) for ending in reported if ending and isinstance(ending, str)}
    unusual = [(ending, cause) for ending, cause in causes.items() if cause is not Cause.ORDINARY]
    return next((each for each in unusual if each[1]), unusual[0] if unusual else (None, None))


def _prompt_was_blocked(message: BaseMessage) -> bool:
    reason = (message.response_metadata.get("prompt_feedback") or {}).get("block_reason")
    return bool(reason) and "UNSPECIFIED" not in str(reason)
