"""Run a page of the manual, or an example, in this process against a scripted server."""

import json
import runpy
import shlex
from io import StringIO

from guides import MODELS_URL
from helpers import ROOT, SMOLLM2, code_blocks, thought
from think_twice.cli.arguments import build_parser

TRIAGE = {"team": "billing", "urgent": False, "explanation": "A double charge."}


class Reader:
    """Someone in an empty folder, whose model is the server `wire`."""

    def __init__(self, wire, command, monkeypatch, folder):
        self.wire = wire
        self.command = command
        self.monkeypatch = monkeypatch
        for name, value in (wire.env | {"OPENAI_BASE_URL": wire.url, "OPENAI_API_KEY": "none"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("sys.stdin", StringIO("\ny\n"))
        monkeypatch.chdir(folder)
        (folder / "examples").symlink_to(ROOT / "examples")

    def run_example(self, path, script):
        self.wire.play(script)
        runpy.run_path(path)
        assert len(self.wire.requests) == len(script)

    def follow(self, page):
        """Run the page's Python blocks as one program, and then its commands."""
        self.wire.play(lambda prompt: json.dumps(TRIAGE) if "Triage this" in prompt[0].text else thought(102))
        program = code_blocks(page, "python").replace(MODELS_URL, self.wire.url)
        exec(program.replace(f'"{SMOLLM2}"', f'"scripted", base_url="{self.wire.url}"'), {})
        for line in filter(None, code_blocks(page, "sh").splitlines()):
            name, *arguments = shlex.split(line, comments=True)
            if name in ("make", "pip"):  # tests/real/test_new_user.py runs these.
                continue
            if name == "export":
                for assignment in arguments:
                    self.monkeypatch.setenv(*assignment.replace(MODELS_URL, self.wire.url).split("=", 1))
                continue
            assert name == "think-twice"
            if "aime2024" in arguments:  # It would download them.
                build_parser().parse_args(arguments)
            else:
                result = self.command(*arguments)
                assert result.returncode == 0, result.stderr
        assert self.wire.requests
