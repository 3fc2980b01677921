"""Read a Chat Completions request, and refuse by name what we cannot honour."""

import json
from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from think_twice.core.limits import LIMITS_KEY, ThinkTwiceContext, limit_meant_by, limits_in
from think_twice.engine.streams import DRAFTS_KEY
from think_twice.models.sampling import SAMPLING_KEY, Sampling
from think_twice.rules.conversation import NO_ANSWER
from think_twice.server.errors import ApiError
from think_twice.server.pictures import (
    MOST_PICTURE_BYTES,
    MOST_TEXT_BYTES,
    check_text_size,
    file_size,
    is_picture,
    picture_part,
    too_large,
)

Json = dict[str, Any]

# These change nothing that a client could rely on.
_IGNORED = {"metadata", "parallel_tool_calls", "prompt_cache_key", "safety_identifier", "seed"}
_IGNORED |= {"service_tier", "user"}
# Clients often send these at values that ask for nothing.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "function_call": ("none", "auto"),
    "functions": ([],),
    "logit_bias": ({},),
    "logprobs": (False,),
    "modalities": (["text"],),
    "n": (1,),
    "tool_choice": ("none", "auto"),
    "tools": ([],),
    "top_logprobs": (0,),
}
_SWITCHED_OFF_BY = {"tools": "tool_choice", "functions": "function_call"}
_DEEPEST = 100


def _as_content(content: object) -> object:
    """Text alone becomes one string, which every model takes."""
    if not isinstance(content, list):
        return content
    parts = list(map(_as_part, content))
    return parts if any(map(is_picture, parts)) else "\n".join(part["text"] for part in parts)


def _as_part(part: object) -> Json:
    match part:
        case {"type": "image_url", **fields}:
            return picture_part(fields.get("image_url"))
        case {"text": str(text)} | {"refusal": str(text)}:
            return {"type": "text", "text": text}
    raise ValueError("only text and image_url parts are supported")


def _storable(value: Any, depth: int = 0) -> Any:
    """Refuses what is valid JSON, but more than a server can queue or checkpoint."""
    if depth > _DEEPEST:
        raise ValueError(f"it is nested over {_DEEPEST} levels deep")
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ValueError("a whole number does not fit in 64 bits")
    if isinstance(value, str):
        value.encode()  # Its error names a lone surrogate.
    if isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            _storable(each, depth + 1)
    return value


def _as_object(arguments: Any) -> Any:
    """A model once wrote these, so they may be anything. Providers take only an object."""
    try:
        arguments = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except ValueError:
        pass
    except RecursionError:
        raise ValueError(f"it is nested over {_DEEPEST} levels deep") from None
    return _storable(arguments if isinstance(arguments, dict) else {"arguments": arguments})


class Function(BaseModel):
    name: str
    arguments: Annotated[Json, BeforeValidator(_as_object)] = {}


class ToolCall(BaseModel):
    id: str
    function: Function


class Message(BaseModel):
    """Other fields are dropped, so an earlier `reasoning_content` never reaches the model."""

    role: Annotated[
        Literal["system", "user", "assistant", "tool"],
        BeforeValidator(lambda role: "system" if role == "developer" else role),
    ]
    content: Annotated[str | list[Json] | None, BeforeValidator(_as_content)] = None
    name: str | None = None
    refusal: str | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> "Message":
        if self.role in ("system", "user") and self.content is None:
            raise ValueError(f"a {self.role} message needs content")
        if self.role == "tool" and not self.tool_call_id:
            raise ValueError("a tool message needs a tool_call_id")
        return self

    def parts(self) -> list[Json]:
        """Without blank text, which some providers refuse."""
        parts = (
            self.content if isinstance(self.content, list) else [{"type": "text", "text": self.content or ""}]
        )
        return [part for part in parts if is_picture(part) or part["text"].strip()]

    def pictures(self) -> list[Json]:
        return list(filter(is_picture, self.parts()))

    def for_graph(self) -> Json:
        content = self.parts() if isinstance(self.content, list) else self.content or ""
        message = {"role": self.role, "content": content, "name": self.name or None}
        if self.role == "tool":
            return message | {"tool_call_id": self.tool_call_id}
        if self.role != "assistant":
            return message
        if not self.tool_calls:  # Providers refuse an empty turn, and some refuse two of the user's in a row.
            return message | {"content": content or self.refusal or NO_ANSWER}
        calls = [{"id": c.id, "name": c.function.name, "args": c.function.arguments} for c in self.tool_calls]
        return message | {"tool_calls": calls}


