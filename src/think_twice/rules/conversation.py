"""The messages of each round: the caller's own, and then the re-ask."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from think_twice.core.records import RECORD_KEY
from think_twice.text.cleaning import without_inline_reasoning

AFTER_TOOLS = "I have the tool results."
"""Mistral refuses a user's turn straight after a tool's, and an assistant's turn that is empty."""
NO_ANSWER = "(no answer)"


def build_prompt(
    messages: Sequence[BaseMessage], re_ask: str | None, *, own_block: bool = False
) -> list[BaseMessage]:
    """Append `re_ask` and change no text before it, so that the provider's prompt cache hits.

    With `own_block`, the re-ask is a content block of its own, for a cache that matches whole
    blocks. That is not the default, because other servers put a line break between blocks.
    """
    *earlier, last = map(_without_record, messages)
    earlier = [_as_history(message) for message in earlier]
    if (stripped := without_inline_reasoning(last)).content:
        last = stripped  # Reasoning alone in the last turn is a start for the model to go on from.
    if re_ask is None:
        return [*earlier, last]
    role = vars(last).get("role", last.type)
    if role == "tool":
        return [*earlier, last, AIMessage(AFTER_TOOLS), HumanMessage(re_ask)]
    if role not in ("human", "user"):
        return [*earlier, last, HumanMessage(re_ask)]
    if isinstance(last.content, str) and not own_block:
        return [*earlier, last.model_copy(update={"content": last.content + re_ask})]
    blocks = [{"type": "text", "text": last.content}] if isinstance(last.content, str) else last.content
    return [*earlier, last.model_copy(update={"content": [*blocks, {"type": "text", "text": re_ask}]})]


def as_new_sample(prompt: list[BaseMessage], round_: int, chain: int | None) -> list[BaseMessage]:
    """Keep an LLM cache from answering a repeated prompt, which would look like agreement.

    A message's metadata is part of LangChain's cache key, but is never sent to the model.
    """
    if round_ == 1 and chain is None:
        return prompt
    metadata = {**prompt[-1].response_metadata, "sample": {"round": round_, "chain": chain}}
    return [*prompt[:-1], prompt[-1].model_copy(update={"response_metadata": metadata})]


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
