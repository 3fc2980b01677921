"""Run a model's program under bubblewrap: no network, no other processes, none of the user's files."""

import platform
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

WALL_SECONDS = 20  # The harness limits CPU time, which a busy machine does not stretch.
_OPT_OUT = (
    "Install bubblewrap on Linux and allow user namespaces, "
    "or pass --no-sandbox to let model-written code run with your own rights."
)
# Per machine: the audit code, then the system calls clone, clone3, and those to refuse outright.
_SYSTEM_CALLS = {
    "x86_64": (0xC000003E, 56, 435, (57, 58, 29, 319)),  # fork, vfork, shmget, memfd_create
    "aarch64": (0xC00000B7, 220, 435, (194, 279)),
}


class Sandbox:
    def __init__(self, *, isolated: bool = True) -> None:
        self.isolated = isolated
        self._is_closed = False

    def check(self) -> None:
        if self.isolated and not (shutil.which("bwrap") and platform.machine() in _SYSTEM_CALLS):
            raise RuntimeError(f"Code questions need a sandbox, and there is none here. {_OPT_OUT}")
        if self.run("print(input())", "echo") != "echo\n":
            raise RuntimeError(f"The sandbox does not work. {_OPT_OUT}")

    def close(self) -> None:
        """Start no more programs, so that an interrupted run need not wait for a long list of tests."""
        self._is_closed = True

    def run(self, program: str, given: str, function: str | None = None) -> str | None:
        """What the program prints or `function` returns, or `None` if it fails or meets a limit."""
        if self._is_closed:
            raise RuntimeError("The sandbox is closed.")
        with TemporaryDirectory() as name:
            folder = Path(name)
            shutil.copy(Path(__file__).with_name("harness.py"), folder)
            (folder / "program.py").write_text(program, "utf-8", "replace")
            (folder / "input").write_text(given, "utf-8", "replace")
            (folder / "filter").write_bytes(_no_new_processes() if self.isolated else b"")
            with (
                (folder / "input").open("rb") as stdin,
                (folder / "output").open("wb") as stdout,
                (folder / "filter").open("rb") as rules,
            ):
                wrapper = _bubblewrap(folder, rules.fileno()) if self.isolated else []
                try:
                    done = subprocess.run(
                        [*wrapper, sys.executable, "-I", "-X", "utf8", folder / "harness.py", function or ""],
                        stdin=stdin,
                        stdout=stdout,
                        stderr=subprocess.PIPE,
                        pass_fds=[rules.fileno()],
                        env={"OPENBLAS_NUM_THREADS": "1"},
                        cwd=folder,
                        timeout=WALL_SECONDS,
                        start_new_session=True,
                    )
                except subprocess.TimeoutExpired:
                    return None
            if b"started\n" not in done.stderr:  # Our failure, which must not be scored as the program's.
                raise RuntimeError(
                    f"The sandbox does not start: {done.stderr.decode()[-300:].strip()}. {_OPT_OUT}"
                )
            return None if done.returncode else (folder / "output").read_text("utf-8", "replace")


def _bubblewrap(folder: Path, filter_descriptor: int) -> list[str]:
    command = [str(shutil.which("bwrap")), "--unshare-all", "--die-with-parent", "--new-session"]
    command += ["--cap-drop", "ALL", "--seccomp", str(filter_descriptor), "--dev", "/dev"]
    command += ["--size", str(16 * 2**20), "--tmpfs", "/tmp", "--chdir", "/tmp"]
    python = [sys.base_prefix, str(Path(sys.executable).resolve().parent.parent), sys.prefix]
    for path in dict.fromkeys(["/usr", "/bin", "/lib", "/lib64", *python, str(folder)]):
        command += ["--ro-bind-try", path, path]
    return [*command, "--remount-ro", "/dev", "--remount-ro", "/"]


def _no_new_processes() -> bytes:
    """A seccomp filter that allows threads but no forks. Resource limits count per process."""
    architecture, clone, clone3, refused = _SYSTEM_CALLS[platform.machine()]
    load = 0x20
    if_equal = 0x15
    if_at_least = 0x35
    if_bit = 0x45
    answer = 0x06
    allow = 0x7FFF0000
    not_permitted = 0x50001
    not_implemented = 0x50026
    refuse = (answer, 0, 0, not_permitted)
    rules = [(load, 0, 0, 4), (if_equal, 1, 0, architecture), refuse, (load, 0, 0, 0)]
    rules += [(if_at_least, 0, 1, 0x40000000), refuse]  # The x32 numbers of the same calls.
    rules += [(if_equal, 0, 1, clone3), (answer, 0, 0, not_implemented)]  # libc then falls back on clone.
    for number in refused:
        rules += [(if_equal, 0, 1, number), refuse]
    rules += [(if_equal, 0, 3, clone), (load, 0, 0, 16), (if_bit, 1, 0, 0x10000), refuse]  # CLONE_THREAD
    return b"".join(struct.pack("HBBI", *rule) for rule in [*rules, (answer, 0, 0, allow)])
