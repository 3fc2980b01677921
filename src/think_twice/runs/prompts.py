"""What the model is shown of a row: all of its question, and never its answer."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

from think_twice.runs.layouts import COLUMNS, Fields, cell_text
from think_twice.runs.left_out import cells_left_out, refuse_declared_inputs
from think_twice.runs.tables.headers import NoHeaderError
from think_twice.runs.tables.rows import Row, column_name
from think_twice.runs.templates import as_format_string, fill, placeholders, possible_names

_ROLES = {"human": "user", "ai": "assistant", "developer": "system"}

_GIVE_A_PROMPT = "Rename a column, or say which to use, as in --prompt 'Ticket: {body}'."
_CHECK_THE_PROMPT = "Check the names in --prompt."
_NAMES_NO_COLUMN = "--prompt names no column. Put one in single braces, as in 'Ticket: {body}'."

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
    """The cells that are not shown."""

    @property
    def is_blank(self) -> bool:
        """Whether the row has nothing to ask about."""
        return not any(self.values.values())

    @property
    def prompt(self) -> str:
        return fill(self.template, self.values)

    @property
    def whole(self) -> str:
        return "\n".join([*(message["content"] for message in self.earlier), self.prompt])


def question_rows(read: Callable[[Collection[str]], Iterable[Row]], prompt: str | None) -> Iterator[Row]:
    """`read` gives a table's rows, given the names by which its header is recognised."""
    try:
        yield from read(_sought_columns(prompt))
    except NoHeaderError as error:
        raise ValueError(f"{error} {_CHECK_THE_PROMPT if prompt else _GIVE_A_PROMPT}") from None


def _sought_columns(prompt: str | None) -> Collection[str]:
    if prompt is None:
        return (*COLUMNS["question"], "input_question", "inputs.question")
    named = possible_names(prompt)
    if not named:
        raise ValueError(_NAMES_NO_COLUMN)
    return (*named, *_sought_columns(None)) if "question" in named else (*named, "inputs")


def ask(fields: Fields, prompt: str | None, reference: str | None, *, is_known: bool = False) -> Asked:
    """The row's prompt. `reference` is its answer's column, and `is_known` trusts its other columns."""
    if prompt is not None:
        return _from_template(fields, prompt, reference)
    name = next((each for each in COLUMNS["question"] if each in fields.values and each != reference), None)
    if name is None:
        raise ValueError(
            f"{fields.place}: no `question`. The row has {', '.join(fields.values) or 'nothing'}. "
            + _GIVE_A_PROMPT
        )
    conversation = _conversation(fields, name)
    question = conversation[-1]["content"] if conversation else fields.text(name)
    if question.lower() in ("total", "totals", "grand total"):
        raise ValueError(f"{fields.place} is a row of totals, not a question. Remove it.")

    def beside(part: str) -> dict[str, str]:
        return {each: fields.text(each) for each in COLUMNS[part] if each not in (name, reference)}

    options = fields.options()
    title = beside("above a body") if "body" in fields.values else {}
    parts = beside("before the question") | {"question": question} | title | beside("after the question")
    values = {each: text for each, text in (parts | {"choices": options.listed()}).items() if text}
    left_out = {} if is_known else cells_left_out(fields, [name, *values, *options.columns, reference])
    refuse_declared_inputs(fields, left_out)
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


def _message(place: str, message: object) -> Message:
    given = message if isinstance(message, dict) else {}
    role = str(given.get("role", given.get("type")))
    content = given.get("content")
    if isinstance(content, list) and all(isinstance(each, dict) and "text" in each for each in content):
        content = "\n".join(cell_text(each["text"]) for each in content)
    role = _ROLES.get(role, role)
    if role not in ("system", "user", "assistant") or not isinstance(content, str) or not content.strip():
        raise ValueError(f"{place}: each message needs a `role` (system, user or assistant) and only text.")
    return {"role": role, "content": content}


def _from_template(fields: Fields, prompt: str, reference: str | None) -> Asked:
    values: dict[str, str] = {}
    earlier: list[Message] = []
    used = [reference]
    for placeholder in placeholders(prompt, tuple(fields.values)):
        name = column_name(placeholder)
        if name in COLUMNS["options"] and (options := fields.options()).texts:
            values[placeholder] = options.listed()
            used += options.columns
            continue
        if name == "question":
            name = fields.column("question") or name
        if name not in fields.values:
            raise ValueError(
                f"{fields.place}: --prompt names `{placeholder}`, but the row has "
                f"{', '.join(fields.values)}. Double the braces that are plain text."
            )
        conversation = _conversation(fields, name) if name in COLUMNS["question"] else []
        values[placeholder] = conversation[-1]["content"] if conversation else fields.text(name)
        earlier = conversation[:-1] or earlier
        used.append(name)
    if not values:
        raise ValueError(_NAMES_NO_COLUMN)
    template = as_format_string(prompt, values)
    return Asked(template, values, earlier, is_verbatim=True, left_out=cells_left_out(fields, used))


def as_messages(prompt: str, earlier: list[Message], system: str | None) -> list[Message]:
    opening = [{"role": "system", "content": system}] if system else []
    return [*opening, *earlier, {"role": "user", "content": prompt}]
