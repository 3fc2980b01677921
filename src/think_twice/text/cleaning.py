"""A reply as the caller gets it: without its reasoning."""

import re
from functools import lru_cache
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage

from think_twice.text.families import families_in
from think_twice.text.inline import split_inline
from think_twice.text.reasoning import (
    Block,
    answer_blocks,
    blocks_of,
    is_reasoning,
    is_tool_block,
    native,
    read_reply,
)
from think_twice.text.wrappers import unwrap

Message = TypeVar("Message", bound=BaseMessage)

# The reply's id would let a provider restore the reasoning; the others may hold it.
_UNSAFE_METADATA = re.compile(r"^id$|output_version|reasoning|think|thought")
_SIGNATURES = ("signature", "thought_signature", "encrypted_content")
_CITATIONS = ("citations", "annotations", "reference")
# What providers put beside the content that belongs to the answer.
_ATTACHMENTS = ("annotations", "citations", "search_results", "grounding_metadata", "images", "container")
_CALLS_FOR_THE_CALLER = ("tool_use", "tool_call", "invalid_tool_call", "function_call", "custom_tool_call")
_MEDIA = ("image", "image_url", "audio", "video", "file")


def clean_copy(message: AIMessage, text: str) -> AIMessage:
    """A new message whose text is `text`, with only those parts of `message` that are not reasoning.

    Citations, images and the like are kept if `text` is the message's own answer.
    """
    return AIMessage(**clean_fields(message, text))


def clean_fields(message: AIMessage, text: str) -> dict[str, Any]:
    """The fields of `clean_copy`. Where they are only stored, that saves the time to build a message."""
    metadata = _safe_part(message.response_metadata)
    refusal = message.additional_kwargs.get("refusal")
    fields = {"refusal": refusal} if refusal else {}
    content: str | list[Block] = text
    attached_fields = _attachments(message.additional_kwargs)
    attached_metadata = _attachments(message.response_metadata)
    has_more_than_text = isinstance(message.content, list) or attached_fields or attached_metadata
    if has_more_than_text and _is_own_answer(message, text):
        content = _answer_content(message, text)
        fields |= attached_fields
        metadata |= attached_metadata
        if isinstance(content, list) and message.response_metadata.get("output_version") == "v1":
            metadata["output_version"] = "v1"  # It tells the provider's package how to read the blocks.
    return {
        "content": content,
        "additional_kwargs": fields,
        "response_metadata": metadata,
        "name": message.name,
        "usage_metadata": message.usage_metadata,
    }


def without_inline_reasoning(message: Message) -> Message:
    """An assistant's turn without the reasoning in its text. Any other message is returned as it is.

    So is a turn that calls a tool, because some models need their reasoning back with the result.
    """
    if not isinstance(message, AIMessage) and vars(message).get("role") != "assistant":
        return message
    if isinstance(message.content, str) and not families_in(message.content.strip()):  # As most turns are.
        return message
    calls = isinstance(message, AIMessage) and (message.tool_calls or message.invalid_tool_calls)
    if calls or message.additional_kwargs.get("tool_calls"):
        return message
    inline = split_inline(message.text)
    if not inline.marked:
        return message
    text = inline.visible
    if not text.startswith("<answer>"):  # The user may have asked for those.
        text = unwrap(text, after_reasoning=True)
    if isinstance(message.content, str):
        return message.model_copy(update={"content": text})
    blocks = blocks_of(message)
    texts = [block for block in blocks if block.get("type") == "text"]
    return message.model_copy(update={"content": _with_text(blocks, texts, text)})


def has_media(message: AIMessage) -> bool:
    return bool(message.additional_kwargs.get("images")) or any(
        _is_media(_generated_image(block)) for block in blocks_of(message)
    )


def _safe_part(metadata: dict[str, Any]) -> dict[str, Any]:
    """The entries of a response's metadata that cannot hold the reasoning, or lead back to it."""
    return {
        name: value
        for name, value in metadata.items()
        if name == "token_usage" or (isinstance(value, (str, int, float)) and _is_safe_name(name))
    }


@lru_cache(maxsize=256)  # Every reply of a provider has the same few.
def _is_safe_name(name: str) -> bool:
    return not _UNSAFE_METADATA.search(name)


def _is_media(block: Block) -> bool:
    return block.get("type") in _MEDIA and not is_reasoning(block)


