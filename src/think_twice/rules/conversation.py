"""The messages of each round: the caller's own, and then the re-ask."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from think_twice.conclusions.answers import answer_key
from think_twice.core.options import PLACEHOLDER
from think_twice.core.records import RECORD_KEY, WorkingRound, standing_round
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


def re_ask_text(template: str, rounds: Sequence[WorkingRound]) -> str | None:
    """What follows the question in the next round. Without an answer so far, nothing does."""
    standing = standing_round(rounds)
    if standing is None:
        return None
    answer = standing["answer"] or ""
    text = PLACEHOLDER.sub(
        lambda name: (name[1] == "key" and (standing["key"] or answer_key(answer))) or answer, template
    )
    if feedback := standing.get("feedback"):
        text += f"\nThat answer was rejected: {feedback}"
    # In every later round, as a model that has only remarked once is likely to do it again.
    return text + _WHOLE_ANSWER if any(round_["status"] == "remark" for round_ in rounds) else text


def build_prompt(
    messages: Sequence[BaseMessage], re_ask: str | None, cache_unit: CacheUnit = "prefix"
) -> list[BaseMessage]:
    """Append `re_ask`, and change no unit before it that the provider's prompt cache matches."""
    *earlier, last = map(_without_record, messages)
    earlier = [_as_history(message) for message in earlier]
    if (stripped := without_inline_reasoning(last)).content:
        last = stripped  # Reasoning alone in the last turn is a start for the model to go on from.
    if re_ask is None:
        return [*earlier, last]
    if _role(last) == "tool":
        return [*earlier, last, AIMessage(AFTER_TOOLS), HumanMessage(re_ask)]
    if _role(last) != "user" or cache_unit == "message":
        return [*earlier, last, HumanMessage(re_ask)]
    # A block of its own is not the default, because some servers put a line break between blocks.
    return [*earlier, _extended(last, re_ask, own_block=cache_unit == "block")]


def asking_for_a_label(
    messages: Sequence[BaseMessage], labels: Sequence[str], *, in_system: bool
) -> list[BaseMessage]:
    """With one more sentence, at the end of the user's last message or of the system prompt."""
    sentence = _ASK_FOR_LABEL + ", ".join(labels)
    role, found = "system" if in_system else "user", list(messages)
    places = [place for place, message in enumerate(found) if _role(message) == role]
    if not places:
        return [SystemMessage(sentence), *found]
    place = places[0 if in_system else -1]
    found[place] = _extended(found[place], f"\n\n{sentence}")
    return found


def as_new_sample(prompt: list[BaseMessage], place: Mapping[str, Any]) -> list[BaseMessage]:
    """Keep an LLM cache from answering a repeated prompt, which would look like agreement.

    A message's metadata is part of LangChain's cache key, but is never sent to the model.
    """
    metadata = {**prompt[-1].response_metadata, "sample": place}
    return [*prompt[:-1], prompt[-1].model_copy(update={"response_metadata": metadata})]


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


def _extended(message: BaseMessage, text: str, *, own_block: bool = False) -> BaseMessage:
    if isinstance(message.content, str) and not own_block:
        return message.model_copy(update={"content": message.content + text})
    blocks = (
        [{"type": "text", "text": message.content}] if isinstance(message.content, str) else message.content
    )
    return message.model_copy(update={"content": [*blocks, {"type": "text", "text": text}]})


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
