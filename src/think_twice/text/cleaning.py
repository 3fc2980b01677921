"""A reply as the caller gets it: without its reasoning."""

import re

from langchain_core.messages import AIMessage

# The reply's id would let a provider restore the reasoning; the others may hold it.
_UNSAFE_METADATA = re.compile(r"^id$|output_version|reasoning|think|thought")


def clean_copy(message: AIMessage, text: str) -> AIMessage:
    """A new message that holds `text`, and only those facts about `message` that are not reasoning."""
    metadata = {
        name: value
        for name, value in message.response_metadata.items()
        if name == "token_usage"
        or (isinstance(value, str | int | float) and not _UNSAFE_METADATA.search(name))
    }
    refusal = message.additional_kwargs.get("refusal")
    return AIMessage(
        text,
        name=message.name,
        usage_metadata=message.usage_metadata,
        response_metadata=metadata,
        additional_kwargs={"refusal": refusal} if refusal else {},
    )
