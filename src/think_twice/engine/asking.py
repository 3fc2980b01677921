"""Set one model call up: what the streams show of it, and the settings that it is sent with."""

from langchain_core.runnables import RunnableConfig

from think_twice.core.options import MOST_ROUNDS
from think_twice.core.waiting import called_off
from think_twice.engine.job import Job
from think_twice.engine.samplers import Call
from think_twice.engine.streams import CallOffCheck, Relay, as_reasoning, unstreamed, with_handler
from think_twice.models.sampling import (
    SAMPLING_KEY,
    Sampling,
    stoppable,
    uncached,
    with_sampling,
    with_usage_in_stream,
    with_whole_arguments,
)


def set_up(call: Call, config: RunnableConfig, job: Job, earlier_calls: int) -> tuple[Call, RunnableConfig]:
    """`earlier_calls` is how many this chain has made."""
    if job.options["stream_drafts"] is not True:
        config = unstreamed(config)
    config = _naming_the_round(config, call)

    is_on_a_racing_thread = called_off.get() is not None
    if is_on_a_racing_thread:
        call = call.sent_to(stoppable(call.model.runnable))
        config = with_handler(config, CallOffCheck())

    show = job.show if job.options["stream_drafts"] == "reasoning" else None
    # A thread cannot be cancelled, so a sync vote streams its calls, and closes one at its next token.
    if show or (is_on_a_racing_thread and call.chain):
        pass_on = show and as_reasoning(show, job.drafts_id, _block_index(call, earlier_calls))
        config = with_handler(config, Relay(pass_on))
        call = call.sent_to(with_whole_arguments(with_usage_in_stream(call.model.runnable)))

    call = _with_clients_sampling(call, config)
    if call.role == "second_opinion":  # A cache that matches similar prompts would confirm its own reply.
        call = call.sent_to(uncached(call.model.runnable))
    return call, config


def _naming_the_round(config: RunnableConfig, call: Call) -> RunnableConfig:
    metadata = {**config.get("metadata", {}), "think_twice_round": call.round, "think_twice_role": call.role}
    if call.chain is not None:
        metadata["think_twice_chain"] = call.chain
    return {**config, "metadata": metadata}


def _block_index(call: Call, earlier_calls: int) -> int:
    """Each draft is one reasoning block. Calls that run at once get indexes that are far apart."""
    lane = 2 * (call.chain or 0) + (call.role != "main")
    return lane * MOST_ROUNDS + earlier_calls


def _with_clients_sampling(call: Call, config: RunnableConfig) -> Call:
    """Apply what a server's client asked for."""
    asked = config.get("configurable", {}).get(SAMPLING_KEY)
    if not asked:
        return call
    sampling = Sampling.model_validate(asked)
    is_a_later_sample = call.role == "second_opinion" or (call.chain or 1) > 1
    if is_a_later_sample:  # With a temperature of 0, it would repeat the first and fake agreement.
        sampling = sampling.model_copy(update={name: None for name, value in sampling if value == 0})
    return call.sent_to(with_sampling(call.model.runnable, sampling))
