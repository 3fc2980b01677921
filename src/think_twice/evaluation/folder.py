"""A run folder: its settings, questions, replies and results."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from filelock import FileLock, Timeout
from typing_extensions import TypedDict

from think_twice.evaluation.datasets.questions import Question
from think_twice.evaluation.results import ChainId, Result, chain_id
from think_twice.runs.journal import Journal

FORMAT = 1
_PACKAGES = ("think-twice", "langgraph", "langchain-core", "math-verify")
Command = Literal["eval", "corrections"]


class Plan(TypedDict):
    """What run.json holds. Only `rounds` and `samples` may change, and only upwards."""

    format: int
    command: Command
    settings: dict[str, Any]
    rounds: int
    samples: dict[str, int]
    datasets: dict[str, str]
    versions: dict[str, str]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.replies = Journal(path / "replies.jsonl")
        self.results = Journal(path / "results.jsonl")
        self._questions = Journal(path / "questions.jsonl")

    @classmethod
    def of_eval(cls, path: Path) -> Self:
        folder = cls(path)
        if not folder.exists() or folder.plan["command"] != "eval":
            raise FileNotFoundError(f"{path} holds no run of `think-twice eval`.")
        return folder

    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    @cached_property
    def plan(self) -> Plan:
        try:
            plan: Plan = json.loads((self.path / "run.json").read_bytes())
            written_as = plan["format"]
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{self.path / 'run.json'} is damaged, or is not think-twice's.") from None
        if written_as != FORMAT:
            raise ValueError(f"{self.path} has format {written_as}. Upgrade think-twice to open it.")
        return plan

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise RuntimeError(f"Another process is using {self.path}. Wait for it, or stop it.") from None
        with held:
            yield

    def prepare(
        self,
        command: Command,
        settings: dict[str, Any],
        rounds: int,
        samples: dict[str, int],
        questions: Iterable[Question],
    ) -> None:
        """Start a run here, or check that this is the run that is here already."""
        if not self.exists() and (
            found := [*self.path.glob("re*.jsonl"), *self.path.glob("questions.jsonl")]
        ):
            raise FileExistsError(f"{self.path} holds {found[0].name} but no run. Choose another --out.")
        hashes: dict[str, Any] = defaultdict(hashlib.sha256)
        with replacing(self._questions.path) as draft:
            with draft.open("wb") as file:
                for question in questions:
                    line = json.dumps(asdict(question)).encode() + b"\n"
                    hashes[question.benchmark].update(line)
                    file.write(line)
            plan: Plan = {
                "format": FORMAT,
                "command": command,
                "settings": settings,
                "rounds": rounds,
                "samples": samples,
                "datasets": {name: digest.hexdigest() for name, digest in hashes.items()},
                "versions": {name: version(name) for name in _PACKAGES},
            }
            self.replies.drop_torn_line()
            self.results.drop_torn_line()
            is_paid_for = self.exists() and self.plan and self.replies.path.stat().st_size
            if is_paid_for and (change := next(_changes(self.plan, plan), None)):
                raise ValueError(
                    f"{self.path} holds another run: {change}. Undo that, or choose another --out."
                )
            with replacing(self.path / "run.json") as target:
                target.write_text(json.dumps(plan, indent=2) + "\n")
        self.plan = plan

    @cached_property
    def _index(self) -> dict[tuple[str, str], tuple[int, Question]]:
        listed = ((offset, Question(**row)) for offset, row in self._questions)
        return {(each.benchmark, each.id): (offset, replace(each, tests=[])) for offset, each in listed}

    def questions(self) -> list[Question]:
        """Without their tests, which can run to gigabytes."""
        return [question for _, question in self._index.values()]

    def question(self, chain: ChainId, *, with_tests: bool = False) -> Question:
        offset, question = self._index[chain.benchmark, chain.id]
        return Question(**self._questions.at(offset)) if with_tests and question.kind == "code" else question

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
        return chains


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _changes(old: Plan, new: Plan) -> Iterator[str]:
    before: Mapping[str, Any] = {"command": old["command"], **old["settings"]}
    after: Mapping[str, Any] = {"command": new["command"], **new["settings"]}
    for name in {**before, **after}:
        if before.get(name) != after.get(name):
            yield f"its {name} is {before.get(name)!r}, not {after.get(name)!r}"
    if old["datasets"].keys() != new["datasets"].keys():
        yield f"its datasets are {', '.join(old['datasets'])}"
    for name in old["datasets"]:
        if old["datasets"][name] != new["datasets"][name]:
            yield f"the questions of {name} have changed"
        if old["samples"][name] > new["samples"][name]:
            yield f"it has {old['samples'][name]} samples, which can only be raised"
    if old["rounds"] > new["rounds"]:
        yield f"it has {old['rounds']} rounds, which can only be raised"
