"""Structured output from a source that keeps to a JSON schema."""

import json
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import BaseGenerationOutputParser
from langchain_core.utils.function_calling import convert_to_openai_function
from langchain_core.utils.json import parse_json_markdown

from think_twice.text.reasoning import strip_reasoning


def response_format(schema: Any, method: str, strict: bool | None) -> dict[str, Any]:
    if method == "json_mode":
        return {"type": "json_object"}
    if method != "json_schema":
        raise ValueError(f"method must be 'json_schema', 'json_mode' or 'function_calling', got {method!r}.")
    schema = schema.model_json_schema() if hasattr(schema, "model_json_schema") else schema
    if not isinstance(schema, dict):
        schema = convert_to_openai_function(schema)
    for envelope in ("function", "json_schema", "parameters", "schema"):  # LangChain takes OpenAI's too.
        schema = schema.get(envelope, schema)
    named = {"name": "answer", "schema": schema} | ({} if strict is None else {"strict": strict})
    return {"type": "json_schema", "json_schema": named}


def cut_reply_in(error: Exception) -> AIMessage | None:
    """OpenAI's SDK raises where JSON is cut off, and keeps the reply in the error."""
    completion = getattr(error, "completion", None)
    if type(error).__name__ != "LengthFinishReasonError" or completion is None:
        return None
    message = AIMessage(
        completion.choices[0].message.content or "", response_metadata={"finish_reason": "length"}
    )
    if completion.usage:
        message.usage_metadata = {
            "input_tokens": completion.usage.prompt_tokens,
            "output_tokens": completion.usage.completion_tokens,
            "total_tokens": completion.usage.total_tokens,
        }
    return message


class ObjectParser(BaseGenerationOutputParser[Any]):
    """LangChain's parsers would read JSON out of the reasoning, and complete an object that was cut."""

    shape: Any
    include_raw: bool

    def parse_result(self, result: list[Any], *, partial: bool = False) -> Any:
        raw, parsed, error = result[0].message, None, None
        answer = strip_reasoning(raw).answer or ""
        try:
            value = parse_json_markdown(answer, parser=json.loads)
            is_pydantic = hasattr(self.shape, "model_validate_json")
            parsed = self.shape.model_validate_json(json.dumps(value)) if is_pydantic else value
        except ValueError as cause:
            error = OutputParserException(f"The reply does not fit the schema: {cause}", llm_output=answer)
            if not self.include_raw:
                raise error from cause
        return {"raw": raw, "parsed": parsed, "parsing_error": error} if self.include_raw else parsed
