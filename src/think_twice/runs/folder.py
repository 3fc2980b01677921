"""The folder in which a run keeps what it has paid for, so that the same command can resume it."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from think_twice.runs.journal import Journal
from think_twice.text.excerpts import shortened

FORMAT = 2
_MOST_SHOWN = 400  # Characters of a setting, which may be a whole schema.
_BESIDE_AN_OUTPUT = ".run"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._plan_path = path / "run.json"

    def exists(self) -> bool:
        return self._plan_path.is_file()

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        # It holds every prompt and reply. But a folder that the user names may have other uses, or be shared.
        if self.path.suffix == _BESIDE_AN_OUTPUT or not any(self.path.iterdir()):
            with suppress(PermissionError):  # It is another user's, or the file system has no modes.
                self.path.chmod(0o700)
        try:
            held = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise RuntimeError(f"Another process is using {self.path}. Wait for it, or stop it.") from None
        with held:
            yield

    def read_plan(self) -> Any:
        try:
            plan = json.loads(self._plan_path.read_bytes())
            is_newer = plan["format"] > FORMAT
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{self._plan_path} is damaged, or is not think-twice's.") from None
        if is_newer:
            raise ValueError(f"{self.path} has format {plan['format']}. Upgrade think-twice to open it.")
        return plan

    def write_plan(self, plan: Mapping[str, Any]) -> None:
        with replacing(self._plan_path) as draft:
            draft.write_text(json.dumps(plan, indent=2) + "\n")

    def refuse_strangers(self, *files: Path) -> None:
        """Before a run starts here, files with the names of its own can only be someone else's."""
        if not self.exists() and (found := [path for path in files if path.exists()]):
            raise FileExistsError(f"{self.path} holds {found[0].name} but no run. Choose another --out.")

    def refuse_change(self, changes: Iterator[str]) -> None:
        if change := next(changes, None):
            raise ValueError(f"{self.path} holds another run: {change}. Undo that, or choose another --out.")


class Output:
    """A file that a run writes outside its folder, and may replace only while it is as the run left it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = path.with_name(path.name + _BESIDE_AN_OUTPUT)
        self.digests = Journal(self.folder / "written.jsonl")

    def refuse_input(self, source: Path) -> None:
        if self.path.exists() and source.exists() and self.path.samefile(source):
            raise FileExistsError(f"{self.path} is the input. Choose another --out.")

    def refuse_anothers(self) -> None:
        if self.path.exists() and _digest(self.path) not in [digest for _, digest in self.digests]:
            raise FileExistsError(
                f"{self.path} is not as think-twice wrote it. Move it away, or choose another --out."
            )

    def own(self, file: Path) -> None:
        self.digests.drop_torn_line()
        self.digests.append(_digest(file))

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        self.refuse_anothers()
        with replacing(self.path) as draft:
            yield draft
            self.own(draft)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def given_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the loop's options that are set, as a plan stores them. One key field needs no list."""
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(fields := given.get("key"), list | tuple):
        given["key"] = fields[0] if len(fields) == 1 else list(fields)
    return given


def changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """How two plans differ in their command and settings."""
    before, after = ({"command": plan["command"], **plan["settings"]} for plan in (old, new))
    for name in before | after:
        if before.get(name) != after.get(name):
            was, now = (shortened(repr(each.get(name)), _MOST_SHOWN) for each in (before, after))
            yield f"its {name} is {was}, not {now}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{path.stem}.{os.getpid()}.draft{path.suffix}")
    try:
        draft.touch(0o600 if path.exists() else 0o666)  # Private until it takes the old file's mode.
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
