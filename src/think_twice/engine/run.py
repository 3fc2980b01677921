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
from think_twice.rules.rounds import StoredReply
from think_twice.rules.tally import Ended


def answer(job: Job, context: object = None, *, opens_alone: bool = False) -> Waiting[Result]:
    """Its result has a reply. Without one, the model's error or `NoAnswerError` is raised."""
    is_vote = votes(job.options)
    yield from prepare(job, context)
    work = Vote(job, opens_alone=opens_alone).run() if is_vote else _one_chain(job)
    result = yield from work
    if result.reply is not None and "failure" not in result.reply:
        return result
    yield from job.steps.discard()
    stand_in = _stand_in(result)
    if stand_in is None:
        raise result.error or no_answer(result.record)
    return result._replace(reply=stand_in)


def prepare(job: Job, context: object = None) -> Waiting[None]:
    """Refuse a run that could not finish, and apply the limits that it asked for."""
    job.check()
    job.options = lowered(job.options, (yield from _limits(job, context)))


def _stand_in(result: Result) -> StoredReply | None:
    """What an agent would have got in place of a failed call, such as a retry's notice."""
    rounds = (each for _, chain in sorted(result.chains.items()) for each in chain.course.rounds)
    return next((each["reply"] for each in rounds if "failure" in each.get("reply", ())), None)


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
