"""The test cases of a code question."""

import base64
import json
import pickletools
import zlib
from typing import NamedTuple

_MAX_BYTES = 2**30


class Case(NamedTuple):
    input: str
    output: str


def decode_cases(encoded: str, *, are_calls: bool) -> list[Case]:
    """From JSON, or from LiveCodeBench's base64 of a compressed pickle of JSON."""
    listed = json.loads(encoded if encoded.lstrip().startswith(("[", "{")) else _pickled_text(encoded))
    if not isinstance(listed, list) or not all(
        isinstance(case, dict) and all(isinstance(case.get(name), str) for name in Case._fields)
        for case in listed
    ):
        raise ValueError("They must be a list of objects whose `input` and `output` are text.")
    cases = [Case(case["input"], case["output"]) for case in listed]
    for case in cases if are_calls else ():
        for value in [*filter(str.strip, case.input.split("\n")), case.output]:
            json.loads(value)
    return cases


def _pickled_text(encoded: str) -> str:
    """Unpickling would run whatever the file says, so only read the opcodes of one string."""
    try:
        pickled = zlib.decompressobj().decompress(base64.b64decode(encoded), _MAX_BYTES)
    except zlib.error as error:
        raise ValueError(f"They are neither JSON nor compressed ({error}).") from None
    framing = ("PROTO", "FRAME", "MEMOIZE", "BINPUT", "STOP")
    content = [(op.name, value) for op, value, _ in pickletools.genops(pickled) if op.name not in framing]
    if len(content) != 1 or "UNICODE" not in content[0][0]:
        raise ValueError("The pickle holds something other than one string.")
    return str(content[0][1])
