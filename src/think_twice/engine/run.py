"""Answer a question from inside a caller's node, or outside any graph, with one chain or a vote."""

from dataclasses import replace
from typing import Any

from langgraph.runtime import get_runtime

from think_twice.core.errors import no_answer
from think_twice.core.limits import ThinkTwiceContext, lowered, requested_limits
from think_twice.core.options import votes
from think_twice.core.waiting import Waiting
from think_twice.engine.chain import Chain, returned_reply, split_draft
from think_twice.engine.job import Job
from think_twice.engine.vote import Result, Vote
from think_twice.rules.agreement import chain_record
from think_twice.rules.voting import Ended


def answer(job: Job, context: Any = None, *, opens_alone: bool = False) -> Waiting[Result]:
    """Its result has a reply. Without one, the model's error or `NoAnswerError` is raised."""
    job.check()
    is_vote = votes(job.options)
    job.options = lowered(job.options, (yield from _limits(job, context)))
    result = yield from (Vote(job, opens_alone=opens_alone).run() if is_vote else _one_chain(job))
    if result.reply is None:
        yield from job.steps.discard()
        raise result.error or no_answer(result.record)
    return result


def _one_chain(job: Job) -> Waiting[Result]:
    if job.options["draft"]:
        question, draft = split_draft(job.question)
        chain = Chain(replace(job, question=question))
        yield from chain.strip_reasoning("main", draft)
    else:
        chain = Chain(job)
    reason = yield from chain.run(job.options)
    record, reply = chain_record(chain.rounds, reason, job.options), returned_reply(chain.rounds, reason)
    return Result(record, reply, {1: Ended(chain.rounds, reason)}, chain.error)


def _limits(job: Job, context: Any) -> Waiting[dict[str, Any]]:
    """Saved, because a run's context is not."""
    if saved := job.steps.get("limits"):
        return dict(saved)
    if isinstance(context, dict):
        context = ThinkTwiceContext(**context)
    if limits := requested_limits(job.options, context or _context_of_graph()):
        yield from job.steps.put("limits", limits)
    return limits


def _context_of_graph() -> object:
    try:
        return getattr(get_runtime(), "context", None)
    except RuntimeError:  # There is no graph.
        return None
