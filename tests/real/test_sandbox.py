import subprocess

import pytest

from eval_runs import grades, questions, results
from helpers import BIN, data, thought

pytestmark = pytest.mark.real
DOUBLE = {"tests": [{"input": "21\n", "output": "42\n"}, {"input": "2\n", "output": "4.0\n"}]}
PAIR = {"tests": [{"input": '1\n"a"', "output": '[1, "a"]'}], "function": "pair"}
SOLUTION = "print(int(input()) * 2)"


def fenced(code):
    return f"```python\n{code}\n```"


def test_programs_pass_or_fail_and_stay_confined(command, wire, tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "1")
    (tmp_path / "private").touch()
    cases = [
        (DOUBLE, SOLUTION, True),
        (DOUBLE, "import numpy\nprint(numpy.int64(open(0).read()) * 2)\nexit()", True),
        (DOUBLE, f"import threading\nthreading.Thread(target=lambda: {SOLUTION}).start()", True),
        (PAIR, "class Solution:\n def pair(self, a: List, b):\n  print('noise')\n  return a, b", True),
        (PAIR, "def pair(a, b): return [a, b]", True),
        (PAIR, "def pair(a, b): return [b, a]", False),
        (PAIR, "import sys\nsys.exit(0)", False),
        (DOUBLE, "print(42)", False),
        (DOUBLE, "import sys\nsys.exit(0)", False),
        (DOUBLE, "while True: pass", False),
        (DOUBLE, "while True: print('x' * 9999)", False),
        (DOUBLE, f"hog = bytearray(2**31)\n{SOLUTION}", False),
        (DOUBLE, f"import os\nos.fork() or os._exit(0)\n{SOLUTION}", False),
        (DOUBLE, f"import os\nos.environ['PRIVATE']\n{SOLUTION}", False),
        (DOUBLE, f"open({str(tmp_path / 'private')!r})\n{SOLUTION}", False),
        (DOUBLE, f"open(sys.prefix + '/written', 'w')\n{SOLUTION}", False),
        (DOUBLE, f"import socket\nsocket.create_connection({wire.server_address})\n{SOLUTION}", False),
    ]
    found = grades(command, wire, tmp_path, [case[0] for case in cases], [fenced(case[1]) for case in cases])
    assert [(*case[:2], grade) for case, grade in zip(cases, found, strict=True)] == cases


def test_livecodebenchs_own_encoding(command, wire, tmp_path):
    sorts = "for _ in range(int(input())): print('NO' if input() in ('bca', 'cab') else 'YES')"
    only_public = "print('YES\\nYES\\nYES\\nNO\\nNO\\nYES')"
    rows = data("lcb_encoded_example.jsonl") * 2
    assert grades(command, wire, tmp_path, rows, [fenced(sorts), fenced(only_public)]) == [True, False]


def test_a_full_disk_loses_no_paid_round(command, wire, tmp_path):
    wire.play(lambda _: "x" * 100_000 + thought(1))
    small, out = tmp_path / "small", tmp_path / "run"
    small.mkdir()
    flags = [questions(tmp_path, 10), "--concurrency", "4", *wire.flags]
    mounted = ["bwrap", "--dev-bind", "/", "/", "--size", str(4 * 2**20), "--tmpfs", small]
    then_copy = ["sh", "-c", f'"$@"; status=$?; cp -r {small} {out}; exit $status', "-"]
    full = subprocess.run(
        [*mounted, *then_copy, BIN / "think-twice", "eval", "--out", small, *flags],
        capture_output=True,
        text=True,
    )
    assert full.returncode == 1
    assert "is full. Free some space." in full.stderr
    assert 0 < len(results(out)) == len(wire.requests) < 80
    assert command("eval", "--out", out, *flags).returncode == 0
    assert len(results(out)) == len(wire.requests) == 80
