"""The flags that say what form an answer has. Their files are checked before any model is loaded."""

from argparse import Namespace

from think_twice.runs.labels import read_labels
from think_twice.runs.schemas import JsonSchema, field_names, read_schema


def given_labels(arguments: Namespace) -> dict[str, str] | list[str] | None:
    if arguments.labels_file:
        return read_labels(arguments.labels_file, vars(arguments).get("encoding"))
    labels: list[str] | None = arguments.labels
    return labels


def given_schema(arguments: Namespace) -> JsonSchema | None:
    if not arguments.schema_file:
        return None
    schema = read_schema(arguments.schema_file)
    fields = field_names(schema)
    for path in arguments.key or ():
        if fields and path not in fields and path.partition(".")[0] not in fields:
            raise ValueError(f"--key names {path!r}, but {arguments.schema_file} has {', '.join(fields)}.")
    return schema
