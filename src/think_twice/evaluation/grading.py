"""Grade stored replies into results."""

import asyncio
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace

from think_twice.conclusions.answers import same_answer
from think_twice.conclusions.finding import find_conclusion
from think_twice.core.records import WorkingRound
from think_twice.core.waiting import Waiting, arun, run
from think_twice.engine.chain import Chain
from think_twice.evaluation.chains import Chains, add_reply
from think_twice.evaluation.datasets.dates import settled_dates
from think_twice.evaluation.datasets.questions import Question
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.graders import Grader
from think_twice.evaluation.graders.sandbox import Sandbox
from think_twice.evaluation.plan import Request
from think_twice.evaluation.results import ChainId, Result, make_result
from think_twice.rules.agreement import shown_key
from think_twice.runs.folder import replacing
from think_twice.runs.runner import Runner


class Grading(AbstractContextManager["Grading"]):
    def __init__(self, folder: RunFolder, *, sandboxed: bool, request: Request | None = None) -> None:
        """Only a `request` can bring the user's own functions, as the folder has just their names."""
        if not request and (folder.plan["grader"] or folder.plan["settings"].get("functions")):
            raise ValueError(
                f"{folder.path} was made with your own functions. Call evaluate() to regrade it."
            )
        self.folder, self.chains = folder, Chains(folder, request)
        self.grader, self.own_grader = Grader(Sandbox(isolated=sandboxed)), request and request.grader
        if any(question.kind == "code" for question in folder.questions()):
            self.grader.sandbox.check()
        self._dates = {
            name: settled_dates(each.answer for each in folder.questions() if each.benchmark == name)
            for name in folder.plan["datasets"]
        }
        # The user's grader may wait for a model, and ours only compute.
        self._at_once = request.concurrency if request and request.grader else os.cpu_count() or 1
        self.threads = ThreadPoolExecutor(self._at_once)

    def __exit__(self, *_: object) -> None:
        self.grader.sandbox.close()
        self.threads.shutdown(cancel_futures=True)
        self.grader.maths.close()

    async def catch_up(self, *, regrade: bool) -> None:
        """Grade the replies that a stopped run had only saved, or with `regrade` all of them."""
        graded = {id_: [] for id_ in self.chains.stored} if regrade else self.folder.chains()
        ungraded = [id_ for id_, stored in self.chains.stored.items() if len(stored) > len(graded[id_])]

        async def work(id_: ChainId) -> None:
            chain = await arun(self.chains.resumed(id_, len(graded[id_])))
            while len(graded[id_]) < len(self.chains.stored[id_]):
                graded[id_].append(await self.grade_next(id_, chain, graded[id_]))

        if ungraded:
            await Runner(self.folder.path, self._at_once, has_worked=True).run(ungraded, work)
            results = sorted((each for row in graded.values() for each in row), key=lambda r: r["reply_at"])
            with replacing(self.folder.results.path) as draft, draft.open("w") as file:
                file.writelines(json.dumps(result) + "\n" for result in results)

    async def grade_next(self, id_: ChainId, chain: Chain, earlier: list[Result]) -> Result:
        """Add the next of its stored replies to `chain`."""
        reply_at = self.chains.stored[id_][len(earlier)]
        reply, unread = self.folder.replies.at(reply_at), list(filter(_is_unread, chain.rounds))
        new = await arun(add_reply(chain, reply))
        keyed = await arun(self._keyed_for_votes(id_, chain))
        read = [each for each in (*unread, new) if "reader" in each] + [keyed] * (keyed is not new)
        result = make_result(reply, reply_at, chain.rounds, keyed, read)
        if chain.job.options["agree"] and new["answer"]:
            result["like"] = await self.chains.first_like(id_, chain, reply_at)
        if new["status"] == "complete":
            check = self.threads.submit(self._check, id_, chain)
            result["correct"], result["unread"] = await asyncio.wrap_future(check)
        elif new["status"] == "remark":  # It leaves the answer that it is about.
            result["correct"] = earlier[new["standing"] or 0]["correct"]
        return result

    def _keyed_for_votes(self, id_: ChainId, chain: Chain) -> Waiting[WorkingRound]:
        """The last round, or a copy with the key that its chain has not needed but a replay may."""
        if not _is_unread(chain.rounds[-1]) or not chain.kind.compares_for_free:
            return chain.rounds[-1]
        copy, plan = chain.rounds[-1].copy(), self.folder.plan
        copy["key"] = shown_key(copy) if chain.job.models.reader else None
        if plan["command"] == "eval" and plan["samples"][id_.benchmark] > 1:
            yield from chain.kind.read(copy)
        return copy

    def _check(self, id_: ChainId, chain: Chain) -> tuple[bool, bool]:
        """Whether the last answer is right, and whether the grader found nothing in it to grade."""
        question, new = self.folder.question(id_, with_tests=True), chain.rounds[-1]
        answer, key = new["answer"] or "", new["key"]
        if self.own_grader:
            verdict = self.own_grader(answer, question.reference)
            if verdict not in (True, False):
                raise TypeError(f"The grader must return True or False, not {verdict!r}.")
            return bool(verdict), False

        # Under `key` or `labels`, only the part of an answer that the loop compares is graded.
        has_key = (chain.job.options["key"] or chain.job.options["labels"]) and question.kind != "code"
        if has_key and key is None:
            return False, True
        if has_key:
            answer = f"\\boxed{{{key}}}" if question.kind == "math" else f"Answer: {key}"

        def is_correct(each: Question) -> bool | None:
            if not each.expects_json:
                return self.grader.is_correct(each, answer)
            if not has_key:
                return same_answer(each.answer, answer) or (False if is_json else None)
            reference = new | {"answer": each.answer}
            run(chain.kind.give_key(reference))
            return reference["key"] == key

        is_json = question.expects_json and find_conclusion(answer).source == "json"
        references = [question.answer, *question.alternatives]
        if day := self._dates[id_.benchmark].get(question.answer):
            references.insert(0, day)
        verdicts = [is_correct(replace(question, answer=each)) for each in references]
        return any(verdicts), not (has_key or any(verdicts)) and verdicts[0] is None


def _is_unread(round_: WorkingRound) -> bool:
    return round_["status"] == "complete" and round_["key"] is None and "no_key" not in round_
