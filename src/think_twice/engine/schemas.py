"""Validate an object or a tool's arguments, so that two spellings of one value compare as equal."""

import dataclasses
import hashlib
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from pydantic import AliasChoices, BaseModel, RootModel, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from think_twice.core.options import Options, key_paths
from think_twice.rules.fields import ANY_FIELD, declared_part, with_sets
from think_twice.text.json_text import canonical_json

_ALREADY_PLAIN = (str, int, float, bool, type(None))


class Schema:
    """What a `response_format` accepts. We do not know it if a later middleware sets the format."""

    def __init__(self, response_format: Any) -> None:
        is_strategy = isinstance(response_format, AutoStrategy | ProviderStrategy | ToolStrategy)
        self.schema = response_format.schema if is_strategy else response_format
        self.is_known = self.schema is not None
        specs = ToolStrategy(self.schema).schema_specs if self.is_known else []
        self.variants = {spec.name: spec.schema for spec in specs}
        self.json_schemas = {spec.name: spec.json_schema for spec in specs}

    def join(self, name: str | None, arguments: Any) -> Any:
        """As one value. Two variants may have the same fields, so then the name is part of it."""
        return {name: arguments} if name and len(self.variants) > 1 else arguments

    def split(self, value: Any, name: str | None) -> tuple[str | None, Any]:
        """The name and the arguments in a joined value. Raises `ValueError` if it is none."""
        if not name or len(self.variants) < 2:
            return name, value
        if not isinstance(value, dict):
            raise ValueError("A variant's name and its fields make an object.")
        ((name, arguments),) = value.items()
        return name, arguments

    def parse(self, name: str | None, arguments: Any) -> Any:
        schema = self.variants.get(name or "", self.schema)
        if schema is None or isinstance(schema, dict):  # LangChain does not validate these either.
            return arguments
        if name and len(self.variants) > 1 and name not in self.variants:
            raise ValueError(f"No variant is named {name}.")
        return TypeAdapter(schema).validate_python(arguments)

    def compared(self, name: str | None, value: Any, arguments: Any) -> str:
        """The one spelling by which an object is compared. `value` is what `arguments` were parsed to."""
        schema = self.variants.get(name or "", self.schema)
        # Validation has filled in a class's defaults, but not a JSON schema's.
        data = plain(value, arguments, schema if isinstance(schema, dict) else {})
        variants = (
            [self.json_schemas[name]] if name and name in self.json_schemas else self.json_schemas.values()
        )
        for json_schema in variants:
            data = with_sets(data, json_schema)
        return canonical_json(self.join(name, data))

    def declared(self, path: str) -> str:
        """As much of a joined value's `path` as the schema names."""
        name, _, rest = path.partition(".")
        if len(self.variants) < 2:
            return declared_part(path, next(iter(self.json_schemas.values()), {}))
        if name not in self.variants:
            return ANY_FIELD
        return f"{name}.{declared_part(rest, self.json_schemas[name])}".removesuffix(f".{ANY_FIELD}")

    def check(self, options: Options) -> None:
        """Refuse options that no object of this schema could satisfy."""
        if self.is_known and options["labels"]:
            raise ValueError("labels do not fit a structured response. Use a Literal field, and key=.")
        if len(self.variants) != 1 or isinstance(self.schema, dict):  # These may allow fields that they omit.
            return
        fields = next(iter(self.json_schemas.values())).get("properties", {})
        for path in key_paths(options):
            if fields and path not in fields and self.declared(path) == ANY_FIELD:
                raise ValueError(f"key names {path!r}, but the response has {', '.join(sorted(fields))}.")


def validated(schema: Any, arguments: dict[str, Any]) -> dict[str, Any] | None:
    """A tool's arguments as the tool would see them. `None` if it would refuse them."""
    try:
        if isinstance(schema, dict):
            return dict(plain(arguments, arguments, schema))
        return dict(plain(TypeAdapter(schema).validate_python(arguments), arguments, {}))
    except ValueError:
        return None
    except TypeError:  # A schema of pydantic 1.
        return arguments


def plain(value: Any, given: Any, json_schema: Any) -> Any:
    """What `given` was validated to, as JSON with its defaults. Unlike a dump, it hides nothing."""
    if type(value) in _ALREADY_PLAIN:
        return value
    json_schema = json_schema if isinstance(json_schema, dict) else {}
    if isinstance(value, RootModel):
        value = value.root
    if isinstance(value, BaseModel) or (dataclasses.is_dataclass(value) and not isinstance(value, type)):
        value = _fields_of(value, given)
    if isinstance(value, (dict, Mapping)):
        return _plain_fields(value, given, json_schema.get("properties", {}))
    if isinstance(value, (list, tuple, set, frozenset)):
        lines_up = isinstance(given, list) and len(given) == len(value)
        pairs = zip(value, given if lines_up else value, strict=True)
        items = [plain(item, given_item, json_schema.get("items")) for item, given_item in pairs]
        return sorted(items, key=repr) if isinstance(value, set | frozenset) else items
    if isinstance(value, Decimal):
        digits = f"{value:f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if hasattr(value, "get_secret_value"):
        return hashlib.sha256(ascii(value.get_secret_value()).encode()).hexdigest()
    return to_jsonable_python(value, fallback=repr)


def _plain_fields(value: Mapping[Any, Any], given: Any, properties: Mapping[str, Any]) -> dict[str, Any]:
    defaults = {
        name: schema["default"]
        for name, schema in properties.items()
        if isinstance(schema, dict) and "default" in schema
    }
    given_fields = given if isinstance(given, dict) else {}
    return {
        str(name): plain(field, given_fields.get(name), properties.get(name))
        for name, field in {**defaults, **value}.items()
    }


def _fields_of(value: Any, given: Any) -> dict[str, Any]:
    """Without defaults that are made afresh, such as an id or a time, which no two answers would share."""
    steady = (None, dataclasses.MISSING, list, dict, set)
    if isinstance(value, BaseModel):
        given_names = value.model_fields_set
        fields = {
            _name_in_schema(name, field): getattr(value, name)
            for name, field in type(value).model_fields.items()
            if name in given_names or field.default_factory in steady
        }
        return fields | (value.model_extra or {})
    return {
        field.name: getattr(value, field.name)
        for field in dataclasses.fields(value)
        if not isinstance(given, dict) or field.name in given or field.default_factory in steady
    }


def _name_in_schema(name: str, field: FieldInfo) -> str:
    """The name under which the model writes a field."""
    alias = field.validation_alias
    if alias is None:
        return name
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return next((choice for choice in choices if isinstance(choice, str)), name)
