"""Make one model call: the settings that it is sent with, and what the streams show of it."""

import sys
from collections.abc import Sequence

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from think_twice.core.options import MOST_ROUNDS, VoteOptions
from think_twice.core.waiting import Waiting, called_off
from think_twice.engine.choosing import sample_number
from think_twice.engine.job import Job
from think_twice.engine.replies import store
from think_twice.engine.samplers import Call, Watcher
from think_twice.engine.streams import (
    DRAFTS_KEY,
    CallOffCheck,
    Relay,
    ShowPiece,
    as_draft_events,
    as_reasoning,
    unstreamed,
    with_handler,
)
from think_twice.models.history import has_thinking, taking_any_history
from think_twice.models.objects import cut_reply_in
from think_twice.models.samples import as_sample, uncached
from think_twice.models.sampling import (
    SAMPLING_KEY,
    Sampling,
    stoppable,
    with_sampling,
    with_usage_in_stream,
    with_whole_arguments,
)
from think_twice.models.wrappers import AnyRunnable, resolved
from think_twice.rules.rounds import StoredReply


def ask_model(call: Call, config: RunnableConfig, job: Job, earlier_calls: int) -> Waiting[StoredReply]:
    """`earlier_calls` is how many this chain has made."""
    call, config = _set_up(call, config, job, earlier_calls)
    try:
        return (yield from job.sampler.ask(call, config))
    except Exception as error:
        # The OpenAI route's clients expect a cut reply. In Python, the SDK's own error is expected.
        is_for_the_route = SAMPLING_KEY in config.get("configurable", {})
        cut = cut_reply_in(error) if is_for_the_route else None
        if cut is None:
            raise
        return Watcher().marked(store(cut), call, cut)


def _set_up(call: Call, config: RunnableConfig, job: Job, earlier_calls: int) -> tuple[Call, RunnableConfig]:
    if call.model.is_configurable:
        call = call.sent_to(resolved(call.model.runnable, config))
    call = _fresh(call, config, job)
    call = call.sent_to(as_asked_for(call.model.runnable, call.question, config))

    if job.options["stream_drafts"] is not True:
        config = unstreamed(config)
    config = _naming_the_round(config, call)

    pass_on = _where_drafts_go(call, config, job, earlier_calls)
    is_on_a_racing_thread = called_off.get() is not None
    # A thread cannot be cancelled. So its call is streamed, and is then closed at its next token.
    if pass_on or (is_on_a_racing_thread and call.chain and _may_end_early(job.options)):
        config = with_handler(config, Relay(pass_on))
        call = call.sent_to(with_whole_arguments(with_usage_in_stream(call.model.runnable)))
    if is_on_a_racing_thread:
        call = call.sent_to(stoppable(call.model.runnable))
        config = with_handler(config, CallOffCheck())
    return call, config


def as_asked_for(model: AnyRunnable, messages: Sequence[BaseMessage], config: RunnableConfig) -> AnyRunnable:
    """`model`, ready for these messages and with the settings that a server's client asked for."""
    if has_thinking(messages):
        model = taking_any_history(model)
    asked = config.get("configurable", {}).get(SAMPLING_KEY)
    return with_sampling(model, Sampling.model_validate(asked)) if asked else model


def _may_end_early(options: VoteOptions) -> bool:
    """Whether a vote may end with calls still open. Streaming them costs several times the CPU.

    Other votes wait for every call. Ctrl-C ends a script's requests with its process, but a notebook or a
    prompt lives on.
    """
    is_interactive = hasattr(sys, "ps1")
    return bool(options["parallel"]) or options["on_error"] == "raise" or is_interactive


def _fresh(call: Call, config: RunnableConfig, job: Job) -> Call:
    """The one place where an opinion, a chain, a look or an escalation is made free to differ."""
    number = sample_number(call.role, call.chain)
    model = call.model.runnable
    if number == 1:
        return call
    if not job.models.may_repeat(call.model, call.role, call.chain):
        return call.sent_to(uncached(model))
    bound_later = {**job.sampler.settings, **config.get("configurable", {}).get(SAMPLING_KEY, {})}
    keeps_temperature = job.models.keeps_temperature
    return call.sent_to(as_sample(model, number, keeps_temperature=keeps_temperature, settings=bound_later))


def _where_drafts_go(call: Call, config: RunnableConfig, job: Job, earlier_calls: int) -> ShowPiece | None:
    if job.options["stream_drafts"] != "reasoning":
        return None
    if job.show:
        return as_reasoning(job.show, job.drafts_id, _block_index(call, earlier_calls))
    if job.announce and config.get("configurable", {}).get(DRAFTS_KEY):
        role = None if call.role == "main" else call.role
        return as_draft_events(job.announce, {"round": call.round, "role": role, "chain": call.chain})
    return None


def _naming_the_round(config: RunnableConfig, call: Call) -> RunnableConfig:
    metadata = {**config.get("metadata", {}), "think_twice_round": call.round, "think_twice_role": call.role}
    if call.chain is not None:
        metadata["think_twice_chain"] = call.chain
    return {**config, "metadata": metadata}


def _block_index(call: Call, earlier_calls: int) -> int:
    """Each draft is one reasoning block. Calls that run at once get indexes that are far apart."""
    lane = 2 * (call.chain or 0) + (call.role != "main")
    return lane * MOST_ROUNDS + earlier_calls
