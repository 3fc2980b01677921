"""Tell a reply's answer from its reasoning, however the provider delivers them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from think_twice.core.endings import CUT_SHORT, Cause, cause_of
from think_twice.text.inline import split_inline
from think_twice.text.wrappers import unwrap

Block = dict[str, Any]

_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking", "reasoning_details")
_REASONING_BLOCKS = ("reasoning", "reasoning_content", "thinking", "redacted_thinking")
_TEXT_KEYS = ("text", "summary", "content", *_REASONING_FIELDS)
# Where providers report why a reply ended. The most exact comes first.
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
        blocks = []
        text = message.content
    else:
        blocks = [native(block) for block in blocks_of(message)]
        text = "".join(block["text"] for block in answer_blocks(blocks))
    inline = split_inline(text)

    ending, cause = _ending(message.response_metadata)
    refusal = _refusal(message, blocks)
    refused = bool(refusal or cause in (Cause.FILTERED, Cause.REFUSED) or _prompt_was_blocked(message))
    truncated = not refused and cause in CUT_SHORT

    parts = _reasoning_parts(message, blocks)
    reasoning_ended = inline.marked or bool(parts)
    answer = unwrap(inline.visible, after_reasoning=reasoning_ended)
    visible = inline.visible
    was_stopped = truncated or cause is Cause.FILTERED
    answer_began = reasoning_ended or answer != visible
    if was_stopped and not answer_began:
        # Many templates put the opening tag in the prompt, so this may be reasoning without any tag.
        answer = ""
        visible = ""

    reasoning = _joined(parts).strip() if parts else inline.reasoning
    if inline.reasoning not in reasoning:  # Some servers send it both ways.
        reasoning = f"{reasoning}\n\n{inline.reasoning}".strip()
    reply = Reply(None if refused else answer or None, reasoning, truncated, refused, ending)
    return reply, visible or refusal


def reasoning_apart(message: BaseMessage) -> str:
    """The reasoning that a message, or a chunk of one, carries outside its text."""
    return _joined(_reasoning_parts(message, map(native, blocks_of(message))))


def _refusal(message: BaseMessage, blocks: list[Block]) -> str:
    in_blocks = "".join(block.get("refusal") or "" for block in blocks)
    return str(message.additional_kwargs.get("refusal") or in_blocks)


def _reasoning_parts(message: BaseMessage, blocks: Iterable[Block]) -> list[object]:
    fields = list(filter(None, map(message.additional_kwargs.get, _REASONING_FIELDS)))
    return [*filter(is_reasoning, blocks), *fields[:1]]  # A provider that fills two fields repeats itself.


def _joined(parts: list[object]) -> str:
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
                answer = []
                after_tool = False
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
    undocumented = None
    for ending in _finish_reasons(metadata):
        cause = cause_of(ending)
        if cause is None:
            undocumented = undocumented or ending
        elif cause is not Cause.ORDINARY:
            return ending, cause
    return undocumented, None


def _finish_reasons(metadata: dict[str, Any]) -> list[str]:
    details = metadata.get("incomplete_details") or {}
    reported = [details.get("reason"), *map(metadata.get, _FINISH_KEYS)]
    normalized = metadata.get("normalized_finish_reason")
    if not str(normalized).startswith("other"):  # That only says that LangChain does not know the reason.
        reported.append(normalized)
    return [reason for reason in reported if reason and isinstance(reason, str)]


def _prompt_was_blocked(message: BaseMessage) -> bool:
    reason = (message.response_metadata.get("prompt_feedback") or {}).get("block_reason")
    return bool(reason) and "UNSPECIFIED" not in str(reason)
