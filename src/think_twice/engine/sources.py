"""Describe the objects that a pipe fetches its data from, such as a vector store or a database's client.

A fingerprint knows only their types, as what they hold may differ in each process. This description is a
guess at the part that does not. It only serves to tell apart runnables that have one fingerprint.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseLanguageModel
from langchain_core.vectorstores import VectorStore

from think_twice.engine.functions import steady_attributes
from think_twice.engine.log import digest

_MOST_DEPTH = 4  # Enough to reach the text of a store's documents.
_MOST_MEMBERS = 32
_MOST_TEXTS = 500
_NOT_DATA = re.compile(r"key$|token|secret|password|credential|auth|header|cookie|version", re.I)
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}[0-9a-f-]*")
_MODULES_WITHOUT_DATA = ("builtins", "types", "typing", "typing_extensions", "logging", "re", "pydantic")


class Sources(NamedTuple):
    objects: Sequence[object]
    description: str
    """A digest of the texts in them, such as a collection's name or the first documents."""

    def are_those_of(self, other: "Sources") -> bool:
        return list(map(id, self.objects)) == list(map(id, other.objects))


def sources_among(objects: Sequence[object]) -> Sources:
    found = [each for each in objects if _may_hold_data(each)]
    texts = [sorted(islice(_texts(each, 0, is_in_a_store=False), _MOST_TEXTS)) for each in found]
    return Sources(found, digest(texts))


def _may_hold_data(value: object) -> bool:
    package = type(value).__module__.partition(".")[0]
    return package not in _MODULES_WITHOUT_DATA and not isinstance(
        value, type | Embeddings | BaseLanguageModel
    )


def _texts(value: object, depth: int, *, is_in_a_store: bool) -> Iterator[str]:
    if isinstance(value, str | PurePath):
        yield _RANDOM_ID.sub("", str(value))
    elif depth < _MOST_DEPTH:
        is_in_a_store = is_in_a_store or isinstance(value, VectorStore)
        for member in islice(_members(value, is_in_a_store), _MOST_MEMBERS):
            yield from _texts(member, depth + 1, is_in_a_store=is_in_a_store)


def _members(value: object, is_in_a_store: bool) -> Iterator[object]:
    if isinstance(value, list | tuple):
        return iter(value[:_MOST_MEMBERS])
    members: Mapping[object, object] | Mapping[str, object] = {}
    if isinstance(value, dict):
        members = value.copy()  # Another thread may be adding to it.
    elif _may_hold_data(value):
        # What an object changes by itself is usually a cache, but in a store it is the documents.
        members = dict(getattr(value, "__dict__", {})) if is_in_a_store else steady_attributes(value)
    return (member for name, member in members.items() if not _NOT_DATA.search(str(name)))
