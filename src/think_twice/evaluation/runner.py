"""Take a run's chains through the engine's steps, saving each reply before anything else is done with it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from think_twice.core.errors import MistakeError
from think_twice.core.options import check_options
from think_twice.core.records import published
from think_twice.core.waiting import arun
from think_twice.engine.replies import read_round
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.grading import Grading
from think_twice.evaluation.plan import Request
from think_twice.evaluation.results import ChainId, Result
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
        self.folder, self.request, self.chains = folder, request, grading.chains
        self._grading, self._needs_regrading = grading, needs_regrading
        self.results: dict[ChainId, list[Result]] = {}

    async def catch_up(self) -> None:
        """Grade what the folder holds already."""
        await self._grading.catch_up(regrade=self._needs_regrading)
        self.folder.write_plan(self.folder.plan)
        self.results = self.folder.chains()

    def rounds_left(self, id_: ChainId) -> int:
        results = self.results[id_]
        is_corrected = self.request.command == "corrections" and any(each["correct"] for each in results)
        return 0 if is_corrected else self.folder.plan["rounds"] - len(results)

    async def finish(self, on_result: Callable[[Result], None] = lambda _: None) -> list[str]:
        """Ask for every round that the folder lacks. Returns what went wrong."""
        runner = Runner(self.folder.path, self.request.concurrency, has_worked=any(self.results.values()))
        self.chains.readings.save = runner.save

        async def work(id_: ChainId) -> None:
            try:
                await self._advance(runner, id_, on_result)
            except Exception as error:  # The other chains' calls are paid for, so they may finish.
                runner.stop(error)

        await runner.run(list(filter(self.rounds_left, self.results)), work)
        count = runner.failures.total()
        total = [f"{count} model calls failed, and were not scored:"] if count else []
        return [*total, *most_common(runner.failures), *filter(None, [runner.halted])]

    async def _advance(self, runner: Runner, id_: ChainId, on_result: Callable[[Result], None]) -> None:
        results = self.results[id_]
        chain = await arun(self.chains.resumed(id_, len(results)))
        while not runner.halted and self.rounds_left(id_):
            re_ask = chain.re_ask()
            try:
                outcome = await arun(chain.think("main", re_ask))
            except MistakeError:
                raise
            except Exception as error:  # That says nothing about the model's answer, so nothing is scored.
                runner.call_failed(error)
                return
            runner.call_worked()
            record = published(read_round(outcome, "main", len(results) + 1, chain.job.question, re_ask))
            record.pop("reasoning")  # The message holds it.
            reply = {**id_._asdict(), "record": record, **outcome["reply"]}
            self.chains.stored[id_].append(runner.save(self.folder.replies, reply))
            result = await self._grading.grade_next(id_, chain, results)  # Or else the next start does.
            runner.save(self.folder.results, result)
            results.append(result)
            on_result(result)
