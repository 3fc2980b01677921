"""What a long run shows: its first prompt, its progress, and what went wrong."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from rich.progress import BarColumn, Progress, TextColumn

from think_twice.cli.terminal import console, printable
from think_twice.runs.prompts import Message
from think_twice.text.excerpts import shortened

_LOG_EVERY_SECONDS = 30
_MOST_CHARACTERS_SHOWN = 1500


def say(text: str) -> None:
    console(stderr=True).print(printable(text), soft_wrap=True)


def show_prompt(title: str, messages: Sequence[Message], left_out: Collection[str]) -> None:
    """Shown before any token is spent, so that a misread file is seen at once."""
    say(f"{title}:")
    for message in messages:
        text = shortened(message["content"], _MOST_CHARACTERS_SHOWN)
        label = f"[{message['role']}] " if len(messages) > 1 else ""
        say("\n".join(f"  | {line}" for line in f"{label}{text}".split("\n")))
    if left_out:
        say(f"Not shown to the model: {', '.join(left_out)}. To show a column, name it in --prompt.")


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say(f"Finished rounds are in {folder}. The same command resumes.")
        raise


def exit_status(problems: list[str]) -> int:
    for line in [*problems, "Run the same command again to finish."] if problems else []:
        say(line)
    return 1 if problems else 0


class Meter(Progress):
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self, unit: str, done: int, planned: int, note: str = "") -> None:
        columns = BarColumn(12), TextColumn("{task.description}", markup=False)
        super().__init__(*columns, console=console(stderr=True))
        self.unit, self.done, self.planned = unit, done, planned
        self.resumed_at, self.started = done, time.monotonic()
        self.logged = self.started
        self.bar = self.add_task(self._status(note), total=planned, completed=done)

    def count(self, note: str = "", *, spared: int = 0) -> None:
        """One more is done, and `spared` others turned out not to be needed."""
        self.done, self.planned = self.done + 1, self.planned - spared
        self.update(self.bar, total=self.planned, completed=self.done, description=self._status(note))
        if not self.console.is_terminal and time.monotonic() - self.logged > _LOG_EVERY_SECONDS:
            self.logged = time.monotonic()
            self.console.print(self._status(note), soft_wrap=True)

    def _status(self, note: str) -> str:
        parts = [f"{self.done:,}/{self.planned:,} {self.unit}", note]
        if self.resumed_at < self.done < self.planned:
            pace = (time.monotonic() - self.started) / (self.done - self.resumed_at)
            parts.append(f"{timedelta(seconds=round(pace * (self.planned - self.done)))} left")
        return ", ".join(filter(None, parts))
