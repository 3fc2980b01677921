"""Whether two answers are the same. The loop, the vote and the replays all ask here."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

from pydantic_core import to_jsonable_python

from think_twice.core.options import Agree, Key, Options
from think_twice.text.answers import answer_key, same_answer
from think_twice.text.json_text import json_value


@dataclass(frozen=True)
class Comparer:
    key: Callable[[str], str | None] = answer_key
    same: Agree = same_answer
    """May need awaiting only where `by` is `"agree"`."""
    by: Literal["built-in", "key", "agree"] = "built-in"

    @classmethod
    def of(cls, options: Options, form: str | None = None) -> Self:
        """The comparer for answers of one form. The user's own does not apply to tool calls."""
        if form == "call":
            return cls.by_key(lambda calls: calls)
        if options["key"]:
            return cls.by_key(options["key"])
        agree = options["agree"] or same_answer
        return cls(same=agree, by="built-in" if agree is same_answer else "agree")

    @classmethod
    def by_key(cls, given: Key) -> Self:
        read = given if callable(given) else partial(_fields, [given] if isinstance(given, str) else given)

        def key(answer: str) -> str | None:
            return _as_text(read(answer))

        def same(a: str, b: str) -> bool:
            return a == b or ((found := key(a)) == key(b) and found is not None)

        return cls(key, same, "key")

    def can_tell(self, *keys: str | None) -> bool:
        """Whether answers with these keys that do not agree are known to differ."""
        return self.by == "agree" or None not in keys


def compared_text(round_: Mapping[str, Any]) -> str:
    return round_.get("validated") or round_["answer"] or ""


def _fields(names: Sequence[str], answer: str) -> Any:
    try:
        value = json_value(answer)
    except ValueError:
        return None
    if not isinstance(value, dict):
        return None
    if len(names) == 1:
        return value.get(names[0])
    return {name: value.get(name) for name in names} if value.keys() & names else None


def _as_text(key: Any) -> str | None:
    """Keys are text, like the built-in ones. As JSON, `true` does not equal `1`, but `1.0` does."""
    if key is None:
        return None
    try:
        value = to_jsonable_python(sorted(key) if isinstance(key, set | frozenset) else key)
    except ValueError:
        raise TypeError(f"key must return a JSON value or None, got {type(key).__name__}.") from None
    return value if isinstance(value, str) else canonical_json(value)


def canonical_json(value: Any) -> str:
    def number(text: str) -> float:
        return int(found) if (found := float(text)).is_integer() else found

    value = json.loads(json.dumps(value), parse_float=number)
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
