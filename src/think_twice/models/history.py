"""Make a conversation's earlier turns acceptable to the model that gets them."""

from collections.abc import Sequence

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage

from think_twice.models.extras import Extra, has_extra, with_extras
from think_twice.models.folding import AS_IT_CAME
from think_twice.models.providers import name_of, provider_of
from think_twice.models.requests import Request
from think_twice.models.wrappers import AnyRunnable, parts_of, rebuilt
from think_twice.text.reasoning import blocks_of, is_reasoning

_REASONING_FIELDS = ("reasoning_content", "reasoning_details", AS_IT_CAME)
_AI_TYPES = ("ai", "AIMessageChunk")


def portable_history(messages: Sequence[BaseMessage], model: AnyRunnable) -> list[BaseMessage]:
    """`messages` with the blocks of another provider's turns cut down to their text. Tool calls stay.

    LangChain mends ids and signatures, but passes on some blocks that only their author takes.
    """
    provider = next((provider_of(each).name for each in parts_of(model)), "")

    def portable(message: BaseMessage) -> BaseMessage:
        author = message.response_metadata.get("model_provider") or provider
        if author.startswith(provider) or isinstance(message.content, str):
            return message
        return message.model_copy(update={"content": str(message.text), "response_metadata": {}})

    return list(map(portable, messages))


def has_thinking(messages: Sequence[BaseMessage]) -> bool:
    return any(_holds_thinking(each) for each in messages if each.type in _AI_TYPES)


def _holds_thinking(message: BaseMessage) -> bool:
    if not message.additional_kwargs.keys().isdisjoint(_REASONING_FIELDS):
        return True
    return isinstance(message.content, list) and any(map(is_reasoning, blocks_of(message)))


def taking_any_history(model: AnyRunnable) -> AnyRunnable:
    """`model`, asking again without the earlier turns' thinking if Claude refuses that.

    Claude signs its thinking over the system prompt, the tools and the turns before it. Our request for a
    label changes those, and so does a graph that follows an agent and has neither its prompt nor its tools.
    """

    def tolerant(each: BaseChatModel) -> BaseChatModel:
        is_claude = "claude" in name_of(each) or provider_of(each).name in ("anthropic", "bedrock_converse")
        is_needed = is_claude and not has_extra(each, _SIGNED_THINKING)
        return with_extras(each, _SIGNED_THINKING) if is_needed else each

    return rebuilt(model, tolerant)


def _without_thinking(request: Request) -> Request:
    if not isinstance(request.prompt, list):
        return request
    prompt = [_unsigned(each) if isinstance(each, AIMessage) else each for each in request.prompt]
    return request if prompt == request.prompt else request._replace(prompt=prompt)


def _unsigned(message: AIMessage) -> AIMessage:
    content = message.content
    if isinstance(content, list):
        content = [block for block in content if isinstance(block, str) or not is_reasoning(block)]
    fields = {
        name: value for name, value in message.additional_kwargs.items() if name not in _REASONING_FIELDS
    }
    return message.model_copy(update={"content": content, "additional_kwargs": fields})


_SIGNED_THINKING = Extra(
    "the thinking of earlier turns",
    r"bound to a different conversation|invalid .?signature",
    remove=_without_thinking,
    only_if_named=True,
    is_remembered=False,  # It depends on the conversation.
)