class ChatRequest(Sampling, ThinkTwiceContext):
    model_config = ConfigDict(extra="ignore")

    model: str = Field(min_length=1)
    messages: list[Message] = Field(min_length=1)
    max_tokens: int | None = Field(
        None, ge=1, validation_alias=AliasChoices("max_completion_tokens", "max_tokens")
    )
    stop: str | Annotated[list[str], Field(max_length=16)] | None = None
    store: bool | None = None
    stream: bool | None = None
    stream_options: Json | None = None

    _is_storable = field_validator("*")(staticmethod(_storable))

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspellings(cls, given: Any) -> Any:
        """Unlike a context, a request has nobody else's keys in it."""
        if not isinstance(given, dict):
            return given
        if isinstance(given.get("extra_body"), dict):  # Some clients send it as it is, and not its fields.
            given = given["extra_body"] | {name: given[name] for name in given if name != "extra_body"}
        for name in given:
            if name not in {*cls.model_fields, "max_completion_tokens"} and not _is_harmless(name, given):
                meant = limit_meant_by(name)
                advice = f"Did you mean {meant!r}?" if meant else "Leave it out."
                raise ApiError(400, "unsupported_parameter", f"{name!r} is not supported. {advice}", name)
        return given

    @field_validator("response_format")
    @classmethod
    def _is_a_format(cls, given: Json | None) -> Json | None:
        match given:
            case None | {"type": "text" | "json_object"}:
                return given
            case {"type": "json_schema", "json_schema": {"schema": dict()}}:
                return given
        raise ValueError("the type must be text, json_object, or json_schema with a schema")

    def run_input(self) -> Json:
        return {"messages": [message.for_graph() for message in _with_pictures_from_the_user(self.messages)]}

    def configurable(self) -> Json:
        """Not a context: that belongs to the graph, and LangGraph's server takes only one of the two."""
        sampling = self.model_dump(include=set(Sampling.model_fields), exclude_none=True)
        drafts = {DRAFTS_KEY: True} if self.stream else {}
        return {SAMPLING_KEY: sampling, LIMITS_KEY: limits_in(self), **drafts}

    def stopped(self, answer: str) -> str:
        """Stop sequences cut the answer only. Sent to the model, they would cut its reasoning."""
        stops = [self.stop] if isinstance(self.stop, str) else self.stop or []
        return answer[: min((answer.find(stop) for stop in stops if stop and stop in answer), default=None)]


def _with_pictures_from_the_user(messages: list[Message]) -> list[Message]:
    """Providers take none from the system or the assistant, so those go with the user's next turn."""
    last_turn = max((place for place, each in enumerate(messages) if each.role == "user"), default=0)
    moved: list[Message] = []
    carried: list[Json] = []
    for place, message in enumerate(messages):
        content = message.content
        if message.role in ("system", "assistant") and message.pictures() and place < last_turn:
            carried += message.pictures()
            content = "\n".join(part["text"] for part in message.parts() if not is_picture(part))
        elif message.role == "user" and carried:
            content = [*carried, *message.parts()]
            carried = []
        moved.append(message.model_copy(update={"content": content}))
    return moved


def read_request(body: bytes | bytearray) -> ChatRequest:
    check_text_size(body)
    try:
        request = ChatRequest.model_validate_json(body)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        param = ".".join(map(str, problem["loc"])) or None
        raise ApiError(400, "invalid_value", f"{param or 'The body'}: {problem['msg']}.", param) from None
    pictures = [picture for message in request.messages for picture in message.pictures()]
    picture_bytes = sum(map(file_size, pictures))
    # Text that only looked like a picture counts as text.
    text_bytes = len(body) - sum(len(picture["image_url"]["url"]) for picture in pictures)
    if picture_bytes > MOST_PICTURE_BYTES or text_bytes > MOST_TEXT_BYTES:
        raise too_large()
    last = next((each for each in reversed(request.messages) if each.role != "system"), request.messages[-1])
    if last.tool_calls:
        raise ApiError(400, "invalid_value", "messages: the last tool calls have no results.", "messages")
    if last.role != "tool" and not last.parts():
        raise ApiError(400, "invalid_value", "messages: the last message is empty.", "messages")
    return request


def _is_harmless(name: str, request: Json) -> bool:
    """Whether a field that we do not pass on asks for nothing."""
    if name in _IGNORED or request[name] is None or request[name] in _NEUTRAL.get(name, ()):
        return True
    return name in _SWITCHED_OFF_BY and request.get(_SWITCHED_OFF_BY[name]) == "none"
