import subprocess
import sys

import pytest

pytestmark = pytest.mark.real


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "from think_twice import *",
            {"openai", "mistralrs", "math_verify", "fastapi", "anthropic", "boto3"},
        ),
        (
            "from think_twice.cli import main\ntry: main(['--help'])\nexcept SystemExit: pass",
            {"langchain_core"},
        ),
    ],
)
def test_imports_stay_light(code, absent):
    printed = subprocess.check_output(
        [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], text=True
    )
    assert "think_twice" in printed.split()
    assert not absent & set(printed.split())