def _attachments(fields: dict[str, Any]) -> dict[str, Any]:
    if fields.keys().isdisjoint(_ATTACHMENTS):
        return {}
    return {name: fields[name] for name in _ATTACHMENTS if fields.get(name)}


def _is_own_answer(message: AIMessage, text: str) -> bool:
    reply, visible = read_reply(message)
    if reply.refused:
        return False
    if not text:  # The answer may be a picture alone.
        return not reply.answer and has_media(message)
    return text in (reply.answer, visible)


def _answer_content(message: AIMessage, text: str) -> str | list[Block]:
    blocks = blocks_of(message)
    texts = answer_blocks(blocks)
    in_answer = set(map(id, texts))
    # Anthropic refuses a citation without the search behind it. OpenAI and Gemini refuse such a
    # search without its reasoning.
    has_a_signed_tool = any(_is_signed(native(block)) for block in blocks if is_tool_block(block))
    needs_reasoning = has_a_signed_tool or message.response_metadata.get("model_provider") == "openai"
    kept = [
        block
        for block in map(_generated_image, blocks)
        if id(block) in in_answer
        or _is_media(block)
        or (not needs_reasoning and _stands_alone(native(block)))
    ]
    content = [_unlinked(block) for block in _with_text(kept, texts, text)]
    return text if all(map(_is_plain_text, content)) else content


def _is_plain_text(block: Block) -> bool:
    return block.get("type") == "text" and not any(map(block.get, _CITATIONS))


def _stands_alone(block: Block) -> bool:
    """Whether a block that is not the answer's text still means something without the reasoning."""
    is_spoken = block.get("type") in ("text", "output_text", "refusal")
    is_for_the_caller = block.get("type") in _CALLS_FOR_THE_CALLER
    return not (is_spoken or is_for_the_caller or is_reasoning(block) or _is_signed(block))


def _is_signed(block: Block) -> bool:
    return any(part.get(name) for part in (block, block.get("extras") or {}) for name in _SIGNATURES)


def _generated_image(block: Block) -> Block:
    """OpenAI's own block for an image is sent back as an id, which stands for the reasoning too."""
    if block.get("type") != "image_generation_call" or not block.get("result"):
        return block
    kind = block.get("output_format") or "png"
    return {"type": "image", "base64": block["result"], "mime_type": f"image/{kind}"}


def _unlinked(block: Block) -> Block:
    """The block without what ties it to the reasoning. A tool's id only pairs it with its result."""
    links = (*_SIGNATURES, "index") if is_tool_block(block) else (*_SIGNATURES, "index", "id")
    unlinked = {name: value for name, value in block.items() if name not in (*links, "extras")}
    extras = {name: value for name, value in (block.get("extras") or {}).items() if name not in links}
    return unlinked | ({"extras": extras} if extras else {})


def _with_text(blocks: list[Block], texts: list[Block], text: str) -> list[Block]:
    """`blocks`, with those among them that are `texts` cut down so that together they read `text`."""
    replacements = dict(zip(map(id, texts), _cut_down(texts, text), strict=True))
    kept = []
    for block in blocks:
        replacement = replacements.get(id(block))
        if replacement is None:
            kept.append(block)
        elif replacement["text"] or _is_a_bare_reference(block):
            kept.append(replacement)
    return kept


def _is_a_bare_reference(block: Block) -> bool:
    return not block["text"] and not _is_plain_text(block)


def _cut_down(texts: list[Block], text: str) -> list[Block]:
    """Each of `texts`, with only its share of `text`."""
    start = "".join(block["text"] for block in texts).rfind(text)
    if start < 0:  # Something was removed from the middle, so no citation's place is known.
        emptied = [block | {"text": ""} for block in texts[:-1]]
        return [*emptied, {"type": "text", "text": text}]
    slices = []
    for block in texts:
        slices.append(_slice(block, max(start, 0), max(start + len(text), 0)))
        start -= len(block["text"])
    return slices


def _slice(block: Block, start: int, end: int) -> Block:
    """Part of a text block, whose annotations still point at the same words."""
    sliced = block | {"type": "text", "text": block["text"][start:end]}
    if start and block.get("annotations"):
        sliced["annotations"] = [_moved_back(annotation, start) for annotation in block["annotations"]]
    return sliced


def _moved_back(annotation: dict[str, Any], distance: int) -> dict[str, Any]:
    places = [name for name in ("start_index", "end_index") if isinstance(annotation.get(name), int)]
    return annotation | {name: max(0, annotation[name] - distance) for name in places}
