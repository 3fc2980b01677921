"""The `batch` command that repeats a run's set-up under a setting."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from typing_extensions import TypedDict

from think_twice.evaluation.analysis.candidates import Candidate, Identity, beside, reader_of, settings_of
from think_twice.evaluation.analysis.settings import Setting
from think_twice.evaluation.folder import RunFolder

_ANY_FILE = "questions.csv"
_LABELS_FILE = "batch-labels.json"
_SCHEMA_FILE = "batch-schema.json"
# Line breaks and tabs are safe inside quotes. A terminal would act on these.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FLAGS = {
    "max_rounds": "--max-rounds",
    "converge_after": "--converge-after",
    "max_chains": "--chains",
    "lead": "--lead",
    "parallel": "--parallel",
    "escalate_to": "--escalate-to",
}
_ACCEPTS_NOTHING = (
    "This setting takes no second opinion, so batch will mark every row for a check. Use its columns "
    "`answer` and `key` as they are, or add --second-opinion to have only the doubtful rows marked."
)

_Flag = tuple[str, object]


class BatchCommand(TypedDict):
    command: str | None
    """A line for each dataset."""
    command_note: str | None
    """Why there is none, or what to know before running it."""


def batch_command(candidates: Sequence[Candidate], setting: Setting) -> BatchCommand:
    main, *others = (candidates[model] for model in setting.models)
    reader = reader_of(main.identity)
    helpers = [each.identity for each in others] + ([reader] if reader else [])
    if obstacle := _obstacle(main.identity, helpers, [each.identity for each in others]):
        return {"command": None, "command_note": f"There is no batch command for this, as {obstacle}."}

    folder = main.folder
    names = [each.identity["model"] for each in candidates]
    flags = [*_model_flags(main.identity), *_setting_flags(setting, names), *_form_flags(folder)]
    lines = [_line(folder, dataset, flags) for dataset in folder.plan["datasets"]]

    notes = []
    if folder.plan.get("files", {}).keys() != folder.plan["datasets"].keys():
        notes.append(f"Put the name of your own file in place of {_ANY_FILE}.")
    if setting.max_chains == 1 and not setting.opinions and setting.strong is None:
        notes.append(_ACCEPTS_NOTHING)
    for helper in helpers:
        if beside(main.identity, helper["model"])["sampling"] != helper["sampling"]:
            notes.append(
                f"batch cannot give {helper['model']} the settings that it was measured with, "
                f"{helper['sampling']}, so its answers may differ. The Python can."
            )
    return {"command": "\n".join(lines), "command_note": " ".join(notes) or None}


def files_for_commands(folder: RunFolder) -> dict[Path, object]:
    """What a command takes only from a file, and where it expects that file."""
    labels = folder.plan["settings"].get("labels")
    if isinstance(labels, dict):
        rows = [{"label": label, "description": description} for label, description in labels.items()]
        return {folder.path / _LABELS_FILE: rows}
    return {folder.path / _SCHEMA_FILE: folder.schema} if folder.schema else {}


def _obstacle(main: Identity, helpers: Sequence[Identity], others: Sequence[Identity]) -> str | None:
    if main.get("functions"):
        return "it needs your own functions"
    if any("is_model_object" in each for each in (main, *helpers)):
        return "it needs your own model objects"
    names = [each["model"] for each in (main, *others)]
    if len(set(names)) < len(names):
        return "two of its models have the same name"
    for helper in helpers:
        if _server(beside(main, helper["model"])) != _server(helper):
            return f"batch takes one --base-url, and {helper['model']} is not where {main['model']} is"
    return None


def _server(identity: Identity) -> str:
    return str(identity["base_url"] or "").rstrip("/")


def _line(folder: RunFolder, dataset: str, flags: Sequence[_Flag]) -> str:
    file = folder.plan.get("files", {}).get(dataset) or {"path": _ANY_FILE, "encoding": None}
    path = Path(file["path"])
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    own: list[_Flag] = [("--out", f"{path.stem}-answers{path.suffix}")]
    if file["encoding"]:
        own.append(("--encoding", file["encoding"]))
    own.append(("--prompt", folder.plan["prompts"][dataset]))

    words = ["think-twice", "batch", f"./{path}" if str(path).startswith("-") else str(path)]
    for flag, value in (*own, *flags):
        text = str(value)
        words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return " ".join(map(_quoted, words))


def _model_flags(identity: Identity) -> Iterator[_Flag]:
    settings = settings_of(identity)
    yield "--model", settings.model
    if settings.base_url:
        yield "--base-url", settings.base_url
    if settings.max_tokens:
        yield "--max-tokens", settings.max_tokens
    for name, value in settings.model_options.items():
        yield "--model-option", f"{name}={json.dumps(value)}"
    if "reader" in identity:
        yield "--reader", identity["reader"] or "none"


def _setting_flags(setting: Setting, names: Sequence[str]) -> Iterator[_Flag]:
    for name, value in setting.arguments(names).items():
        if name == "converge_after":
            yield _FLAGS[name], value or "none"
        elif name in _FLAGS and value not in (None, "auto"):
            yield _FLAGS[name], value
    for model in setting.opinions:
        yield "--second-opinion", names[model]
    if setting.max_rounds == "auto" and setting.max_chains == 1 and not setting.opinions:
        yield "--second-opinion", "none"  # Otherwise batch asks for one.


def _form_flags(folder: RunFolder) -> Iterator[_Flag]:
    settings = folder.plan["settings"]
    for name in ("system", "template"):
        if name in settings:
            yield f"--{name}", settings[name]
    key = settings.get("key", [])
    for field in [key] if isinstance(key, str) else key:
        yield "--key", field
    if isinstance(settings.get("labels"), list):
        yield from (("--label", label) for label in settings["labels"])
    for path in files_for_commands(folder):
        yield "--schema" if folder.schema else "--labels", path


def _quoted(word: str) -> str:
    """For bash or zsh, with no character that a terminal would act on."""
    if not _CONTROL.search(word):
        return shlex.quote(word)

    def as_bytes(found: re.Match[str]) -> str:
        return "".join(f"\\x{byte:02x}" for byte in found[0].encode(errors="replace"))

    escaped = word.replace("\\", "\\\\").replace("'", "\\'")
    return f"$'{_CONTROL.sub(as_bytes, escaped)}'"
