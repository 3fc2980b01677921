"""Answer a question from inside a caller's node, or outside any graph, with one chain or a vote."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import get_runtime

from think_twice.core.errors import no_answer
from think_twice.core.limits import ThinkTwiceContext, requested_limits
from think_twice.core.options import VoteOptions, votes
from think_twice.core.records import all_rounds
from think_twice.core.waiting import Waiting
from think_twice.ensemble.chain import Chain, Job
from think_twice.ensemble.ledger import Page
from think_twice.ensemble.vote import Vote
from think_twice.loop import checkpoint_0_1
from think_twice.loop.asking import Source
from think_twice.loop.events import Show, into_messages_stream
from think_twice.loop.graph import ENOUGH_STEPS, build_graph
from think_twice.loop.nodes import Loop
from think_twice.loop.replies import StoredReply


class Thinker:
    def __init__(self, options: VoteOptions) -> None:
        self.options = options
        self.loop = build_graph(Loop(options, nested=True))

    def answer(
        self,
        source: Source,
        messages: Sequence[BaseMessage],
        config: RunnableConfig,
        page: Page,
        *,
        label: str = "",
        context: Any = None,
        show: Show | None = None,
        opens_alone: bool = False,
    ) -> Waiting[tuple[Any, StoredReply]]:
        """The record and the reply. Without a reply, the model's error or `NoAnswerError` is raised."""
        job = Job(self.loop, source, list(messages), config, page, show or into_messages_stream(config))
        limits = yield from self._limits(page, context)
        runner: Chain | Vote
        if (yield from checkpoint_0_1.has_subgraph_runs(config)):
            runner = Chain(job)
            config = runner.attached_to(config) | ENOUGH_STEPS
            record, reply = yield from checkpoint_0_1.finish_subgraph_run(
                self.loop, job.task(limits), config, label
            )
        elif votes(self.options):
            runner = Vote(job, self.options, limits, opens_alone=opens_alone)
            record, reply = yield from runner.run()
        else:
            runner = Chain(job)
            record, reply = yield from runner.run(limits)
        if reply is None:
            yield from page.tear_out()  # Replayed on resuming, these rounds would only fail again.
            raise runner.error or no_answer(all_rounds(record), record)
        return record, reply

    def _limits(self, page: Page, context: Any) -> Waiting[dict[str, Any]]:
        """Saved, because a run's context is not."""
        if saved := page.get("limits"):
            return dict(saved)
        if isinstance(context, dict):
            context = ThinkTwiceContext(**context)
        if limits := requested_limits(self.options, context or _context_of_graph()):
            yield from page.put("limits", limits)
        return limits


def _context_of_graph() -> object:
    try:
        return getattr(get_runtime(), "context", None)
    except RuntimeError:  # There is no graph.
        return None
