"""Ask for JSON that fits a schema file."""

import json
import re

from langchain_core.runnables import RunnableConfig

from think_twice.core.options import Options
from think_twice.core.waiting import Waiting
from think_twice.engine.choosing import Models
from think_twice.engine.objects import ObjectSampler
from think_twice.engine.samplers import Call, Sampler
from think_twice.engine.schemas import Schema
from think_twice.engine.storable import storable
from think_twice.rules.fields import with_sets
from think_twice.rules.rounds import StoredReply
from think_twice.runs.schemas import JsonSchema, Validator

_MOST_CHARACTERS_OF_A_FAULT = 500


def sampler_for(schema: JsonSchema | None, models: Models, options: Options) -> Sampler:
    return Sampler() if schema is None else SchemaSampler(schema, models, options)


def compared_json(value: object, schema: JsonSchema) -> str:
    """`value` in the spelling by which the replies are compared."""
    return Schema(schema).compared(None, value, value)


class SchemaSampler(ObjectSampler):
    """LangChain takes any JSON for a JSON Schema, and not every server keeps a model to one. This checks."""

    def __init__(self, schema: JsonSchema, models: Models, options: Options) -> None:
        # Providers use the title as a function's name, so they need one, and allow few characters in it.
        title = re.sub(r"[^A-Za-z0-9_-]", "_", schema.get("title", ""))[:64] or "answer"
        super().__init__(schema | {"title": title}, models, options)
        self._json_schema = schema
        self._validator = Validator(schema)

    def ask(self, call: Call, config: RunnableConfig) -> Waiting[StoredReply]:
        reply = yield from super().ask(call, config)
        if "validated" not in reply:
            return reply
        given = self.value_of(reply)
        value = with_sets(given, self._json_schema, is_sorted=False)  # No grammar can forbid a repeated item.
        if misfit := self._validator.misfit(value):
            del reply["object"], reply["validated"]
            fault = f"The reply does not fit the schema: {misfit[:_MOST_CHARACTERS_OF_A_FAULT]}."
            return {**reply, "unfit": storable(fault)}
        return reply if value == given else self.rewritten(reply, json.dumps(value, ensure_ascii=False))
