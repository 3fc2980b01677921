"""The JSON Schema of `--schema`: read it, check it, and show it to the model."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import jsonschema_rs

JsonSchema = dict[str, Any]

# A server may only keep the model to a schema's grammar, and never show it the names or the descriptions.
_ASK_FOR_JSON = "Reply with nothing but JSON that fits this JSON Schema:\n"
_EXAMPLE = '{"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}'


def read_schema(path: Path) -> JsonSchema:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    try:
        schema = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ValueError(f"{path} is not valid JSON at {place}: {error.msg}.") from None
    except UnicodeError:
        raise ValueError(f"{path} is not in UTF-8, as JSON must be. Save it again as UTF-8.") from None
    return checked_schema(schema, str(path))


def checked_schema(schema: object, source: str = "schema") -> JsonSchema:
    """Raises `ValueError` unless it describes an object with fields, or an array."""
    if not isinstance(schema, Mapping):
        raise ValueError(f"{source} must be a JSON Schema, such as {_EXAMPLE}.")
    checked = dict(schema)
    try:
        Validator(checked)
    except ValueError as error:
        raise ValueError(f"{source} is not a valid JSON Schema: {_fault(error)}.") from None
    fields = field_names(checked)
    if not fields and _resolved(checked).get("type") != "array":
        raise ValueError(
            f"{source} must describe an array, or an object with `properties`, as in {_EXAMPLE}."
        )
    for name in _resolved(checked).get("required", ()):
        if name not in fields:
            raise ValueError(f"{source} requires `{name}`, which is not among its properties.")
    return checked


def field_names(schema: JsonSchema) -> list[str]:
    """Those at the top level."""
    root = _resolved(schema)
    parts = [root, *(_resolved(schema, part) for part in root.get("allOf", ()) if isinstance(part, dict))]
    return list({name: None for part in parts for name in part.get("properties", {})})


def with_schema(system: str | None, schema: JsonSchema | None) -> str | None:
    """The system prompt, ending with any schema."""
    if schema is None:
        return system
    request = _ASK_FOR_JSON + json.dumps(schema, ensure_ascii=False)
    return f"{system}\n\n{request}" if system else request


class Validator:
    def __init__(self, schema: JsonSchema) -> None:
        self._validator = jsonschema_rs.validator_for(schema, retriever=_refuse_to_fetch)

    def misfit(self, value: object) -> str | None:
        """Why `value` does not fit, if it does not."""
        try:
            self._validator.validate(value)
        except ValueError as error:
            return _fault(error)
        return None


def _resolved(schema: JsonSchema, part: JsonSchema | None = None) -> JsonSchema:
    """`part` with what it refers to. Generators often write a whole schema as a `$ref`."""
    part = schema if part is None else part
    reference = part.get("$ref", "")
    if not reference.startswith("#/"):
        return part
    target: object = schema
    for name in reference[2:].split("/"):
        target = target.get(name) if isinstance(target, dict) else None
    return target | part if isinstance(target, dict) else part


def _refuse_to_fetch(uri: str) -> NoReturn:
    raise ValueError("other files are not read, so put what it refers to in `$defs`")


def _fault(error: ValueError) -> str:
    if not isinstance(error, jsonschema_rs.ValidationError):
        return str(error)
    path = ".".join(map(str, error.instance_path))
    return f"at `{path}`, {error.message}" if path else error.message
