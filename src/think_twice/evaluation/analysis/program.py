"""The Python that repeats a run's set-up under a setting. Users' text enters it only through `repr`."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from think_twice.evaluation.analysis.candidates import Candidate, reader_of
from think_twice.evaluation.analysis.settings import Setting
from think_twice.runs.prompts import Message
from think_twice.runs.schemas import JsonSchema

_WIDTH = 88
_BRACES = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")
_OWN_NAMES = ("graph", "model", "other", "strong", "reader", "messages", "earlier", "load_model")


class _Variable(str):
    """A name in the program, which is written without quotes."""

    def __repr__(self) -> str:
        return str(self)


def program(candidates: Sequence[Candidate], setting: Setting) -> str:
    folder = candidates[setting.model].folder
    settings = folder.plan["settings"]
    variables = _variables(setting)
    models = {variable: candidates[model].identity for model, variable in variables.items()}
    options = setting.arguments([variables.get(model) for model in range(len(candidates))]) | folder.options()
    if reader := reader_of(settings):
        options["reader"] = _Variable("reader")
        models[options["reader"]] = reader
    if folder.schema:
        options["response_format"] = _titled(folder.schema)

    factory = "create_think_twice_ensemble" if setting.max_chains > 1 else "create_think_twice"
    loads_a_model = any("is_model_object" not in identity for identity in models.values())
    lines = [f"from think_twice import {factory}{', load_model' if loads_a_model else ''}", ""]
    for variable, identity in models.items():
        lines += _model(variable, identity)
    arguments = ["model", *_keywords(options)]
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
        lines += ["", "", *_asker(name, template, folder.system, opening)]
    return "\n".join(lines)


def _titled(schema: JsonSchema) -> JsonSchema:
    """Providers use the title as a function's name."""
    return (
        schema
        if re.fullmatch(r"[\w-]{1,64}", schema.get("title", ""), re.A)
        else schema | {"title": "answer"}
    )


def _variables(setting: Setting) -> dict[int, _Variable]:
    others = [model for model in setting.opinions if model != setting.model]
    names = {setting.model: "model"}
    names |= {model: "other" if len(others) == 1 else f"other_{n}" for n, model in enumerate(others, 1)}
    if setting.strong is not None:
        names[setting.strong] = "strong"
    return {model: _Variable(name) for model, name in names.items()}


def _model(variable: str, identity: Mapping[str, Any]) -> list[str]:
    name = identity["model"]
    sampling = identity["sampling"]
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
