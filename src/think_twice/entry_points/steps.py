"""Find what a run inside a caller's node has already paid for."""

from collections.abc import Callable

from think_twice.core.internals import checkpointer_of, is_resuming
from think_twice.core.waiting import Waiting
from think_twice.engine.checkpoint_log import NodeLog
from think_twice.engine.job import Job
from think_twice.engine.log import Steps, digest, digest_of_messages
from think_twice.migrations import checkpoint_0_1, checkpoint_0_2, checkpoint_0_3


def steps_in_node(
    job: Job,
    old_run: Callable[[], checkpoint_0_2.Run],
    models: object = None,
    *,
    system_may_change: bool = False,
) -> Waiting[Steps]:
    """Give `job` its saved steps, which are found by its question and by `models`."""
    if not checkpointer_of(job.config):
        return job.steps
    log = NodeLog.of(job.config)
    system = job.question[:1] if system_may_change else []
    request = digest(digest_of_messages(job.question[len(system) :]), models)
    job.steps = steps = yield from log.open_run(request, digest_of_messages(system) if system else "")
    if found := (yield from checkpoint_0_3.saved_run(log, steps, job.config)):
        steps.older = found
    elif is_resuming(job.config):
        run = old_run()
        older = (yield from checkpoint_0_2.saved_run(log, run, job.config)) or (
            yield from checkpoint_0_1.saved_run(steps, run.label, job.config)
        )
        steps.older = older if older and steps.prefix.endswith(".0/") else steps.older
    return steps
