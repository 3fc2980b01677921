"""`think-twice recommend` on four runs of 1,000 labelled questions, from the command's start to its end."""

import random
import re
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from langchain_core.messages import BaseMessage

from benchmarks.tools import judge
from think_twice.evaluation import evaluate
from think_twice.testing import ScriptedModel

LABELS = [f"topic {letter}" for letter in "abcdefghij"]
QUESTIONS = [{"question": f"Q{number}", "answer": LABELS[number % 10]} for number in range(1000)]


def model(accuracy: float) -> ScriptedModel:
    chance = random.Random(accuracy)

    def script(prompt: list[BaseMessage]) -> str:
        right = LABELS[int(re.findall(r"Q(\d+)", prompt[0].text)[0]) % 10]
        return f"Label: {right if chance.random() < accuracy else chance.choice(LABELS)}"

    return ScriptedModel(script)


with TemporaryDirectory() as name:
    folders = {accuracy: Path(name, str(accuracy)) for accuracy in (0.6, 0.7, 0.8, 0.9)}
    for accuracy, folder in folders.items():
        evaluate(model(accuracy), QUESTIONS, out=folder, rounds=1, samples=1, labels=LABELS)
    started = time.monotonic()
    command = [sys.executable, "-m", "think_twice.cli", "recommend", *folders.values()]
    subprocess.run(command, check=True, capture_output=True)
    seconds = time.monotonic() - started

usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"     recommend used {usage.ru_utime + usage.ru_stime:.1f} s of CPU")
judge(("recommend on four runs of 1,000 questions, seconds", seconds, 15))
