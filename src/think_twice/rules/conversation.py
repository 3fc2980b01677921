"""The messages of each round: the caller's own, and then the re-ask."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from think_twice.conclusions.answers import answer_key
from think_twice.core.options import Labels
from think_twice.core.records import RECORD_KEY
from think_twice.rules.course import Course
from think_twice.rules.rounds import key_of
from think_twice.text.cleaning import without_inline_reasoning

AFTER_TOOLS = "I have the tool results."
"""Mistral refuses a user's turn straight after a tool's, and an assistant's turn that is empty."""
NO_ANSWER = "(no answer)"
_WHOLE_ANSWER = "\nThe user has not seen that answer, so give the complete answer, with any change made."
# A small model ignores a request for the label alone.
_ASK_FOR_LABEL = (
    "End your reply with a line of the form 'Label: ...' that holds exactly one of these labels: "
)

CacheUnit = Literal["prefix", "block", "message"]
_Content = str | list[str | dict[Any, Any]]


def re_ask_text(template: str, course: Course) -> str | None:
    """What follows the question in the next round. Without an answer so far, nothing does."""
    shown = course.shown
    if shown is None:
        return None
    answer = shown["answer"] or ""
    parts = template.split("{answer}")  # First, so that nothing in the answer is taken for a placeholder.
    if "{key}" in template:
        key = key_of(shown) or answer_key(answer) or answer
        parts = [part.replace("{key}", key) for part in parts]
    text = answer.join(parts)
    if shown.get("feedback"):
        text += f"\nThat answer was rejected: {shown['feedback']}"
    # A model that has remarked once is likely to do it again, so every later round asks for the whole.
    if any(each.status == "remark" for each in course.judged):
        text += _WHOLE_ANSWER
    return text


def build_prompt(
    messages: Sequence[BaseMessage], re_ask: str | None, cache_unit: CacheUnit = "prefix"
) -> list[BaseMessage]:
    return with_re_ask(without_old_reasoning(messages), re_ask, cache_unit)


def without_old_reasoning(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The caller's messages, without the inline reasoning and the records of earlier turns."""
    *earlier, last = map(_without_record, messages)
    earlier = [_as_history(message) for message in earlier]
    stripped = without_inline_reasoning(last)
    if stripped.content:  # A last turn of reasoning alone is kept, as the model is meant to continue it.
        last = stripped
    return [*earlier, last]


def with_re_ask(
    messages: Sequence[BaseMessage],
    re_ask: str | None,
    cache_unit: CacheUnit,
    sample: Mapping[str, object] | None = None,
) -> list[BaseMessage]:
    """Append `re_ask`, and change no unit before it that the provider's prompt cache matches.

    `sample` keeps an LLM cache from answering a repeated prompt, which would look like agreement. It goes in
    the last message's metadata, which is part of LangChain's cache key, but is never sent to the model.
    """
    *earlier, last = messages
    mark = {"sample": sample} if sample else {}
    if re_ask is None:
        return [*earlier, _changed(last, last.content, mark)]
    role = _role(last)
    if role == "user" and cache_unit != "message":
        # A block of its own is not the default, because some servers put a line break between blocks.
        content = _extended(last.content, re_ask, own_block=cache_unit == "block")
        return [*earlier, _changed(last, content, mark)]
    between = [AIMessage(AFTER_TOOLS)] if role == "tool" else []
    return [*messages, *between, HumanMessage(re_ask, response_metadata=mark)]


def asking_for_a_label(
    messages: Sequence[BaseMessage], labels: Labels, *, in_system: bool
) -> list[BaseMessage]:
    """With the request for a label, at the end of the user's last message or of the system prompt."""
    request = _descriptions(labels) + _ASK_FOR_LABEL + listed(list(labels))
    role = "system" if in_system else "user"
    indexes = [index for index, message in enumerate(messages) if _role(message) == role]
    if not indexes:
        return [SystemMessage(request), *messages]
    index = indexes[0] if in_system else indexes[-1]
    content = _extended(messages[index].content, f"\n\n{request}")
    return [
        *messages[:index],
        messages[index].model_copy(update={"content": content}),
        *messages[index + 1 :],
    ]


def in_reverse(labels: Labels) -> Labels:
    """For a blind sample. A model favours some places in a list, so one order repeats its guesses."""
    return dict(reversed(list(labels.items()))) if isinstance(labels, Mapping) else labels[::-1]


def _descriptions(labels: Labels) -> str:
    if not isinstance(labels, Mapping) or not any(map(str.strip, labels.values())):
        return ""
    lines = [
        f"- {label}: {' '.join(text.split())}" if text.strip() else f"- {label}"
        for label, text in labels.items()
    ]
    return "\n".join(["What the labels mean:", *lines, "\n"])


def listed(labels: Sequence[str]) -> str:
    """Labels for a prompt. They are quoted only if a comma would not show where each one ends."""
    if any("," in label or '"' in label for label in labels):
        return ", ".join(json.dumps(label, ensure_ascii=False) for label in labels)
    return ", ".join(labels)


def last_request(messages: Sequence[BaseMessage]) -> str:
    """The text of the user's last message."""
    return next((str(message.text) for message in reversed(messages) if _role(message) == "user"), "")


def asks_for_answer_tags(messages: Sequence[BaseMessage]) -> bool:
    return any("<answer>" in message.text for message in messages if message.type not in ("ai", "tool"))


def check_question(messages: Sequence[BaseMessage]) -> None:
    asked = [message for message in messages if message.type != "system"] or list(messages)
    content = asked[-1].content if asked else ""
    is_blank = not (content.strip() if isinstance(content, str) else content)
    if not asked or (is_blank and asked[-1].type in ("human", "system")):
        raise ValueError(
            'There is no question to answer. Pass {"messages": "your question"}, '
            "or use with_think_twice in a graph whose state has no `messages`."
        )


def _role(message: BaseMessage) -> str:
    role: str = vars(message).get("role", message.type)
    return "user" if role == "human" else role


def _extended(content: _Content, text: str, *, own_block: bool = False) -> _Content:
    if isinstance(content, str) and not own_block:
        return content + text
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [*blocks, {"type": "text", "text": text}]


def _changed(message: BaseMessage, content: _Content, mark: Mapping[str, object]) -> BaseMessage:
    metadata = {**message.response_metadata, **mark}
    return message.model_copy(update={"content": content, "response_metadata": metadata})


def _as_history(message: BaseMessage) -> BaseMessage:
    stripped = without_inline_reasoning(message)
    if stripped is message or stripped.content:
        return stripped
    return stripped.model_copy(update={"content": NO_ANSWER})  # Providers refuse an empty turn.


def _without_record(message: BaseMessage) -> BaseMessage:
    if RECORD_KEY not in message.response_metadata:
        return message
    metadata = {name: value for name, value in message.response_metadata.items() if name != RECORD_KEY}
    return message.model_copy(update={"response_metadata": metadata})
