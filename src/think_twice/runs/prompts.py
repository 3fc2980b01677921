"""What the model is shown of a row: all of its question, and never its answer."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from think_twice.runs.layouts import COLUMNS, Fields, cell_text
from think_twice.runs.left_out import cells_left_out
from think_twice.runs.tables.rows import column_name
from think_twice.runs.templates import as_format_string, fill, placeholders

_ROLES = {"human": "user", "ai": "assistant", "developer": "system"}

Message = dict[str, str]


@dataclass(frozen=True)
class Asked:
    template: str
    """A format string, such as `{context}\\n\\n{question}`."""
    values: dict[str, str]
    earlier: list[Message]
    """The messages before the prompt, where the row holds a conversation."""
    is_verbatim: bool
    """The user wrote the whole prompt, so nothing may be added to it."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The cells that are not shown, though nobody said so."""

    @property
    def prompt(self) -> str:
        return fill(self.template, self.values)

    @property
    def whole(self) -> str:
        return "\n".join([*(message["content"] for message in self.earlier), self.prompt])


def sought_columns(prompt: str | None) -> Collection[str]:
    """The names by which a header row is recognised."""
    if prompt is None:
        return (*COLUMNS["question"], "input_question", "inputs.question")
    named = [column_name(name) for name in placeholders(prompt)]
    if not named:
        raise ValueError("--prompt names no column. Put one in single braces, as in 'Ticket: {body}'.")
    return (*named, *sought_columns(None)) if "question" in named else (*named, "inputs")


def ask(fields: Fields, prompt: str | None, reference: str | None, *, is_known: bool = False) -> Asked:
    """The row's prompt. `reference` is its answer's column, and `is_known` trusts its other columns."""
    if prompt is not None:
        return _from_template(fields, prompt)
    name = next((each for each in COLUMNS["question"] if each in fields.values and each != reference), None)
    if name is None:
        raise ValueError(
            f"{fields.place}: no `question`. The row has {', '.join(fields.values) or 'nothing'}. "
            "Rename a column, or say which to use, as in --prompt 'Ticket: {body}'."
        )
    conversation, options = _conversation(fields, name), fields.options()
    question = conversation[-1]["content"] if conversation else fields.required(name)
    if question.lower() in ("total", "totals", "grand total"):
        raise ValueError(f"{fields.place} is a row of totals, not a question. Remove it.")

    def beside(part: str) -> dict[str, str]:
        return {each: fields.text(each) for each in COLUMNS[part] if each not in (name, reference)}

    title = beside("above a body") if "body" in fields.values else {}
    parts = beside("before the question") | {"question": question} | title | beside("after the question")
    values = {each: text for each, text in (parts | {"choices": options.listed()}).items() if text}
    left_out = {} if is_known else cells_left_out(fields, [name, *values, *options.columns, reference])
    template = "\n\n".join(f"{{{each}}}" for each in values)
    is_verbatim = bool(conversation) and not options.texts
    return Asked(template, values, conversation[:-1], is_verbatim, left_out)


def _conversation(fields: Fields, name: str) -> list[Message]:
    value = fields.values[name]
    if isinstance(value, str) and re.match(r"""\s*\[\s*\{\s*["'](?:role|content)["']""", value):
        value = fields.structured(name)
    if not isinstance(value, list) or not any(isinstance(each, dict) for each in value):
        return []
    messages = [_message(fields.place, each) for each in value]
    if messages[-1]["role"] == "assistant":
        raise ValueError(f"{fields.place}: `{name}` ends with the assistant's message, so it asks nothing.")
    return messages


def _message(place: str, message: Any) -> Message:
    given = message if isinstance(message, dict) else {}
    role, content = str(given.get("role", given.get("type"))), given.get("content")
    if isinstance(content, list) and all(isinstance(each, dict) and "text" in each for each in content):
        content = "\n".join(cell_text(each["text"]) for each in content)
    role = _ROLES.get(role, role)
    if role not in ("system", "user", "assistant") or not isinstance(content, str) or not content.strip():
        raise ValueError(f"{place}: each message needs a `role` (system, user or assistant) and only text.")
    return {"role": role, "content": content}


def _from_template(fields: Fields, prompt: str) -> Asked:
    values: dict[str, str] = {}
    earlier: list[Message] = []
    for placeholder in placeholders(prompt):
        name = column_name(placeholder)
        if name in COLUMNS["options"] and (options := fields.options()).texts:
            values[placeholder] = options.listed()
        elif name in fields.values or (name == "question" and fields.column("question")):
            name = name if name in fields.values else fields.column("question") or name
            conversation = _conversation(fields, name) if name in COLUMNS["question"] else []
            values[placeholder] = conversation[-1]["content"] if conversation else fields.text(name)
            earlier = conversation[:-1] or earlier
        else:
            raise ValueError(
                f"{fields.place}: --prompt names `{placeholder}`, but the row has "
                f"{', '.join(fields.values)}. Double the braces that are plain text."
            )
    for name in fields.values.keys() - map(column_name, values):
        if name and f"{{{name}}}" in prompt.lower().replace("{{", ""):
            raise ValueError(f"--prompt cannot fill in `{name}`. Rename that column, using only letters.")
    if not any(values.values()):
        raise ValueError(f"{fields.place}: no `{next(iter(values))}`, so there is nothing to ask.")
    return Asked(as_format_string(prompt), values, earlier, is_verbatim=True)


def as_messages(prompt: str, earlier: list[Message], system: str | None) -> list[Message]:
    opening = [{"role": "system", "content": system}] if system else []
    return [*opening, *earlier, {"role": "user", "content": prompt}]
