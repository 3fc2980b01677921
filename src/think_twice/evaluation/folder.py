"""The run folder of `eval` or `corrections`: its plan, questions, replies and results."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, Self, cast, get_args

from langchain_core.messages import HumanMessage
from typing_extensions import TypedDict

from think_twice.engine.replies import Outcome
from think_twice.evaluation.datasets.questions import Question
from think_twice.evaluation.datasets.reading import Dataset
from think_twice.evaluation.identity import listed_name
from think_twice.evaluation.plan import Command, Plan, Request, name_of
from think_twice.evaluation.results import ChainId, Result, chain_id
from think_twice.migrations import run_folder
from think_twice.rules.conversation import asking_for_a_label
from think_twice.rules.rounds import StoredReply
from think_twice.runs.folder import FORMAT, Folder, changed_settings, replacing
from think_twice.runs.journal import Journal
from think_twice.runs.prompts import Message, as_messages
from think_twice.runs.schemas import JsonSchema, with_schema

_PACKAGES = ("think-twice", "langgraph", "langchain-core", "math-verify")


class Texts(TypedDict):
    """The parts of a round that hold the words which the rules compare."""

    answer: str | None
    reply: StoredReply


class RunFolder(Folder):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.replies = Journal(path / "replies.jsonl")
        self.results = Journal(path / "results.jsonl")
        self.readings = Journal(path / "readings.jsonl")
        self._questions = Journal(path / "questions.jsonl")

    @classmethod
    def of_eval(cls, path: Path) -> Self:
        folder = cls(path)
        if not folder.exists() or folder.plan["command"] != "eval":
            raise FileNotFoundError(f"{path} holds no run of `think-twice eval`.")
        return folder

    @cached_property
    def plan(self) -> Plan:
        plan: Plan = self.read_plan()
        return run_folder.completed(plan, self.questions()) if plan["format"] == 1 else plan

    def options(self) -> dict[str, Any]:
        """Those of the loop's options that the plan can hold: no function, and no model object."""
        settings = self.plan["settings"]
        given = {name: settings.get(name) for name in ("template", "key", "labels")}
        if isinstance(settings.get("reader"), str | bool):
            given["reader"] = settings["reader"]
        return {name: value for name, value in given.items() if value is not None}

    @property
    def schema(self) -> JsonSchema | None:
        return self.plan["settings"].get("schema")

    @property
    def system(self) -> str | None:
        """The system prompt, as the model gets it."""
        return with_schema(self.plan["settings"].get("system"), self.schema)

    def messages(self, question: Question, re_ask: str = "") -> list[Message]:
        """As the model gets them."""
        prompt = question.prompt
        if labels := self.plan["settings"].get("labels"):
            prompt = asking_for_a_label([HumanMessage(prompt)], labels, in_system=False)[0].text
        return as_messages(prompt + re_ask, question.earlier, self.system)

    def prepare(self, request: Request) -> bool:
        """Start a run here, or check that this is the run that is here already.

        Returns whether its grades are out of date. Then the new plan is not saved until they are redone.
        """
        journals = self.replies, self.results, self.readings, self._questions
        reports = self.path / "summary.json", self.path / "report.html"
        self.refuse_strangers(*(journal.path for journal in journals), *reports)
        old = self.plan if self.exists() else None
        if old and old["command"] not in get_args(Command):
            raise FileExistsError(f"{self.path} holds a run of `{old['command']}`. Choose another --out.")
        plan = _new_plan(request, old)
        if old and any(self.replies):
            self.refuse_change(self._changes(old, plan, request))
            self._begin(plan)
            is_stale = any(run_folder.is_old(each) or "lacks_reading" in each for _, each in self.results)
            return is_stale or bool(old["grader"] or request.grader or request.functions())
        with replacing(self._questions.path) as draft:
            with draft.open("wb") as file:
                _describe_questions(plan, request.datasets, request.limit, copy_to=file)
            self.write_plan(plan)
        self._begin(plan)
        return False

    def _begin(self, plan: Plan) -> None:
        self.plan = plan
        self.__dict__.pop("_index", None)  # It may be of an unpaid run's questions.
        for journal in (self.replies, self.results, self.readings):
            journal.drop_torn_line()

    def _changes(self, old: Plan, new: Plan, request: Request) -> Iterator[str]:
        yield from changed_settings(old, new)
        if old["samples"].keys() != new["samples"].keys():
            yield f"its datasets are {', '.join(old['samples'])}"
        for name, count in old["samples"].items():
            if count > new["samples"][name]:
                yield f"it has {count} samples, which can only be raised"
        if old["rounds"] > new["rounds"]:
            yield f"it has {old['rounds']} rounds, which can only be raised"
        if old["questions_format"] == 1:  # Its prompts stay as that release wrote them.
            new["questions_format"] = 1
            new["datasets"] = old["datasets"]
            new["prompts"] = old["prompts"]
            changed = run_folder.changed_datasets(self.questions(), request.datasets, request.limit)
        else:
            _describe_questions(new, request.datasets, request.limit)
            changed = [name for name, digest in old["datasets"].items() if digest != new["datasets"][name]]
        yield from (f"the questions of {name} have changed" for name in changed)

    @cached_property
    def _index(self) -> dict[tuple[str, str], tuple[int, Question]]:
        listed = ((offset, Question(**row)) for offset, row in self._questions)
        return {(each.benchmark, each.id): (offset, replace(each, tests=[])) for offset, each in listed}

    def questions(self) -> list[Question]:
        """Without their tests, which can run to gigabytes."""
        return [question for _, question in self._index.values()]

    def question(self, chain: ChainId, *, with_tests: bool = False) -> Question:
        offset, question = self._index[chain.question]
        return Question(**self._questions.at(offset)) if with_tests and question.kind == "code" else question

    def record(self, reply_at: int) -> Any:
        """A stored reply's round, as it was before it was judged."""
        return self.replies.at(reply_at)["record"]

    def outcome(self, reply_at: int) -> Outcome:
        """A stored reply, as the model call gave it."""
        row = self.replies.at(reply_at)
        reply = {name: value for name, value in row.items() if name in StoredReply.__annotations__}
        reply |= run_folder.origin_of(row)
        return {"role": "main", "reply": cast(StoredReply, reply), "seconds": row["record"]["seconds"]}

    def texts(self, reply_at: int) -> Texts:
        row = self.replies.at(reply_at)
        reply: StoredReply = {"message": {}}
        if "validated" in row:
            reply["validated"] = row["validated"]
        return {"answer": row["record"]["answer"], "reply": reply}

    def chains(self) -> dict[ChainId, list[Result]]:
        """Every planned chain, with its finished rounds. All first samples come first."""
        samples = self.plan["samples"]
        chains: dict[ChainId, list[Result]] = {
            ChainId(question.benchmark, question.id, sample): []
            for sample in range(max(samples.values()))
            for question in self.questions()
            if sample < samples[question.benchmark]
        }
        for _, result in self.results:
            chains[chain_id(result)].append(result)
        return {id_: run_folder.upgraded_results(results, self) for id_, results in chains.items()}


