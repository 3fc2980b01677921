"""Think Twice as a step in a pipe."""

import hashlib
from collections.abc import Sequence
from typing import Any, Unpack

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from think_twice.adapters.subgraph import Caller, Subgraph
from think_twice.core.options import Options, check_options
from think_twice.core.waiting import Waiting, arun, run
from think_twice.loop.asking import Model, ask_models
from think_twice.loop.state import final_message


def with_think_twice(
    model: Model | Sequence[Model], **options: Unpack[Options]
) -> Runnable[LanguageModelInput, AIMessage]:
    """Wrap a model so that each call thinks twice.

    It takes what a chat model takes, and returns an `AIMessage` with the record in
    `response_metadata["think_twice"]`. It has no `bind_tools`: agents use `ThinkTwiceMiddleware`.
    """
    checked = check_options(options)
    ask, subgraph = ask_models(model), Subgraph(checked)

    def answer(question: LanguageModelInput, config: RunnableConfig, context: Any) -> Waiting[AIMessage]:
        messages = _messages(question)
        output = yield from subgraph.run(Caller(ask), messages, config, _digest(messages), context=context)
        return final_message(output["kept"], output["think_twice"])

    def blocking(question: LanguageModelInput, config: RunnableConfig, context: Any = None) -> AIMessage:
        return run(answer(question, config, context))

    async def awaitable(
        question: LanguageModelInput, config: RunnableConfig, context: Any = None
    ) -> AIMessage:
        return await arun(answer(question, config, context))

    return RunnableLambda(blocking, awaitable, name="with_think_twice")


def _messages(question: LanguageModelInput) -> list[BaseMessage]:
    if isinstance(question, str):
        return [HumanMessage(question)]
    if isinstance(question, BaseMessage):
        question = [question]
    if not isinstance(question, PromptValue | Sequence):
        raise TypeError(f"Pass text, messages or a prompt value, not {type(question).__name__}.")
    return convert_to_messages(question)


def _digest(messages: list[BaseMessage]) -> str:
    return hashlib.sha256(ascii([(each.type, each.content) for each in messages]).encode()).hexdigest()
