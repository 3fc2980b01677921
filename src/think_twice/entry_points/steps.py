"""Find what a run inside a caller's node has already paid for."""

from collections.abc import Callable, Iterable

from think_twice.core.internals import checkpointer_of, is_resuming
from think_twice.core.waiting import Waiting
from think_twice.engine.checkpoint_log import NodeLog
from think_twice.engine.fingerprint import Fingerprint, matches
from think_twice.engine.job import Job
from think_twice.engine.log import Steps, digest, digest_of_messages
from think_twice.engine.sources import Sources
from think_twice.entry_points.lookalikes import number_among_lookalikes
from think_twice.migrations import checkpoint_0_1, checkpoint_0_2, checkpoint_0_3


def steps_in_node(
    job: Job,
    old_run: Callable[[], checkpoint_0_2.Run],
    sender: object = None,
    *,
    system_may_change: bool = False,
) -> Waiting[Steps]:
    """Give `job` its saved steps, which are found by its question and by what stands for its `sender`."""
    if not checkpointer_of(job.config):
        return job.steps
    log = NodeLog.of(job.config)
    if system_may_change:
        system, *conversation = job.question
        request = digest(digest_of_messages(conversation), sender)
        job.steps = yield from log.open_run(request, setting=digest_of_messages([system]))
    else:
        request = digest(digest_of_messages(job.question), sender)
        job.steps = yield from log.open_run(request)
    saved_by_0_3 = yield from checkpoint_0_3.saved_run(log, job.steps, job.config)
    if saved_by_0_3:
        job.steps.older = saved_by_0_3
    elif is_resuming(job.config):
        yield from _add_older_steps(job, log, old_run())
    return job.steps


def sender_with(
    fingerprint: Fingerprint, sources: Sources, job: Job, names_in_0_3: Callable[[], Iterable[object]]
) -> Waiting[object]:
    """What stands for the runnable with this fingerprint. It is the same each time that the node runs."""
    log = NodeLog.of(job.config)
    yield from log.load()
    if log.entries and is_resuming(job.config):
        question = digest_of_messages(job.question)
        for old_name in names_in_0_3():
            if log.has_run(digest(question, old_name)):
                return old_name
    sender = yield from _saved_name_of(fingerprint, log)
    if not sources.objects:
        return sender
    request = digest(digest_of_messages(job.question), sender)
    number = yield from number_among_lookalikes(sources, request, job.config)
    return [sender, number] if number else sender


def _saved_name_of(fingerprint: Fingerprint, log: NodeLog) -> Waiting[str]:
    own = f"runnable/{digest(fingerprint)}"
    if log.get(own):
        return own
    for key, saved in list(log.entries.items()):
        if key.startswith("runnable/") and matches(saved, fingerprint):
            return key
    yield from log.put(own, fingerprint)
    return own


def _add_older_steps(job: Job, log: NodeLog, run: checkpoint_0_2.Run) -> Waiting[None]:
    older = yield from checkpoint_0_2.saved_run(log, run, job.config)
    if older is None:
        older = yield from checkpoint_0_1.saved_run(job.steps, run.label, job.config)
    is_first_try = job.steps.prefix.endswith(".0/")  # A later one starts afresh, as those steps had failed.
    if older and is_first_try:
        job.steps.older = older