def _new_plan(request: Request, old: Plan | None) -> Plan:
    """A count that the request leaves open is the one that the run has already, or else the default."""
    had = old["samples"] if old else {}
    return {
        "format": FORMAT,
        "command": request.command,
        "settings": request.settings(),
        "grader": request.grader and name_of(request.grader),
        "rounds": request.rounds or (old["rounds"] if old else 4 if request.command == "corrections" else 2),
        "samples": {
            each.name: request.samples
            or had.get(each.name, 1 if request.command == "corrections" else each.samples)
            for each in request.datasets
        },
        "sources": {each.name: each.source for each in request.datasets},
        "files": {
            each.name: {"path": str(each.path.absolute()), "encoding": each.reading.encoding}
            for each in request.datasets
            if each.path
        },
        "listed_as": listed_name(request.model) if "is_model_object" in request.identity else None,
        "questions_format": FORMAT,
        "datasets": {},
        "prompts": {},
        "versions": {name: version(name) for name in _PACKAGES},
    }


def _describe_questions(
    plan: Plan, datasets: Sequence[Dataset], limit: int | None, copy_to: BinaryIO | None = None
) -> None:
    """Read every question, and put each dataset's hash and commonest prompt in the plan."""
    for dataset in datasets:
        digest = hashlib.sha256()
        templates = Counter[str]()
        for question in dataset.questions(limit):
            line = json.dumps(asdict(question)).encode() + b"\n"
            digest.update(line)
            templates[question.template] += 1
            if copy_to:
                copy_to.write(line)
        plan["datasets"][dataset.name] = digest.hexdigest()
        plan["prompts"][dataset.name] = templates.most_common(1)[0][0]
