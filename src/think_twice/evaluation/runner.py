"""Run an evaluation's chains, saving each reply before anything else is done with it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from think_twice.core.errors import MistakeError
from think_twice.core.options import VoteOptions, check_options
from think_twice.core.records import Role, StopReason
from think_twice.core.waiting import Waiting, arun
from think_twice.engine.replies import Outcome, round_of
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.grading import GradedChain, Grading
from think_twice.evaluation.plan import Request
from think_twice.evaluation.readings import ReadingFailedError
from think_twice.evaluation.results import ChainId, Result
from think_twice.rules.policy import Action
from think_twice.rules.reporting import published
from think_twice.runs.runner import Runner, most_common

_READER = "the reader"


@contextmanager
def opened(folder: RunFolder, request: Request) -> Iterator["Evaluation"]:
    """The run in its locked folder, with every question checked and no token spent yet."""
    check_options({**request.loop_options(), "max_rounds": request.rounds or 1})
    with folder.locked():
        needs_regrading = folder.prepare(request)
        with Grading(folder, sandboxed=request.sandboxed, request=request) as grading:
            yield Evaluation(folder, request, grading, needs_regrading)


class Evaluation:
    """A run of `eval` or `corrections` that is under way."""

    def __init__(self, folder: RunFolder, request: Request, grading: Grading, needs_regrading: bool) -> None:
        self.folder = folder
        self.request = request
        self.grading = grading
        self.results: dict[ChainId, list[Result]] = {}
        self._needs_regrading = needs_regrading

    async def catch_up(self) -> None:
        """Load the results that the folder holds, once any that are out of date have been made again."""
        if self._needs_regrading:
            await self.grading.regrade()
        self.folder.write_plan(self.folder.plan)
        self.results = self.folder.chains()

    def rounds_left(self, id_: ChainId) -> int:
        results = self.results[id_]
        is_corrected = self.request.command == "corrections" and any(each["correct"] for each in results)
        return 0 if is_corrected else self.folder.plan["rounds"] - len(results)

    async def finish(self, on_result: Callable[[Result], None] = lambda _: None) -> list[str]:
        """Ask for every round that the folder lacks. Returns what went wrong."""
        runner = Runner(self.folder.path, self.request.concurrency, has_worked=any(self.results.values()))
        self.grading.chains.readings.save = runner.save

        def save(result: Result) -> None:
            runner.save(self.folder.results, result)
            if "reader" in result:
                runner.call_worked(_READER)
            on_result(result)

        async def work(id_: ChainId) -> None:
            try:
                await arun(_LiveChain(self, id_, runner, save).finish())
            except _RoundFailedError as failure:
                runner.call_failed(failure.error)
            except ReadingFailedError as error:
                runner.call_failed(error, _READER)
            except Exception as error:  # The other chains' calls are paid for, so they may finish.
                runner.stop(error)

        await runner.run(list(filter(self.rounds_left, self.results)), work)
        count = runner.failures.total()
        total = [f"{count} model calls failed, and were not scored:"] if count else []
        return [*total, *most_common(runner.failures), *filter(None, [runner.halted])]


class _RoundFailedError(Exception):
    """That says nothing about the model's answer, so nothing is scored."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class _LiveChain(GradedChain):
    """Asks the model for the rounds that are not stored yet."""

    def __init__(
        self, evaluation: Evaluation, id_: ChainId, runner: Runner, on_result: Callable[[Result], None]
    ) -> None:
        rounds = evaluation.folder.plan["rounds"]
        super().__init__(evaluation.grading, id_, rounds, evaluation.results[id_], on_result)
        self._evaluation = evaluation
        self._runner = runner

    def next_step(self, options: VoteOptions) -> Action | StopReason:
        if self._runner.halted or not self._evaluation.rounds_left(self.id):
            return "cancelled"
        return super().next_step(options)

    def think(self, role: Role, re_ask: str | None = None) -> Waiting[Outcome]:
        if len(self.facts) < len(self.stored):
            return (yield from super().think(role, re_ask))
        try:
            outcome = yield from super().think(role, re_ask)
        except MistakeError:
            raise
        except Exception as error:
            raise _RoundFailedError(error) from error
        self._runner.call_worked()
        record = published(round_of(outcome, len(self.facts) + 1, self.job.question, re_ask=re_ask))
        reply = {**self.id._asdict(), "record": record, **outcome["reply"]}
        self.stored.append(self._runner.save(self.folder.replies, reply))
        return outcome
