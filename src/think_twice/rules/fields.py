"""Compare objects field by field. A field's path is its names and indexes, joined by dots."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from think_twice.text.json_text import canonical_json
from think_twice.text.words import word_count

ABSENT = object()
ANY_FIELD = "*"

_MOST_CHECKED_WORDS = 12
# Names for a field that explains an answer, and is no part of it.
_EXPLANATION_WORDS = frozenset(
    {"reason", "reasons", "reasoning", "why", "explanation", "explanations", "rationale", "justification"}
    | {"thought", "thoughts", "thinking", "analysis"}
)
_WORD_IN_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_DOT = re.compile(r"(?<!\\)\.")


def object_key(value: Any) -> str | None:
    """One spelling of the fields that count. `None` if it holds nothing but free text."""
    if value and all(_is_free_text(leaf) for _, leaf in leaves(value)):
        return None
    return canonical_json(_without_free_text(value))


def named_fields(paths: Sequence[str], value: Any) -> str | None:
    """The key of the fields at `paths`. `None` if one is absent, whereas null is a value."""
    found = {path: _field(value, path) for path in paths}
    if any(each is ABSENT for each in found.values()):
        return None
    key = found[paths[0]] if len(paths) == 1 else found
    return key if isinstance(key, str) and key != "null" else canonical_json(key)


def differences(value: Any, others: Iterable[Any], named: Sequence[str]) -> tuple[list[str], list[str]]:
    """The disputed paths, and those where only free text differs that is not among the `named`."""
    disputed = set[str]()
    unchecked = set[str]()
    for other in others:
        for path, ours, theirs in _unequal(value, other, ()):
            is_named = any(f"{path}.".startswith(f"{name}.") for name in named)
            is_wording = _is_free_text(ours) and _is_free_text(theirs) and not is_named
            if is_wording:
                unchecked.add(path)
            else:
                disputed.add(path)
    return sorted(disputed), sorted(unchecked - disputed)


def is_explanation(path: str) -> bool:
    """Whether the field, or one that holds it, has a name such as `reason` or `shortExplanation`."""
    for name in _DOT.split(path):
        words = _WORD_IN_A_NAME.findall(name)
        # The last word says what a field is: a `reason_code` is a code.
        if words and words[-1].lower() in _EXPLANATION_WORDS:
            return True
    return False


def leaves(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if value and isinstance(value, dict | list):
        for name, member in _members(value).items():
            yield from leaves(member, (*path, name))
    else:
        yield path, value


def declared_part(path: str, schema: Any) -> str:
    """As much of `path` as a JSON schema names. The rest may be the model's own words."""
    names = _DOT.split(path)
    schemas = [schema]
    for count, name in enumerate(names):
        choices = [choice for each in schemas for choice in _choices(each, schema)]
        members = [_member_schema(each, name) for each in choices]
        schemas = [member for member in members if member is not None]
        if not schemas:
            return ".".join(names[:count]) or ANY_FIELD
    return path


def _choices(schema: Any, root: Any) -> Iterator[dict[str, Any]]:
    """The schemas that a value may have, behind any reference or union."""
    waiting = [schema]
    seen = set[int]()
    while waiting:
        each = waiting.pop()
        if not isinstance(each, dict) or id(each) in seen:
            continue
        seen.add(id(each))
        waiting += [*each.get("anyOf", ()), *each.get("oneOf", ()), *each.get("allOf", ())]
        if isinstance(each.get("$ref"), str):
            path = each["$ref"][len("#/") :].replace("/", ".")
            waiting.append(_field(root, path) if path else root)
        yield each


def _member_schema(schema: dict[str, Any], name: str) -> Any:
    if name.isdecimal() and schema.get("type") == "array":
        return schema.get("items") or {"anyOf": schema.get("prefixItems", ())}
    return schema.get("properties", {}).get(name.replace("\\.", "."))


def _field(value: Any, path: str) -> Any:
    if isinstance(value, dict) and path in value:  # Its name may hold a dot.
        return value[path]
    for name in _DOT.split(path):
        if not isinstance(value, dict | list):
            return ABSENT
        value = _members(value).get(name.replace("\\.", "."), ABSENT)
    return value


def _members(value: dict[str, Any] | list[Any]) -> dict[str, Any]:
    return value if isinstance(value, dict) else {str(index): each for index, each in enumerate(value)}


def _unequal(a: Any, b: Any, names: tuple[str, ...]) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(a, dict | list) and type(a) is type(b):
        ours = _members(a)
        theirs = _members(b)
        for name in ours | theirs:
            yield from _unequal(ours.get(name, ABSENT), theirs.get(name, ABSENT), (*names, name))
    elif a is ABSENT or b is ABSENT or canonical_json(a) != canonical_json(b):
        yield ".".join(name.replace(".", "\\.") for name in names) or ANY_FIELD, a, b


def _without_free_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_free_text(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(_without_free_text, value))
    return "(free text)" if _is_free_text(value) else value


def _is_free_text(value: Any) -> bool:
    return isinstance(value, str) and word_count(value) > _MOST_CHECKED_WORDS
