"""One execution of an agent's model node: its job for the engine, and the response that the agent gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from langchain.agents.middleware import ExtendedModelResponse, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableLambda
from langgraph.config import get_config
from langgraph.types import Command

from think_twice.core.internals import Update
from think_twice.core.options import VoteOptions
from think_twice.core.records import RECORD_KEY, Record, all_rounds, costs
from think_twice.core.waiting import Waiting, invoke
from think_twice.engine.asking import as_asked_for
from think_twice.engine.choosing import Models
from think_twice.engine.job import Job
from think_twice.engine.streams import into_messages_stream, nested_announcer
from think_twice.engine.vote import Result
from think_twice.entry_points.middleware.later_updates import LaterUpdates
from think_twice.entry_points.middleware.sampler import AgentSampler, Handler, Request, Response
from think_twice.entry_points.middleware.witness import with_marks
from think_twice.entry_points.steps import steps_in_node
from think_twice.migrations import checkpoint_0_2
from think_twice.models.sampling import with_whole_arguments
from think_twice.rules.rounds import StoredReply
from think_twice.text.cleaning import without_inline_reasoning


@dataclass
class ModelStep:
    job: Job
    sampler: AgentSampler
    full_record: bool
    _returned_updates: int | None = None
    """The number of the later middleware's updates for the reply that the agent gets."""

    @property
    def request(self) -> Request:
        return self.sampler.request

    def response_to(self, result: Result) -> Response:
        assert result.reply is not None
        return self.response(result.reply, result.record)

    def plain_response(self, result: Result) -> Response:
        """For a turn that is not rethought: the model's one reply, with no record."""
        assert result.reply is not None
        self._returned_updates = result.reply.get("later_updates")
        return without_reasoning(self.sampler.first_response or self.sampler.response(result.reply))

    def response(self, reply: StoredReply, record: Record | None) -> Response:
        self._returned_updates = reply.get("later_updates")
        response = self.sampler.response(reply)
        if "as_it_came" in reply:
            return without_reasoning(response)
        if record and not _only_called_a_tool(record):
            shown = record if self.full_record else self._without_model_text(record)
            for message in (response.result[0], response.result[-1]):
                message.response_metadata = {**message.response_metadata, RECORD_KEY: shown}
        return response

    def finished(
        self, response: Response, updates: Sequence[Update] = ()
    ) -> Response | ExtendedModelResponse[Any]:
        later = self.sampler.updates.to_write(self._returned_updates)
        if not (later or self.sampler.has_asked):  # Release 0.2 saved them in its own way.
            later = [(key, value) for key, value in self.job.steps.older("updates", None) or []]
        updates = [*later, *updates]
        return ExtendedModelResponse(response, Command(update=updates)) if updates else response

    def _without_model_text(self, record: Record) -> dict[str, object]:
        """The part of a record that is small, and that no guardrail would need to redact."""
        schema = self.sampler.objects.schema
        return {
            "stop_reason": record["stop_reason"],
            "agreement": record["agreement"],
            "verified": record["verified"],
            "usage": record["usage"],
            "disputed": sorted({schema.declared(path) for path in record["disputed"]}),
            "unchecked": sorted({schema.declared(path) for path in record["unchecked"]}),
            "calls": len(costs(all_rounds(record))) + record.get("cancelled", 0),
        }


class ModelSteps:
    """Begins each step of one middleware."""

    def __init__(self, options: VoteOptions, *, full_record: bool, confirms_calls: bool) -> None:
        self._options = options
        self._full_record = full_record
        self._confirms_calls = confirms_calls
        models = Models.of(None, options)
        self._latest: tuple[BaseChatModel | None, Models] = (
            None,
            with_marks(models) if confirms_calls else models,
        )

    def begin(self, request: Request, handler: Handler) -> Waiting[ModelStep]:
        config = get_config()
        models = self._models_for(request.model)
        sampler = AgentSampler(request, handler, models, LaterUpdates(config))
        if request.response_format is not None:
            sampler.objects.schema.check(self._options)
        question: list[BaseMessage] = list(request.messages)
        if request.system_message:
            question.insert(0, request.system_message)
        job = Job(question, self._options, models, sampler, config, has_tools=bool(request.tools))
        job.announce = nested_announcer(config)
        job.show = into_messages_stream(config)
        yield from steps_in_node(
            job,
            lambda: checkpoint_0_2.Run(["agent"], ""),
            models.main[0].name,
            system_may_change=bool(request.system_message),  # It may hold the time.
        )
        sampler.updates.resume(job.steps)
        return ModelStep(job, sampler, self._full_record)

    def _models_for(self, model: BaseChatModel) -> Models:
        """An agent nearly always brings the same model, which need not be examined again."""
        latest_model, models = self._latest
        if model is not latest_model:
            models = models.led_by(with_whole_arguments(model) if self._confirms_calls else model)
            self._latest = (model, models)
        return models


def plain_call(request: Request, handler: Handler) -> Waiting[Response]:
    """The call that the agent would have made without us, with what a server's client asked for."""
    model = as_asked_for(request.model, request.messages, get_config())
    if model is not request.model:
        request = request.override(model=cast(BaseChatModel, model))
    response = yield from invoke(RunnableLambda(handler, name="agent-model"), request, {})
    return without_reasoning(response)


def without_reasoning(response: Response) -> Response:
    messages = [without_inline_reasoning(message) for message in response.result]
    return ModelResponse(messages, response.structured_response)


def _only_called_a_tool(record: Record) -> bool:
    return record["stop_reason"] == "tool_call" and not any(each["answer"] for each in all_rounds(record))
