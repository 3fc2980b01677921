"""Runs inside the sandbox: sets the limits, then runs program.py on standard input."""

import builtins
import importlib
import json
import os
import resource
import sys
from pathlib import Path
from typing import Any

LIMITS = {
    resource.RLIMIT_CPU: 6,
    resource.RLIMIT_AS: 2**30,
    resource.RLIMIT_FSIZE: 64 * 2**20,
    resource.RLIMIT_NOFILE: 64,
    resource.RLIMIT_CORE: 0,
}
# LeetCode and LiveCodeBench import these for every solution, so models leave the imports out.
PRELUDE = "string re datetime collections heapq bisect copy math random itertools functools operator typing"


def prelude() -> dict[str, Any]:
    modules = {name: importlib.import_module(name) for name in PRELUDE.split()}
    names = {
        name: getattr(module, name)
        for module in modules.values()
        for name in getattr(module, "__all__", dir(module))
        if not name.startswith("_") and not hasattr(builtins, name)
    }
    return names | modules | {"sys": sys, "json": json}


def main(function: str = "") -> None:
    for limit, value in LIMITS.items():
        if limit != resource.RLIMIT_AS or sys.platform == "linux":
            resource.setrlimit(limit, (value, value))
    sys.setrecursionlimit(600_000)
    sys.set_int_max_str_digits(0)
    source = Path(__file__).with_name("program.py").read_bytes()
    names = prelude()
    print("started", file=sys.stderr, flush=True)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    if not function:
        exec(source, names | {"__name__": "__main__"})
        return
    arguments = [json.loads(line) for line in sys.stdin if line.strip()]
    with os.fdopen(os.dup(1), "w") as result:
        os.dup2(nowhere, 1)  # What the program prints is not its result.
        exec(source, names)
        call = getattr(names["Solution"](), function) if "Solution" in names else names[function]
        json.dump(call(*arguments), result, default=lambda array: array.tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])
