"""Drive the real graph through a run's chains, saving each round before its chain asks again."""

from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

from think_twice.core.errors import MistakeError
from think_twice.core.options import check_options
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.grading import Grading
from think_twice.evaluation.plan import Request
from think_twice.evaluation.results import ChainId, Result, StoredReply
from think_twice.loop.asking import ModelSource
from think_twice.loop.graph import ENOUGH_STEPS, build_graph
from think_twice.loop.host import Host
from think_twice.loop.nodes import Loop
from think_twice.runs.prompts import as_messages
from think_twice.runs.runner import Runner, most_common


@contextmanager
def opened(folder: RunFolder, request: Request) -> Iterator["Run"]:
    """The run in its locked folder, with every question checked and no token spent yet."""
    check_options({**request.options, "max_rounds": request.rounds or 1})
    with folder.locked():
        needs_regrading = folder.prepare(request)
        with Grading(folder, sandboxed=request.sandboxed, request=request) as grading:
            yield Run(folder, request, grading, needs_regrading)


class Run:
    def __init__(self, folder: RunFolder, request: Request, grading: Grading, needs_regrading: bool) -> None:
        self.folder, self.request, self._grading = folder, request, grading
        self._needs_regrading = needs_regrading
        self.chains: dict[ChainId, list[Result]] = {}
        fixed = {"max_rounds": folder.plan["rounds"], "converge_after": None, "on_error": "raise"}
        options = check_options({**request.options, **fixed})
        self._graph = build_graph(Loop(options, Host(ModelSource(request.model)), nested=True))

    async def catch_up(self) -> None:
        """Grade what the folder holds already."""
        await (self._grading.aregrade() if self._needs_regrading else self._grading.catch_up())
        self.folder.write_plan(self.folder.plan)
        self.chains = self.folder.chains()

    def rounds_left(self, chain: ChainId) -> int:
        results = self.chains[chain]
        is_corrected = self.request.command == "corrections" and any(each["correct"] for each in results)
        return 0 if is_corrected else self.folder.plan["rounds"] - len(results)

    async def finish(self, on_result: Callable[[Result], None] = lambda _: None) -> list[str]:
        """Ask for every round that the folder lacks. Returns what went wrong."""
        runner = Runner(self.folder.path, self.request.concurrency, has_worked=any(self.chains.values()))

        async def work(chain: ChainId) -> None:
            try:
                while self._goes_on(runner, chain):  # A refusal ends the graph's run, but not the chain.
                    await self._advance(runner, chain, on_result)
            except _CallFailed as failed:
                runner.call_failed(failed.error)
            except Exception as error:  # The other chains' calls are paid for, so they may finish.
                runner.stop(error)

        await runner.run(list(filter(self.rounds_left, self.chains)), work)
        count = runner.failures.total()
        total = [f"{count} model calls failed, and were not scored:"] if count else []
        return [*total, *most_common(runner.failures), *filter(None, [runner.halted])]

    def _goes_on(self, runner: Runner, chain: ChainId) -> bool:
        return not runner.halted and self.rounds_left(chain) > 0

    async def _advance(self, runner: Runner, chain: ChainId, on_result: Callable[[Result], None]) -> None:
        async with aclosing(self._replies(chain)) as replies:
            async for reply in replies:
                runner.call_worked()
                reply_at = runner.save(self.folder.replies, reply)
                result = await self._grading.grade(reply_at)  # If this fails, the next start grades it.
                runner.save(self.folder.results, result)
                self.chains[chain].append(result)
                on_result(result)
                if not self._goes_on(runner, chain):
                    return

    async def _replies(self, chain: ChainId) -> AsyncGenerator[StoredReply, None]:
        """The graph takes its next step only when the next reply is asked for."""
        question = self.folder.question(chain)
        messages = as_messages(question.prompt, question.earlier, self.request.system)
        earlier = [self.folder.replies.at(result["reply_at"])["record"] for result in self.chains[chain]]
        task: Any = {"messages": messages, "earlier_rounds": earlier, "chain": chain.sample}
        updates: Any = self._graph.astream(task, ENOUGH_STEPS, stream_mode="updates")
        message = None
        try:
            async with aclosing(updates):
                async for update in updates:
                    if "think" in update:
                        message = update["think"]["raw"]["reply"]["message"]
                    elif "strip-reasoning" in update:
                        record = update["strip-reasoning"]["rounds"][0]
                        reply: Any = {**chain._asdict(), "record": record, "message": message}
                        message = None
                        yield reply
        except Exception as error:
            if message or isinstance(error, MistakeError):  # The call worked, so the user's code failed.
                raise
            raise _CallFailed(error) from None


class _CallFailed(Exception):
    """The provider failed. That says nothing about the model's answer, so nothing is scored."""

    def __init__(self, error: Exception) -> None:
        self.error = error
