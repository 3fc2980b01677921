"""Think Twice inside `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, Unpack

from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse, ModelResponse, ToolCallRequest
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.config import get_config
from langgraph.types import Command

from think_twice.core.internals import checkpointer_of
from think_twice.core.options import VoteOptions, chain_limit, check_vote_options, showing, without_draft
from think_twice.core.records import RECORD_KEY, Record, all_rounds, costs
from think_twice.core.waiting import Waiting, arun, call, invoke, run
from think_twice.engine.choosing import Models
from think_twice.engine.job import Job
from think_twice.engine.run import answer
from think_twice.engine.streams import Relay, into_messages_stream, nested_announcer
from think_twice.entry_points.middleware.confirming import Confirmation, Tools, checked_tools
from think_twice.entry_points.middleware.gate import run_if_cleared
from think_twice.entry_points.middleware.live_text import LiveText
from think_twice.entry_points.middleware.sampler import AgentSampler, HandBack, Request, Response
from think_twice.entry_points.middleware.turn import INPUT_KEY, STATE_KEY, GateState, Turn
from think_twice.entry_points.steps import steps_in_node
from think_twice.migrations.checkpoint_0_2 import Run
from think_twice.models.sampling import SAMPLING_KEY, Sampling, with_sampling, with_whole_arguments
from think_twice.rules.looks import MOST_LOOKS
from think_twice.rules.rounds import StoredReply
from think_twice.text.cleaning import without_inline_reasoning


class ThinkTwiceMiddleware(AgentMiddleware[Any, Any]):
    """Rethink an agent's final answer, and confirm the calls of chosen tools."""

    @showing(VoteOptions)
    def __init__(
        self,
        *,
        confirm_tools: Tools = (),
        when: Callable[[Request], bool | Awaitable[bool]] | Literal[False] | None = None,
        full_record: bool = False,
        **options: Unpack[VoteOptions],
    ) -> None:
        """Build the middleware.

        Args:
            confirm_tools: Tools that run only once blind looks propose the same call. A mapping names,
                for each tool, the arguments that must match. Other tools' calls pass through.
            when: Decides from the model request whether to rethink a final answer. `False` never does.
            full_record: Put the whole record on the message. By default it holds no model text, which
                guardrails would not redact and every later checkpoint would repeat.
        """
        if when not in (None, False) and not callable(when):
            raise ValueError(f"when must be a function of the model request, False or None, got {when!r}.")
        if not isinstance(full_record, bool):
            raise ValueError(f"full_record must be True or False, got {full_record!r}.")
        self.when, self.full_record, self._listed = when, full_record, checked_tools(confirm_tools)
        self._options = without_draft(check_vote_options(options), "the middleware")
        self._latest: tuple[Any, Models] = None, Models.of(None, self._options)
        chains = chain_limit(self._options)
        self._most_looks = chains if options.get("max_chains") and chains > 1 else max(chains, MOST_LOOKS)
        if self._listed:
            self.state_schema = GateState

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Any:
        return run(self._respond(request, handler))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Any:
        return await arun(self._respond(request, handler))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return run(run_if_cleared(request, handler, self._listed)) if self._listed else handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        work = arun(run_if_cleared(request, handler, self._listed)) if self._listed else handler(request)
        return await work

    def _respond(self, request: Request, handler: Callable[[Request], Any]) -> Waiting[Any]:
        config = get_config()
        rethinks = self.when is None or (self.when is not False and (yield from call(self.when, request)))
        if not (rethinks or self._listed):
            return (yield from _one_plain_call(request, handler, config))

        models = self._models_for(request.model)
        sampler = AgentSampler(request, handler, has_other_models=bool(models.others or models.strong))
        if request.response_format is not None:
            sampler.objects.schema.check(self._options)
        system = [request.system_message] if request.system_message else []
        question: list[Any] = [*system, *request.messages]
        job = Job(question, self._options, models, sampler, config, has_tools=bool(request.tools))
        job.announce, job.show = nested_announcer(config), into_messages_stream(config)
        if checkpointer_of(config):  # An agent's system prompt may hold the time.
            yield from steps_in_node(
                job, lambda: Run(["agent"], ""), models.main[0].name, system_may_change=bool(system)
            )
        with job.steps:
            if self._listed:
                response, updates = yield from self._with_confirmation(job, sampler, rethinks=bool(rethinks))
            else:
                response, updates = (yield from self._rethought(job, sampler)), []
        updates += [] if sampler.has_asked else map(tuple, job.steps.older("updates", None) or [])
        return ExtendedModelResponse(response, Command(update=updates)) if updates else response

    def _models_for(self, model: Any) -> Models:
        """An agent nearly always brings the same model, which need not be examined again."""
        known, models = self._latest
        if model is not known:
            models = models.led_by(with_whole_arguments(model) if self._listed else model)
            self._latest = model, models
        return models

    def _rethought(self, job: Job, sampler: AgentSampler) -> Waiting[Response]:
        try:
            result = yield from answer(job, opens_alone=job.has_tools and not job.options["parallel"])
        except HandBack as signal:
            return _stripped(signal.response)
        assert result.reply is not None
        return self._response(sampler, result.reply, result.record)

    def _with_confirmation(
        self, job: Job, sampler: AgentSampler, *, rethinks: bool
    ) -> Waiting[tuple[Response, list[Any]]]:
        turn = yield from Turn(sampler.request.state, job.config).loaded()
        confirmation = Confirmation(self._listed, sampler.request, job, turn)
        live = LiveText(job.show) if job.show and not rethinks else None
        if not rethinks:
            sampler.only_for, sampler.relay = self._listed, Relay(live.pass_on) if live else None
            job.options = job.options | {"stream_drafts": False}
        if (proposal := (yield from confirmation.earlier_proposal())) is None:
            try:
                result = yield from answer(job, opens_alone=True)
                assert result.reply is not None
                proposal = yield from confirmation.looked_at(result, self._most_looks)
                response = self._response(sampler, result.reply, result.record)
            except HandBack as signal:
                response = _stripped(signal.response)
        updates: list[Any] = [(INPUT_KEY, turn.input)]
        if proposal:
            proposal, decisions = yield from confirmation.decided(proposal)
            response = self._response(sampler, proposal["reply"], proposal.get("record"))
            response, clearance = confirmation.cleared(response, decisions)
            updates.append((STATE_KEY, clearance))
        if len(getattr(response.result[0], "tool_calls", ())) < len(response.result):
            yield from turn.close()
        if live:
            live.finish(response.result[0])
        return response, updates

    def _response(self, sampler: AgentSampler, reply: StoredReply, record: Record | None) -> Response:
        response = sampler.response(reply)
        # A turn that only called another tool passes through.
        if record and (record["stop_reason"] != "tool_call" or any(r["answer"] for r in all_rounds(record))):
            shown = record if self.full_record else _without_model_text(record, sampler)
            for message in (response.result[0], response.result[-1]):
                message.response_metadata = {**message.response_metadata, RECORD_KEY: shown}
        return response


def _one_plain_call(
    request: Request, handler: Callable[[Request], Any], config: RunnableConfig
) -> Waiting[Response]:
    if sampling := config["configurable"].get(SAMPLING_KEY):
        model: Any = with_sampling(request.model, Sampling.model_validate(sampling))
        request = request.override(model=model)
    return _stripped((yield from invoke(RunnableLambda(handler, name="agent-model"), request, {})))


def _stripped(response: Response) -> Response:
    return ModelResponse(list(map(without_inline_reasoning, response.result)), response.structured_response)


def _without_model_text(record: Record, sampler: AgentSampler) -> dict[str, Any]:
    """The part of a record that is small, and that no guardrail would need to redact."""
    facts: dict[str, Any] = {name: record[name] for name in ("stop_reason", "agreement", "verified", "usage")}
    for name in ("disputed", "unchecked"):
        facts[name] = sorted({sampler.objects.schema.declared(path) for path in record[name]})
    return facts | {"calls": len(costs(all_rounds(record))) + record.get("cancelled", 0)}
