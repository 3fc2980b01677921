"""Compare objects field by field. A field's path is its names and indexes, joined by dots."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from think_twice.text.json_text import canonical_json
from think_twice.text.words import word_count

ABSENT = object()
ANY_FIELD = "*"

_MOST_CHECKED_WORDS = 12
# Names for a field that explains an answer, and is no part of it.
_EXPLANATION_WORDS = frozenset(
    {"reason", "reasons", "reasoning", "why", "explanation", "explanations", "rationale", "justification"}
    | {"thought", "thoughts", "thinking"}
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
    found = {path: field_at(value, path) for path in paths}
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
    for name in path_names(path):
        words = _WORD_IN_A_NAME.findall(name)
        # The last word says what a field is: a `reason_code` is a code.
        if words and words[-1].lower() in _EXPLANATION_WORDS:
            return True
    return False


def path_names(path: str) -> list[str]:
    """A dot inside a name stays escaped."""
    return _DOT.split(path)


def with_sets(value: Any, schema: Mapping[str, Any], *, is_sorted: bool = True) -> Any:
    """`value`, with each item just once in the arrays that the JSON schema gives `uniqueItems`."""

    def visit(part: Any, schemas: list[Any]) -> Any:
        if not schemas or not isinstance(part, dict | list):
            return part
        choices = [choice for each in schemas for choice in _choices(each, schema)]
        if isinstance(part, dict):
            return {name: visit(member, _schemas_of_field(choices, name)) for name, member in part.items()}
        items = [visit(item, [each["items"] for each in choices if "items" in each]) for item in part]
        if not any(each.get("uniqueItems") for each in choices):
            return items
        unique = {canonical_json(item): item for item in items}
        return [unique[spelling] for spelling in (sorted(unique) if is_sorted else unique)]

    return visit(value, [schema])


def _schemas_of_field(choices: list[dict[str, Any]], name: str) -> list[Any]:
    found = (each.get("properties", {}).get(name, each.get("additionalProperties")) for each in choices)
    return [schema for schema in found if schema]


def leaves(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if value and isinstance(value, dict | list):
        for name, member in _members(value).items():
            yield from leaves(member, (*path, name))
    else:
        yield path, value


def declared_part(path: str, schema: Any) -> str:
    """As much of `path` as a JSON schema names. The rest may be the model's own words."""
    names = path_names(path)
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
            waiting.append(field_at(root, path) if path else root)
        yield each


def _member_schema(schema: dict[str, Any], name: str) -> Any:
    if name.isdecimal() and schema.get("type") == "array":
        return schema.get("items") or {"anyOf": schema.get("prefixItems", ())}
    return schema.get("properties", {}).get(name.replace("\\.", "."))


def field_at(value: Any, path: str) -> Any:
    if isinstance(value, dict) and path in value:  # Its name may hold a dot.
        return value[path]
    for name in path_names(path):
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
