"""Ask for JSON that fits a schema file."""

from think_twice.core.options import Options
from think_twice.engine.objects import ObjectSampler
from think_twice.engine.samplers import Lineup, Sampler
from think_twice.runs.schemas import JsonSchema


def sampler_for(schema: JsonSchema | None, lineup: Lineup, options: Options) -> Sampler:
    return Sampler() if schema is None else SchemaSampler(schema, lineup, options)


class SchemaSampler(ObjectSampler):
    def __init__(self, schema: JsonSchema, lineup: Lineup, options: Options) -> None:
        super().__init__(schema, lineup, options)
