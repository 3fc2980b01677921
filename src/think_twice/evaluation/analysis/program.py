"""The Python that repeats a run's set-up under a setting. Users' text enters it only through `repr`."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

from think_twice.evaluation.analysis.settings import Setting
from think_twice.evaluation.folder import RunFolder
from think_twice.runs.prompts import Message

_WIDTH = 88
_BRACES = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")
_OWN_NAMES = ("graph", "model", "reader", "messages", "earlier", "load_model")


def program(folder: RunFolder, setting: Setting) -> str:
    settings = folder.plan["settings"]
    factory = "create_think_twice_ensemble" if setting.max_chains > 1 else "create_think_twice"
    lines = [
        f"from think_twice import {factory}{'' if 'is_model_object' in settings else ', load_model'}",
        "",
    ]
    lines += _model("model", settings)
    arguments = ["model", *_keywords(setting.arguments() | folder.options())]
    if isinstance(settings.get("reader"), dict):
        lines += _model("reader", settings["reader"])
        arguments.append("reader=reader")
    for option, name in settings.get("functions", {}).items():
        function = name if _is_name(name) and name not in _OWN_NAMES else f"your_{option}"
        lines.append(f"# Define {function} first: it is the function that you gave evaluate() as {option}.")
        arguments.append(f"{option}={function}")
    lines.append(_call(f"graph = {factory}", arguments))

    openings: dict[str, list[Message] | None] = {}  # The messages before the prompt, unless rows differ.
    for question in folder.questions():
        if openings.setdefault(question.benchmark, question.earlier) != question.earlier:
            openings[question.benchmark] = None
    ways = {dataset: (template, openings[dataset]) for dataset, template in folder.plan["prompts"].items()}
    first = next(iter(ways.values()))
    are_alike = all(way == first for way in ways.values())
    askers: dict[str, tuple[str, list[Message] | None]] = {}
    for dataset, way in ways.items():
        askers["ask" if are_alike else _new_name(f"ask_{dataset}", askers)] = way
    for name, (template, opening) in askers.items():
        lines += ["", "", *_asker(name, template, settings.get("system"), opening)]
    return "\n".join(lines)


def _model(variable: str, identity: Mapping[str, Any]) -> list[str]:
    name, sampling = identity["model"], identity["sampling"]
    if "is_model_object" in identity:
        given = f"{name!r}, with {sampling!r}" if sampling else repr(name)
        return [f"# Define {variable} first: it is the one that you gave evaluate(), {given}."]
    server = {"base_url": identity["base_url"]} if identity["base_url"] else {}
    call = _call(f"{variable} = load_model", [repr(name), *_keywords(server | sampling)])
    return ["# Add api_key=... if the server needs one.", call] if server else [call]


def _asker(name: str, template: str, system: str | None, opening: list[Message] | None) -> list[str]:
    """A function of the template's fields. A column's name may be any text, so each gets a safe one."""
    parameters: dict[str, str] = {}

    def renamed(part: re.Match[str]) -> str:
        if part[1] is None:
            return part[0][0] * 2
        if part[1] not in parameters:
            parameters[part[1]] = _new_name(part[1], parameters.values())
        return f"{{{parameters[part[1]]}}}"

    prompt = _BRACES.sub(renamed, template)
    arguments = list(parameters.values())
    earlier = [f"        {(each['role'], each['content'])!r}," for each in opening or []]
    if opening is None:
        arguments.append("earlier")
        earlier = ["        *earlier,  # The row's messages before its last, which the score depends on."]
    return [
        f"def {name}({', '.join(arguments)}):",
        *(["    # choices has a line for each option: 'A) ...\\nB) ...'"] if "choices" in parameters else []),
        "    messages = [",
        *([f"        ('system', {system!r}),"] if system else []),
        *earlier,
        f"        ('user', f{prompt!r}),",
        "    ]",
        "    # The record holds 'answer' and 'agreement'.",
        "    return graph.invoke({'messages': messages})['think_twice']",
    ]


def _keywords(values: Mapping[str, Any]) -> list[str]:
    named = [f"{name}={value!r}" for name, value in values.items() if _is_name(name)]
    others = {name: value for name, value in values.items() if not _is_name(name)}
    return [*named, f"**{others!r}"] if others else named


def _call(start: str, arguments: list[str]) -> str:
    line = f"{start}({', '.join(arguments)})"
    return line if len(line) <= _WIDTH else "\n".join([f"{start}(", *(f"    {a}," for a in arguments), ")"])


def _is_name(text: str) -> bool:
    is_as_python_reads_it = unicodedata.is_normalized("NFKC", text) and text.isprintable()
    return text.isidentifier() and not keyword.iskeyword(text) and is_as_python_reads_it


def _new_name(text: str, taken: Collection[str]) -> str:
    name = re.sub(r"\W+", "_", text).strip("_")
    name = name if _is_name(f"{name}_") else "text"
    while not _is_name(name) or name in taken or name in _OWN_NAMES:
        name += "_"
    return name
