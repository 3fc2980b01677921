"""Follow a guide as its reader would: save each file, type each command, and do the person's part."""

import csv
import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from helpers import BIN, ROOT, free_port, process
from real.servers import OFFLINE

GUIDES = ROOT / "docs/guides"
MODELS_URL = "http://127.0.0.1:8000/v1"
SERVED_URL = "http://127.0.0.1:2024"
RIGHT_LABELS = {
    "billing": ["1", "4", "7", "10"],
    "account": ["2", "5", "8", "11"],
    "shipping": ["3", "6", "9", "12"],
}
"""The ids of the guide's tickets, model-labelled."""


@dataclass
class File:
    name: str
    text: str


@dataclass
class Command:
    line: str
    shown: str | None = None
    """The output that the guide gives for it."""
    printed: str | None = None


def steps_of(name, replacements):
    """The guide's files and commands, in order. No block is passed over."""
    page = (GUIDES / f"{name}.md").read_text()
    for old, new in replacements.items():
        page = page.replace(old, new)
    steps = []
    for before, language, block in re.findall(r"(.*?)^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if named := re.search(r"Save this as `(.+)`:\s*$", before):
            steps.append(File(named[1], block))
        elif language == "sh":
            steps += map(Command, block.replace("\\\n", "").splitlines())
        else:
            assert (language, steps[-1].shown) == ("text", None), block
            steps[-1].shown = block
    return steps


def assert_as_shown(commands, *, outputs):
    """A line of three dots in the guide stands for lines that it leaves out."""
    with_output = [command for command in commands if command.shown]
    assert len(with_output) == outputs
    for command in with_output:
        printed = comparable(command.printed)
        parts = re.split(r"^\.\.\.\n", command.shown, flags=re.M)
        if len(parts) == 1:
            assert printed == comparable(command.shown), command.printed
        for part in parts:
            assert comparable(part) in printed, command.printed


def comparable(output):
    """Without the line breaks and rules of a table, or the costs and times, which differ in each run."""
    output = re.sub(r"\d+\.\d+\b(?!%)|\d+(?= output tokens)", "N", output)
    return " ".join(output.replace("─", "").split())


def decide_rows(sheet, *, only_marked):
    with sheet.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        [right] = [label for label, ids in RIGHT_LABELS.items() if row["id"] in ids]
        if row["check"] or not only_marked:
            row["decision"] = "ok" if row["key"] == right else right
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


class Follower:
    """Someone in an empty folder, who types `answer` when a program asks."""

    def __init__(self, folder, url):
        self.folder = folder
        self.replacements = {MODELS_URL: url}
        self.answer = "y"

    def follow(self, name):
        """Gives the commands that printed something."""
        steps = steps_of(name, self.replacements)
        for step in steps:
            if isinstance(step, File):
                (self.folder / step.name).write_text(step.text)
                continue
            words = shlex.split(step.line)
            if words[:2] == ["think-twice", "audit"]:
                decide_rows(self.folder / words[2], only_marked="--out" not in words)
            step.printed = self.run(words)
        return [step for step in steps if isinstance(step, Command) and step.printed]


class InThisProcess(Follower):
    """Quick, as it installs and serves nothing. The scripted server stands in for the local model too."""

    def __init__(self, folder, url, command, monkeypatch, capsys):
        super().__init__(folder, url)
        self.command = command
        self.monkeypatch = monkeypatch
        self.capsys = capsys
        self.replacements["local:"] = "small:"
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(folder)

    def run(self, words):
        match words:
            case ["python3", "-m", "venv", _] | ["source", _] | ["pip", "install", *_]:
                return None
            case ["langgraph", "dev", *_] | ["python", "client.py"]:
                return None
            case ["export", assignment]:
                return self.monkeypatch.setenv(*assignment.split("=", 1))
            case ["python", *arguments]:
                return self.run_script(arguments)
            case ["think-twice", *arguments]:
                done = self.command(*arguments)
                assert done.returncode == 0, done.stderr
                return done.stdout
        raise AssertionError(f"No test runs {words}.")

    def run_script(self, arguments):
        self.monkeypatch.setattr("sys.argv", arguments)
        self.monkeypatch.setattr("sys.stdin", StringIO(f"{self.answer}\n"))
        try:
            runpy.run_path(arguments[0], run_name="__main__")
        finally:
            for module in self.folder.glob("*.py"):
                sys.modules.pop(module.stem, None)
        return with_echo(self.capsys.readouterr().out, self.answer)


class InATerminal(Follower, ExitStack):
    """Each command is a real process. With a wheel it installs as the guide says, and otherwise uses ours."""

    def __init__(self, folder, url, wheel=None):
        Follower.__init__(self, folder, url)
        ExitStack.__init__(self)
        self.wheel = wheel
        self.port = free_port()
        self.served_url = f"http://127.0.0.1:{self.port}"
        self.replacements[SERVED_URL] = self.served_url
        self.env = os.environ | OFFLINE
        self.put_on_path(BIN)
        if wheel:
            self.env.pop("PYTHONPATH", None)

    def put_on_path(self, folder):
        self.env["PATH"] = f"{folder}:{self.env['PATH']}"

    def run(self, words):
        match words:
            case ["python3", "-m", "venv", _] | ["source", _] | ["pip", "install", *_] if not self.wheel:
                pass
            case ["source", script]:
                self.put_on_path(self.folder / Path(script).parent)
            case ["pip", "install", *packages]:
                packages = [each.replace("path/to/think-twice", str(self.wheel)) for each in packages]
                pinned = ["--python", ".venv", "--constraints", ROOT / "constraints.txt"]
                self.wait_for([BIN / "uv", "pip", "install", "--quiet", *pinned, *packages])
            case ["export", assignment]:
                name, value = assignment.split("=", 1)
                self.env[name] = value
            case ["langgraph", "dev", *_]:
                command = [*words, "--port", self.port]
                log = self.folder / "server.log"
                self.enter_context(process(command, log, f"{self.served_url}/ok", self.env, cwd=self.folder))
            case _:
                return with_echo(self.wait_for(words), self.answer)
        return None

    def wait_for(self, words):
        typed = f"{self.answer}\n"
        done = subprocess.run(
            words, cwd=self.folder, env=self.env, input=typed, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stderr
        return done.stdout


def with_echo(printed, answer):
    """A terminal also shows what the person typed."""
    return printed.replace("[y/n] ", f"[y/n] {answer}\n")
