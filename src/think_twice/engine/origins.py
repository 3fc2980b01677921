"""Note what could show a reply to be a copy of another. `rules/copies.py` decides."""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage

from think_twice.engine.log import digest
from think_twice.models.samples import fixed_draw
from think_twice.rules.rounds import Origin
from think_twice.text.reasoning import blocks_of

_OUR_IDS = ("lc_", "run-")  # LangChain makes these up.
_LEAST_RANDOM_ID = 20  # Characters. Some servers number each reply's tool calls from "call_0".


def origin_of(
    message: AIMessage, model: str | None, settings: Mapping[str, Any], *, had_to_be_fresh: bool
) -> Origin:
    """`settings` are those that the model was seen to get, if the prompt was the question itself."""
    origin: Origin = {"content": content_of(message)}
    # Digests, because a provider could restore the reasoning from the id itself.
    ids = sorted(set(map(digest, _providers_ids(message))))
    if ids:
        origin["ids"] = ids
    draw = fixed_draw(settings) if settings else None
    if draw:
        origin["draw"] = digest(model, draw)
    usage: Mapping[str, object] = message.usage_metadata or {}
    if had_to_be_fresh and usage.get("total_cost") == 0:  # That is how LangChain marks a hit in its cache.
        origin["was_cached"] = True
    return origin


def content_of(message: AIMessage) -> str:
    return digest(message.text, [(call["name"], call["args"]) for call in message.tool_calls])


def _providers_ids(message: AIMessage) -> Iterator[str]:
    for id_ in (message.response_metadata.get("id"), message.id):
        if id_ and not str(id_).startswith(_OUR_IDS):
            yield str(id_)
    # Some caches give the reply a new id, but leave those of its parts.
    if message.response_metadata.keys() & {"model_provider", "id"}:
        ids = (str(part.get("id") or "") for part in (*blocks_of(message), *message.tool_calls))
        yield from (id_ for id_ in ids if len(id_) >= _LEAST_RANDOM_ID and not id_.startswith(_OUR_IDS))
