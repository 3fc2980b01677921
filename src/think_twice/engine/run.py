"""Answer a question from inside a caller's node, or outside any graph, with one chain or a vote."""

from dataclasses import replace
from typing import Any

from langgraph.runtime import get_runtime

from think_twice.core.errors import no_answer
from think_twice.core.limits import ThinkTwiceContext, lowered, requested_limits
from think_twice.core.options import votes
from think_twice.core.waiting import Waiting
from think_twice.engine.chain import Chain, split_draft
from think_twice.engine.job import Job
from think_twice.engine.vote import Result, Vote
from think_twice.rules.reporting import chain_record, returned_reply
from think_twice.rules.tally import Ended


def answer(job: Job, context: object = None, *, opens_alone: bool = False) -> Waiting[Result]:
    """Its result has a reply. Without one, the model's error or `NoAnswerError` is raised."""
    job.check()
    is_vote = votes(job.options)
    job.options = lowered(job.options, (yield from _limits(job, context)))
    work = Vote(job, opens_alone=opens_alone).run() if is_vote else _one_chain(job)
    result = yield from work
    if result.reply is None:
        yield from job.steps.discard()
        raise result.error or no_answer(result.record)
    return result


def _one_chain(job: Job) -> Waiting[Result]:
    if job.options["draft"]:
        question, draft = split_draft(job.question)
        chain = Chain(replace(job, question=question))
        yield from chain.strip_reasoning(draft)
    else:
        chain = Chain(job)
    reason = yield from chain.run(job.options)
    record = chain_record(chain.course, reason, job.options)
    reply = returned_reply(chain.course, reason)
    return Result(record, reply, {1: Ended(chain.course, reason)}, chain.error)


def _limits(job: Job, context: object) -> Waiting[dict[str, Any]]:
    """The limits that this run asked for. They are saved, because LangGraph does not save a context."""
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
