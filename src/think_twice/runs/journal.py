"""An append-only JSON Lines file that survives a kill or a full disk in the middle of a line."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        """Each whole line, with its offset."""
        for number, (offset, line) in enumerate(self._lines(), 1):
            try:
                if line.strip():
                    yield offset, json.loads(line)
            except ValueError:
                raise ValueError(f"{self.path}, line {number} is damaged. Restore the file.") from None

    def at(self, offset: int) -> Any:
        with self.path.open("rb") as file:
            file.seek(offset)
            return json.loads(file.readline())

    def append(self, value: object) -> int:
        with self.path.open("ab") as file:
            offset = file.tell()
            try:
                line = memoryview(json.dumps(value).encode() + b"\n")
                while line:
                    line = line[os.write(file.fileno(), line) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(offset)
                raise
        return offset

    def drop_torn_line(self) -> None:
        end = max((offset + len(line) for offset, line in self._lines()), default=0)
        with self.path.open("ab") as file:
            file.truncate(end)

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        if self.path.exists():
            with self.path.open("rb") as file:
                offset = 0
                for line in file:
                    if line.endswith(b"\n"):
                        yield offset, line
                    offset += len(line)
