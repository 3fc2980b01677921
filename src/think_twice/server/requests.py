"""Read a Chat Completions request, and refuse by name what we cannot honour."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from think_twice.server.errors import ApiError
from think_twice.server.model import Sampling

MODELS = ("think-twice", "think-twice-ensemble")

# These change nothing that a client could rely on.
_IGNORED = {"metadata", "parallel_tool_calls", "prompt_cache_key", "safety_identifier", "seed"}
_IGNORED |= {"service_tier", "store", "user", "max_tokens"}  # The last, beside max_completion_tokens.
# Clients often send these at values that ask for nothing.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "frequency_penalty": (0,),
    "functions": ([],),
    "logit_bias": ({},),
    "logprobs": (False,),
    "modalities": (["text"],),
    "n": (1,),
    "presence_penalty": (0,),
    "response_format": ({"type": "text"},),
    "tool_choice": ("none", "auto"),
    "tools": ([],),
    "top_logprobs": (0,),
}


def _joined_text(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
        raise ValueError("only text parts are supported")
    return "\n".join(part["text"] for part in content)


class Message(BaseModel):
    """Other fields are dropped, so an earlier `reasoning_content` never reaches the model."""

    role: Annotated[
        Literal["system", "user", "assistant"],
        BeforeValidator(lambda role: "system" if role == "developer" else role),
    ]
    content: Annotated[str, BeforeValidator(_joined_text)]


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(Sampling):
    model_config = ConfigDict(extra="allow")

    model: str
    messages: list[Message] = Field(min_length=1)
    max_tokens: int | None = Field(
        None, ge=1, validation_alias=AliasChoices("max_completion_tokens", "max_tokens")
    )
    stop: str | Annotated[list[str], Field(max_length=16)] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    def sampling(self) -> dict[str, Any]:
        return self.model_dump(include=set(Sampling.model_fields), exclude_none=True)

    def stopped(self, answer: str) -> str:
        """Stop sequences cut the answer only. Sent to the model, they would cut its reasoning."""
        stops = [self.stop] if isinstance(self.stop, str) else self.stop or []
        return answer[: min((answer.find(stop) for stop in stops if stop and stop in answer), default=None)]


def read_request(body: bytes) -> ChatRequest:
    try:
        request = ChatRequest.model_validate_json(body)
    except ValidationError as error:
        problem = error.errors()[0]
        param = ".".join(map(str, problem["loc"])) or None
        raise ApiError(400, "invalid_value", f"{param or 'The body'}: {problem['msg']}.", param) from None
    for name, value in (request.model_extra or {}).items():
        if value is not None and name not in _IGNORED and value not in _NEUTRAL.get(name, ()):
            raise ApiError(400, "unsupported_parameter", f"{name!r} is not supported. Leave it out.", name)
    if request.model not in MODELS:
        raise ApiError(404, "model_not_found", f"The models are {' and '.join(MODELS)}.", "model")
    question = next((each for each in reversed(request.messages) if each.role != "system"), None)
    if not (question or request.messages[-1]).content.strip():
        raise ApiError(400, "invalid_value", "messages: the last message is empty.", "messages")
    return request
